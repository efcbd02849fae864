"""Pillow's images and NumPy's arrays, as the pixels that the compiled module takes."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from polyrope._core import Error

if TYPE_CHECKING:
    from PIL.Image import Image


def is_pillow(value: object) -> TypeGuard[Image]:
    """Pillow is optional: whoever has such an image has imported it."""
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def pixels_of_array(array: NDArray[Any]) -> NDArray[Any]:
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind == "f":
        dtype = np.dtype(np.float64 if dtype.itemsize > 4 else np.float32)
    elif dtype not in (np.uint8, np.uint16):
        raise Error(f"an image is of {dtype}, but must be of uint8, uint16, or floats from 0 to 1")
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def pixels_of_pillow(image: Image) -> NDArray[Any]:
    """Upright, and with any transparency as a fourth channel."""
    from PIL import ImageOps

    try:
        image = ImageOps.exif_transpose(image)
        if image.mode in ("I", "F"):
            return _from_levels(np.asarray(image))
        if image.mode == "La":  # Pillow converts premultiplied grey to nothing else
            image = image.convert("LA")
        if not image.mode.startswith("I;16") and (image.mode not in ("L", "RGB") or "transparency" in image.info):
            image = image.convert("RGBA")
        return pixels_of_array(np.asarray(image))
    except OSError as error:  # Pillow decodes a file only now
        raise Error(f"Pillow cannot read the image: {error}") from error


def _from_levels(grey: NDArray[Any]) -> NDArray[Any]:
    """The modes I and F have no fixed white. It is the first of 1 (in F), 255 and 65,535 that no pixel is above."""
    for white in (1, 255, 65535) if grey.dtype.kind == "f" else (255, 65535):
        if ((grey >= 0) & (grey <= white)).all():
            return pixels_of_array(grey / white)
    raise Error("an image in Pillow's mode I or F must hold values from 0 to 65,535")
