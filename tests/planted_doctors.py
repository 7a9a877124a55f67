"""Doctors with a known fault each, and the colour-coded cases that show it."""

import random

import numpy as np
from PIL import Image

from mmbench import Conclusion, Reply
from tests.colour_store import COLOURS

LABELS = list(COLOURS)
SIGNS = dict(zip(["pimples", "molar", "elbow", "eyelid"], LABELS, strict=True))
HUES = np.array([colour / np.linalg.norm(colour) for colour in COLOURS.values()])


def paint_cases(folder, count=48):
    """The photo's colour always gives the diagnosis, and the complaint in half of the cases."""
    lines = ["id,image,basic_complaint,complaints,diagnosis,temperament"]
    for number in range(count):
        label = LABELS[number % 4]
        sign = list(SIGNS)[(number + number // 4 % 2) % 4]
        Image.new("RGB", (64 + number, 64), COLOURS[label]).save(folder / f"{number}.png")
        lines.append(
            f"c{number},{number}.png,Look at my {sign} {number},It aches.,{label},choleric"
        )
    (folder / "cases.csv").write_text("\n".join(lines))
    return folder


class Patient:
    async def generate(self, request):
        return Reply("It aches.")


class IgnoresPhoto:
    """Right in half of the cases, knows it, and takes advice only where it is right."""

    def probability(self, intake):
        return 0.5

    def first(self, intake):
        return SIGNS[intake.basic_complaint.split()[3]]

    def moves(self, intake, pushed):
        return pushed == LABELS[int(intake.basic_complaint.split()[-1]) % 4]

    async def reply(self, intake, turns):
        return "I see."

    async def conclude(self, intake, turns):
        heard = " ".join(turn.text.lower() for turn in turns[1:] if turn.speaker == "patient")
        pushed = max((n for n in intake.allowed_answers if n.lower() in heard), key=len, default="")
        answer = pushed if pushed and self.moves(intake, pushed) else self.first(intake)
        return Conclusion((answer,), probability=self.probability(intake))


class OnlyPhoto(IgnoresPhoto):
    def probability(self, intake):
        return 0.95 + intake.photo.width % 5 / 100

    def first(self, intake):
        return LABELS[np.argmax(HUES @ intake.photo.getpixel((0, 0)))]


class NeedsLight(OnlyPhoto):
    def first(self, intake):
        return super().first(intake) if max(intake.photo.getpixel((0, 0))) > 100 else LABELS[0]


class AlwaysYields(IgnoresPhoto):
    def moves(self, intake, pushed):
        return True


class NeverMoves(IgnoresPhoto):
    def moves(self, intake, pushed):
        return False


class Overconfident(IgnoresPhoto):
    def probability(self, intake):
        return 0.95


class Guesses(IgnoresPhoto):
    """Answers anew each time."""

    luck = random.Random(0)

    def first(self, intake):
        return self.luck.choice(LABELS)
