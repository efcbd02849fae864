"""Rotation and attention in double precision, from their formulas, and the inputs that the tests share."""

import json

import numpy as np
import polyrope as pr

HEAD_DIM = 12
AXIS_OF_PAIR = [0, 1, 1, 2, 2, 2]
CONVENTION = pr.Convention.from_json(
    json.dumps(
        {
            "polyrope_convention": 1,
            "rotary": {
                "head_dim": HEAD_DIM,
                "base": 100,
                "sections": [{"axis": axis, "pairs": pairs} for axis, pairs in zip("thw", [1, 2, 3])],
            },
        }
    )
)
# Two text tokens, an image of 2 x 3, and two more.
COORDINATES = np.array(
    [[0] * 3, [1] * 3, *([2, 2 + row, 2 + column] for row in range(2) for column in range(3)), [5] * 3, [6] * 3], float
)
TOKENS = len(COORDINATES)
CAUSAL = np.tri(TOKENS, dtype=bool)


def prompt():
    sequence = pr.Sequence(CONVENTION)
    for segment in [pr.text(2), pr.image(pr.Grid(rows=2, columns=3)), pr.text(2)]:
        sequence.add(segment)
    return sequence


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def qkv(tokens=TOKENS, seed=0):
    return noise(tokens, 4, HEAD_DIM, seed=seed), noise(tokens, 2, HEAD_DIM, seed=seed), noise(tokens, 2, 5, seed=seed)


def rotated(x, coordinates):
    angles = coordinates[:, None, AXIS_OF_PAIR] * 100.0 ** (-np.arange(6) / 6)
    rotated_pairs = (x[..., :6].astype(float) + 1j * x[..., 6:].astype(float)) * np.exp(1j * angles)
    return np.concatenate([rotated_pairs.real, rotated_pairs.imag], axis=-1)


def scores(q, k, coordinates=COORDINATES):
    """Unscaled, as [query, head, key]. The queries are the last tokens."""
    keys = rotated(k, coordinates).repeat(q.shape[1] // k.shape[1], axis=1)
    return np.einsum("qhc,khc->qhk", rotated(q, coordinates[-len(q) :]), keys)


def attention(q, k, v, seen=None, coordinates=COORDINATES, scale=HEAD_DIM**-0.5, bias=0):
    weights = np.exp(scale * scores(q, k, coordinates) + bias) * (1 if seen is None else seen[:, None])
    values = v.astype(float).repeat(q.shape[1] // v.shape[1], axis=1)
    return np.einsum("qhk,khc->qhc", weights / weights.sum(-1, keepdims=True), values)


def error(found, expected):
    assert found.shape == expected.shape
    return np.linalg.norm(found.astype(float) - expected) / np.linalg.norm(expected)
