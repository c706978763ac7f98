"""What one pass over some input has met so far."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from plumbing import InputError, name_some

from .labelling import Labelling
from .sources import Source

_MOST_NAMED = 5


@dataclass
class Reading:
    """The settings that readers follow, and what they have to tell.

    formats : sketches by format
    label_origins : for each label, the columns, names or table that it came from
    notes : how many times each thing was changed or left out
    """

    labelling: Labelling
    formats: Counter[str] = field(default_factory=Counter)
    label_origins: dict[str, set[str]] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)
    _examples: dict[str, list[str]] = field(default_factory=dict)

    def note(self, what: str, where: str = "", count: int = 1) -> None:
        """Count something that the user should hear of. `what` is a plural phrase."""
        self.notes[what] += count
        examples = self._examples.setdefault(what, [])
        if where and where not in examples and len(examples) <= _MOST_NAMED:
            examples.append(where)

    def describe_notes(self) -> list[str]:
        lines = []
        for what, count in self.notes.items():
            examples = self._examples[what]
            more = ", ..." if len(examples) > _MOST_NAMED else ""
            where = f" ({name_some(examples[:_MOST_NAMED])}{more})" if examples else ""
            lines.append(f"{what[0].upper()}{what[1:]}: {count:,}{where}")
        return lines

    def credit(self, label: str, origin: str) -> None:
        self.label_origins.setdefault(label, set()).add(origin)

    def name_labels(self, source: Source, *, is_one_sketch: bool = True) -> dict[str, Any]:
        """The labels in a file's name. A file of many sketches has them only by `--names`."""
        names = self.labelling.names
        if not names and not is_one_sketch:
            return {}
        labels = self.labelling.from_name(source.name.removesuffix(source.path) + source.bare_path)
        if labels is None and names:
            raise InputError(f"{source.name}: the name does not fit the pattern {names}.")
        for label in labels or {}:
            self.credit(label, "file names")
        return labels or {}
