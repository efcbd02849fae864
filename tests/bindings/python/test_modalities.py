"""Images, layouts and transforms, against the samples' own contents, Pillow and transformers."""

import csv
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polyrope as pr
import pytest
from manual import ROOT, blocks
from polyrope import modalities as pm

SAMPLES = ROOT / "tests/data/layout"


def test_the_manual_finds_what_to_click(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    (tmp_path / "manual.py").write_text("".join(blocks("docs/layouts.md", "python", "In Python")))
    button = runpy.run_path(tmp_path / "manual.py")["button"]
    assert button.role == "button"
    assert button.box.contains(button.click_point)


def test_words_are_those_of_tesseracts_table():
    with (SAMPLES / "letter.tsv").open() as file:
        words = [row for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE) if row["text"].strip()]
    page = pm.read_layout(SAMPLES / "letter.tsv", image_file=SAMPLES / "letter.png")
    assert (page.size, len(page), page[-1].text) == ((520, 220), len(words), words[-1]["text"])
    for element, word in zip(page.elements, words, strict=True):
        left, top, width, height = (int(word[key]) for key in ("left", "top", "width", "height"))
        assert (element.text, element.box) == (word["text"], pm.Box(left, top, left + width, top + height))
    with pytest.raises(IndexError):
        page[-len(words) - 1]


@pytest.mark.parametrize("form", [str, str.encode, lambda text: text.encode("utf-16")])
def test_text_and_bytes_are_parsed(form):
    entries = [{"box": [0, 0, 0.5, 1], "interactive": True}, {"box": [0, 0, 0.25, 0.5], "text": "é", "parent": 0}]
    (page,) = pm.parse_pages(form(json.dumps(entries, ensure_ascii=False)), size=(200, 80))
    assert (page[1].text, page[1].box.size, page[1].checked) == ("é", (50, 40), None)
    assert (page.element_at((10, 10)), page.target_of(1), page.element_at((150, 10))) == (1, 0, None)

    prompt = pr.Sequence(pr.Convention.load("layout"))
    assert len(prompt.add(pr.boxes(pm.text_boxes(page, lambda element: 3 * len(element.text))))) == 3


def test_transforms_map_points_and_boxes_both_ways():
    to_grid = pm.Transform.scroll((0, 100)).then(pm.Transform.to_grid((400, 200), pr.Grid(rows=2, columns=8)))
    assert to_grid((100, 200)) == pytest.approx((2, 1))
    assert to_grid.inverse()(pm.Box(0, 0, 8, 1)).centre == pytest.approx((200, 150))
    assert pm.Transform.upright(6, (40, 10))((0, 0)) == (10, 0)


def test_images_are_rgb_as_in_pillow(tmp_path):
    pillow = pytest.importorskip("PIL.Image")
    file = ROOT / "tests/data/vlm/wide.png"
    expected = np.asarray(pillow.open(file))
    assert np.array_equal(pm.read_image(file), expected)
    assert np.array_equal(pm.read_images(file), [expected])
    assert np.array_equal(pm.decode_image(file.read_bytes()), expected)
    assert np.array_equal(pm.resample(expected, (20, 25)), pillow.open(file).resize((20, 25)))
    for image in (expected[:, ::2], expected[..., 0], np.dstack([expected, np.full((25, 43), 255, np.uint8)])):
        pm.write_image(tmp_path / "out.png", image)
        assert np.array_equal(pillow.open(tmp_path / "out.png"), pillow.fromarray(image).convert("RGB"))


def test_patches_are_normalised_pixels():
    convention = pr.Convention.load("qwen3-vl")  # patches of 16, and a mean and a deviation of 0.5
    image = np.random.default_rng(0).integers(0, 256, (256, 320, 3), np.uint8)
    patches = pm.to_patches(image, convention)
    assert (patches.grid.rows, patches.grid.columns, patches.size) == (8, 10, (320, 256))
    expected = image[:16, 16:32].transpose(2, 0, 1) / 127.5 - 1
    np.testing.assert_allclose(patches.values[1].reshape(3, 2, 16, 16)[:, 0], expected, atol=1e-6)
    image[:, 160:] = 0
    assert pm.select_tokens(image, convention, keep=0.5) == [token for token in range(80) if token % 10 < 5]


def test_bad_input_is_refused():
    with pytest.raises(pr.Error, match="absent.json"):
        pm.read_layout("absent.json")
    with pytest.raises(pr.Error, match="channels"):
        pm.resample(np.zeros((4, 4, 2), np.uint8), (2, 2))
    with pytest.raises(pr.Error, match="uint8"):
        pm.resample(np.full((4, 4, 3), 0.5), (2, 2))


def test_the_core_works_without_the_module(tmp_path):
    package = Path(pr.__file__).parent
    shutil.copytree(package, tmp_path / "polyrope", ignore=shutil.ignore_patterns("_modalities*"))
    script = "import polyrope; print('opencv' in open('/proc/self/maps').read()); import polyrope.modalities"
    outcome = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert outcome.stdout == "False\n"
    assert "POLYROPE_CORE_ONLY=OFF" in outcome.stderr
