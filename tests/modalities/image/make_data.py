"""Writes tests/data/image, the files that Pillow saves and the pixels that it computes.

Run it with Pillow 12 and NumPy. The files in the repository come from Pillow 12.3.0.
"""

from io import BytesIO
from pathlib import Path

import numpy as np
import PIL
from PIL import Image, ImageOps

FOLDER = Path(__file__).parents[2] / "data" / "image"
ORIENTATION = 0x0112
FILTERS = {"bicubic": Image.Resampling.BICUBIC, "lanczos": Image.Resampling.LANCZOS}
SIZES = {
    "stripes": [(17, 11), (90, 47), (41, 9), (12, 26)],
    "noise": [(28, 28), (56, 13), (5, 41), (1, 1), (36, 24)],
    "tall": [(5, 40)],
}


def resampled(sources: dict[str, Image.Image]) -> None:
    for name, source in sources.items():
        source.save(FOLDER / f"{name}.png")
        for width, height in SIZES[name]:
            for label, kernel in FILTERS.items():
                source.resize((width, height), kernel).save(FOLDER / f"{name}-{label}-{width}x{height}.png")


def on_white(image: Image.Image) -> Image.Image:
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def saved(rgba: Image.Image) -> None:
    """One translucent image in several formats, each to be rotated a quarter, and how each should read."""
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    keyed = rgba.convert("L")
    keyed.info["transparency"] = keyed.getpixel((1, 2))
    kinds = {
        "grey-keyed.png": keyed,
        "alpha.webp": rgba,
        "alpha.tiff": rgba,
        "grey-alpha.png": rgba.convert("LA"),
        "palette.png": rgba.quantize(16),
        "colour.jpg": rgba.convert("RGB"),
    }
    for name, image in kinds.items():
        image.save(FOLDER / name, exif=exif, lossless=True)
        with Image.open(BytesIO((FOLDER / name).read_bytes())) as file:
            on_white(ImageOps.exif_transpose(file)).save(FOLDER / f"{name}.expected.png")


def main() -> None:
    if not PIL.__version__.startswith("12."):
        raise SystemExit("Pillow 12 is needed: 13 resamples some sizes in another order than the models saw")
    FOLDER.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(7)
    rows, columns = np.indices((26, 41))
    stripes = np.stack([columns % 2, rows % 2, (rows + columns) % 2], axis=-1) * 255
    resampled(
        {
            "stripes": Image.fromarray(stripes.astype(np.uint8)),
            "noise": Image.fromarray(random.integers(0, 256, (23, 37, 3), dtype=np.uint8)),
            "tall": Image.fromarray(random.integers(0, 256, (310, 3, 3), dtype=np.uint8)),
        }
    )
    saved(Image.fromarray(random.integers(0, 256, (8, 12, 4), dtype=np.uint8)))


if __name__ == "__main__":
    main()
