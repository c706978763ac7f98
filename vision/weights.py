"""Finding, fingerprinting and reading weights files."""

import functools
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from plumbing import Cache, InputError, hash_input, prepare_hub, say

_CHECKPOINT_FIELDS = ("state_dict", "model_state_dict", "model")
_OLD_TORCH = b"\x80\x02\x8a\nl\xfc"  # how files began before torch 1.6


class MissingWeights(InputError):
    """The hub cannot supply a model's weights."""


@functools.cache
def fetch_weights(model: str, source: str | None, files: tuple[str, ...]) -> Path:
    """A backbone's weights file, downloaded unless it is already here."""
    other = "" if model == "vgg16" else ', or use `model="vgg16"`'
    advice = f"Give a file of them with `weights=`{other}."
    if source is None:
        raise MissingWeights(f"timm knows of no trained weights for {model}. {advice}")
    try:
        return Path(_download(model, source, files))
    except Exception as error:  # The hub's own, its HTTP library's or the disk's.
        cause = (
            re.split(r"\n|: |\. |\.$", str(error.__cause__ or error).strip())[0]
            or type(error).__name__
        )
        raise MissingWeights(
            f"Cannot download the weights of {model} from {source} ({cause}). {advice}"
        ) from error


def _download(model: str, source: str, files: tuple[str, ...]) -> str:
    if not files:
        from timm.models._hub import download_cached_file

        return download_cached_file(source)
    import huggingface_hub as hub

    for name in files:
        if isinstance(stored := hub.try_to_load_from_cache(source, name), str):
            return stored
    prepare_hub()
    say(f"Fetching the weights of {model} from {source} on the Hugging Face hub.")
    for name in files[:-1]:
        with suppress(hub.errors.EntryNotFoundError):
            return hub.hf_hub_download(source, name)
    return hub.hf_hub_download(source, files[-1])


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


def read_weights(path: Path, *, arrays: bool = False) -> dict[str, Any]:
    """The tensors of a safetensors or torch file. No code in the file is run.

    With `arrays`, each has a `shape` and slices to NumPy arrays, and torch may stay unloaded.
    """
    with path.open("rb") as stream:
        start = stream.read(9)
    is_safetensors = start[8:] == b"{"
    try:
        found = _read_safetensors(path, arrays) if is_safetensors else _read_torch(path)
        if arrays:
            found = {key: _sliceable(tensor) for key, tensor in found.items()}
    except Exception as error:  # Unpickling damaged bytes can raise nearly anything.
        if start.startswith(_OLD_TORCH) and "not in the zipfile format" in str(error):
            raise InputError(
                f"{path} is not in torch's present format, and this torch cannot read its old one"
                " safely. Use a .safetensors file of the weights, or save them again with torch"
                " 2.14 or earlier."
            ) from error
        raise InputError(
            f"{path} cannot be read as weights ({type(error).__name__}). It must be a whole"
            " .safetensors file, or a state dict saved by torch.save(model.state_dict(), ...)."
            " A pickled model is not loaded, since that would run its code."
        ) from error
    # DataParallel and torch.compile put their own names before the model's.
    return {re.sub(r"^((module|_orig_mod)\.)+", "", str(key)): found[key] for key in found}


class _Stored:
    """An array that stays in its file, since a copy of fc6 would take 400 MB."""

    def __init__(self, view: Any) -> None:
        self._view, self.shape = view, tuple(view.get_shape())

    def __getitem__(self, rows: slice) -> Any:
        return self._view[rows]


def _sliceable(tensor: Any) -> Any:
    return tensor if isinstance(tensor, _Stored) else tensor.detach().float().numpy()


def _read_safetensors(path: Path, arrays: bool) -> dict[str, Any]:
    from safetensors import safe_open

    file = safe_open(path, "np")
    views = {key: file.get_slice(key) for key in list(file.keys())}
    if arrays and all(view.get_dtype() == "F32" for view in views.values()):
        return {key: _Stored(view) for key, view in views.items()}
    from safetensors.torch import load_file

    return load_file(path)


def _read_torch(path: Path) -> dict[str, Any]:
    import torch

    saved = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    return dict(next((saved[name] for name in _CHECKPOINT_FIELDS if name in saved), saved))
