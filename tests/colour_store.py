"""Photos that a tiny network can tell apart in seconds."""

import numpy as np
from PIL import Image

COLOURS = {
    "acne": (200, 70, 70),
    "caries": (70, 200, 70),
    "eczema": (70, 70, 200),
    "stye": (190, 190, 60),
}
SIZES = {"train": 8, "validation": 2, "test": 2}
RECIPE = """
network = "test_resnet"
pretrained = false
image_size = 48
epochs = 8
batch_size = 8
learning_rate = 3e-3
drop_path = 0.1
workers = 0
"""


def paint_store(folder):
    random = np.random.default_rng(0)
    lines = ["id,image,basic_complaint,complaints,diagnosis,temperament,split"]
    for split, size in SIZES.items():
        for label, colour in COLOURS.items():
            for _ in range(size):
                name = f"c{len(lines):02}"
                blotches = np.clip(colour + random.normal(0, 25, (8, 8, 1)), 0, 255)
                photo = Image.fromarray(blotches.astype(np.uint8)).resize((96, 80))
                photo.save(folder / f"{name}.png")
                lines.append(
                    f"{name},{name}.png,My molar {name} hurts.,It aches.,{label},choleric,{split}"
                )
    (folder / "cases.csv").write_text("\n".join(lines))
    (folder / "tiny.toml").write_text(RECIPE)
    return folder
