import gc
import sys

import ml_dtypes
import numpy as np
import polyrope as pr
import pytest
from reference import (
    CAUSAL,
    CONVENTION,
    COORDINATES,
    HEAD_DIM,
    TOKENS,
    attention,
    error,
    noise,
    prompt,
    qkv,
    rotated,
    scores,
)

CPU = pr.Context(threads=2)
ANGLES = prompt().angles()
Q, K, V = qkv()
QUERY, KEY = np.indices((TOKENS, TOKENS))
SCATTERED = (noise(TOKENS, TOKENS) > 0) | (QUERY == KEY)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 1e-3), (ml_dtypes.bfloat16, 1e-2)])
def test_the_result_is_of_the_queries_type(dtype, tolerance):
    q, k, v = (x.astype(dtype) for x in (Q, K, V))
    out = pr.attend(CPU, q, k, v, ANGLES)
    assert out.dtype == dtype
    assert error(out, attention(q, k, v)) < tolerance


@pytest.mark.parametrize(
    ("mask", "seen"),
    [
        (pr.Mask.none(), None),
        (pr.Mask.causal(), CAUSAL),
        (pr.Mask.sliding(3, sinks=1), CAUSAL & ((QUERY - KEY < 3) | (KEY == 0))),
        (pr.Mask.causal().with_bidirectional([range(2, 8)]), CAUSAL | ((QUERY >= 2) & (KEY < 8))),
        (pr.Mask.none().with_segments([0, 4, 10]), (QUERY < 4) == (KEY < 4)),
        (pr.Mask.dense(SCATTERED), SCATTERED),
    ],
)
def test_masks_hide_their_keys(mask, seen):
    assert error(pr.attend(CPU, Q, K, V, ANGLES, mask=mask, scale=0.4), attention(Q, K, V, seen, scale=0.4)) < 1e-5


@pytest.mark.parametrize(("precision", "tolerance"), [(pr.Type.BF16, 1e-2), (pr.Type.INT8, 3e-2)])
def test_a_lower_precision_stays_close(precision, tolerance):
    coordinates = noise(200, 3).astype(float)
    out = pr.attend(CPU, *qkv(200), CONVENTION.angles(coordinates), precision=precision)
    assert error(out, attention(*qkv(200), coordinates=coordinates)) < tolerance


def test_a_dense_mask_keeps_its_flags_alive():
    mask = pr.Mask.dense(SCATTERED.copy()).with_segments([0, TOKENS])
    gc.collect()
    _litter = [np.zeros_like(SCATTERED) for _ in range(20)]
    assert error(pr.attend(CPU, Q, K, V, ANGLES, mask=mask), attention(Q, K, V, SCATTERED)) < 1e-5


def test_strided_tensors_are_read_and_written_where_they_lie():
    fused = np.concatenate([Q, K], axis=1)
    fused.flags.writeable = False
    head_major = np.ascontiguousarray(V.swapaxes(0, 1)).swapaxes(0, 1)
    room = np.full((2 * TOKENS, 4, 7), 9, np.float32)
    out = room[::2, :, 1:6]
    assert pr.attend(CPU, fused[:, :4], fused[:, 4:], head_major, ANGLES, out=out) is out
    assert error(out, attention(Q, K, V)) < 1e-5
    assert (room == 9).sum() == room.size - out.size


def test_a_broadcast_head_and_no_queries_are_taken():
    k = np.broadcast_to(K[:, :1], K.shape)
    assert error(pr.attend(CPU, Q, k, V, ANGLES), attention(Q, k, V)) < 1e-5
    assert pr.attend(CPU, Q[:0], K, V, ANGLES).shape == (0, 4, 5)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_rotation_is_in_place_and_undone(dtype):
    x = Q.astype(dtype)
    tolerance = 1e-6 if dtype == np.float32 else 1e-2
    pr.rotate(CPU, CONVENTION.angles(COORDINATES), x)
    assert error(x, rotated(Q, COORDINATES)) < tolerance
    pr.unrotate(CPU, ANGLES, x)
    assert error(x, Q) < tolerance


def test_shares_of_the_keys_merge_into_the_whole():
    parts = []
    for share in [slice(0, 3), slice(3, TOKENS)]:
        sums = np.empty((TOKENS, 4), np.float32)
        angles = CONVENTION.angles(COORDINATES[share])
        parts.append((pr.attend(CPU, Q, K[share], V[share], angles, query_angles=ANGLES, log_sum_exp=sums), sums))
    total = np.empty((TOKENS, 4), np.float32)
    assert error(pr.merge(CPU, parts, log_sum_exp=total), attention(Q, K, V)) < 1e-5
    assert error(total, np.log(np.exp(scores(Q, K) / HEAD_DIM**0.5).sum(-1))) < 1e-5


