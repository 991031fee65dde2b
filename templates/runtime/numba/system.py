"""Threads and pages."""

import ctypes
import mmap
import multiprocessing
import os
import sys
from collections.abc import Callable
from threading import Thread
from typing import Any

import torch
from torch import Tensor

# A compiled loop, called on a job without the GIL. Declaring the argument would slow each call.
Loop = ctypes.CFUNCTYPE(None)

_HUGE_PAGE = 1 << 21
_madvise = ctypes.CDLL(None).madvise if sys.platform == "linux" else None
# PyTorch's own OpenMP threads. A second pool would compete with them while they spin.
_openmp = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
# A pool does not survive a fork, and waiting for it would hang.
_is_forked = bool(multiprocessing.parent_process()) and multiprocessing.get_start_method() == "fork"


def _note_fork() -> None:
    global _is_forked
    _is_forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def on_every_thread(loop: Callable[[Any], None], job: Any) -> None:
    """Run `loop(job)` once on each of as many threads as PyTorch uses."""
    threads = torch.get_num_threads()
    if _openmp and not _is_forked:
        _openmp(loop, job, threads, 0)
        return
    helpers = [Thread(target=loop, args=(job,)) for _ in range(threads - 1)]
    for helper in helpers:
        helper.start()
    try:
        loop(job)
    finally:
        for helper in helpers:
            helper.join()


def prefer_huge_pages(fresh: Tensor) -> None:
    """A large result is new memory, and taking it 4 KiB at a time costs more than the maths."""
    storage = fresh.untyped_storage()
    start = -(-storage.data_ptr() // _HUGE_PAGE) * _HUGE_PAGE
    length = (storage.data_ptr() + storage.nbytes() - start) // _HUGE_PAGE * _HUGE_PAGE
    if _madvise and length > 0:
        _madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_HUGEPAGE)
