"""Turning messages into a local model's input tensors, and its tokens back into text."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import transformers
from cachetools import LRUCache
from PIL import Image

from mmbench.errors import InputError, suggestion
from mmbench.models.reasoning import closes_reasoning, ends_in_reasoning, is_marker, opening_of
from mmbench.models.settings import ModelSettings
from mmbench.models.types import (
    NO_PICTURES_ADVICE,
    Message,
    ModelUnavailableError,
    Picture,
    without_system_message,
)

REMEMBERED_PICTURES = 4096
MARKER_TOKENS = 64  # enough to spell any marker that closes reasoning


@dataclass(frozen=True)
class Prompt:
    """A chat as tensors. `pictures` is a key for its pictures and their processing, or empty."""

    inputs: Any
    pictures: str

    def __len__(self) -> int:
        return int(self.inputs["input_ids"].shape[1])

    @property
    def no_pixels(self) -> bool:
        """Whether its pixel tensors are only shapes."""
        return any(getattr(value, "is_meta", False) for value in self.inputs.values())


class _ShapeCache:
    """Wraps an image processor. For pictures seen before, it gives shapes but no pixels."""

    def __init__(self, real: Any) -> None:
        self._real, self.pictures = real, ""
        self._seen: LRUCache[str, dict[str, Any]] = LRUCache(REMEMBERED_PICTURES)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __call__(self, *images: Any, **options: Any) -> Any:
        if self.pictures in self._seen:
            return transformers.BatchFeature(dict(self._seen[self.pictures]))
        processed = self._real(*images, **options)
        self._seen[self.pictures] = {
            name: value.to("meta") if name.startswith("pixel_") else value
            for name, value in processed.items()
        }
        return processed


class Prompter:
    """Encodes chats for one model. With `no_pixels`, it processes each picture only once."""

    def __init__(self, settings: ModelSettings, folder: Path, sees: bool, no_pixels: bool) -> None:
        self._settings, self._sees = settings, sees
        kind: Any = transformers.AutoProcessor if sees else transformers.AutoTokenizer
        self._processor = kind.from_pretrained(folder, trust_remote_code=settings.trust_remote_code)
        self.tokenizer = self._processor.tokenizer if sees else self._processor
        self._processor.chat_template = (
            self._processor.chat_template or self.tokenizer.chat_template
        )
        if not self._processor.chat_template:
            raise InputError(f"{settings.model} has no chat template; use an instruction model")
        self._check_options()
        self.tokenizer.padding_side = "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self._cached_processor = None
        if sees and no_pixels:
            self._cached_processor = copy.copy(self._processor)
            self._cached_processor.image_processor = _ShapeCache(self._processor.image_processor)
        self._hidden = {
            number
            for number, token in self.tokenizer.added_tokens_decoder.items()
            if token.special and not is_marker(token.content, settings.reasoning_tags)
        }
        self._control = self._control_pattern()
        self.system_messages = settings.system_messages and self._keeps_system_message()
        self.opening = opening_of(self._render([Message("user", "Hello")]), settings.reasoning_tags)
        # A wrong option should fail the load, not every call.
        self.encode([Message("user", "Hi", Picture(Image.new("RGB", (64, 64))) if sees else None)])

    def encode(self, *chats: Sequence[Message]) -> Any:
        """Encode chats as one batch, padded on the left."""
        return self._encode(self._processor, chats)

    def prompt(self, messages: Sequence[Message]) -> Prompt:
        digests = [self._shrunk(each).digest for message in messages for each in message.pictures]
        pictures = repr((digests, sorted(self._settings.processor.items()))) if digests else ""
        if not pictures or self._cached_processor is None:
            return Prompt(self.encode(messages), pictures)
        self._cached_processor.image_processor.pictures = pictures
        return Prompt(self._encode(self._cached_processor, [messages]), pictures)

    def decode(self, tokens: Sequence[int]) -> str:
        """Decode tokens, dropping special ones except those that mark reasoning."""
        kept = [token for token in tokens if token not in self._hidden]
        return str(self.tokenizer.decode(kept, clean_up_tokenization_spaces=False))

    def end_reasoning(self, tokens: Sequence[int]) -> bool:
        """Whether these tokens close the reasoning that the chat template opened."""
        tags = self._settings.reasoning_tags
        if not closes_reasoning(self.decode(tokens[-MARKER_TOKENS:]), tags):
            return False  # without decoding all of them at every step
        return not ends_in_reasoning(self.opening + self.decode(tokens), tags)

    def _encode(self, processor: Any, chats: Sequence[Sequence[Message]]) -> Any:
        if not self._sees and any(message.picture for chat in chats for message in chat):
            raise ModelUnavailableError(f"{self._settings.model} {NO_PICTURES_ADVICE}")
        options: dict[str, Any] = {"padding": True} if len(chats) > 1 else {}
        if self._sees:
            # Options given at load time lose against some processors' own defaults.
            images = dict(self._settings.processor)
            options = {"processor_kwargs": options | {"images_kwargs": images}}
        if not self.system_messages:
            chats = [without_system_message(chat) for chat in chats]
        return processor.apply_chat_template(
            [self._turns(chat) for chat in chats],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **options,
            **self._settings.chat_template,
        )

    def _render(self, messages: Sequence[Message]) -> Any:
        return self._processor.apply_chat_template(
            self._turns(messages),
            add_generation_prompt=True,
            tokenize=False,
            **self._settings.chat_template,
        )

    def _turns(self, messages: Sequence[Message]) -> list[dict[str, Any]]:
        return [{"role": message.role, "content": self._content(message)} for message in messages]

    def _shrunk(self, picture: Picture) -> Picture:
        return picture.within(self._settings.image_size, self._settings.image_width)

    def _content(self, message: Message) -> Any:
        # An invisible space keeps a typed "<image>" text. transformers' sanitize_control_tokens
        # would be exact, but breaks Idefics3's processor.
        text = self._control.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", message.text)
        if not self._sees:
            return text
        images = [{"type": "image", "image": self._shrunk(p).pixels} for p in message.pictures]
        return [*images, {"type": "text", "text": text}]

    def _control_pattern(self) -> re.Pattern[str]:
        template = str(self._processor.chat_template)
        tokens = {
            token.content
            for token in self.tokenizer.added_tokens_decoder.values()
            if token.special or (token.content.startswith(("<", "[")) and token.content in template)
        }
        tokens.add(str(getattr(self._processor, "image_token", "")))
        return re.compile("|".join(re.escape(t) for t in sorted(tokens) if len(t) > 1) or "(?!)")

    def _keeps_system_message(self) -> bool:
        """Whether the template renders a system message. Some refuse, drop or garble it."""
        turns = [Message("user", "a"), Message("assistant", "b"), Message("user", "c")]
        try:
            prompt = self._render([Message("system", "7f3a9c"), *turns])
        except (jinja2.TemplateError, TypeError):
            return False
        return "7f3a9c" in prompt and "'7f3a9c'" not in prompt

    def _check_options(self) -> None:
        """Refuse unknown options, which the libraries would ignore."""
        name = self._settings.model
        known = self._processor.image_processor.valid_kwargs.__annotations__ if self._sees else {}
        for key in self._settings.processor:
            if key not in known:
                raise InputError(f"{name} has no processor option '{key}'{suggestion(key, known)}")
        for key in self._settings.chat_template:
            if not re.search(rf"\b{re.escape(key)}\b", str(self._processor.chat_template)):
                raise InputError(f"{name}: its template does not read chat_template.{key}")
