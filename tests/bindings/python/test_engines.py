"""The options and caches that engines use."""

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
BIAS, SINKS = noise(TOKENS), noise(4)


def normalized(x, weight):
    return weight * x / np.sqrt((x.astype(float) ** 2).mean(-1, keepdims=True) + 1e-6)


def test_a_cap_a_bias_sinks_and_norms_apply_in_that_order():
    query_weight, key_weight = noise(HEAD_DIM, seed=1), noise(HEAD_DIM, seed=2)
    plain = scores(normalized(Q, query_weight), normalized(K, key_weight)) * HEAD_DIM**-0.5
    weights = np.exp(2 * np.tanh(plain / 2) + BIAS)
    weights /= weights.sum(-1, keepdims=True) + np.exp(SINKS)[:, None]
    out = pr.attend(
        CPU, Q, K, V, ANGLES,
        soft_cap=2, key_bias=BIAS, sinks=SINKS, query_norm=pr.Norm(query_weight), key_norm=pr.Norm(key_weight),
    )  # fmt: skip
    assert error(out, np.einsum("qhk,khc->qhc", weights, V.repeat(2, axis=1))) < 1e-5


def test_a_reach_counts_coordinates_given_as_position_ids():
    position_ids = np.ascontiguousarray(COORDINATES.T, np.int32)
    seen = (abs(COORDINATES[:, None] - COORDINATES) <= [3, 1, 2]).all(-1)
    out = pr.attend(CPU, Q, K, V, CONVENTION.angles(position_ids.T), mask=pr.Mask.none().with_reach([3, 1, 2]))
    assert error(out, attention(Q, K, V, seen)) < 1e-5


def test_without_angles_nothing_is_rotated():
    q, k = (rotated(x, COORDINATES).astype(np.float32) for x in (Q, K))
    assert error(pr.attend(CPU, q, k, V), attention(Q, K, V)) < 1e-5


def test_a_draft_tree_leaves_its_accepted_path_and_each_entry_has_its_own_mask():
    parents = [-1, 0, 0, 2]
    drafted, other = (pr.KvCache(CONVENTION, heads=2, value_dim=5, type=pr.Type.F16) for _ in range(2))
    sequence = pr.Sequence(CONVENTION)
    angles = sequence.angles(sequence.add_tree(parents))
    q, k, v = (np.concatenate([x[:4], x]) for x in (Q, K, V))
    out = pr.attend(
        CPU, q, k, v, [angles, ANGLES], [drafted.layer(0), other.layer(0)],
        mask=[pr.Mask.causal().with_tree(parents), pr.Mask.causal()], key_bias=[None, BIAS],
    )  # fmt: skip
    path = [0, 2, 3]
    assert error(out[path], attention(Q[path], K[path], V[path], CAUSAL[:3, :3], np.indices((3, 3))[0])) < 1e-3
    assert error(out[4:], attention(Q, K, V, CAUSAL, bias=BIAS)) < 1e-3
    drafted.accept(parents, 3)
    assert (len(drafted), drafted.sequence().cursor) == (3, 3)


@pytest.mark.parametrize("head_major", [False, True])
def test_the_callers_own_paged_cache(head_major):
    def pool(width):
        if head_major:
            return np.full((5, 2, 4, width), np.nan, np.float32).swapaxes(1, 2)
        return np.full((5, 4, 2, width), np.nan, np.float32)

    k_cache, v_cache = pool(HEAD_DIM), pool(5)
    tables = np.array([[3, 0, 4], [3, -1, -1]], np.int32)
    slots = (4 * tables[0].repeat(4) + np.arange(12) % 4)[:TOKENS].astype(np.int64)
    pr.append_paged(CPU, K, V, ANGLES, k_cache, v_cache, slots)
    asking = [8, 9, 2]
    arguments = (CPU, Q[asking], CONVENTION.angles(COORDINATES[asking]), k_cache, v_cache)
    out = pr.attend_paged(*arguments, tables, [TOKENS, 3], [2, 1], mask=pr.Mask.causal())
    assert error(out, attention(Q, K, V, CAUSAL)[asking]) < 1e-5

    with pytest.raises(pr.Error, match="names block -1"):
        pr.attend_paged(*arguments, tables, [TOKENS, 5], [2, 1], mask=pr.Mask.causal())
    with pytest.raises(pr.Error, match="block_tables is int64, but must be int32"):
        pr.attend_paged(*arguments, tables.astype(np.int64), [TOKENS, 3], [2, 1])
