import gc

import numpy as np
import polyrope as pr
import pytest
from reference import CAUSAL, CONVENTION, COORDINATES, TOKENS, attention, error, noise, prompt, qkv

CPU = pr.Context(threads=2)
Q, K, V = qkv()


def filled(tokens=TOKENS, **options):
    cache = pr.KvCache(CONVENTION, heads=2, value_dim=5, **options)
    pr.append(CPU, K[:tokens], V[:tokens], prompt().angles(range(tokens)), cache.layer(0))
    return cache


def decode(cache):
    sequence = cache.sequence()
    return pr.attend(CPU, *qkv(1), sequence.angles(sequence.add(pr.text(1))), cache.layer(0))


@pytest.mark.parametrize(("type", "tolerance"), [(pr.Type.F32, 1e-5), (pr.Type.BF16, 1e-2), (pr.Type.INT8, 2.5e-2)])
def test_new_tokens_attend_over_the_cached_ones(type, tolerance):
    cache = filled(7, type=type)
    out = pr.attend(CPU, Q[7:], K[7:], V[7:], prompt().angles(range(7, 10)), cache.layer(0), mask=pr.Mask.causal())
    assert error(out, attention(Q, K, V, CAUSAL)[7:]) < tolerance
    assert len(cache) == TOKENS
    assert cache.nbytes >= K.size + V.size


@pytest.mark.parametrize(
    ("edit", "kept", "moved"),
    [
        (lambda cache: cache.truncate(8), range(8), 0),
        (lambda cache: cache.rewind(8), range(8), 0),
        (lambda cache: cache.remove(range(2, 8)), [0, 1, 8, 9], 0),
        (lambda cache: cache.remove(range(2, 8), pr.Gap.CLOSE), [0, 1, 8, 9], -3),
        (lambda cache: cache.slide(2, sinks=2), [0, 1, 8, 9], -3),
        (lambda cache: cache.prune([range(1), range(3, 8)]), [1, 2, 8, 9], 0),
        (lambda cache: cache.shift(8, [4, 4, 4]), range(10), 4),
    ],
)
def test_decode_follows_an_edit(edit, kept, moved):
    cache = filled()
    edit(cache)
    coordinates = COORDINATES.copy()
    coordinates[8:] += moved
    coordinates = np.vstack([coordinates[kept], [coordinates[kept].max() + 1] * 3])
    q, k, v = qkv(1)
    expected = attention(q, np.vstack([K[kept], k]), np.vstack([V[kept], v]), coordinates=coordinates)
    assert error(decode(cache), expected) < 1e-5


def test_a_fork_and_a_file_carry_on_alike(tmp_path):
    cache = filled()
    fork = cache.fork()
    cache.save(tmp_path / "prompt.kv")
    expected = decode(cache)
    assert len(fork) == TOKENS
    assert (decode(fork) == expected).all()
    assert (decode(pr.KvCache.load(tmp_path / "prompt.kv", CONVENTION)) == expected).all()
    with pytest.raises(pr.Error, match="prompt.kv"):
        pr.KvCache.load(tmp_path / "prompt.kv", pr.Convention.load("rope"))


def test_a_batch_serves_each_cache():
    slots = [4, 9]
    angles = [prompt().angles(range(slot, slot + 1)) for slot in slots]
    layers = [filled(slot).layer(0) for slot in slots]  # which alone keep their caches alive
    gc.collect()
    assert error(pr.attend(CPU, Q[slots], K[slots], V[slots], angles, layers), attention(Q, K, V, CAUSAL)[slots]) < 1e-5


def test_a_latent_cache_takes_its_values_from_the_keys():
    convention = pr.Convention.from_json('{"polyrope_convention": 1, "rotary": {"head_dim": 12, "first_channel": 8}}')
    cache = pr.KvCache(convention, value_dim=8, latent=True)
    k, angles = noise(TOKENS, 1, 12), convention.angles(np.arange(TOKENS)[:, None])
    cached = pr.attend(CPU, Q, k, None, angles, cache.layer(0), mask=pr.Mask.none())
    assert error(cached, pr.attend(CPU, Q, k, k[..., :8], angles)) < 1e-6


def test_a_refused_call_leaves_the_cache_as_it_was():
    cache = filled(8)
    layer, angles = cache.layer(0), prompt().angles(range(8, 9))
    for each_angles, layers, message in [
        ([angles, angles], [layer, layer], "twice"),
        ([angles], [layer, filled().layer(0)], "1 angles for 2 caches"),
        ([angles, None], [layer, filled().layer(0)], "needs angles"),
        ([], [], "at least one"),
        (prompt().angles(range(8, 10)), cache.layer(3), "layer"),
        (prompt().angles(range(8, 10)), layer, "no mask stated"),
    ]:
        with pytest.raises(pr.Error, match=message):
            pr.attend(CPU, Q[8:], K[8:], V[8:], each_angles, layers)
    assert len(cache) == 8
