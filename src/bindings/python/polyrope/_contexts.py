"""A context for each calling thread, of as many threads as PyTorch uses."""

import threading

import torch

from polyrope._core import Context


class _PerThread(threading.local):
    threads = 0
    cpu: Context


_own = _PerThread()


def torch_context() -> Context:
    if _own.threads != torch.get_num_threads():
        _own.cpu = Context(threads=torch.get_num_threads())
        _own.threads = _own.cpu.threads
    return _own.cpu
