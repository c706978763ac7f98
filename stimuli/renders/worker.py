"""What a rendering process does with one mesh.

OpenGL is never loaded in the caller's process: a mesh can crash the driver, and so can importing
torchvision after Mesa.
"""

import faulthandler
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import TYPE_CHECKING

from plumbing import InputError
from vision import encode_png

from ..layouts import Orientation
from ..own_folder import OwnFolder
from ..sources import Source
from .settings import Render, RenderSettings, encode_relief, encode_thumbnail

if TYPE_CHECKING:
    from .studio import Studio

_START_SECONDS = 300


@dataclass(frozen=True)
class Job:
    """A mesh, with the driver and file fingerprints of an earlier render if there is one."""

    source: Source
    orientation: Orientation
    earlier: tuple[str, dict[str, str]] | None = None


@dataclass(frozen=True)
class Failure:
    reason: str


@dataclass(frozen=True)
class Worker:
    settings: RenderSettings
    platform: str
    timeout: float

    def __call__(self, job: Job | None) -> Render | Failure | None:
        """None means that the earlier render stands or, with no job, that OpenGL works."""
        try:
            with _deadline(_START_SECONDS):
                studio = _open_studio(self.settings, self.platform)
            with _deadline(self.timeout):
                return self._render(job, studio) if job else None
        except InputError as error:
            return Failure(str(error))
        except Exception as error:  # noqa: BLE001 - parsers and drivers raise every kind
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            return Failure(
                f"it is not a valid {job.source.suffix} file ({cause})" if job else cause
            )

    def _render(self, job: Job, studio: Studio) -> Render | None:
        from ..meshes.loading import load_surfaces

        driver, fingerprints = job.earlier or ("", {})
        if driver == studio.driver and OwnFolder(job.source).is_unchanged(fingerprints):
            return None
        folder = OwnFolder(job.source)
        surfaces, warnings = load_surfaces(folder, job.source.suffix, grey=self.settings.grey)
        pictures, heights = studio.photograph(surfaces, job.orientation)
        return Render(
            pngs=[encode_png(picture) for picture in pictures],
            thumbnail=encode_thumbnail(pictures[0]),
            relief=encode_relief(heights),
            fingerprints=folder.fingerprints,
            driver=studio.driver,
            warnings=warnings,
        )


@cache
def _open_studio(settings: RenderSettings, platform: str) -> Studio:
    if platform != "window":
        os.environ["PYOPENGL_PLATFORM"] = platform
    # There is a process for each core already.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    # pyrender imports its interactive viewer at once, and with it X11, which a server may lack.
    sys.modules.setdefault("pyrender.viewer", SimpleNamespace(Viewer=None))  # type: ignore[arg-type]
    import cv2

    from .studio import Studio

    cv2.setNumThreads(1)
    return Studio(settings, platform)


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """End the process if time runs out. This works even while a driver holds the interpreter."""
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