@pytest.mark.parametrize(
    ("alibi", "slopes", "distance"),
    [
        (pr.Alibi(), 4.0 ** -np.arange(1, 5), abs(QUERY - KEY)),
        (
            pr.Alibi(slopes=[1, 2, 3, 4], over_coordinates=True),
            np.arange(1, 5),
            abs(COORDINATES[:, None] - COORDINATES).mean(-1),
        ),
    ],
)
def test_alibi_biases_the_scores(alibi, slopes, distance):
    expected = attention(Q, K, V, bias=-slopes[:, None] * distance[:, None])
    assert error(pr.attend(CPU, Q, K, V, ANGLES, alibi=alibi), expected) < 1e-5


def test_relative_positions_bias_the_scores():
    table = noise(5, 1, HEAD_DIM)
    bias = np.einsum("qhc,qkc->qhk", Q, table[np.clip(KEY - QUERY, -2, 2) + 2, 0]) / HEAD_DIM**0.5
    out = pr.attend(CPU, Q, K, V, ANGLES, relative=pr.RelativePositions.shaw(table))
    assert error(out, attention(Q, K, V, bias=bias)) < 1e-5

    u, v = np.zeros((1, 4, HEAD_DIM), np.float32), noise(1, 4, HEAD_DIM)
    bias = np.einsum("qhc,qkc->qhk", Q + v, table[np.clip(QUERY - KEY, 0, 4), 0]) / HEAD_DIM**0.5
    out = pr.attend(
        CPU, Q, K, V, ANGLES, mask=pr.Mask.causal(), relative=pr.RelativePositions.transformer_xl(table, u, v)
    )
    assert error(out, attention(Q, K, V, CAUSAL, bias=bias)) < 1e-5


def test_calls_keep_no_reference_to_their_arguments():
    q, out, sums, angles = Q.astype(ml_dtypes.bfloat16), noise(TOKENS, 4, 5), noise(TOKENS, 4), prompt().angles()
    before = [sys.getrefcount(x) for x in (q, K, out, sums, angles)]
    pr.attend(CPU, q, K, V, angles, out=out, log_sum_exp=sums)
    with pytest.raises(pr.Error):
        pr.attend(CPU, q, K, K, angles, out=out, log_sum_exp=sums)
    assert [sys.getrefcount(x) for x in (q, K, out, sums, angles)] == before


def read_only(x):
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"q": Q.astype(float)}, "q is float64, but must be float32, bfloat16 or float16"),
        ({"k": K.view(np.uint16)}, "k is uint16"),
        ({"k": K.astype(">f4")}, "k .* byte order"),
        ({"v": V.tolist()}, r"v \(a list\) must be a NumPy array"),
        ({"v": None}, "v is None"),
        ({"q": Q[None]}, "q has 4 dimensions"),
        ({"q": Q[::-1]}, "q has the strides .* no negative stride"),
        ({"k": np.asfortranarray(K)}, "k has the strides .* adjacent channels"),
        ({"k": np.zeros(K.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(K.shape)}, "k must start at a multiple"),
        ({"k": K[:4], "v": V[:4]}, "k has 4 tokens, but the angles cover 10"),
        ({"out": read_only(noise(TOKENS, 4, 5))}, "out is read-only"),
        ({"out": Q[..., :5]}, "out overlaps q"),
        ({"out": noise(TOKENS, 4, 6)}, "out has the shape"),
        ({"log_sum_exp": noise(4, TOKENS)}, r"log_sum_exp has the shape \[4, 10\]"),
        ({"log_sum_exp": noise(4, TOKENS).T}, "log_sum_exp .* contiguous"),
        ({"log_sum_exp": np.zeros((TOKENS, 4), np.float16)}, "log_sum_exp is float16"),
        ({"q": Q[:2], "mask": pr.Mask.dense(np.ones((TOKENS, 2), bool))}, "dense mask has 10 rows"),
        ({"angles": [ANGLES]}, "one Angles"),
    ],
)
def test_a_bad_argument_is_refused_by_name(change, message):
    with pytest.raises(pr.Error, match=message):
        pr.attend(CPU, **{"q": Q, "k": K, "v": V, "angles": ANGLES} | change)


def test_an_additive_mask_is_not_taken_for_flags():
    with pytest.raises(pr.Error, match="float32, but must be bool"):
        pr.Mask.dense(noise(2, 2))
