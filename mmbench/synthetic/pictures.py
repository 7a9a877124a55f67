"""A schematic picture of each diagnosis, for the synthetic stores."""

import math
import random
from typing import NamedTuple

from PIL import Image, ImageDraw

SIZE = 192
SCALE = 6  # Coordinates run from 0 to 100; drawing large and shrinking smooths the edges.
TONES = ["#f3d2bb", "#e6b995", "#cf9d73", "#b07a52", "#8a5a3c"]
# Translucent, so that one lesion suits every skin tone.
RED, PINK, SHADE, PALE = "#c4282cb0", "#dc46506e", "#3c1e1450", "#fff0e080"
PUS, WHITE, DARK, BROWN, GUM = "#f0dc82", "#f8f4ea", "#2d1a14", "#69432a", "#e08a8e"


class Oval(NamedTuple):
    """Nested ovals, outermost colour first, once or repeated within `spread` of (x, y)."""

    colours: list[str]
    rx: float
    ry: float
    x: float = 50
    y: float = 50
    copies: int = 1
    spread: tuple[float, float] = (0, 0)
    ragged: float = 0
    power: float = 1  # Below 1 the oval tends to a rectangle.


def spots(colours: list[str], r: float, copies: int, dx: float, dy: float, y: float = 50) -> Oval:
    return Oval(colours, r, r, 50, y, copies, (dx, dy), 0.1)


def patch(colours: list[str], rx: float, ry: float, x: float = 50, y: float = 50) -> Oval:
    return Oval(colours, rx, ry, x, y, ragged=0.2)


def teeth(colour: str, rx: float, ry: float, rows: tuple[int, ...]) -> list[Oval]:
    return [Oval([colour], rx, ry, x, y, power=0.6) for x in range(22, 79, 14) for y in rows]


LIPS = [Oval(["#b4555a"], 49, 40, power=0.8)]
GUMS = [*LIPS, Oval([GUM], 44, 33, power=0.7), Oval([DARK], 40, 4, power=0.5)]
CROWNS = teeth(WHITE, 6.6, 9, (40, 60))
THROAT = [*LIPS, Oval(["#c9666c"], 41, 33), Oval(["#46141c"], 24, 19, y=48)]
THROAT += [Oval(["#c9666c"], 4, 11, y=31), Oval([GUM], 29, 12, y=71)]
NAIL = [Oval(["#56708a"], 80, 80), Oval(["skin"], 33, 68, y=78, power=0.7)]
NAIL += [Oval([SHADE], 23, 29, y=46, power=0.5), Oval(["#ecb8b0"], 22, 28, y=46, power=0.5)]
NAIL += [Oval([PALE], 12, 5, y=68)]
EYE = [Oval([DARK], 36, 3, y=14), Oval([DARK], 39, 18, y=53, power=1.3)]
EYE += [Oval([WHITE], 37, 16, y=54, power=1.3)]
IRIS = [Oval(["#5c4a2e", DARK], 14, 14, y=54), Oval([WHITE], 2, 2, 46, 50)]
FACE = [Oval(["#56708a"], 80, 80), Oval(["skin"], 42, 54, y=46, power=0.85)]
FACE += [Oval([WHITE], 8, 3.5, x, 38) for x in (32, 68)]
FACE += [Oval([DARK], 3, 3, x, 38) for x in (32, 68)]
FACE += [Oval([BROWN], 10, 1.5, x, 30) for x in (32, 68)]
FACE += [Oval([SHADE], 7, 2, y=61), Oval(["#b4555a"], 14, 5, y=77), Oval([SHADE], 13, 0.6, y=77)]
CHEEKS = [(27, 56), (73, 56)]
CREASES = [(32, 28), (68, 28), (38, 60), (62, 60)]
BAND = [(10, 32), (30, 42), (50, 51), (70, 58)]

