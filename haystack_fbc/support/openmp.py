"""Letting torch and FAISS share a process on macOS, where each brings its own copy of OpenMP."""

import os
import sys


def allow_two_copies() -> None:
    """Call this before FAISS is imported, and before torch where possible.

    The second copy aborts the process unless it is allowed, and the two crash once either starts threads. See
    https://github.com/pytorch/pytorch/issues/149201 and https://github.com/neuml/txtai/issues/1009.
    """
    if sys.platform == "darwin":
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
        os.environ.setdefault("OMP_NUM_THREADS", "1")
