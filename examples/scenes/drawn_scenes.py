"""Scenes of coloured shapes on a grid, and the questions that they answer."""

import itertools
import random
from dataclasses import dataclass

from PIL import Image, ImageDraw

CELL = 32  # pixels: one token of the decoder
COLOURS = {
    "red": (220, 40, 40),
    "orange": (245, 140, 20),
    "yellow": (240, 215, 30),
    "green": (40, 160, 70),
    "blue": (40, 100, 220),
    "purple": (150, 60, 190),
}
SHAPES = ["circle", "square", "triangle", "cross"]
OBJECTS = [f"{colour} {shape}" for colour in COLOURS for shape in SHAPES]
NOTHING = "nothing"
STEPS = {"left of": (0, -1), "right of": (0, 1), "above": (-1, 0), "below": (1, 0)}


@dataclass(frozen=True)
class Question:
    relation: str
    anchor: str
    answer: str

    @property
    def text(self) -> str:
        return f"What is {self.relation} the {self.anchor}?"


@dataclass(frozen=True)
class Scene:
    rows: int
    columns: int
    cells: list[str]  # row by row

    def neighbours(self, relation: str) -> list[str]:
        """For each cell, what the adjacent one holds."""
        down, right = STEPS[relation]
        at = dict(zip(itertools.product(range(self.rows), range(self.columns)), self.cells, strict=True))
        return [at.get((row + down, column + right), NOTHING) for row, column in at]

    def questions(self) -> list[Question]:
        """One for each object and relation."""
        return [
            Question(relation, anchor, answer)
            for relation in STEPS
            for anchor, answer in zip(self.cells, self.neighbours(relation), strict=True)
            if anchor != NOTHING
        ]

    def draw(self, rng: random.Random) -> Image.Image:
        image = Image.new("RGB", (self.columns * CELL, self.rows * CELL))
        for index, name in enumerate(self.cells):
            row, column = divmod(index, self.columns)
            image.paste(draw_cell(name, rng), (column * CELL, row * CELL))
        return image


def random_scene(rows: int, columns: int, rng: random.Random) -> Scene:
    """At least half of the cells hold an object, and no object repeats."""
    area = rows * columns
    objects = rng.sample(OBJECTS, rng.randint((area + 1) // 2, min(area, len(OBJECTS))))
    return Scene(rows, columns, rng.sample(objects + [NOTHING] * (area - len(objects)), area))


def draw_cell(name: str, rng: random.Random) -> Image.Image:
    """The object's size, place and tint vary a little."""
    side = 4 * CELL  # reduced at the end, for smooth edges
    image = Image.new("RGB", (side, side), "white")
    if name != NOTHING:
        colour, shape = name.split()
        fill = tuple(min(255, level + rng.randint(-15, 15)) for level in COLOURS[colour])
        x, y = (side * rng.uniform(0.45, 0.55) for _ in range(2))
        radius = side * rng.uniform(0.3, 0.4)
        pen = ImageDraw.Draw(image)
        if shape == "circle":
            pen.circle((x, y), radius, fill)
        elif shape == "triangle":
            pen.polygon([(x, y - radius), (x + radius, y + radius), (x - radius, y + radius)], fill)
        else:
            arm = radius if shape == "square" else radius / 3
            pen.rectangle((x - radius, y - arm, x + radius, y + arm), fill)
            pen.rectangle((x - arm, y - radius, x + arm, y + radius), fill)
    return image.reduce(side // CELL)
