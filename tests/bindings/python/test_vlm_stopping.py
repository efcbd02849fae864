"""Ctrl-C, abandoned streams, the interpreter's exit and forks. Work that failed to stop would run for hours."""

import os
import signal
import socket
import subprocess
import sys

import pytest
from manual import ROOT

PRELUDE = f"""
import os, signal, sys, threading, time, polyrope as pr
model = pr.Model.load({os.fspath(ROOT / "tests/data/vlm/qwen3_vl")!r}, threads=2, max_running=1, max_context=10**6)
chat, endless = pr.Chat(model), {{"max_tokens": 10**6}}
def short(ask):
    return ask("Hi", max_tokens=4).ids
expected = short(model.generate)
def in_child(work):
    if (child := os.fork()) == 0:
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""

CTRL_C = """
signal.signal(signal.SIGALRM, signal.default_int_handler)
for call in (model.generate, chat.ask, lambda *a, **k: list(model.stream(*a, **k)),
             lambda *a, **k: chat.stream(*a, **k).answer, lambda q, **k: list(model.generate_each([q, q], **k))):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        call("Hi", **endless)
        sys.exit("it ended by itself")
    except KeyboardInterrupt as error:
        kept = error  # with its frames, as a console keeps them
    assert short(model.generate) == expected
assert short(chat.ask) == expected
"""

ABANDONED = """
for owner, ask in ((model, model.generate), (chat, chat.ask)):
    next(owner.stream("Hi", **endless))
    stream = owner.stream("Hi", **endless)
    next(stream)
    (closer := threading.Timer(0.05, stream.close)).start()
    list(stream)
    closer.join()
    assert short(ask) == expected
"""

EXIT = """
for call in (model.generate, pr.Chat(model).ask, lambda *a, **k: list(pr.Chat(model).stream(*a, **k))):
    threading.Thread(target=call, args=["Hi"], kwargs=endless, daemon=True).start()
streams = [model.stream("Hi", **endless), chat.stream("Hi", **endless)]
next(streams[1])
time.sleep(0.05)
"""

FORK_WHEN_IDLE = """
def ask():
    assert short(model.generate) == pr.Chat(model).stream("Hi", max_tokens=4).answer.ids == expected
in_child(lambda: (ask(), in_child(ask)))
ask()
"""

FORK_AT_WORK = """
streams = [model.stream("Hi", **endless), chat.stream("Hi", **endless)]
list(map(next, streams))
def be_refused():
    for call in (lambda: short(model.generate), lambda: short(chat.ask), *(each.__next__ for each in streams)):
        try:
            call()
            sys.exit("it was not refused")
        except pr.Error as error:
            assert "forked" in str(error)
in_child(be_refused)
assert all(map(next, streams))
"""


@pytest.mark.parametrize("script", ["CTRL_C", "ABANDONED", "EXIT", "FORK_WHEN_IDLE", "FORK_AT_WORK"])
def test_nothing_hangs_or_crashes(script):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + globals()[script]]
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (outcome.returncode, outcome.stderr) == (0, "")


def test_ctrl_c_leaves_a_stalled_download(tmp_path):
    script = "import polyrope, signal; signal.signal(2, signal.default_int_handler); polyrope.Model.load('a/b')"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "HF_HUB_ETAG_TIMEOUT": "36000"}
        others = {name: value for name, value in os.environ.items() if name.endswith("PATH")}
        environment = {**others, **hub, "HF_HOME": tmp_path, "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
        child = subprocess.Popen([sys.executable, "-c", script], env=environment, stderr=subprocess.PIPE, text=True)
        try:
            with silent.accept()[0]:
                child.send_signal(signal.SIGINT)
                assert child.communicate(timeout=120)[1].endswith("KeyboardInterrupt\n")
        finally:
            child.kill()
    assert child.returncode == -signal.SIGINT
