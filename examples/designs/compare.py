"""Trains a small model with each rotary design on tasks that need positions, and writes a table and a figure."""

import argparse
import hashlib
import itertools
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polyrope as pr
import results
from network import HEAD_DIM, Design, Network, train_and_test
from tasks import TASKS, Stage, Task

HERE = Path(__file__).parent


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def load_design(source: str | Path, tasks: list[Task]) -> Design:
    """Fitted to the model's heads, and tried on each task, so that a mistake shows before any training."""
    try:
        convention = pr.Convention.load(source).with_head_dim(HEAD_DIM)
        design = Design(Path(source).stem if convention.name == "custom" else convention.name, convention)
        for task in tasks:
            Network(design)(task.make(convention, np.random.default_rng(0), 1, Stage.TEST))
    except pr.Error as error:
        sys.exit(f"{source}: {error}")
    return design


def run(task: Task, design: Design, seed: int, steps: int, folder: Path) -> list[float]:
    """Trains once for each setting: the result is kept in a file that is named by all that decides it."""
    code = [(HERE / name).read_text() for name in ("tasks.py", "network.py")]
    setting = json.dumps([task.name, design.convention.to_json(), design.learn, seed, steps, code])
    kept = folder / f"{hashlib.sha256(setting.encode()).hexdigest()[:16]}.json"
    if kept.exists():
        return json.loads(kept.read_text())
    accuracies = train_and_test(task, design, seed, steps)
    kept.write_text(json.dumps(accuracies))
    print(f"{task.name}, {design.name}, seed {seed}: {accuracies[0]:.0%}, {accuracies[1]:.0%}", file=sys.stderr)
    return accuracies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--design", action="append", default=[], help="adds your JSON file or a preset; repeatable")
    parser.add_argument("--task", action="append", choices=[task.name for task in TASKS], help="default: all")
    parser.add_argument("--seeds", type=positive, default=3)
    parser.add_argument("--steps", type=positive, default=2000)
    parser.add_argument("--jobs", type=positive, help="runs at a time, each on one core; default: all cores")
    parser.add_argument("--out", type=Path, default=Path("comparison"), help="a folder; finished runs in it are reused")
    flags = parser.parse_args()

    tasks = [task for task in TASKS if not flags.task or task.name in flags.task]
    names = ["1-d", "blocked", "interleaved", "videorope", "layout"]
    designs = [load_design(source, tasks) for source in [*(HERE / f"{name}.json" for name in names), *flags.design]]
    designs.insert(4, Design("learned", designs[2].convention, learn=True))

    (flags.out / "runs").mkdir(parents=True, exist_ok=True)
    settings = itertools.product(designs, tasks, range(flags.seeds))
    with ProcessPoolExecutor(flags.jobs, multiprocessing.get_context("spawn")) as pool:
        runs = [(task, design, seed, flags.steps, flags.out / "runs") for design, task, seed in settings]
        accuracies = 100 * np.reshape(list(pool.map(run, *zip(*runs, strict=True))), (len(designs), len(tasks), -1, 2))

    labels = results.distinct([design.name for design in designs])
    table = results.table(labels, tasks, accuracies)
    print(table, end="")
    (flags.out / "table.md").write_text(table, encoding="utf-8")
    results.draw(labels, tasks, accuracies, flags.out / "figure.svg")


if __name__ == "__main__":
    main()
