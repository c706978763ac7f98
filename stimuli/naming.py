"""Object names that are unique, and safe as a file name and in a trial table."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_MAX_BYTES = 150
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def name_objects(stems: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Name each by its stem; where names clash, by its path; failing that, add the path's hash."""
    names = [_safe(stem) for stem in stems]
    for rename in (_safe, _hashed):
        counts = Counter(name.casefold() for name in names)
        names = [
            name if counts[name.casefold()] == 1 else rename(path)
            for name, path in zip(names, paths, strict=True)
        ]
    return names


def _safe(text: str) -> str:
    name = _plain(text)
    is_usable = name and len(name.encode()) <= _MAX_BYTES and name != "NA"
    return name if is_usable and not _WINDOWS_DEVICES.fullmatch(name) else _hashed(text)


def _hashed(text: str) -> str:
    tail = _plain(text).encode()[-_MAX_BYTES // 2 :].decode(errors="ignore").replace(".", "_")
    return f"{tail}_{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}".lstrip("-")


def _plain(text: str) -> str:
    return re.sub(r"[^\w.-]|\.{2,}", "_", unicodedata.normalize("NFC", text)).strip(".-")
