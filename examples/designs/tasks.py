"""Three tasks that cannot be solved without positions.

A scene's tokens each have a colour, and a few have a mark. A question is one token: a mark and a direction. Its answer
is the colour that lies next to the mark in that direction.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

import numpy as np
import polyrope as pr
from numpy.typing import NDArray

COLOURS = 8
MARKS = 6
QUESTIONS = 12  # about each image or video
# A token is the sum of two features. These are the first of each kind; 0 is none.
COLOUR, MARK, DIRECTION, FEATURES = np.cumsum([1, COLOURS, MARKS, 4]).tolist()

Integers: TypeAlias = NDArray[np.int64]
Stage = Enum("Stage", ["TRAIN", "TEST", "TRANSFER"])


@dataclass
class Batch:
    tokens: Integers  # [scene, token, 2 features], with the questions last
    coordinates: NDArray[np.float64]  # [token, axis], or with the scene before that
    answers: Integers  # [scene, question]


@dataclass
class Task:
    name: str
    transfer: str  # how Stage.TRANSFER differs from training
    make: Callable[[pr.Convention, np.random.Generator, int, Stage], Batch]  # of so many scenes


def image(convention: pr.Convention, random: np.random.Generator, scenes: int, stage: Stage) -> Batch:
    """What is left of, right of, above or below a mark?"""
    rows, columns = (8, 12) if stage is Stage.TRANSFER else (4, 6)
    tokens, answers = _neighbours(random, scenes, (rows, columns), [(0, -1), (0, 1), (-1, 0), (1, 0)])
    return Batch(tokens, _place(convention, pr.image(pr.Grid(rows=rows, columns=columns))), answers)


def video(convention: pr.Convention, random: np.random.Generator, scenes: int, stage: Stage) -> Batch:
    """What was at a mark's place just before it flashed, or just after? Every other step has a look-alike there."""
    grid = pr.Grid(steps=48 if stage is Stage.TRANSFER else 6, rows=2, columns=3)
    tokens, answers = _neighbours(random, scenes, (grid.steps, grid.rows, grid.columns), [(-1, 0, 0), (1, 0, 0)])
    return Batch(tokens, _place(convention, pr.video(grid, seconds_per_step=1)), answers)


def form(convention: pr.Convention, random: np.random.Generator, scenes: int, stage: Stage) -> Batch:
    """What is the value to the right of a label? The labels and values come in any order."""
    # Short forms get learning started.
    fields = int(random.integers(2, MARKS + 1)) if stage is Stage.TRAIN else MARKS
    labels, values = (_permutations(random, scenes, size)[:, :fields] for size in (MARKS, COLOURS))
    order = _permutations(random, scenes, 2 * fields)
    elements = np.take_along_axis(np.hstack([MARK + labels, COLOUR + values]), order, 1)
    tokens = np.zeros((scenes, 3 * fields, 2), np.int64)
    tokens[..., 0] = np.hstack([elements, MARK + labels])
    tokens[:, -fields:, 1] = DIRECTION
    coordinates = []
    sequence = pr.Sequence(convention)
    for edges in np.take_along_axis(_boxes(random, scenes, fields), order[..., None], 1).tolist():
        scale = random.choice([3, 6, 8]) if stage is Stage.TRANSFER else 4
        _place_form(sequence, [pr.TextBox(*each) for each in edges], pr.Grid(rows=3 * scale, columns=4 * scale))
        sequence.add(pr.text(fields))
        coordinates.append(sequence.coordinates[-3 * fields :])
    return Batch(tokens, np.stack(coordinates), values)


TASKS = [Task("image", "2x size", image), Task("video", "8x length", video), Task("form", "resized", form)]


def _permutations(random: np.random.Generator, count: int, size: int) -> Integers:
    return random.random((count, size)).argsort()


def _neighbours(
    random: np.random.Generator, scenes: int, shape: tuple[int, ...], directions: list[tuple[int, ...]]
) -> tuple[Integers, Integers]:
    """Grids with marks that have a neighbour in every direction, and questions about them in any order."""
    cells = np.arange(np.prod(shape)).reshape(shape)
    inner = cells[tuple(slice(1, -1) if moves else slice(None) for moves in np.any(directions, axis=0))].ravel()
    distances = np.array(directions) @ cells.strides // cells.itemsize
    scene = np.arange(scenes)[:, None]
    colours = random.integers(COLOURS, size=(scenes, cells.size))
    marked = inner[_permutations(random, scenes, len(inner))[:, :MARKS]]
    marks = np.zeros_like(colours)
    marks[scene, marked] = MARK + np.arange(MARKS)
    asked = _permutations(random, scenes, MARKS * len(directions))[:, :QUESTIONS]
    mark, direction = np.divmod(asked, len(directions))
    tokens = [np.stack([COLOUR + colours, marks], -1), np.stack([MARK + mark, DIRECTION + direction], -1)]
    return np.concatenate(tokens, 1), colours[scene, marked[scene, mark] + distances[direction]]


def _boxes(random: np.random.Generator, scenes: int, fields: int) -> NDArray[np.float64]:
    """The edges of the labels and then of the values, on pages with room for 5 rows of 2 fields."""
    row, column = np.divmod(_permutations(random, scenes, 10)[:, :fields], 2)
    indent, drop, label, value = random.uniform(0, 0.1, (4, scenes, fields))
    left, top = column / 2 + indent, row / 5 + drop
    middle = left + 0.1 + label
    spans = [(left, middle), (middle, middle + 0.1 + value)]
    return np.hstack([np.stack([start, top, end, top + 0.05], -1) for start, end in spans])


def _place(convention: pr.Convention, scene: pr.Segment) -> NDArray[np.float64]:
    sequence = pr.Sequence(convention)
    sequence.add(scene)
    sequence.add(pr.text(QUESTIONS))
    return sequence.coordinates


def _place_form(sequence: pr.Sequence, boxes: list[pr.TextBox], screenshot: pr.Grid) -> None:
    """Layout axes take the boxes. Other axes take the patch under each, though the model is not shown the patches."""
    sequence.truncate(0)
    axes = sequence.convention.axes
    if len(axes) == 1:
        sequence.add(pr.text(len(boxes)))
    elif "width" in axes:
        sequence.add(pr.boxes(boxes))
    else:
        sequence.add(pr.image(screenshot))
        sequence.add(pr.boxes(boxes, pr.Anchor(screenshot, 0)))
