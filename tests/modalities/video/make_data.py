"""Writes a clip with an uneven frame rate: 20 frames of 0.1 s, then 4 of 1 s. Frame i is grey, at level 10 i."""

from pathlib import Path

from PIL import Image

frames = [Image.new("RGB", (84, 56), (10 * i,) * 3) for i in range(24)]
frames[0].save(
    Path(__file__).parents[2] / "data/video/uneven.gif", append_images=frames[1:], duration=[100] * 20 + [1000] * 4
)
