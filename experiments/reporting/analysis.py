"""The base of every result, and the analysis folder that it saves."""

import platform
import shlex
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import date
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from plumbing import RECORD, hash_input, whole_folder, write_table

from .blocks import Methods, Plot, Section
from .formats import format_table
from .page import render_template

FORMAT_VERSION = 1
_SIMULATED = "The data were simulated, and come from no human participants. "
_LIBRARIES = ("sketchcomm", "numpy", "scipy", "pandas", "torch")


@dataclass(frozen=True)
class Provenance:
    """How a result was made."""

    analysis: str
    command: str
    seed: int | None
    versions: dict[str, str]
    inputs: dict[str, str]
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def record(
        cls,
        analysis: str,
        *,
        drawings: object = (),
        inputs: Iterable[object] = (),
        seed: object = None,
        **settings: Any,
    ) -> "Provenance":
        """Hash the paths among `drawings` (one source or a list) and `inputs`; note the command."""
        from_shell = (
            "sketchcomm" in Path(sys.argv[0]).parts[-2:] and "sketchcomm.cli.main" in sys.modules
        )
        sources = [*(drawings if isinstance(drawings, list | tuple) else [drawings]), *inputs]
        paths = [Path(source) for source in sources if isinstance(source, str | Path)]
        return cls(
            analysis=analysis,
            command=shlex.join(["sketchcomm", *sys.argv[1:]])
            if from_shell
            else f"{analysis} (Python)",
            seed=seed if isinstance(seed, int) else None,
            versions={"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
            inputs={str(path): hash_input(path) for path in paths if path.exists()},
            settings=settings,
        )

    def describe(self) -> str:
        """A methods sentence on the software and the seed."""
        seed = "" if self.seed is None else f", with the random seed {self.seed}"
        return f"We used sketchcomm {self.versions['sketchcomm']}{seed}."


class Analysis(ABC):
    """A result that prints as a table, displays in a notebook and saves as a folder."""

    title: str
    provenance: Provenance
    simulated: bool = False

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """The few rows that the terminal shows."""

    @abstractmethod
    def results(self) -> dict[str, Any]:
        """The fields of results.json."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """The report."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """The CSV files, by name without the extension."""
        return {}

    def write_extras(self, folder: Path) -> None:  # noqa: B027
        """Write any further files of the analysis folder."""

    @property
    def figures(self) -> dict[str, Plot]:
        """Each displays in a notebook, and its `.figure` is the matplotlib figure."""
        blocks = (block for section in self._sections for block in section.blocks)
        return {block.name: block for block in blocks if isinstance(block, Plot)}

    def html(self) -> str:
        """The report, as one page that opens offline."""
        return str(
            render_template(
                "reporting/templates/report.html",
                title=self._heading,
                simulated=self.simulated,
                sections=self._sections,
                provenance=self.provenance,
                today=date.today().isoformat(),
            )
        )

    def save(self, out: str | Path, *, overwrite: bool = False) -> Path:
        """Write the analysis folder, whole or not at all, and return the report's path.

        out : the folder. Only this analysis's own earlier files are replaced, if unchanged
        overwrite : replace any file of the same name, except an input
        """
        command, inputs = self.provenance.analysis, self.provenance.inputs
        with whole_folder(out, command, inputs=inputs, overwrite=overwrite) as folder:
            for name, frame in self.tables().items():
                write_table(frame, folder / f"{name}.csv")
            for name, plot in self.figures.items():
                (folder / f"{name}.svg").write_text(plot.svg, encoding="utf-8")
            self.write_extras(folder)
            (folder / "report.html").write_text(self.html(), encoding="utf-8")
            paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
            files = sorted(path.as_posix() for path in paths)
            (folder / "results.json").write_bytes(self._json(files))
        return Path(out, "report.html")

    def __str__(self) -> str:
        return f"{self._heading}\n{format_table(self.summary()).to_string(index=False)}"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return str(
            render_template(
                "reporting/templates/notebook.html",
                title=self._heading,
                summary=self.summary(),
                plots=list(self.figures.values())[:4],
            )
        )

    @property
    def _heading(self) -> str:
        return f"{self.title} (simulated)" if self.simulated else self.title

    @cached_property
    def _sections(self) -> list[Section]:
        sections = self.sections()
        # Figures and methods travel without their report.
        for block in (block for section in sections for block in section.blocks):
            if isinstance(block, Plot) and self.simulated:
                block.stamp = "simulated"
            elif isinstance(block, Methods):
                block.text += f" {self.provenance.describe()}"
                if self.simulated and not block.text.startswith(_SIMULATED):
                    block.text = _SIMULATED + block.text
        return sections

    def _json(self, files: list[str]) -> bytes:
        fields = {
            "format_version": FORMAT_VERSION,
            "simulated": self.simulated,
            **self.results(),
            "provenance": asdict(self.provenance),
            "files": files,
            "record": RECORD,
        }
        options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
        return orjson.dumps(fields, option=options, default=str)
