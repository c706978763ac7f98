"""Features as .npz files that NumPy opens without unpickling."""

import io
import json
import pickle
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain
from operator import xor
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from plumbing import InputError

FORMAT_VERSION = 1

Contents = tuple[np.ndarray, pd.DataFrame, dict[str, Any]]
"""A matrix, its rows' labels, and their provenance."""

_RESERVED = ("features", "provenance")
_FLOAT = np.dtype(np.float32)
_TABLES_AT_ONCE = 8
_MAX_EXPANSION = 100
_ALWAYS_ALLOWED_BYTES = 1 << 30


def write_file(parts: Iterable[Contents], path: Path) -> int:
    """Write a stream of features as one file, holding one part at a time. Returns the row count."""
    rest = iter(parts)
    first = next(rest)
    width, provenance = first[0].shape[1], first[2]
    with (
        tempfile.TemporaryFile(dir=path.parent) as tables,
        path.open("w+b") as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        columns: dict[Any, _Column] = {}
        waiting: list[pd.DataFrame] = []
        n_rows = 0

        def set_aside() -> None:
            """A label's type, which its array's header states, is known only at the end."""
            table = pd.concat([part.astype(object) for part in waiting], ignore_index=True)
            pickle.dump(table, tables)
            for name, labels in table.items():
                columns.setdefault(name, _Column(is_id=name == "id")).see(labels)
            waiting.clear()

        with _array(archive, "features", _FLOAT, (0, width)) as out:
            for matrix, table, provenance in chain([first], rest):  # noqa: B007
                out.write(np.ascontiguousarray(matrix).data)
                n_rows += len(table)
                if len(waiting) == _TABLES_AT_ONCE:
                    set_aside()
                waiting.append(table)
        set_aside()
        _state_length(archive.getinfo("features.npy"), file, n_rows, width)
        for name, column in columns.items():
            dtype = column.dtype(n_rows)
            if dtype.itemsize * n_rows > max(_ALWAYS_ALLOWED_BYTES, n_rows * width * 4):
                raise InputError(
                    f"Cannot write {path.name}: the label {name} has a value of {column.longest:,}"
                    " characters, and every row would take as much room. Shorten or remove it."
                )
            with _array(archive, _array_name(str(name)), dtype, (n_rows,)) as out:
                for table in _replay(tables):
                    out.write(_as_array(table.get(name), len(table), dtype).tobytes())
        record = provenance | {"format_version": FORMAT_VERSION}
        if gaps := {str(k): c.kind for k, c in columns.items() if c.kind_is_hidden(n_rows)}:
            record["labels_with_gaps"] = gaps
        text = np.array(json.dumps(record))
        with _array(archive, "provenance", text.dtype, ()) as out:
            out.write(text.tobytes())
    return n_rows


def is_features_file(path: str | Path) -> bool:
    """Whether a path is an archive with a `features` array, as opposed to any other .npz."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "features.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def read_file(path: str | Path) -> Contents:
    arrays = _read_arrays(Path(path))
    provenance = _read_provenance(arrays.pop("provenance", None), path)
    if missing := [name for name in ("features", "id") if name not in arrays]:
        raise InputError(f"{path} is not a features file: it has no `{missing[0]}` array.")
    matrix = arrays.pop("features")
    if matrix.ndim != 2 or not matrix.shape[1] or matrix.dtype.kind not in "fiu":
        raise InputError(
            f"{path}: `features` must be a matrix of numbers, not {matrix.dtype} of shape"
            f" {matrix.shape}."
        )
    gaps = provenance.pop("labels_with_gaps", {})
    labels = {}
    for key, array in arrays.items():
        if array.shape != (len(matrix),) or array.dtype.kind not in "biufSUM":
            raise InputError(
                f"{path}: `{key}` is {array.dtype} of shape {array.shape}, but a label needs a text"
                f" or a number for each of the {len(matrix):,} rows of `features`."
            )
        name = unquote(key)
        try:
            labels[name] = _as_labels(array, "string" if name == "id" else gaps.get(name))
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: the label `{key}` cannot be read: {error}.") from error
    matrix = matrix.astype(np.float32, copy=False)
    finite = np.isfinite(matrix.sum(axis=1, dtype=np.float64))
    if not finite.all():
        name = labels["id"][finite.argmin()]
        raise InputError(f"{path}: the features of {name} are not all finite numbers.")
    return matrix, pd.DataFrame({"id": labels["id"]} | labels), provenance


@dataclass
class _Column:
    """What a label's values have been so far, which decides the type of its array."""

    is_id: bool
    kinds: set[str] = field(default_factory=set)
    n_values: int = 0
    longest: int = 1

    def see(self, labels: pd.Series) -> None:
        present = labels.dropna().tolist()
        if present:
            self.kinds.add(pd.api.types.infer_dtype(present))
            self.n_values += len(present)
            self.longest = max(self.longest, *map(len, map(str, present)))
            if self.kinds not in ({"string"}, {"boolean"}) and any(
                isinstance(value, int) and abs(value) > 2**53 for value in present
            ):
                self.kinds.add("string")

    @property
    def kind(self) -> str:
        if self.is_id or not self.kinds:
            return "string"
        if self.kinds in ({"boolean"}, {"integer"}):
            return next(iter(self.kinds))
        return (
            "floating" if self.kinds <= {"integer", "floating", "mixed-integer-float"} else "string"
        )

    def kind_is_hidden(self, n_rows: int) -> bool:
        """Whole numbers and truth values are stored as floats where some must be NaN."""
        return self.kind in ("boolean", "integer") and self.n_values < n_rows

    def dtype(self, n_rows: int) -> np.dtype:
        types = {"boolean": "?", "integer": "i8", "floating": "f8", "string": f"U{self.longest}"}
        return np.dtype("f8" if self.kind_is_hidden(n_rows) else types[self.kind])


def _as_array(labels: pd.Series | None, length: int, dtype: np.dtype) -> np.ndarray:
    gap = "" if dtype.kind == "U" else np.nan
    if labels is None:
        return np.full(length, gap, dtype)
    values = np.where(labels.isna(), np.array(gap, object), labels.to_numpy()).tolist()
    return np.array([str(value) for value in values] if dtype.kind == "U" else values, dtype)


def _as_labels(array: np.ndarray, hidden_kind: str | None) -> pd.Series:
    if array.dtype.kind in "SU" or hidden_kind == "string":
        text = pd.Series(np.strings.decode(array) if array.dtype.kind == "S" else array.astype(str))
        return text.mask(text == "")
    nullable = {"boolean": "boolean", "integer": "Int64"}.get(hidden_kind or "")
    return pd.Series(array, dtype=nullable)


def _array_name(label: str) -> str:
    """Percent-encode what would clash with the file's own arrays or read as a path."""
    name = "".join(f"%{ord(c):02X}" if c in "%/\\" or c < " " else c for c in label)
    return f"%{ord(name[0]):02X}{name[1:]}" if name in _RESERVED else name


@contextmanager
def _array(
    archive: zipfile.ZipFile, name: str, dtype: np.dtype, shape: tuple[int, ...]
) -> Iterator[IO[bytes]]:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as out:
        out.write(_header(dtype, shape))
        yield out


def _header(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    fields = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(stream := io.BytesIO(), fields)
    return stream.getvalue()


def _state_length(member: zipfile.ZipInfo, file: IO[bytes], n_rows: int, width: int) -> None:
    """Mend the header of a matrix that was begun with no rows, rather than copy the matrix.

    NumPy pads a header so that its first axis can grow.
    """
    old, new = _header(_FLOAT, (0, width)), _header(_FLOAT, (n_rows, width))
    # A CRC is linear: the header's change, carried through as many zeros as there are values.
    change, zeros = zlib.crc32(old) ^ zlib.crc32(new), bytes(4 * width)
    step = [zlib.crc32(zeros, 1 << bit) ^ zlib.crc32(zeros) for bit in range(32)]

    def carry(value: int) -> int:
        return reduce(xor, (step[bit] for bit in range(32) if value >> bit & 1), 0)

    for digit in reversed(f"{n_rows:b}"):
        change = carry(change) if digit == "1" else change
        step = list(map(carry, step))
    member.CRC ^= change
    file.seek(member.header_offset)
    file.write(member.FileHeader(zip64=True) + new)
    file.seek(0, 2)


def _replay(tables: IO[bytes]) -> Iterator[pd.DataFrame]:
    """The label tables that this process has just put in its own unnamed file."""
    end = tables.seek(0, 2)
    tables.seek(0)
    while tables.tell() < end:
        yield pickle.load(tables)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > max(_ALWAYS_ALLOWED_BYTES, _MAX_EXPANSION * path.stat().st_size):
                raise ValueError(f"it would expand to {size:,} bytes")
            arrays = {}
            for name in archive.namelist():
                with archive.open(name) as stream:
                    arrays[name.removesuffix(".npy")] = npy.read_array(stream, allow_pickle=False)
            return arrays
    except Exception as error:  # zipfile, zlib and NumPy's header parser each have their own.
        raise InputError(f"{path} cannot be read as a features file: {error}.") from error


def _read_provenance(array: np.ndarray | None, path: str | Path) -> dict[str, Any]:
    if array is None:
        return {}
    try:
        provenance = json.loads(array.item())
        version = float(provenance.pop("format_version", FORMAT_VERSION))
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: `provenance` is not the JSON text of a record.") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version:g}, and this sketchcomm reads up to"
            f" {FORMAT_VERSION}. Upgrade sketchcomm."
        )
    return provenance