PICTURES: dict[str, list[Oval]] = {
    "abscess": [Oval([PINK, PINK, RED, RED, PUS], 33, 31, ragged=0.06)],
    "acne": [
        *FACE,
        *[Oval([RED, PUS], 2.3, 2.3, x, y, 6, (11, 10)) for x, y in [*CHEEKS, (50, 14)]],
        spots([DARK], 0.6, 16, 24, 10, y=16),
    ],
    "actinic keratosis": [*FACE, Oval([PINK, PINK, "#e6d7b4"], 5, 4, 50, 14, 4, (27, 10), 0.4)],
    "allergic contact dermatitis": [patch([PINK, PINK], 44, 22), spots([PALE], 1.6, 45, 30, 14)],
    "chickenpox": [spots(c, 3, 13, 50, 50) for c in ([RED], [RED, WHITE], [PINK, DARK])],
    "chronic lichen": [
        patch([SHADE, SHADE], 39, 31),
        *[Oval([SHADE], 0.6, 21, x=n) for n in range(29, 72, 6)],
        *[Oval([SHADE], 28, 0.6, y=n) for n in range(35, 66, 6)],
    ],
    "contact dermatitis": [
        Oval([RED], 60, 34, y=72, power=0.4),
        Oval(["#701418"], 6, 0.6, 50, 70, 22, (44, 26), 0.4),
    ],
    "eczema": [spots(["#d03c4030"], 14, 22, 26, 20), spots([RED], 0.9, 50, 30, 24)],
    "herpes": [*FACE, patch([RED], 9, 7, 59, 70), Oval([PALE, PUS], 2, 2, 59, 70, 7, (6, 4))],
    "hives": [Oval([PINK, "#f5b4aa90"], 13, 9, copies=9, spread=(42, 42), ragged=0.3)],
    "keratosis pilaris": [spots([PINK, SHADE], 1.2, 190, 56, 56)],
    "lichen planus": [Oval(["#7d3c82", "#a273a8"], 5, 4, 50, 50, 17, (36, 36), 0.2, 0.5)],
    "molluscum contagiosum": [spots(["#f5d2c3", "#fde9df", "#a8705c"], 4.2, 12, 38, 38)],
    "mycosis": [Oval([RED], 31, 29, ragged=0.06), patch(["skin"], 24, 22), patch([PINK], 3, 2)],
    "psoriasis": [patch(["#c23c42"], 39, 31), Oval(["#e8e6e4"], 4, 2, 50, 50, 65, (29, 22), 0.4)],
    "rosacea": [
        *FACE,
        *[patch([PINK, PINK], 12, 10, x, y) for x, y in [*CHEEKS, (50, 52)]],
        *[Oval([RED], 3, 0.4, x, y, 8, (8, 8), 0.4) for x, y in CHEEKS],
    ],
    "seborrheic dermatitis": [
        *FACE,
        *[patch([PINK], 9, 6, x, y) for x, y in CREASES],
        *[Oval([PUS], 1.3, 0.8, x, y, 12, (7, 5), 0.4) for x, y in CREASES],
    ],
    "seborrheic keratosis": [patch(["#452a18", BROWN], 26, 20), spots([DARK], 1, 32, 20, 15)],
    "shingles": [
        *[patch([PINK, RED], 15, 11, x, y) for x, y in BAND],
        *[Oval([PALE, WHITE], 2, 2, x, y, 9, (10, 7)) for x, y in BAND],
    ],
    "vitiligo": [Oval(["#fff6f0"], 16, 12, copies=6, spread=(36, 36), ragged=0.35)],
    "warts": [
        oval
        for x, y, r in [(40, 44, 13), (68, 60, 8), (42, 74, 6)]
        for oval in (
            Oval([SHADE], r + 1, r + 1, x, y),
            Oval(["#b8906c", "#f0d8b8"], 3, 3, x, y, r * 4, (r - 1, r - 1), 0.3),
            Oval([DARK], 0.6, 0.6, x, y, r, (r - 3, r - 3)),
        )
    ],
    "caries": [*GUMS, *CROWNS, patch([BROWN, DARK], 4.5, 4.5, 65, 57)],
    "dental calculus": [*GUMS, *CROWNS, *teeth("#b8923e", 6.8, 4, (67,))],
    "gingivitis": [*GUMS, *teeth("#cd2832", 8, 7, (32, 68)), *CROWNS],
    "periodontitis": [
        *GUMS,
        *teeth("#8c1e2d", 7.5, 15, (36, 64)),
        *teeth("#d8bc78", 3.5, 10, (33, 67)),
        *teeth(WHITE, 5.2, 8, (41, 59)),
    ],
    "ingrown nail": [*NAIL, Oval([PINK, RED], 8, 22, 72, 46), patch([PUS], 2, 6, 69, 37)],
    "nail dystrophy": [
        *NAIL,
        *[Oval([SHADE], 0.9, 23, x, 45, ragged=0.3) for x in range(33, 68, 5)],
        Oval(["skin"], 2.5, 7, 50, 19, 4, (18, 1), 0.4),
    ],
    "onycholysis": [*NAIL, Oval([WHITE], 21, 15, y=33, power=0.6)],
    "onychomycosis": [
        *NAIL,
        Oval(["#cfaa46"], 22, 20, y=37, ragged=0.15, power=0.5),
        Oval(["#7d5a2890"], 1.8, 13, 50, 39, 8, (19, 6), 0.3),
        spots([PUS], 2, 16, 20, 3, y=19),
    ],
    "chalazion": [*EYE, *IRIS, Oval([SHADE], 10, 8, 61, 28), Oval(["skin", PALE], 9, 7, 61, 26)],
    "conjunctivitis": [
        *EYE,
        Oval([PINK], 37, 16, y=54, power=1.3),
        Oval([RED], 6, 0.4, 50, 54, 45, (28, 10), 0.4),
        *IRIS,
        patch([PUS], 6, 3, 17, 57),
    ],
    "stye": [*EYE, *IRIS, Oval([PINK, RED, PUS], 10, 9, 68, 67)],
    "stomatitis": [
        *THROAT,
        *[Oval(["#d22832", WHITE], 5.5, 4.5, x, y) for x, y in [(36, 71), (61, 68), (56, 84)]],
    ],
    "tonsillitis": [
        *THROAT,
        *[patch(["#dc323c"], 11, 14, x, 48) for x in (32, 68)],
        *[Oval([WHITE], 1.8, 1.5, x, 48, 7, (7, 10), 0.3) for x in (32, 68)],
    ],
}


