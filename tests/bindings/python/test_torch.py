import subprocess
import sys
from pathlib import Path

import polyrope as pr
import pytest
from reference import COORDINATES, attention, error, prompt, qkv, rotated

torch = pytest.importorskip("torch", reason="PyTorch is a large download: install it to run these")

CPU = pr.Context(threads=2)
ANGLES = prompt().angles()
Q, K, V = map(torch.from_numpy, qkv())


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float16, 1e-3), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_head_major_tensors_give_a_tensor_of_their_type(dtype, tolerance, mode):
    with mode():
        inputs = [x.to(dtype).transpose(0, 1).contiguous().transpose(0, 1) for x in (Q, K, V)]
        out = pr.attend(CPU, *inputs, ANGLES)
        assert out.equal(pr.attend(CPU, *inputs, ANGLES, out=torch.empty_like(out)))
    assert out.dtype == dtype
    assert error(out.double().numpy(), attention(*(x.double().numpy() for x in inputs))) < tolerance


def test_a_slice_is_rotated_where_it_lies():
    fused = torch.cat([Q, K], dim=1)
    pr.rotate(CPU, ANGLES, fused[:, 4:])
    assert fused[:, :4].equal(Q)
    assert error(fused[:, 4:].numpy(), rotated(K.numpy(), COORDINATES)) < 1e-6


def test_gradients_are_refused_and_never_silently_wrong():
    q = Q.clone().requires_grad_()
    with pytest.raises(pr.Error, match="q requires gradients"):
        pr.attend(CPU, q, K, V, ANGLES)
    with torch.no_grad():
        assert pr.attend(CPU, q, K, V, ANGLES).equal(pr.attend(CPU, Q, K, V, ANGLES))

    saved = Q.clone()
    loss = (q * saved).sum()
    pr.rotate(CPU, ANGLES, saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("q", "message"),
    [
        (Q.to("meta"), "q is on the device meta"),
        (Q.double(), "q is float64"),
        (torch.complex(Q, Q).conj().imag, "q is negated lazily"),
        (Q.to_sparse(), "q cannot be borrowed"),
    ],
)
def test_a_tensor_that_cannot_be_borrowed_is_refused(q, message):
    with pytest.raises(pr.Error, match=message):
        pr.attend(CPU, q, K, V, ANGLES)


def test_a_mask_whose_tensor_has_moved_is_refused():
    seen = torch.ones(10, 10, dtype=torch.bool)
    mask = pr.Mask.dense(seen)
    seen.resize_(1000, 1000)
    with pytest.raises(pr.Error, match="resized"):
        pr.attend(CPU, Q, K, V, ANGLES, mask=mask)


SIDE_BY_SIDE = """
import {}, {}, sys
from pathlib import Path
sys.path.append(sys.argv[1])
from reference import *

torch.set_num_threads(2)
cpu = polyrope.Context(threads=3, always_onednn=True)
image, kernel = torch.randn(2, 16, 40, 40), torch.randn(32, 16, 3, 3)
coordinates = noise(300, 3).astype(float)
for _ in range(3):
    on_onednn = torch.nn.functional.conv2d(image.to_mkldnn(), kernel.to_mkldnn()).to_dense()
    assert error(on_onednn.numpy(), torch.nn.functional.conv2d(image.double(), kernel.double()).numpy()) < 1e-5
    out = polyrope.attend(cpu, *map(torch.from_numpy, qkv(300)), CONVENTION.angles(coordinates))
    assert error(out.numpy(), attention(*qkv(300), coordinates=coordinates)) < 1e-5
    assert cpu.implementation.startswith("oneDNN") and torch.get_num_threads() == 2
print(len({{line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libgomp" in line}}))
"""


@pytest.mark.parametrize("order", [("torch", "polyrope"), ("polyrope", "torch")])
def test_both_libraries_run_their_onednn_on_one_openmp(order):
    script = SIDE_BY_SIDE.format(*order)
    assert subprocess.check_output([sys.executable, "-c", script, Path(__file__).parent], text=True) == "1\n"
