"""polyrope.torch, against the same formulas in plain PyTorch and double precision."""

import json

import polyrope as pr
import pytest
from manual import blocks
from reference import AXIS_OF_PAIR, CONVENTION, COORDINATES, HEAD_DIM, TOKENS, noise

torch = pytest.importorskip("torch", reason="PyTorch is a large download: install it to run these")
from polyrope.torch import Rotary, attend, rotate

QUERY, KEY = torch.meshgrid(torch.arange(TOKENS), torch.arange(TOKENS), indexing="ij")


@pytest.fixture(autouse=True)
def with_gradients():
    with torch.enable_grad():
        yield


def inputs(dtype=torch.float32):
    shapes = [(2, TOKENS, 4, HEAD_DIM), (2, TOKENS, 2, HEAD_DIM), (2, TOKENS, 2, 5)]
    coordinates = torch.tensor(COORDINATES) + torch.tensor(noise(2, TOKENS, 3))
    return [torch.tensor(noise(*shape)).to(dtype).requires_grad_() for shape in shapes] + [coordinates.requires_grad_()]


def plain_rotation(x, coordinates, log_factors):
    frequencies = 100.0 ** (-torch.arange(6).double() / 6) * log_factors[AXIS_OF_PAIR, range(6)].double().exp()
    angles = (coordinates[..., AXIS_OF_PAIR] * frequencies).unsqueeze(-2)
    pairs = torch.complex(*x.double().chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([pairs.real, pairs.imag], -1)


def assert_same_gradients(found, expected, leaves, tolerance):
    arriving = torch.tensor(noise(*expected.shape))
    both = [(x, *torch.autograd.grad((x * arriving).sum(), leaves)) for x in (found, expected)]
    for ours, theirs in zip(*both, strict=True):
        assert (ours - theirs).norm() < tolerance * theirs.norm()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize(
    ("options", "seen"),
    [
        ({}, KEY >= 0),
        ({"window": 3}, (KEY <= QUERY) & (QUERY - KEY < 3)),
        ({"causal": True, "segments": [0, 4, TOKENS]}, (KEY <= QUERY) & ((QUERY < 4) == (KEY < 4))),
    ],
)
def test_attention_has_gradients_for_tensors_coordinates_and_frequencies(options, seen, dtype, tolerance):
    rotary = Rotary(CONVENTION, learn=True)
    q, k, v, coordinates = leaves = inputs(dtype)
    rotated = [plain_rotation(x, coordinates, rotary.log_factors) for x in (q, k)]
    expected = torch.nn.functional.scaled_dot_product_attention(
        *(x.transpose(1, 2) for x in (*rotated, v.double())), seen, enable_gqa=True
    ).transpose(1, 2)
    found = attend(q, k, v, coordinates, rotary, **options)
    assert_same_gradients(found, expected, [*leaves, rotary.log_factors], tolerance)


def test_rotation_has_gradients_and_equals_the_modules_cos_and_sin():
    rotary = Rotary(CONVENTION, learn=True)
    q, _, _, coordinates = inputs()
    leaves = [q, coordinates, rotary.log_factors]
    assert_same_gradients(rotate(q, coordinates, rotary), plain_rotation(*leaves), leaves, 1e-5)
    (cos, sin), (a, b) = (x.unsqueeze(-2) for x in rotary(coordinates)), q.chunk(2, -1)
    assert_same_gradients(torch.cat([a * cos - b * sin, b * cos + a * sin], -1), plain_rotation(*leaves), leaves, 1e-5)


def test_the_operators_pass_opcheck_and_compile_as_one_graph():
    rotary = Rotary(CONVENTION, learn=True)
    q, k, v, coordinates = leaves = inputs()
    flat = [x[0].detach().requires_grad_() for x in leaves]
    table = (rotary.frequencies.detach().requires_grad_(), rotary.design)
    torch.library.opcheck(torch.ops.polyrope.rotate, (flat[0], flat[3], *table))
    torch.library.opcheck(torch.ops.polyrope.attend, (*flat, *table, True, 0, [0, TOKENS], 1, None, False))

    def layer():
        return attend(rotate(q, coordinates, rotary), k, v, coordinates, rotary, causal=True)

    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    assert_same_gradients(compiled(), layer(), [*leaves, rotary.log_factors], 1e-6)


def test_learned_frequencies_are_saved_as_a_convention_and_survive_a_cast():
    rotary = Rotary(CONVENTION, learn=True)
    rotary.log_factors.data.fill_(0.5)
    saved = pr.Convention.from_json(rotary.bfloat16().convention().to_json())
    assert saved.table().frequencies == pytest.approx(CONVENTION.table().frequencies * 1.6487212707)
    assert saved.axes == CONVENTION.axes


def test_the_manual_learns_frequencies():
    names = {}
    exec(blocks("docs/training.md", "python")[0], names)  # noqa: S102
    before, after = names["convention"].table(), pr.Convention.from_json(names["learned"]).table()
    assert (after.frequencies != before.frequencies).any()
    assert ((after.frequencies == 0) == (before.frequencies == 0)).all()


@pytest.mark.filterwarnings("ignore:.*not a double precision")
def test_the_operators_pass_gradcheck_as_far_as_f32_allows():
    rotary = Rotary(CONVENTION)
    q, k, v, coordinates = (x[0, :5].detach().requires_grad_() for x in inputs())
    limits = {"eps": 1e-2, "atol": 1e-3, "rtol": 1e-2}
    assert torch.autograd.gradcheck(lambda *x: rotate(*x, rotary), (q, coordinates), **limits)
    assert torch.autograd.gradcheck(lambda *x: attend(*x, rotary, causal=True), (q, k, v, coordinates), **limits)


def test_a_scaling_that_depends_on_the_length_follows_the_coordinates():
    convention = pr.Convention.load("llama").with_head_dim(HEAD_DIM).with_scaling("dynamic:4")
    x, coordinates = torch.tensor(noise(3, 1, HEAD_DIM)).float(), torch.tensor([[0.0], [50.0], [9000.0]])
    expected = x.clone()
    pr.rotate(pr.Context(), convention.angles(coordinates.double().numpy()), expected)
    torch.testing.assert_close(rotate(x, coordinates, Rotary(convention)), expected)
    assert not torch.allclose(rotate(x[:2], coordinates[:2], Rotary(convention)), expected[:2], atol=1e-2)


def changed(**keys):
    design = json.loads(CONVENTION.to_json())
    design["rotary"] |= keys.pop("rotary", {})
    return pr.Convention.from_json(json.dumps(design | keys))


def test_gradients_follow_a_query_gain_and_refuse_a_soft_cap():
    rotary = Rotary(changed(rotary={"query_gain": {"beta": 0.5, "period": 2}}), learn=True)
    q, k, v, coordinates = inputs()
    coordinates = coordinates.detach().abs().requires_grad_()
    gain = 1 + 0.5 * (coordinates[..., :1, None].detach() / 2).floor().log1p()
    expected = attend((q * gain).float(), k, v, coordinates, Rotary(CONVENTION), causal=True)
    assert_same_gradients(attend(q, k, v, coordinates, rotary, causal=True), expected, [q, k, v, coordinates], 1e-5)
    with pytest.raises(pr.Error, match="a soft cap"):
        attend(q, k, v, coordinates, Rotary(changed(score_cap=5))).sum().backward()


def test_coordinates_and_segments_may_come_as_other_code_holds_them():
    rotary = Rotary(CONVENTION)
    q, k, v, _ = inputs()
    expected = attend(q, k, v, torch.tensor(COORDINATES), rotary, segments=[0, 4, TOKENS])
    for coordinates in (COORDINATES, torch.tensor(COORDINATES)[None]):
        assert attend(q, k, v, coordinates, rotary, segments=torch.tensor([0, 4, TOKENS])).equal(expected)


def test_mistakes_are_refused_in_the_callers_terms():
    rotary = Rotary(CONVENTION)
    q, k, v, coordinates = inputs()
    with pytest.raises(pr.Error, match=f"from 0 to a sequence's {TOKENS} tokens"):
        attend(q, k, v, coordinates, rotary, segments=[0, 4])
    with pytest.raises(pr.Error, match="batch, token, head, channel"):
        attend(q[0, 0], k[0, 0], v[0, 0], coordinates, rotary)
    with pytest.raises(pr.Error, match="2 columns, but the convention has 3 axes"):
        rotary(coordinates[..., :2])
    with pytest.raises(pr.Error, match="no forward-mode derivative"):
        torch.func.jvp(lambda x: rotate(x, coordinates, rotary), (q,), (q,))