def outline(oval: Oval, rng: random.Random) -> list[tuple[float, float]]:
    """Points around the origin. Summed waves make an edge uneven without making it spiky."""
    phases = {wave: rng.uniform(0, math.tau) for wave in (3, 5, 8)}
    points = []
    for step in range(72):
        angle = math.tau * step / 72
        radius = 1 + oval.ragged * sum(math.sin(w * angle + p) / w for w, p in phases.items())
        u, v = (math.copysign(abs(t) ** oval.power, t) for t in (math.cos(angle), math.sin(angle)))
        points.append((u * radius * oval.rx, v * radius * oval.ry))
    return points


def draw(case_id: str, diagnosis: str) -> Image.Image:
    rng = random.Random(case_id)  # A seed for each case, so that editing one leaves the rest alone.
    tone = rng.choice(TONES)
    image = Image.new("RGB", (100 * SCALE, 100 * SCALE), tone)
    pen = ImageDraw.Draw(image, "RGBA")
    for layer, oval in enumerate(PICTURES[diagnosis]):
        for copy in range(oval.copies):
            # A jittered sunflower spiral scatters the copies without piling them up.
            angle, far = copy * 2.4 + rng.uniform(-0.4, 0.4), math.sqrt((copy + 0.5) / oval.copies)
            angle += layer  # Or ovals with equal spreads would cover one another.
            x = oval.x + oval.spread[0] * far * math.cos(angle)
            y = oval.y + oval.spread[1] * far * math.sin(angle)
            points = outline(oval, rng)
            for depth, colour in enumerate(oval.colours):
                k = 1 - depth / len(oval.colours)
                ring = [((x + u * k) * SCALE, (y + v * k) * SCALE) for u, v in points]
                pen.polygon(ring, tone if colour == "skin" else colour)
    return image.resize((SIZE, SIZE), Image.Resampling.BOX)
