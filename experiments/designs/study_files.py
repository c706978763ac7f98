"""Study files: reading TOML into a study, with every mistake and its line, and the bundled ones."""

import difflib
import json
import math
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from plumbing import InputError, check_choice, tidy_name, whole_file

from .design import read_text
from .study import (
    CHANGEABLE,
    DRAWING_RULES,
    MAX_CONDITIONS,
    OUR_COLUMNS,
    SETTINGS,
    Factors,
    Setup,
    Study,
    Valid,
    find_conflicts,
)
from .survey import MAX_POINTS, MAX_QUESTIONS, Question

BUNDLED = {file.stem: file for file in sorted(Path(__file__).with_name("studies").glob("*.toml"))}
MAX_BYTES = 100_000
MAX_LINES = 2_000
_MOST_SYNTAX_ERRORS = 30
_IN_QUESTIONS = {
    "kind": Valid(("choice", "scale", "text")),
    "points": Valid(span=(2, MAX_POINTS)),
    "required": Valid(),
}

StudySource = str | Path | Mapping[str, Any]
Place = tuple[str | int, ...]


def new_study(name: str, out: str | Path, *, overwrite: bool = False) -> Path:
    """Write a commented copy of a bundled study, to edit and give to `design_game`.

    name : conventions, alternating, network, audience, contexts, solo or tangrams
    out : the TOML file to write
    overwrite : replace a file that has been edited, or that is not such a copy
    """
    check_choice("The study", name, BUNDLED)
    with whole_file(out, "design new", overwrite=overwrite) as scratch:
        scratch.write_bytes(BUNDLED[name].read_bytes())
    return Path(out)


def read_study(source: StudySource, **overrides: int) -> Study:
    """A bundled study by name, a file, or a file's content. `overrides` replace its settings."""
    if isinstance(source, Mapping):
        return _Reader("The study").read(source, overrides)
    path = BUNDLED.get(source.lower(), Path(source)) if isinstance(source, str) else source
    if not path.is_file():
        raise InputError(
            f"`study=` is {str(source)!r}, which is no file and no bundled study. Those are:"
            f" {', '.join(BUNDLED)}."
        )
    reader = _Reader(str(source))
    content = reader.parse(read_text(path, MAX_BYTES))
    if not (content or reader.mistakes):
        raise InputError(f"{source} has no settings. `sketchcomm design new` writes some to edit.")
    return reader.read(content, overrides)


def _fold(word: object) -> str:
    return re.sub(r"[\s-]+", "_", str(word).strip().lower())


def _show(value: object) -> str:
    """A value much as it was typed."""
    return (
        "a table"
        if isinstance(value, Mapping)
        else json.dumps(value, default=str, ensure_ascii=False)[:60]
    )


