import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polyrope as pr
from reference import CONVENTION, noise, qkv


def text_angles(tokens):
    return CONVENTION.angles(np.arange(tokens)[:, None].repeat(3, axis=1))


def on_threads(task, count):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(task, range(count)))


def test_threads_take_turns_at_a_context():
    cpu = pr.Context(threads=2)

    def attend(index):
        return pr.attend(cpu, *qkv(200 + 7 * index), text_angles(200 + 7 * index))

    for index, out in enumerate(on_threads(attend, 24)):
        assert (out == attend(index)).all()


def test_threads_take_turns_at_caches_in_any_order():
    caches = [pr.KvCache(CONVENTION, heads=2, value_dim=5) for _ in range(2)]
    inputs, angles = qkv(40), text_angles(20)

    def append_to_both(index):
        layers = [cache.layer(0) for cache in caches[:: 1 if index % 2 else -1]]
        pr.attend(pr.Context(threads=1), *inputs, [angles, angles], layers, mask=pr.Mask.causal())
        return len(caches[0].fork()) % 20

    assert on_threads(append_to_both, 100) == [0] * 100
    assert [len(cache) for cache in caches] == [2000, 2000]


def test_threads_take_turns_at_a_sequence():
    sequence = pr.Sequence(CONVENTION)
    starts = on_threads(lambda _: sequence.angles(sequence.add(pr.text(500))).coordinates[0, 0], 100)
    assert sorted(starts) == list(range(0, 50_000, 500))


def test_python_runs_during_a_call():
    # With no forced switches, the main thread gets the GIL back only if the call lets go of it.
    cpu, angles, x = pr.Context(threads=1), text_angles(1000), noise(1000, 4, 12)
    out, main_ran, seen = np.empty_like(x), [], []

    def attend_until_main_runs():
        for _ in range(1000):
            if not main_ran:
                pr.attend(cpu, x, x, x, angles, out=out)
        seen.extend(main_ran)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=attend_until_main_runs)
        thread.start()
        main_ran.append(True)
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen


DAEMON = """
import threading, time, numpy, polyrope as pr
angles, x = pr.Convention.load("rope").angles(numpy.zeros((64, 1))), numpy.ones((64, 4, 128), "f")
def work(cpu):
    while True:
        pr.attend(cpu, x, x, x, angles)
threading.Thread(target=work, args=[pr.Context()], daemon=True).start()
time.sleep(0.05)
"""


def test_the_interpreter_may_end_during_a_call():
    assert subprocess.run([sys.executable, "-c", DAEMON], check=False).returncode == 0


def attend_on_two_threads():
    return pr.attend(pr.Context(threads=2), *qkv(300), text_angles(300))


def test_a_forked_child_starts_its_own_threads():
    expected = attend_on_two_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (pool.apply_async(attend_on_two_threads).get(timeout=60) == expected).all()
    assert (attend_on_two_threads() == expected).all()
