"""The one loader: from any input to the messages that an analysis uses, and why not the rest."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from plumbing import InputError, name_some, progress, read_table, say, tidy_name, unify_names
from sketches import Labelling
from utterances import TextEncoder, holds_text, holds_text_features
from vision import Encoder, Features, holds_features

from .descriptions import Descriptions
from .drawings import Drawings
from .exclusions import Exclude, mark_excluded, read_exclusions
from .medium import Medium
from .objects import list_objects, rename_objects
from .series import SERIES_LABELS, check_series_labels, find_gaps, mark_unrepeated, refuse_twins

NO_VECTOR = "no word with a vector"

_MOST_WORDS_TO_LESION = 2000
_TRUTH = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False, "": False}


@dataclass(frozen=True, eq=False, repr=False)
class Messages:
    """A study's messages. Only their labels are at hand until `read` or `embed` is called.

    labels : a row for each message that is kept: `id`, `blank`, `simulated` and its own labels
    left_out : `id` and `reason` of every other message
    missing : `pair`, `target` and `repetition` of each gap in a series
    n_excluded : the number of games that `exclude` named
    views : by id, the small views that `read` or `embed` was asked to `show`
    """

    medium: Medium
    labels: pd.DataFrame
    left_out: pd.DataFrame
    missing: pd.DataFrame
    _originals: Callable[[], Iterable[Any]] | None
    _features: Features | None
    n_excluded: int = 0
    views: dict[str, Markup] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def simulated(self) -> bool:
        return bool(self.labels["simulated"].any())

    @property
    def has_originals(self) -> bool:
        """False where only features were given, so that nothing can be read or shown."""
        return self._originals is not None

    def only(self, ids: Collection[str]) -> "Messages":
        """Those of these messages that have one of the ids."""
        return replace(self, labels=self.labels[self.labels["id"].isin(ids)].reset_index(drop=True))

    def leave_out(self, ids: Collection[str], reason: str) -> "Messages":
        """The same, with these ids moved to `left_out`."""
        is_out = self.labels["id"].isin(ids)
        gone = self.labels.loc[is_out, ["id"]].assign(reason=reason)
        rest = self.only(self.labels["id"][~is_out])
        return replace(rest, left_out=pd.concat([self.left_out, gone], ignore_index=True))

    def read(self, show: Collection[str] = ()) -> Iterator[Any]:
        """The messages themselves, one at a time, in the order of the input and not of `labels`.

        Those whose ids are in `show` are added to `views` as they pass.
        """
        kept, shown = set(self.labels["id"]), set(show)
        for message in self._originals() if self._originals else ():
            if message.id in kept:
                if message.id in shown:
                    self.views[message.id] = self.medium.show(message)
                yield message

    def embed(self, show: Collection[str] = ()) -> Features:
        """A vector for each row of `labels`, except any text that has none.

        Features that were given are not made again.
        """
        features = self._features
        if features is None:
            features = self.medium.embed(self.read(show), len(self))
        elif len(show):
            for _ in self.only(show).read(show):
                pass
        matrix = features.matrix[pd.Index(features.labels["id"]).get_indexer(self.labels["id"])]
        flat = (matrix.min(axis=1) == matrix.max(axis=1)) & ~self.labels["blank"]
        if flat.any():
            raise InputError(
                f"The features of {self.labels['id'][flat].iloc[0]} are all equal, so it has no"
                " similarity to anything. Choose another layer."
            )
        found = Features(matrix, self.labels, features.provenance)
        if (lacking := np.isnan(matrix[:, 0])).all():
            raise InputError(f"There is {NO_VECTOR} in any text. Try a sentence `model=`.")
        return found.take(~lacking) if lacking.any() else found

    def describe_left_out(self) -> list[str]:
        """A sentence for each reason."""
        return [
            f"Left out, {reason}: {len(ids):,} ({name_some(ids, 3)})."
            for reason, ids in self.left_out.groupby("reason")["id"]
        ]


def load_messages(
    source: Any,
    encoder: Encoder | TextEncoder | None = None,
    labelling: Labelling | None = None,
    *,
    repeated: bool = False,
    require: Collection[str] = (),
    exclude: Exclude = None,
    keep_blank: bool = False,
    in_parts: bool = False,
    cluster: str | None = None,
) -> Messages:
    """Read and check a study's messages, before any network runs.

    source : drawings in any format or text, their features, or both as a tuple (messages,
        features); or an export's or RefBank's folder
    encoder, cluster : how and where `embed` will make vectors
    labelling : where labels come from
    repeated : keep only series, sorted by target, pair and repetition; otherwise the input's order
    require : labels that every message must have
    exclude : pairs or participants to leave out, as names or a file
    keep_blank : keep the messages that say nothing, which a viewer was shown all the same
    in_parts : refuse features, and messages that cannot be cut into parts
    """
    source, medium = _choose_medium(source, encoder, labelling or Labelling(), cluster)
    excluded = read_exclusions(exclude)
    require = [*SERIES_LABELS, *require] if repeated else require
    labels, originals, features = _open(medium, source, require, in_parts)
    labels = _tidy(labels, medium)
    reason = mark_excluded(labels, excluded)
    n_excluded = labels.get("pair", reason)[reason != ""].nunique()
    missing = pd.DataFrame(columns=list(SERIES_LABELS))
    if repeated:
        labels = check_series_labels(labels)
        reason = reason.mask(reason == "", mark_unrepeated(labels))
        refuse_twins(labels[reason == ""])
        missing = find_gaps(labels[reason == ""])
    if not keep_blank:
        # A blank is no attempt at the target, and two of them would be perfectly similar.
        reason = reason.mask((reason == "") & labels["blank"], f"blank {medium.noun}")
    left_out = labels[["id"]].assign(reason=reason)[reason != ""].reset_index(drop=True)
    kept = labels[reason == ""]
    if repeated:
        kept = kept.sort_values(["target", "pair", "repetition", "id"])
    kept = kept.reset_index(drop=True)
    messages = Messages(medium.meet(kept), kept, left_out, missing, originals, features, n_excluded)
    if in_parts and isinstance(medium, Descriptions) and len(messages):
        too_long = kept["id"][kept["words"] > _MOST_WORDS_TO_LESION]
        messages = messages.leave_out(too_long, f"over {_MOST_WORDS_TO_LESION:,} words")
        messages = messages.leave_out({*kept["id"]} - {*messages.embed().labels["id"]}, NO_VECTOR)
    if not len(messages):
        raise InputError(" ".join([f"No {medium.noun} is left.", *messages.describe_left_out()]))
    return messages


def split_media(source: Any) -> list[Any]:
    """The input, or for an export that has both drawings and text, an input for each."""
    if _is_export(source) and not holds_text(source):
        trials = Path(source) / "trials.csv"
        if (read_table(trials).cells.get("medium", pd.Series()) == "text").any():
            return [source, trials]
    return [source]


def is_text(source: Any, labelling: Labelling | None = None) -> bool:
    """Whether `load_messages` takes this input for text, or its features, and not for drawings."""
    first = source[0] if isinstance(source, tuple) and source else source
    return holds_text(first, labelling.mapped if labelling else None) or holds_text_features(first)


def _is_export(source: object) -> bool:
    names = ("trials.csv", "sketches.ndjson")
    return isinstance(source, str | Path) and all((Path(source) / n).is_file() for n in names)


def _choose_medium(
    source: Any, encoder: Encoder | TextEncoder | None, labelling: Labelling, cluster: str | None
) -> tuple[Any, Medium]:
    """What to read, and as which medium."""
    if not isinstance(encoder, Encoder | TextEncoder | None):
        raise InputError(
            f"`encoder=` is {encoder!r}. Give an `Encoder`, such as Encoder('vgg16'), or a"
            " `TextEncoder`."
        )
    if isinstance(getattr(source, "out", None), Path):
        raise InputError("This is what `export` returned. Give its folder, which is its `.out`.")
    source = list(source) if isinstance(source, Iterator) else source
    if is_text(source, labelling):
        return source, Descriptions(as_text_encoder(encoder), labelling)
    if isinstance(encoder, TextEncoder):
        raise InputError(
            "This needs text, and the input has none. If it is a table, name its column with"
            " `columns=`, as text=said."
        )
    if _is_export(source):
        if len(parts := split_media(source)) > 1:
            say(
                f"These are the study's drawings. Its text is in {parts[1]}, which is an input too."
            )
        # Nothing else in the folder is a message: it may hold undone strokes, and payments.
        source, trials = Path(source) / "sketches.ndjson", Path(source) / "trials.csv"
        if labelling.trials is None:
            labelling = replace(labelling, trials=trials)
    return source, Drawings(encoder or Encoder(), labelling, cluster)


def as_text_encoder(encoder: Encoder | TextEncoder | None) -> TextEncoder:
    """The settings that text shares with drawings. Any other is refused."""
    if not isinstance(encoder, Encoder):
        return encoder or TextEncoder()
    for name in ("layer", "weights", "preprocessing", "precision"):
        if getattr(encoder, name) != getattr(Encoder, name):
            raise InputError(f"`{name}=` is for drawings, and the input is text.")
    if callable(encoder.model):
        raise InputError("For text, `model=` is a sentence model's name or folder.")
    return TextEncoder(encoder.model, device=encoder.device, cache=encoder.cache)


def _open(
    medium: Medium, source: Any, require: Collection[str], in_parts: bool
) -> tuple[pd.DataFrame, Callable[[], Iterable[Any]] | None, Features | None]:
    """Every message's labels, a way to go through the messages again, and any features."""
    features = None
    if isinstance(source, tuple) and list(map(holds_features, source)) == [False, True]:
        source, features = source[0], medium.read_features(source[1], ())
    if holds_features(source) and not in_parts:
        features = medium.read_features(source, require)
        return features.labels, None, features

    def read() -> Iterator[Any]:
        return medium.read(source, require, in_parts=in_parts)

    rows, held, is_large = [], [], False
    for message in progress(read(), "Reading", unit=f"{medium.noun}s"):
        rows.append(medium.measure(message))
        if not (is_large := is_large or medium.is_large(message)):
            held.append(message)
    labels = pd.DataFrame(rows)
    if features is not None and not (found := labels["id"].isin(features.labels["id"])).all():
        raise InputError(f"The features lack {name_some(labels['id'][~found])}.")
    return labels, read if is_large else lambda: held, features


