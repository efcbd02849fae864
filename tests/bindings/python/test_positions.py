import pickle
from pathlib import Path

import numpy as np
import polyrope as pr
import pytest
from reference import AXIS_OF_PAIR, CONVENTION, COORDINATES, prompt


def test_a_prompt_is_placed_and_edited():
    sequence = prompt()
    assert (sequence.coordinates == COORDINATES).all()
    copy = sequence.copy()
    assert sequence.add(pr.text(3)) == range(10, 13)
    assert (len(copy), copy.cursor, copy.convention) == (10, 7, CONVENTION)
    assert (sequence.angles(range(2, 8)).coordinates == COORDINATES[2:8]).all()

    sequence.truncate(10)
    sequence.remove(range(2, 8), pr.Gap.CLOSE)
    sequence.shift(3, [1, 2, 3])
    sequence.cursor = 20
    sequence.add(pr.text(1))
    assert sequence.coordinates.tolist() == [[0] * 3, [1] * 3, [2] * 3, [4, 5, 6], [20] * 3]


def test_coordinates_outlive_their_sequence_and_its_growth():
    sequence = prompt()
    coordinates = sequence.coordinates
    sequence.add(pr.text(100_000))
    del sequence
    assert (coordinates == COORDINATES).all()


GRID = pr.Grid(rows=1, columns=2, steps=2)
SCREEN = pr.Anchor(pr.Grid(rows=2, columns=4), 0)


@pytest.mark.parametrize(
    ("segment", "last", "cursor"),
    [
        (pr.audio(3), [2, 2, 2], 3),
        (pr.video(GRID, 1.5), [3, 0, 1], 4),
        (pr.video_at(GRID, [1, 5]), [8, 0, 1], 9),
        (pr.keep(pr.video(GRID, 1.5), [0, 1]), [0, 0, 1], 4),
        (pr.placed(np.array([[1, 2, 3]]), next=9), [1, 2, 3], 9),
        (pr.placed(np.asfortranarray([[0.0, 0, 0], [4, 5, 6]])), [4, 5, 6], 7),
    ],
)
def test_each_kind_of_segment_is_placed(segment, last, cursor):
    sequence = pr.Sequence(pr.Convention.load("qwen2.5-vl"))  # two positions a second
    sequence.add(segment)
    assert (sequence.coordinates[-1].tolist(), sequence.cursor) == (last, cursor)


def test_boxes_are_placed_alone_and_over_a_screenshot():
    box = pr.TextBox(0.75, 0.5, 1, 1, tokens=2, depth=3)
    page = pr.Sequence(pr.Convention.load("layout"))
    page.add(pr.boxes([box]))
    assert page.coordinates[1].tolist() == [1, 87.5, 75, 25, 50, 3]

    screen = pr.Sequence(CONVENTION)
    screen.add(pr.image(pr.Grid(rows=2, columns=4)))
    screen.add(pr.boxes([box], SCREEN))
    assert screen.coordinates[-1].tolist() == [5, 1, 3]


def test_audio_follows_its_chunk_of_video():
    assert pr.audio_slots(pr.Convention.load("qwen2.5-omni"), pr.video(GRID, 0.5, audio_tokens=2)) == [4, 5]


def test_a_vision_encoder_lists_the_patches_of_a_token_together():
    encoder = pr.Convention.load("qwen2.5-vl", tower=pr.Tower.VISION)
    grid = pr.Grid(rows=2, columns=5)
    assert pr.patch_coordinates(encoder, grid)[:5].tolist() == [[0, 0], [0, 1], [1, 0], [1, 1], [0, 2]]
    assert pr.tower_windows(encoder, grid) == ([0, 1, 2, 3, 5, 6, 7, 8, 4, 9], [0, 32, 40])


def test_a_table_has_the_ladder_and_its_scaling():
    expected = np.eye(3)[:, AXIS_OF_PAIR] * 100 ** (-np.arange(6) / 6)
    frequencies = CONVENTION.table().frequencies
    np.testing.assert_allclose(frequencies, expected)
    np.testing.assert_allclose(CONVENTION.with_scaling("linear:4").table().frequencies, expected / 4)
    assert CONVENTION.table().pairs == [(pair, pair + 6) for pair in range(6)]
    assert CONVENTION.with_sections([3, 2, 1]).table().frequencies.argmax(0).tolist() == [0, 0, 0, 1, 1, 2]


def test_a_convention_is_read_from_a_checkpoint_and_pickled():
    convention = pr.Convention.load(Path(__file__).parents[2] / "data/vlm/qwen3_vl")
    assert (convention.head_dim, convention.axes, convention.trained_length) == (16, ["t", "h", "w"], 256)
    assert {convention} == {pickle.loads(pickle.dumps(convention))}
    assert convention != CONVENTION
    assert "qwen3-vl" in pr.Convention.presets()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pr.Convention.load("qwen9"), "qwen9"),
        (lambda: pr.Convention.load(b"caf\xe9.json"), "caf"),
        (lambda: CONVENTION.with_sections([1, 1, 1]), "sections"),
        (lambda: CONVENTION.angles(np.zeros((4, 2))), "2 columns"),
        (lambda: prompt().angles(range(8, 12)), r"\[8, 12\)"),
        (lambda: prompt().add(pr.text(-1)), "-1"),
        (lambda: prompt().shift(0, [1]), "3"),
        (lambda: pr.Sequence(CONVENTION, token_limit=4).add(pr.text(5)), "limit"),
    ],
)
def test_bad_input_is_a_value_error_that_names_it(call, message):
    with pytest.raises(ValueError, match=message) as raised:
        call()
    assert raised.type is pr.Error


def test_slots_have_no_step():
    with pytest.raises(TypeError):
        prompt().angles(range(0, 8, 2))


def test_a_split_that_mrope_section_cannot_express_warns():
    with pytest.warns(UserWarning, match="22/21/21"):
        split = pr.Convention.load("qwen3-vl").with_sections([8, 28, 28])
    assert np.count_nonzero(split.table().frequencies, axis=1).tolist() == [8, 28, 28]


def test_angles_need_a_layer_where_layers_differ():
    sequence = pr.Sequence(pr.Convention.load("gemma3"))
    sequence.add(pr.text(3))
    assert len(sequence.angles(layer=0)) == 3
    with pytest.raises(pr.Error, match="layer=N"):
        sequence.angles()