class _Reader:
    """Gathers mistakes, so that one run names them all."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: dict[Place, int] = {}
        self.mistakes: list[tuple[int, str]] = []
        self.mistyped: set[str] = set()

    def note(self, place: Place, cause: str) -> None:
        key = tuple(map(_fold, place))
        found = (self.lines.get(key[:length]) for length in range(len(key), 0, -1))
        self.mistakes.append((next(filter(None, found), 0), cause))

    def refuse(self) -> InputError:
        return InputError(
            "\n".join(
                f"{self.name}{f', line {line}' * bool(line)}: {cause}."
                for line, cause in sorted(dict.fromkeys(self.mistakes), key=lambda one: one[0])
            )
        )

    def parse(self, text: str) -> dict[str, Any]:
        """The file's content, without any one-line settings that are not TOML."""
        lines = text.split("\n")
        if len(lines) > MAX_LINES:
            raise InputError(f"{self.name} has more than {MAX_LINES:,} lines, the limit.")
        for _ in range(_MOST_SYNTAX_ERRORS):
            try:
                content = tomllib.loads("\n".join(lines) + "\n")
                self.lines = _number_lines(lines)
                return content
            except tomllib.TOMLDecodeError as error:
                if not self._set_aside(lines, str(error)):
                    break
            except (RecursionError, ValueError) as error:
                raise InputError(f"{self.name} has too deep or too long a value.") from error
        raise self.refuse()

    def _set_aside(self, lines: list[str], error: str) -> bool:
        """Note a syntax error and blank its line. Say whether the rest can still be read."""
        where = re.search(r"at line (\d+)", error)
        number = int(where[1]) if where else len(lines)
        line, cause = lines[number - 1].strip(), error.partition(" (at ")[0]
        setting = re.fullmatch(r"([\w -]+?)\s*[=:](.*)", line)
        valid = (SETTINGS | _IN_QUESTIONS).get(_fold(setting[1])) if setting else None
        if "overwrite" in cause or "twice" in cause:
            fix = "This is given twice"
        elif setting and valid:
            fix = f"Write {_fold(setting[1])} = and then {valid}"
        else:
            fix = 'Write name = value, with text in "straight quotes" and notes after #'
        self.mistakes.append((number, f"cannot read {line[:60]!r} ({cause.lower()}). {fix}"))
        lines[number - 1] = ""
        self.mistyped.update([_fold(setting[1])] if setting else [])
        return bool(setting) and line.count("[") == line.count("]")

    def read(self, content: Mapping[str, Any], overrides: Mapping[str, Any]) -> Study:
        given = self._read_table(content, (), [*SETTINGS, *CHANGEABLE, "survey"], SETTINGS)
        between, within = (self._read_factors(given.pop(kind, {}), kind) for kind in CHANGEABLE)
        survey = self._read_survey(given.pop("survey", []))
        study = Study(self.name, Setup(**given | dict(overrides)), between, within, survey)
        if self._check_factors(study):
            self._check_conditions(study)
        if self.mistakes:
            raise self.refuse()
        return study

    def _read_table(
        self,
        table: Mapping[str, Any],
        place: Place,
        names: Collection[str],
        valid: dict[str, Valid],
    ) -> dict[str, Any]:
        """The entries that have one of the `names` and, where `valid` knows it, a valid value."""
        read = {}
        for typed, value in table.items():
            name = _fold(typed)
            folded = _fold(value) if isinstance(value, str) else value
            if name not in names:
                self.note((*place, typed), _explain_name(str(typed), names, bool(place)))
            elif name in read:
                self.note((*place, typed), f"{name} is given twice")
            elif name in valid and folded not in valid[name]:
                self.note((*place, typed), f"{name} cannot be {_show(value)}. Give {valid[name]}")
            else:
                read[name] = folded if name in valid else value
        for name in set(map(_fold, table)) - read.keys():
            self.mistyped.update(difflib.get_close_matches(name, SETTINGS, 1))
        return read

    def _read_factors(self, tables: object, kind: str) -> Factors:
        form = f"[{kind}.NAME], and under it two or more lines like fast = {{ time_limit = 10 }}"
        if not isinstance(tables, Mapping):
            self.note((kind,), f"conditions are written as {form}")
            return {}
        factors: dict[str, dict[str, dict[str, Any]]] = {}
        for factor, levels in tables.items():
            place = (kind, factor)
            if isinstance(levels, list) and all(isinstance(level, str) for level in levels):
                levels = {level: {} for level in levels}
            if not isinstance(levels, Mapping) or len(levels) < 2:
                self.note(place, f"{factor} needs its conditions, written as {form}")
                continue
            read = factors[tidy_name(factor)] = {}
            for level, changes in levels.items():
                here, name = (*place, level), tidy_name(str(level))
                if _fold(name) in ("", "na", "attention", "repeated", *map(_fold, read)):
                    self.note(here, f"a condition cannot be named {name!r} here. Rename it")
                if isinstance(changes, Mapping):
                    read[name] = self._read_table(changes, here, CHANGEABLE[kind], SETTINGS)
                elif _fold(level) in SETTINGS:
                    self.note(here, _explain_name(level, (), True))
                else:
                    self.note(here, f"{name} is a condition. Write {name} = {{ setting = value }}")
        return factors

    def _check_factors(self, study: Study) -> bool:
        """Note clashes between factors. Say whether their conditions are few enough to list."""
        kinds = {"between": study.between, "within": study.within}
        factors = [(kind, name, own[name]) for kind, own in kinds.items() for name in own]
        changes = [change for *_, levels in factors for change in levels.values()]
        has_control = study.setup.control or any(change.get("control") for change in changes)
        taken = OUR_COLUMNS - ({"condition"} if len(factors) == 1 and not has_control else set())
        changed: dict[str, str] = {}
        for kind, factor, levels in factors:
            if _fold(factor) in taken or not factor:
                cause = f"the design has another column named {factor!r}. Rename this factor"
                self.note((kind, factor), cause)
            taken.add(_fold(factor))
            for level, change in levels.items():
                for name in change:
                    if changed.setdefault(name, factor) != factor:
                        cause = f"both {changed[name]} and {factor} change {name}. Only one may"
                        self.note((kind, factor, level, name), cause)
        n_conditions = math.prod(len(levels) for *_, levels in factors)
        if n_conditions > MAX_CONDITIONS:
            cause = f"the factors make {n_conditions:,} conditions; the limit is {MAX_CONDITIONS}"
            self.note(factors[-1][:2], cause)
        return 0 < n_conditions <= MAX_CONDITIONS

    def _check_conditions(self, study: Study) -> None:
        conditions = [condition for game in study.list_games() for condition in game]

        def note(levels: dict[str, str], names: tuple[str, ...], cause: str) -> None:
            changes: list[Place] = [
                (kind, factor, levels[factor], name)
                for name in names
                for kind in CHANGEABLE
                for factor, changed in getattr(study, kind).items()
                if name in changed[levels[factor]]
            ]
            stated: list[Place] = [(name,) for name in names if (name,) in self.lines]
            # A default that stands in for a mistyped setting is not the researcher's conflict.
            if self.mistyped.isdisjoint(names):
                self.note((changes + stated + [()])[0], cause)

        for levels, setup in conditions:
            for names, cause in find_conflicts(setup):
                note(levels, names, cause)
        for name, medium in {"replies": "text", **dict.fromkeys(DRAWING_RULES, "drawing")}.items():
            using = [one for one in conditions if getattr(one.setup, name)]
            if using and all(one.setup.medium != medium for one in using):
                note(using[0].levels, (name, "medium"), f'{name} needs medium = "{medium}"')

    def _read_survey(self, tables: object) -> list[Question]:
        if not isinstance(tables, list) or not all(isinstance(one, Mapping) for one in tables):
            self.note(("survey",), "begin each question with [[survey]], in double brackets")
            return []
        if len(tables) > MAX_QUESTIONS:
            self.note(("survey", MAX_QUESTIONS), f"a survey has at most {MAX_QUESTIONS} questions")
        questions: list[Question] = []
        for index, table in enumerate(tables):
            place = ("survey", index)
            given = self._read_table(table, place, Question.model_fields, _IN_QUESTIONS)
            if given.get("name") in [question.name for question in questions]:
                self.note((*place, "name"), f"two questions are named {given['name']!r}")
            try:
                questions.append(Question(**given))
            except ValidationError as error:
                for fault in error.errors():
                    name = str(fault["loc"][0]) if fault["loc"] else "choices"
                    if fault["type"] != "missing":
                        cause = fault["msg"].removeprefix("Value error, ").replace("tuple", "list")
                        self.note((*place, name), f"{name}: {cause[0].lower()}{cause[1:]}")
                    elif name not in map(_fold, table):
                        valid = f": {_IN_QUESTIONS[name]}" if name in _IN_QUESTIONS else ""
                        self.note(place, f"question {index + 1} needs its {name}{valid}")
        return questions


