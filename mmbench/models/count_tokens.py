"""About how many tokens a request is billed as, found without a tokenizer or a call."""

import json
import re
from math import ceil

from mmbench.models.settings import ModelSettings
from mmbench.models.types import Request

CHARACTERS_PER_TOKEN = 4  # of ASCII; any other character counts as a token
TOKENS_PER_MESSAGE = 4
# OpenAI's two rules, by model: tokens for each patch of 32 pixels; or a base, and tokens a tile.
_PATCHES = {r"gpt-(4\.1|5)-mini": 1.62, r"gpt-(4\.1|5)-nano": 2.46, "o4-mini": 1.72}
_TILES = {
    "gpt-4o-mini": (2833, 5667),
    r"gpt-4o|gpt-4\.1": (85, 170),
    "gpt-5": (70, 140),
    "o1|o3": (75, 150),
}


def input_tokens(request: Request, settings: ModelSettings) -> tuple[int, int]:
    """The fewest and most tokens of a request. They differ where a photo's rule is not exact."""
    texts = [each.text for each in request.messages]
    texts += [json.dumps(request.schema)] if request.schema else []
    text = sum(text_tokens(each) + TOKENS_PER_MESSAGE for each in texts)
    photos = [
        photo_tokens(settings, *picture.pixels.size)
        for message in request.messages
        for picture in message.pictures
    ]
    return text + sum(low for low, _ in photos), text + sum(high for _, high in photos)


def text_tokens(text: str) -> int:
    plain = len(text.encode("ascii", "ignore"))
    return ceil(plain / CHARACTERS_PER_TOKEN) + len(text) - plain


def photo_tokens(settings: ModelSettings, width: int, height: int) -> tuple[int, int]:
    """The fewest and most tokens of a photo, once it is shrunk to the model's `image_size`."""
    scale = min(
        1, settings.image_size / max(width, height), (settings.image_width or width) / width
    )
    short, long = sorted(max(1, round(side * scale)) for side in (width, height))
    name = settings.target.rpartition("/")[2].lower()
    for pattern, each in _PATCHES.items():
        if re.match(pattern, name):
            tokens = ceil(min(1536, ceil(short / 32) * ceil(long / 32)) * each)
            return tokens, tokens
    for pattern, (base, tile) in _TILES.items():
        if re.match(f"({pattern})(-|$)", name):
            scale = min(1, 2048 / long, 768 / short)
            tiles = ceil(round(short * scale) / 512) * ceil(round(long * scale) / 512)
            tokens = base + tile * tiles * (settings.image_detail != "low")
            return tokens, tokens
    by_area = ceil(short * long / 750)
    if name.startswith("claude"):  # older models shrink a photo to about 1,600 tokens
        return min(by_area, 1600), by_area
    if name.startswith("gemini-2"):  # one tile or several, by the model's media resolution
        side = min(768, max(256, short / 1.5))
        return 258, 258 * (1 if long <= 384 else ceil(short / side) * ceil(long / side))
    if name.startswith("gemini-3"):
        return 1120, 1120
    return min(by_area, 258), max(by_area, 1120)
