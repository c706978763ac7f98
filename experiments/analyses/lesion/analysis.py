"""`lesion`: the importance of every stroke or word of a study."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.reporting import (
    Analysis,
    Provenance,
    Section,
    picture_urls,
    plural,
    render_template,
)
from experiments.study.drawings import Drawings
from experiments.study.exclusions import Exclude
from experiments.study.heat_maps import SMALLEST_LIMIT
from experiments.study.medium import Coloured
from experiments.study.messages import Messages, is_text, load_messages
from experiments.study.objects import Objects, list_objects, read_objects, spell_as_pictures
from experiments.study.resemblance import Bridge
from experiments.study.trials import split_context
from plumbing import (
    InputError,
    check_choice,
    count_cores,
    count_workers,
    name_some,
    progress,
    run_tasks,
    say,
)
from sketches import Labelling, file_name
from utterances import TextEncoder
from vision import Encoder

from . import report
from .importance import LATER, measure_importance, plan_lesions
from .survival import NotEstimable, Survival, fit_survival

_MAPS_IN_A_NOTEBOOK = 8


def lesion(
    sketches: Any,
    encoder: Encoder | TextEncoder | None = None,
    labelling: Labelling | None = None,
    *,
    against: str = "next",
    objects: Objects | None = None,
    exclude: Exclude = None,
    cluster: str | None = None,
) -> "Lesions":
    """Remove each stroke or word of each message, and measure how far its similarity falls.

    sketches : drawings in any format that has strokes, text, or an export's or RefBank's folder
    encoder : the network and layer in which drawings are compared, or a `TextEncoder`
    labelling : where labels come from; a trial table also gives each drawing's context
    against : the reference: its players' "next" or "last" drawing of the target, the "intact"
        drawing itself, or the target's picture ("object")
    objects : a folder of pictures named after the targets, a stimuli folder, or images by name.
        They are shown in the gallery and, with contexts, add each stroke's diagnosticity.
    exclude : pairs to leave out, as names or a file
    cluster : a Dask scheduler's address, or "local", to spread the work over
    """
    check_choice("against", against, report.REFERENCES)
    if against == "object" and is_text(sketches, labelling):
        raise InputError('Text cannot resemble a picture. Give `against="next"`.')
    if against == "object" and objects is None:
        raise InputError('`against="object"` needs the targets\' pictures. Give `objects=`.')
    messages = load_messages(
        sketches,
        encoder,
        labelling,
        repeated=against in LATER,
        require=["target"] if against == "object" else (),
        exclude=exclude,
        in_parts=True,
        cluster=cluster,
    )
    medium, plan, bridge = messages.medium, plan_lesions(messages.labels, against), None
    if plan["reference"].isna().all():
        raise InputError(
            f"No {medium.noun} has a successor: no pair met a target twice. To compare each"
            f' {medium.noun} with itself, give `against="intact"`.'
        )
    if objects is not None and isinstance(medium, Drawings):
        # A layer chosen for comparing drawings may be a poor one for comparing them with objects.
        for_objects = medium.encoder if against == "object" else replace(medium.encoder, layer=None)
        plan, bridge = _meet_objects(plan, objects, for_objects, against, cluster)
    originals = {message.id: message for message in messages.read()}
    strokes = measure_importance(plan, originals, medium, bridge, against)
    provenance = Provenance.record(
        "lesion",
        drawings=sketches,
        inputs=[objects, labelling and labelling.trials, exclude],
        against=against,
        **(bridge.encoder if bridge and against == "object" else medium).provenance,
        objects=bridge and bridge.encoder.provenance,
    )
    targets = set(plan.get("target", pd.Series()).dropna())
    pictures = {} if objects is None else picture_urls(read_objects(objects, targets), targets)
    result = Lesions(
        messages, plan, strokes, bridge.describe() if bridge else None, provenance, pictures
    )
    for note in result.notes:
        say(note)
    return result


def _meet_objects(
    plan: pd.DataFrame, objects: Objects, encoder: Encoder, against: str, cluster: str | None
) -> tuple[pd.DataFrame, Bridge]:
    """A bridge to the targets and distractors that are needed, and a plan that uses its names."""
    pictures = read_objects(objects, set(list_objects(plan)))
    plan = plan_lesions(spell_as_pictures(plan, pictures), against)
    named = plan.dropna(subset="reference").reindex(columns=["id", "target", "context"])
    needed = set()
    for _, row in (named if against == "object" else named.dropna(subset="context")).iterrows():
        if pd.isna(row["target"]):
            raise InputError(f"{row['id']} has a context, but no target.")
        names = [row["target"], *split_context(row["context"])]
        if absent := sorted(set(names).difference(pictures)):
            raise InputError(
                f"`objects=` has no picture of {name_some(absent)}, which {row['id']} needs."
                f" Its pictures are named {name_some(pictures)}."
            )
        needed.update(names)
    return plan, Bridge(pictures, encoder, needed, cluster)


@dataclass(repr=False, eq=False)
class Lesions(Analysis):
    """`strokes` has a row for each stroke or word, and `maps` a heat map for each message.

    plan : the messages' labels, with their `series` and `reference`
    resemblance_method : how drawings were compared with objects, if there were any
    pictures : thumbnails of the targets, by name
    """

    messages: Messages
    plan: pd.DataFrame
    strokes: pd.DataFrame
    resemblance_method: str | None
    provenance: Provenance
    pictures: dict[str, str]

    def __post_init__(self) -> None:
        self.simulated, self._medium = self.messages.simulated, self.messages.medium
        self.title = f"{self._medium.part.capitalize()} lesions"
        self.against: str = self.provenance.settings["against"]
        self.survival: Survival | None = None
        self.notes = [
            f"Not lesioned: {plural(count, self._medium.noun)}: {reason}."
            for reason, count in self.left_out["reason"].value_counts().items()
        ]
        if count := self.strokes["importance"].isna().sum():
            self.notes.append(
                f"No importance: {plural(count, 'word')} without which no vector is left."
            )
        if "diagnosticity" in self.strokes:
            if count := self.strokes["id"][self.strokes["diagnosticity"].isna()].nunique():
                self.notes.append(f"No diagnosticity: {plural(count, 'drawing')} with no context.")
        elif self.resemblance_method:
            self.notes.append("Diagnosticity needs each drawing's context. Give `trials=`.")
        medium = self._medium
        try:
            if self.against not in LATER:
                raise NotEstimable(
                    f'only a later {self._medium.noun} shows what survives. Give `against="next"`'
                )
            self.survival = fit_survival(
                self.strokes, medium.length_label, medium.noun, medium.part
            )
        except (NotEstimable, InputError) as error:
            self.notes.append(f"The survival model was not fitted: {str(error).rstrip('.')}.")

    @property
    def importance(self) -> pd.DataFrame:
        return self.strokes.filter(
            ["id", self._medium.part, "token", "intact", "lesioned", "importance"]
        )

    @cached_property
    def maps(self) -> dict[str, Coloured]:
        """Each displays in a notebook. A drawing's has `.svg()` and `.png()`."""
        shown = self._shown.dropna(subset="reference")
        return dict(zip(shown["id"], shown["map"], strict=True))

    @cached_property
    def left_out(self) -> pd.DataFrame:
        """`id` and `reason` of each message that was not lesioned."""
        last = self.plan.loc[self.plan["reference"].isna(), ["id"]].assign(reason="no successor")
        return pd.concat([self.messages.left_out, last], ignore_index=True)

    def summary(self) -> pd.DataFrame:
        if self.survival is not None:
            return self.survival.summary()
        sizes = {
            f"{self._medium.noun}s": self.strokes["id"].nunique(),
            f"{self._medium.part}s": len(self.strokes),
        }
        return pd.DataFrame([sizes | {"mean importance": self.strokes["importance"].mean()}])

    def results(self) -> dict[str, Any]:
        return {
            "against": self.against,
            f"n_{self._medium.noun}s": self.strokes["id"].nunique(),
            f"n_{self._medium.part}s": len(self.strokes),
            "n_no_successor": int(self.plan["reference"].isna().sum()),
            "left_out": self.left_out["reason"].value_counts().to_dict(),
            "survival": self.survival and self.survival.describe(),
            "notes": self.notes,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"importance": self.importance, f"{self._medium.part}s": self.strokes}
        if self.survival is not None:
            tables["survival_rows"] = self.survival.rows
        return tables | {"left_out": self.left_out}

    def write_extras(self, folder: Path) -> None:
        maps = list(self.maps.items())
        if not maps[0][1].files():
            return
        processes, batches = count_workers((maps[n : n + 50] for n in range(0, len(maps), 50)), 20)
        drawn = chain.from_iterable(
            run_tasks(_draw_maps, batches, threads=count_cores(), processes=processes)
        )
        for name, files in progress(drawn, "Drawing maps", total=len(maps), unit="maps"):
            _write_map(name, files, folder / "maps")

    def sections(self) -> list[Section]:
        uses_objects = self.against == "object" or "diagnosticity" in self.strokes
        return report.build_sections(
            self._medium,
            self.strokes,
            self._shown,
            self.survival,
            self.notes,
            self.provenance.settings,
            self.resemblance_method if uses_objects else None,
            self.pictures,
        )

    def _repr_html_(self) -> str:
        first = list(self.maps.items())[:_MAPS_IN_A_NOTEBOOK]
        maps = render_template("analyses/lesion/notebook.html", maps=first)
        return super()._repr_html_() + str(maps)

    @cached_property
    def _shown(self) -> pd.DataFrame:
        """The plan of each lesioned series, with every message's `map` and the series's `limit`."""
        importance = self.strokes.groupby("id")["importance"]
        values = {name: rows.to_numpy() for name, rows in importance}
        largest = self.plan["id"].map(
            self.strokes["importance"].abs().fillna(0).groupby(self.strokes["id"]).max()
        )
        limit = largest.groupby(self.plan["series"]).transform("max").clip(lower=SMALLEST_LIMIT)
        shown = self.plan.assign(limit=limit).dropna(subset="limit")
        originals = {message.id: message for message in self.messages.read()}
        maps = [
            self._medium.colour(originals[name], values.get(name), limit, simulated)
            for name, limit, simulated in shown[["id", "limit", "simulated"]].to_numpy()
        ]
        return shown.assign(map=pd.Series(maps, shown.index, object))


def _draw_maps(maps: list[tuple[str, Coloured]]) -> list[tuple[str, dict[str, bytes]]]:
    return [(name, heat_map.files()) for name, heat_map in maps]


def _write_map(name: str, files: dict[str, bytes], folder: Path) -> None:
    try:
        for suffix, content in files.items():
            path = folder / (file_name(name) + suffix)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as stream:
                stream.write(content)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(
            f"The map of {name!r} would overwrite another's: rename one of them."
        ) from error
