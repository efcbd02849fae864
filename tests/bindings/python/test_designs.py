"""The example that compares designs."""

import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import polyrope as pr
import pytest
from manual import ROOT, blocks

pytest.importorskip("torch", reason="PyTorch is a large download: install it to run these")
pytest.importorskip("matplotlib", reason="install matplotlib to run these")

EXAMPLE = ROOT / "examples/designs"
sys.path.insert(0, str(EXAMPLE))
import network
import tasks


@pytest.mark.parametrize("stage", tasks.Stage)
@pytest.mark.parametrize(
    ("make", "moves"),
    [(tasks.image, [(0, 0, -1), (0, 0, 1), (0, -1, 0), (0, 1, 0)]), (tasks.video, [(-1, 0, 0), (1, 0, 0)])],
)
def test_an_answer_is_the_colour_at_the_coordinates_beside_the_mark(make, moves, stage):
    batch = make(pr.Convention.load(EXAMPLE / "interleaved.json"), np.random.default_rng(0), 3, stage)
    places = batch.coordinates[: -tasks.QUESTIONS]
    for tokens, answers in zip(batch.tokens, batch.answers, strict=True):
        scene, questions = np.split(tokens, [len(places)])
        for (mark, direction), answer in zip(questions, answers, strict=True):
            beside = places[scene[:, 1] == mark] + moves[direction - tasks.DIRECTION]
            assert scene[(places == beside).all(1), 0].tolist() == [tasks.COLOUR + answer]


def test_a_forms_answer_is_the_nearest_value_to_the_right_on_the_labels_line():
    batch = tasks.form(pr.Convention.load(EXAMPLE / "layout.json"), np.random.default_rng(0), 20, tasks.Stage.TEST)
    for tokens, coordinates, answers in zip(batch.tokens[..., 0], batch.coordinates, batch.answers, strict=True):
        elements, (x, y) = tokens[:12], coordinates[:12, 1:3].T
        for label, answer in zip(tokens[12:], answers, strict=True):
            at = elements == label
            assert elements[np.where((y == y[at]) & (x > x[at]), x, np.inf).argmin()] == tasks.COLOUR + answer


def test_the_manuals_design_joins_the_comparison(tmp_path):
    (tmp_path / "mine.json").write_text(blocks("docs/compare-designs.md", "json")[0].replace("mine", "<mine> $1 & $2"))
    command = [sys.executable, EXAMPLE / "compare.py", "--steps=2", "--seeds=1", "--task=form", "--jobs=1"]
    subprocess.run([*command, "--design=mine.json", f"--design={EXAMPLE}/1-d.json"], cwd=tmp_path, check=True)
    rows = (tmp_path / "comparison/table.md").read_text().splitlines()[2:]
    names = [row.split(" | ")[0].removeprefix("| ") for row in rows]
    assert names == [
        "1-D",
        "blocked",
        "interleaved",
        "VideoRoPE",
        "learned",
        "layout axes",
        "<mine> $1 & $2",
        "1-D (2)",
    ]
    assert set(names) <= set(ElementTree.parse(tmp_path / "comparison/figure.svg").getroot().itertext())


def test_a_short_run_learns_the_form_only_if_the_design_has_its_axes():
    def accuracy(name):
        design = network.Design(name, pr.Convention.load(EXAMPLE / f"{name}.json"))
        return network.train_and_test(tasks.TASKS[2], design, seed=0, steps=500)[0]

    assert accuracy("interleaved") > 0.9
    assert accuracy("1-d") < 0.25
