#!/usr/bin/env python3
"""Times OpenVINO, ONNX Runtime and PyTorch beside `polyrope bench` and prints the ratios.

Needs: pip install openvino onnxruntime onnx torch

The peers get rotated inputs in their own best layout, and in decode a cache that is already filled;
polyrope's time includes rotating, packing and appending. Each peer runs in a process of its own, so that
no idle thread pool spins beside another's work.
"""

import argparse
import json
import math
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

Call = Callable[[], object]


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str
    tokens: int
    heads: int
    kv_heads: int
    head_dim: int
    window: int = 0
    layers: int = 1
    mask: str = ""
    # These two change polyrope's job alone.
    strides: str = ""
    edits: int = 0

    @property
    def causal(self) -> bool:
        return self.kind == "prefill" and not self.mask

    def seen(self) -> np.ndarray | None:
        """The mask as [query, key], unless it is causal or none."""
        if not self.mask:
            return None
        query, key = np.ogrid[: self.tokens, : self.tokens]
        quarter = self.tokens // 4
        if self.mask == "sliding":
            return (key <= query) & ((key > query - quarter) | (key < 4))
        if self.mask == "bidirectional":
            return (key <= query) | ((query >= quarter - 1) & (key <= self.tokens - quarter))
        return np.random.default_rng(0).random((self.tokens, self.tokens)) < 0.5

    def tensors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """q, k and v as [batch, head, token, channel]. Windows are a batch; decode folds a group into rows."""
        length = self.window or self.tokens
        keys = (self.tokens // length, self.kv_heads, length, self.head_dim)
        queries = (keys[0], self.heads, length, self.head_dim)
        if self.kind == "decode":
            queries = (1, self.kv_heads, self.heads // self.kv_heads, self.head_dim)
        random = np.random.default_rng(0)
        q, k, v = (random.standard_normal(shape, np.float32) for shape in (queries, keys, keys))
        return q, k, v


def pytorch(work: Workload, precision: str, threads: int) -> Call | None:
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    dtype = torch.float32 if precision == "f32" else torch.bfloat16
    q, k, v = (torch.from_numpy(x).to(dtype) for x in work.tensors())
    if work.kind == "rotate":
        angles = torch.rand(work.tokens, work.head_dim)
        cos, sin = angles.cos().to(dtype), angles.sin().to(dtype)
        half = work.head_dim // 2
        return lambda: [x * cos + torch.cat((-x[..., half:], x[..., :half]), -1) * sin for x in (q, k)]
    attend = torch.nn.functional.scaled_dot_product_attention
    layers = [(k.clone(), v.clone()) for _ in range(work.layers)]
    mask = None if (seen := work.seen()) is None else torch.where(torch.from_numpy(seen), 0, -math.inf).to(dtype)
    return lambda: [attend(q, *layer, mask, is_causal=work.causal, enable_gqa=True) for layer in layers]


def openvino(work: Workload, precision: str, threads: int) -> Call | None:
    import openvino as ov
    import openvino.opset13 as ops

    core = ov.Core()
    if work.kind == "rotate" or (
        precision == "bf16" and "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    ):
        return None
    q, k, v = work.tensors()
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    element = ov.Type.f32 if precision == "f32" else ov.Type.bf16
    inputs = [ops.parameter(x.shape, element) for x in (q, k, v)]
    mask = None if (seen := work.seen()) is None else ops.constant(seen)
    model = ov.Model([ops.scaled_dot_product_attention(*inputs, attention_mask=mask, causal=work.causal)], inputs)
    compiled = core.compile_model(
        model, "CPU", {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": precision}
    )
    requests = [compiled.create_infer_request() for _ in range(work.layers)]
    for request in requests:
        for index, x in enumerate((q, k, v)):
            bits = x if precision == "f32" else (x.view(np.uint32) >> 16).astype(np.uint16)
            request.get_input_tensor(index).data.view(bits.dtype)[:] = bits
    return lambda: [request.infer(share_outputs=True) for request in requests]


def onnx_call(operator: str, feeds: dict[str, np.ndarray], work: Workload, threads: int, **attributes: int) -> Call:
    """Runs one operator, whose inputs are the feeds in order."""
    import onnxruntime
    from onnx import TensorProto, helper

    outputs = ["out", "present_k", "present_v"] if operator == "GroupQueryAttention" else ["out"]
    graph = helper.make_graph(
        [helper.make_node(operator, list(feeds), outputs, domain="com.microsoft", **attributes)],
        "attention",
        [helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for n, x in feeds.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])

    def layer() -> Call:
        binding = session.io_binding()
        values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x.copy()) for name, x in feeds.items()}
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        binding.bind_output("out")
        for name in outputs[1:]:  # the cache is updated in place
            binding.bind_ortvalue_output(name, values[name.replace("present", "past")])
        return lambda: (session.run_with_iobinding(binding), values)

    layers = [layer() for _ in range(work.layers)]
    return lambda: [call() for call in layers]


def onnx_runtime(work: Workload, precision: str, threads: int) -> Call | None:
    if work.kind == "rotate" or precision != "f32" or work.mask not in ("", "sliding"):
        return None
    q, k, v = work.tensors()

    def token_major(x: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(x.transpose(0, 2, 1, 3)).reshape(x.shape[0], x.shape[2], -1)

    if work.kind == "vision":
        k, v = (np.repeat(x, work.heads // work.kv_heads, axis=1) for x in (k, v))
        feeds = {"q": token_major(q), "k": token_major(k), "v": token_major(v)}
        return onnx_call("MultiHeadAttention", feeds, work, threads, num_heads=work.heads)
    new = slice(-1, None) if work.kind == "decode" else slice(None)
    feeds = {
        "q": q.reshape(1, 1, -1) if work.kind == "decode" else token_major(q),
        "k": token_major(k[:, :, new]),
        "v": token_major(v[:, :, new]),
        "past_k": k,
        "past_v": v,
        "last_slots": np.full(len(k), k.shape[2] - 1, np.int32),
        "length": np.array(k.shape[2], np.int32),
    }
    heads = {"num_heads": work.heads, "kv_num_heads": work.kv_heads}
    window = work.tokens // 4 if work.mask else -1
    return onnx_call("GroupQueryAttention", feeds, work, threads, local_window_size=window, **heads)


PEERS = {"OpenVINO": openvino, "ONNX Runtime": onnx_runtime, "PyTorch": pytorch}


def time_peer(peer: str, works: list[Workload], threads: int, seconds: float) -> dict[tuple[str, str], float]:
    """Milliseconds for one layer, by workload and precision."""
    results: dict[tuple[str, str], float] = {}
    for work in works:
        for precision in ("f32", "bf16"):
            if (call := PEERS[peer](work, precision, threads)) is None:
                continue
            times: list[float] = []
            while sum(times) < seconds or len(times) < (2 if sum(times) > 2 else 4):
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
                # A precision that the CPU has to emulate can take minutes, and cannot be the fastest.
                if sum(times) > 0.05 and min(times) * 1e3 > 3 * work.layers * results.get((work.name, "f32"), math.inf):
                    break
            results[work.name, precision] = min(times) * 1e3 / work.layers
    return results


def time_program(program: str, options: argparse.Namespace, works: list[Workload]) -> dict[tuple[str, str], float]:
    """A peer of your own. `PROGRAM WORKLOADS SECONDS NAME` prints [{"type": "f32" or a 16-bit one, "ms": ...}]."""
    results = {}
    for work in works:
        if not work.mask:
            for row in json.loads(
                subprocess.check_output([program, options.workloads, str(options.seconds), work.name])
            ):
                results[work.name, "f32" if row["type"] == "f32" else "bf16"] = row["ms"]
    return results


def time_polyrope(options: argparse.Namespace, works: list[Workload], precision: str) -> dict[str, dict]:
    command = [options.polyrope, "bench", "--json", "--workloads", options.workloads, "--precision", precision]
    command += ["--threads", str(options.threads), "--seconds", str(options.seconds)]
    command += ["--only", ",".join(work.name for work in works)] + (["--avx2"] if options.avx2 else [])
    return {row["name"]: row for row in json.loads(subprocess.check_output(command))}


def print_table(works: list[Workload], ours: dict[str, dict], peers: dict[str, dict]) -> None:
    """f32 is held against the peers in f32; the other precisions against the fastest peer in any type."""
    print("| Workload | " + " | ".join(f"{peer} f32 / 16-bit" for peer in peers), end=" | ")
    print(" | ".join(f"polyrope {precision}: ms, ratio, of limit" for precision in ours) + " |")
    print("|---" * (1 + len(peers) + len(ours)) + "|")
    for work in works:
        times = [[peer.get((work.name, p), math.inf) for p in ("f32", "bf16")] for peer in peers.values()]
        cells = [
            " / ".join(f"{ms:.3g}" if ms < 1000 else f"{ms:.0f}" for ms in pair if ms < math.inf) for pair in times
        ]
        for precision, rows in ours.items():
            fastest = min(pair[0] if precision == "f32" else min(pair) for pair in times)
            row = rows.get(work.name)
            cells.append(f"{row['ms']:.3g}, **{fastest / row['ms']:.2f}x**, {row['share_of_peak']:.0%}" if row else "")
        print(f"| {work.name} | " + " | ".join(cells) + " |")


def main() -> None:
    here = Path(__file__).resolve().parent
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--polyrope", type=Path, default=here.parent.parent / "build/bin/polyrope")
    parser.add_argument("--workloads", type=Path, default=here.parent.parent / "src/tools/polyrope/workloads.json")
    parser.add_argument("--only", nargs="*", help="the names to run")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1, help="how long to repeat each measurement")
    parser.add_argument(
        "--peer", nargs=2, action="append", default=[], metavar=("NAME", "PROGRAM"), help=time_program.__doc__
    )
    parser.add_argument(
        "--avx2", action="store_true", help="cap all to AVX2, and leave out ONNX Runtime, which has no cap"
    )
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(ONEDNN_MAX_CPU_ISA="AVX2", MKL_ENABLE_INSTRUCTIONS="AVX2", ATEN_CPU_CAPABILITY="avx2")
        del PEERS["ONNX Runtime"]

    works = [Workload(**entry) for entry in json.loads(options.workloads.read_bytes())]
    works = [work for work in works if work.kind != "angles" and (not options.only or work.name in options.only)]
    peers = {}
    for peer in PEERS:
        print(f"timing {peer}", file=sys.stderr)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            peers[peer] = process.submit(time_peer, peer, works, options.threads, options.seconds).result()
    for peer, program in options.peer:
        print(f"timing {peer}", file=sys.stderr)
        peers[peer] = time_program(program, options, works)
    ours = {precision: time_polyrope(options, works, precision) for precision in ("f32", "bf16", "int8")}
    print_table(works, ours, peers)


if __name__ == "__main__":
    main()
