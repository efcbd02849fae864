"""Sends polyrope-server mixed requests from many clients: server_soak.py build/bin [--model M] [SERVER FLAG...]

A tenth are malformed and a tenth abandoned. Every other answer must be the one that it gets alone, from a server that
keeps no prefixes. It prints the server's resident memory as it goes, and fails if an answer is wrong or work is left.
"""

import argparse
import json
import random
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "support"))

from running_server import CHECKPOINT, DATA, Json, RunningServer, media_part, user_turn

WORDS = ["what", "is", "in", "the", "red", "square", "left", "of", "a", "cat", "why", "Größe", "图片", "42", "?", "\n"]
IMAGES = [media_part("image", file) for file in [*DATA.glob("vlm/*.png"), *DATA.glob("vlm/frames/*.png")]]
VIDEOS = [media_part("video", DATA / "video" / name) for name in ("bt709.mp4", "vp9.webm", "uneven.gif")]


@dataclass
class Case:
    body: Json | bytes
    # For a good request: its text and finish reason. A malformed or abandoned one has none.
    expected: tuple[str, str] | None = None
    leaves_after_seconds: float | None = None


def new_request(chance: random.Random, earlier: list[Case]) -> Json:
    def text(most_words: int) -> str:
        return " ".join(chance.choices(WORDS, k=chance.randint(1, most_words)))

    messages = [{"role": "system", "content": "Answer briefly. " * 10}] if chance.random() < 0.3 else []
    if earlier and chance.random() < 0.25:
        last = chance.choice(earlier[-40:])
        assert isinstance(last.body, dict) and last.expected
        messages = [*last.body["messages"], {"role": "assistant", "content": last.expected[0]}]
    media = chance.choice([[], [], chance.sample(IMAGES, 1), chance.sample(IMAGES, 2), chance.sample(VIDEOS, 1)])
    request = {"messages": [*messages, user_turn(text(chance.choice([8, 8, 8, 300])), *media)], "temperature": 0}
    request |= {"max_tokens": chance.randint(1, 60), "stream": chance.random() < 0.5}
    if chance.random() < 0.5:
        request |= {"temperature": 0.9, "top_p": 0.95, "repetition_penalty": 1.1, "seed": chance.getrandbits(32)}
    if chance.random() < 0.3:
        request["stop"] = chance.sample(["e", "th", "a ", "in", "!"], 2)
    return request


def malformed(chance: random.Random, request: Json) -> Json | bytes:
    cut_image = {"type": "image_url", "image_url": {"url": IMAGES[0]["image_url"]["url"][:82]}}
    faults: list[Json] = [{"tools": [{}]}, {"temperature": -1}, {"messages": [{"role": "user", "content": 5}]}]
    faults += [{"messages": [user_turn("?", part)]} for part in (cut_image, media_part("video", Path(__file__)))]
    faults += [{"messages": [user_turn("? " * 40000)]}]
    bodies: list[Json | bytes] = [json.dumps(request).encode()[:-9], b"[" * 9999, chance.randbytes(999)]
    return chance.choice(bodies + [request | fault for fault in faults])


def make_cases(count: int, alone: RunningServer) -> list[Case]:
    chance = random.Random(0)
    cases, good = [], list[Case]()
    for number in range(count):
        request = new_request(chance, good)
        if number % 10 == 3:
            cases.append(Case(malformed(chance, request)))
        elif number % 10 == 7:
            cases.append(Case(request | {"max_tokens": 30000}, leaves_after_seconds=chance.choice([0, 0.01, 0.1, 0.5])))
        else:
            good.append(Case(request, alone.post(request | {"stream": False}).answer()))
            cases.append(good[-1])
    return cases


def fault_of(case: Case, server: RunningServer) -> str | None:
    if case.leaves_after_seconds is not None:
        with server.begin(case.body):
            time.sleep(case.leaves_after_seconds)
        return None
    reply = server.post(case.body)
    if case.expected is None:
        return None if reply.status == 400 and reply.json()["error"]["message"] else f"not refused: {reply}"
    answer = reply.answer() if reply.status == 200 else reply
    return None if answer == case.expected else f"{answer!r} in place of {case.expected!r}"


def print_memory(server: RunningServer, sent: int, started: float) -> None:
    resident = int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0])
    prefixes = server.health()["prefix_bytes"]
    print(f"{sent:8} {time.monotonic() - started:8.1f} {resident / 2**10:13.1f} {prefixes / 2**20:13.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("programs", type=Path)
    parser.add_argument("--model", default=CHECKPOINT)
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--prefix-budget", type=int, default=8, help="in MiB; memory grows until it is used up")
    options, flags = parser.parse_known_args()

    with RunningServer(options.programs, *flags, "--prefix-budget", 0, model=options.model) as alone:
        cases = make_cases(options.requests, alone)
    server = RunningServer(options.programs, *flags, "--prefix-budget", options.prefix_budget, model=options.model)
    faults = []
    with server, ThreadPoolExecutor(options.clients) as clients:
        print("requests  seconds  resident MiB  prefixes MiB")
        started = time.monotonic()
        print_memory(server, 0, started)
        for number, fault in enumerate(clients.map(lambda case: fault_of(case, server), cases), 1):
            if fault:
                faults.append(f"request {number}: {fault}")
            if number % max(len(cases) // 10, 1) == 0:
                print_memory(server, number, started)
        time.sleep(1)
        if (health := server.health())["running"] or health["waiting"]:
            faults.append(f"a second after the last client left, work goes on: {health}")
    print(f"{sum(case.expected is not None for case in cases)} answers compared, {len(faults)} faults")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
