"""Gives the programs input past each limit, and input of a usual size and ten times that: limits.py build/bin

Each run has 2 GiB of address space, as under `ulimit -v`. It fails unless every input past a limit is refused.
"""

import json
import os
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

import layouts

CHECKPOINT = Path(__file__).resolve().parent.parent / "data/vlm/qwen3"
ADDRESS_SPACE = 2 << 30
MIB = 1 << 20


def write(contents: str | bytes, size: int = 0, name: str = "input") -> str:
    """Past its contents, the file is a hole."""
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    os.truncate(name, max(size, os.path.getsize(name)))
    return name


def positions(segment: str, model: str = "qwen3-vl") -> str:
    return f"polyrope positions --json --model {model} {segment}"


def layout(contents: str, size: int = 0) -> str:
    return positions(f"layout:{write(contents, size)}@{layouts.SIDE}x{layouts.SIDE}", "layout")


def convention(**keys: object) -> str:
    return positions("text:1", write(json.dumps({"polyrope_convention": 1, **keys})))


def image_segment(width: int, height: int, rows: int | None = None) -> str:
    """A black PNG, of which only `rows` are stored."""
    pixels = zlib.compressobj(1)
    data = b"".join(pixels.compress(bytes(1 + 3 * width)) for _ in range(rows or height)) + pixels.flush()
    chunks = [b"IHDR" + struct.pack(">II5B", width, height, 8, 2, 0, 0, 0), b"IDAT" + data, b"IEND"]
    body = b"".join(struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return positions("image:" + write(b"\x89PNG\r\n\x1a\n" + body))


def video(frames: int, side: int = 64) -> str:
    frame = b"FRAME\n" + bytes(64 * 64 * 3 // 2)
    return positions("video:" + write(f"YUV4MPEG2 W{side} H{side} F30:1 C420\n".encode() + frame * frames))


def tensors(tokens: int, channels: int = 128, others: int = 0, command: str = "rotate") -> str:
    shapes = {name: [tokens, 2, channels] for name in "qkv"} | {"positions": [tokens, 1, 1]}
    header, end = {}, 0
    for name, shape in (shapes | {f"layers.{i}.weight": [1, 1, 1] for i in range(others)}).items():
        begin, end = end, end + 4 * shape[0] * shape[1] * shape[2]
        header[name] = {
            "dtype": "F32",
            "shape": shape[:2] if name == "positions" else shape,
            "data_offsets": [begin, end],
        }
    text = json.dumps(header).encode()
    file = write(struct.pack("<Q", len(text)) + text, 8 + len(text) + end)
    model = write(json.dumps({"polyrope_convention": 1, "rotary": {"head_dim": channels}}), name="model.json")
    return f"polyrope {command} --threads 1 --model {model} {file} output"


def tokenize(text: str, extra_tokens: int = 0, last_id: int = 0, size: int = 0) -> str:
    shutil.copytree(CHECKPOINT, "model", dirs_exist_ok=True)
    tokenizer = json.loads((CHECKPOINT / "tokenizer.json").read_bytes())
    tokenizer["model"]["vocab"] |= {f"word{i}": max(last_id, 1000 + i) for i in range(extra_tokens)}
    write(json.dumps(tokenizer), size, "model/tokenizer.json")
    return f"polyrope-measure --threads 1 --model model --lengths 64 --scored 8 --keys 0 --text {write(text)}"


PROSE = "The cat thinks, and then it sleeps.\n"
PAST_A_LIMIT: dict[str, Callable[[], str]] = {
    "tokens": lambda: positions("text:16777217"),
    "tokens of a grid": lambda: positions("video:100000x100000x100000@1"),
    "pixels": lambda: image_segment(16001, 16000, rows=1),
    "pixels of a frame": lambda: video(1, side=20000),
    "an image's file": lambda: positions("image:" + write("", 2048 * MIB)),
    "ratio of sides": lambda: image_segment(20100, 100),
    "a layout's file": lambda: layout("[", 512 * MIB + 1),
    "elements, JSON": lambda: layout("[" + "[1,2,3,4]," * 2_000_000 + "null]"),
    "elements, TSV": lambda: layout(layouts.tsv(1) + "\n5\t1\t1\t1\t1\t1\t1\t1\t1\t1\t1\ta" * 2_000_000),
    "elements, XML": lambda: layout("<hierarchy>" + '<a bounds="1,2,3,4"/>' * 2_000_001 + "</hierarchy>"),
    "nesting, XML": lambda: layout("<a>" * 1_000_000 + "</a>" * 1_000_000),
    "nesting, JSON": lambda: layout("[" * 100 * MIB),
    "values of JSON": lambda: layout("[" + "0," * 50_000_000 + "0]"),
    "a settings file": lambda: positions("text:1", write("{", 16 * MIB + 1)),
    "layers": lambda: convention(layer_count=4097),
    "axes": lambda: convention(rotary={"axes": [str(axis) for axis in range(100_000)]}),
    "channels of a table": lambda: convention(rotary={"head_dim": 2_000_000_000}),
    "channels of attention": lambda: tensors(1, channels=578, command="attend --mask none"),
    "safetensors header": lambda: (
        f"polyrope rotate --model rope {write(struct.pack('<Q', 10**8 + 1), 200 * MIB)} output"
    ),
    "a tokenizer's file": lambda: tokenize(PROSE, size=256 * MIB + 1),
    "token ids": lambda: tokenize(PROSE, extra_tokens=1, last_id=2**31 - 1),
    "combining marks": lambda: tokenize("a" + "\u0301\u0323" * 1_000_000),
}
# The usual size, and a command for any size.
GROWTH: dict[str, tuple[int, Callable[[int], str]]] = {
    "Tokens placed": (131_072, lambda count: positions(f"text:{count}")),
    "Tokens rotated, file to file": (8192, tensors),
    "Tensors in a safetensors file": (10_000, lambda count: tensors(1, others=count)),
    "Pixels of a PNG": (12_000_000, lambda count: image_segment(4000, count // 4000)),
    "Frames in a video file": (1800, video),
    "Elements of a web page": (10_000, lambda count: layout(layouts.snapshot(count))),
    "Bytes of text, tokenized": (500_000, lambda count: tokenize(PROSE * (count // len(PROSE)))),
    "The same as one word": (500_000, lambda count: tokenize("a" * count)),
}


def measure(programs: Path, command: str) -> tuple[int, str, str]:
    """The exit status, the cost and the message. GNU time keeps this process's own memory out of the cost."""
    name, *arguments = command.split()
    outcome = subprocess.run(
        ["/usr/bin/time", "--quiet", "--output=cost", "--format=%U %S %M", programs / name, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE)),
    )
    user, system, kibibytes = map(float, Path("cost").read_text().split())
    return outcome.returncode, f"{user + system:.2f} s, {kibibytes / 1024:.0f} MiB", outcome.stderr.strip()


def main() -> None:
    programs = Path(sys.argv[1]).resolve()
    wrong = []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, make in PAST_A_LIMIT.items():
            status, cost, message = measure(programs, make())
            print(f"| {name} | {cost} | {message[-120:]} |", flush=True)
            wrong += [name] if status != 2 else []
        for name, (usual, make_for) in GROWTH.items():
            runs = [measure(programs, make_for(count)) for count in (usual, 10 * usual)]
            print(f"| {name} | {usual:,} |", *(f"{message if status else cost} |" for status, cost, message in runs))
            wrong += [name] if any(status for status, _, _ in runs) else []
    sys.exit(f"wrong exit status: {', '.join(wrong)}" if wrong else 0)


if __name__ == "__main__":
    main()
