"""Finding, fingerprinting and reading weights files."""

import functools
import json
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from plumbing import Cache, InputError, hash_input, say

_HUB_FILE = "model.safetensors"
_HUB_WAIT_SECONDS = 20
_SAFETENSORS_PREFIX = 8
_CHECKPOINT_FIELDS = ("state_dict", "model_state_dict", "model")


class MissingWeights(InputError):
    """The hub cannot supply a model's weights."""


@functools.cache
def fetch_weights(model: str, repository: str | None) -> Path:
    """The weights file of a Hugging Face repository, downloaded unless it is already here."""
    other = "" if model == "vgg16" else ", or use --model vgg16"
    advice = f"Give a file of them with --weights FILE{other}."
    if repository is None:
        raise MissingWeights(f"The Hugging Face hub has no weights for {model}. {advice}")
    import huggingface_hub as hub

    if isinstance(stored := hub.try_to_load_from_cache(repository, _HUB_FILE), str):
        return Path(stored)
    try:
        # One question first, since a download retries for half a minute when there is no network.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, _HUB_FILE), timeout=_HUB_WAIT_SECONDS)
        say(f"Downloading the weights of {model} from {repository}.")
        return Path(hub.hf_hub_download(repository, _HUB_FILE))
    except Exception as error:  # The hub's own, its HTTP library's or the disk's.
        cause = re.split(r"\n|: |\. |\.$", str(error).strip())[0]
        raise MissingWeights(
            f"Cannot download the weights of {model} from the Hugging Face repository"
            f" {repository} ({cause or type(error).__name__}). {advice}"
        ) from error


def hash_weights(path: Path, *, remember: bool) -> str:
    """SHA-256 of a weights file, which is not read again while its size and times stay the same."""
    if not path.is_file():
        raise InputError(f"There is no weights file at {path}.")
    try:
        status = path.stat()
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return _hash_once(path.resolve(), stamp, remember)
    except OSError as error:
        raise InputError(f"Cannot read the weights {path}: {error.strerror}.") from error


@functools.cache
def _hash_once(path: Path, stamp: str, remember: bool) -> str:
    # The hub's cache names each large file by its SHA-256.
    if path.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", path.name):
        return path.name
    known, key = Cache("weights", enabled=remember), f"{str(path)!a} {stamp}"
    if stored := known.get([key]):
        return stored[key].decode()
    digest = hash_input(path)
    known.put({key: digest.encode()})
    return digest


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a safetensors or torch file, mapped rather than copied where possible.

    No code in the file is run.
    """
    with path.open("rb") as stream:
        is_safetensors = stream.read(_SAFETENSORS_PREFIX + 1)[_SAFETENSORS_PREFIX:] == b"{"
    try:
        arrays = _read_safetensors(path) if is_safetensors else _read_torch(path)
    except Exception as error:  # Unpickling damaged bytes can raise nearly anything.
        raise InputError(
            f"{path} cannot be read as weights ({type(error).__name__}). It must be a whole"
            " .safetensors file, or a state dict saved by torch.save(model.state_dict(), ...)."
            " A pickled model is not loaded, since that would run its code."
        ) from error
    # DataParallel and torch.compile put their own names before the model's.
    return {re.sub(r"^((module|_orig_mod)\.)+", "", key): array for key, array in arrays.items()}


def _read_safetensors(path: Path) -> dict[str, np.ndarray]:
    from safetensors import safe_open

    with safe_open(path, "np") as file:
        keys = file.keys()
    # The library has now checked the file, but it would copy half a gigabyte or import torch.
    content = np.asarray(np.memmap(path, np.uint8, "c"))
    start = _SAFETENSORS_PREFIX + int(content[:_SAFETENSORS_PREFIX].view("<u8")[0])
    header = json.loads(content[_SAFETENSORS_PREFIX:start].tobytes())
    if any(header[key]["dtype"] != "F32" for key in keys):
        from safetensors.torch import load_file

        return _as_arrays(load_file(path))
    return {
        key: content[start:][slice(*header[key]["data_offsets"])]
        .view("<f4")
        .reshape(header[key]["shape"])
        for key in keys
    }


def _read_torch(path: Path) -> dict[str, np.ndarray]:
    import torch

    saved = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    return _as_arrays(next((saved[name] for name in _CHECKPOINT_FIELDS if name in saved), saved))


def _as_arrays(tensors: Mapping) -> dict[str, np.ndarray]:
    return {
        str(key): (tensor.detach().float() if tensor.is_floating_point() else tensor).numpy()
        for key, tensor in tensors.items()
    }