def _explain_name(typed: str, names: Collection[str], is_in_table: bool) -> str:
    choices = f" Here you can set: {', '.join(names)}" if names else ""
    if is_in_table and _fold(typed) in SETTINGS:
        above = "A setting of the whole study goes above the first [heading]"
        return f"{typed} cannot be set here. {above}.{choices}".removesuffix(".")
    near = difflib.get_close_matches(_fold(typed), list(names), 1)
    return f"there is no setting {typed!r}.{f' Is {near[0]} meant?' if near else ''}{choices}"


def _number_lines(lines: list[str]) -> dict[Place, int]:
    """The line of every key in valid TOML, which tomllib does not tell."""
    numbers: dict[Place, int] = {}
    table: Place = ()
    start = 0
    for end, line in enumerate(lines, 1):
        if end > start + 1 and not re.search(r"\]|\"\"\"|'''", line):
            continue
        try:
            statement = tomllib.loads("\n".join(lines[start:end]))
        except tomllib.TOMLDecodeError:
            continue  # a value that goes on in the next line
        is_heading = lines[start].lstrip().startswith("[")
        places = [(*(() if is_heading else table), *place) for place in _list_places(statement)]
        if is_heading:
            while places[-1] in numbers and line.lstrip().startswith("[["):
                places[-1] = (*places[-1][:-1], str(int(places[-1][-1]) + 1))
            table = places[-1]
        for place in places:
            numbers.setdefault(place, start + 1)
        start = end
    return numbers


def _list_places(value: object) -> Iterator[Place]:
    entries = enumerate(value) if isinstance(value, list) else ()
    for key, inner in value.items() if isinstance(value, dict) else entries:
        yield (_fold(key),)
        yield from ((_fold(key), *place) for place in _list_places(inner))