def _tidy(labels: pd.DataFrame, medium: Medium) -> pd.DataFrame:
    """The same labels, whichever program stored them."""
    if (twins := labels["id"].duplicated()).any():
        raise InputError(f"Duplicate id: {name_some(labels['id'][twins].unique())}.")
    for name in labels.filter(["pair", "sender", "target"]):
        given = labels[name].dropna().astype(str).map(tidy_name)
        labels = labels.assign(**{name: given[given != ""]})
    labels = _unify_objects(labels)
    blank = _read_flag(labels, "blank")
    if medium.size_label in labels:
        blank |= labels[medium.size_label].isin([0])
    return labels.assign(blank=blank, simulated=_read_flag(labels, "simulated"))


def _unify_objects(labels: pd.DataFrame) -> pd.DataFrame:
    """One spelling for each object, unless a game sets two side by side, as the letters a and A."""
    names = list_objects(labels)
    if len({name.casefold() for name in names}) < len(set(names)):
        rounds = labels.reindex(columns=["pair", "repetition"])
        for rows in rounds.groupby(list(rounds), dropna=False).groups.values():
            met = set(list_objects(labels.loc[rows]))
            if len({name.casefold() for name in met}) < len(met):
                return rename_objects(labels, {})
    return rename_objects(labels, unify_names(names, "The label target"))


def _read_flag(labels: pd.DataFrame, name: str) -> np.ndarray:
    if name not in labels:
        return np.zeros(len(labels), bool)
    text = labels[name].astype("string").fillna("").str.strip().str.lower()
    if (wrong := ~text.isin(_TRUTH)).any():
        first = labels[wrong].iloc[0]
        raise InputError(f"{first['id']}: {name} is {first[name]!r}, not true or false.")
    return text.map(_TRUTH).to_numpy(bool, copy=True)
