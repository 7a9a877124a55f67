"""Draw a schematic picture for each starter case: python images/draw.py [FOLDER]."""

import csv
import sys
from pathlib import Path

from mmbench.synthetic.pictures import draw

HERE = Path(__file__).parent


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (HERE / "cases.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            # A palette keeps each file to a few kB.
            picture = draw(row["id"], row["diagnosis"]).quantize(64)
            picture.save(folder / row["image"], optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE)
