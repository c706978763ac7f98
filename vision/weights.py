"""Finding, fingerprinting and reading weights files."""

import functools
import pickle
import zipfile
from pathlib import Path

import numpy as np

from plumbing import Cache, InputError, hash_input

_HUB_FILES = ("model.safetensors", "pytorch_model.bin")
_HUB_WAIT_SECONDS = 10


class MissingWeights(InputError):
    """The hub cannot supply a model's weights."""


@functools.cache
def fetch_weights(model: str, repository: str) -> Path:
    """The weights file of a Hugging Face repository, downloaded unless it is already here."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in _HUB_FILES:
        if isinstance(stored := try_to_load_from_cache(repository, name), str):
            return Path(stored)
    try:
        return Path(hf_hub_download(repository, _HUB_FILES[0]))
    except Exception as error:
        other = "" if model == "vgg16" else ", or use --model vgg16"
        raise MissingWeights(
            f"Cannot get the weights of {model} from https://huggingface.co/{repository}"
            f" ({type(error).__name__}). Give a file of them with --weights FILE{other}."
        ) from error


def hash_weights(path: Path, *, remember: bool) -> str:
    """SHA-256 of a weights file, which is not read again while its size and times stay the same."""
    try:
        path = path.resolve(strict=True)
        status = path.stat()
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return _hash_once(path, stamp, remember)
    except OSError as error:
        raise InputError(f"Cannot read the weights {path}: {error.strerror}.") from error


@functools.cache
def _hash_once(path: Path, stamp: str, remember: bool) -> str:
    # The hub's cache names each large file by its SHA-256.
    if path.parent.name == "blobs" and len(path.name) == 64:
        return path.name
    known, key = Cache("weights", enabled=remember), f"{str(path)!a} {stamp}"
    if stored := known.get([key]):
        return stored[key].decode()
    digest = hash_input(path)
    known.put({key: digest.encode()})
    return digest


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a safetensors or torch file. No code in the file is run."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file
    import torch

    try:
        if path.suffix.lower() == ".safetensors":
            tensors = load_file(path)
        else:
            tensors = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(f"{path} is not a weights file.") from error
    return {key: tensor.float().numpy() for key, tensor in tensors.items()}
