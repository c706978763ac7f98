"""What this machine can do, found without importing torch where that is possible."""

import functools
import os
import platform
import sys
from pathlib import Path

from plumbing import InputError, count_cores

DEVICES = ("auto", "cpu", "cuda", "mps")
PRECISIONS = ("auto", "float32", "bfloat16")

# NVIDIA, NVIDIA under WSL, Jetson, and AMD, which torch also calls cuda.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/nvmap", "/dev/kfd")
# More would wait on each other for the interpreter, each holding 100 MB.
_MOST_THREADS = 16


def choose_device(wanted: str) -> str:
    """The device to run on. One that was asked for by name and is absent is an error."""
    if wanted == "cpu" or (wanted == "auto" and not _may_have_gpu()):
        return "cpu"
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if wanted == "auto":
        return next((name for name in present if present[name]), "cpu")
    if not present[wanted]:
        raise InputError(
            f"--device {wanted} was asked for, but torch {torch.__version__} finds no such device."
            " Use --device cpu, or install a build of torch for your GPU."
        )
    return wanted


def count_threads() -> int:
    """One a core, or fewer if OMP_NUM_THREADS says so, as it does for torch."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    asked = int(limit) if limit.isdecimal() else 0
    return min(_cores(), asked or _MOST_THREADS, _MOST_THREADS)


_cores = functools.cache(count_cores)


def _may_have_gpu() -> bool:
    if sys.platform == "linux":
        return any(Path(driver).exists() for driver in _GPU_DRIVERS)
    return sys.platform != "darwin" or platform.machine() == "arm64"
