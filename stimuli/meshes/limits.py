"""How large a mesh may be."""

from plumbing import InputError

MAX_TRIANGLES = 2_000_000
MAX_TEXTURE_SIDE = 8192


def check_triangles(count: int) -> None:
    if count > MAX_TRIANGLES:
        raise InputError(f"it has {count:,} faces, over the limit of {MAX_TRIANGLES:,}")
