"""The one loader: from any input to the messages that an analysis uses, and why not the rest."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from plumbing import InputError, name_some, progress, tidy_name, unify_names
from sketches import Labelling
from vision import Encoder, Features, holds_features

from .drawings import Drawings
from .exclusions import Exclude, mark_excluded, read_exclusions
from .medium import Medium
from .objects import list_objects, rename_objects
from .series import SERIES_LABELS, check_series_labels, find_gaps, mark_unrepeated, refuse_twins

_TRUTH = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False, "": False}


@dataclass(frozen=True, eq=False, repr=False)
class Messages:
    """A study's messages. Only their labels are at hand until `read` or `embed` is called.

    labels : a row for each message that is kept: `id`, `blank`, `simulated` and its own labels
    left_out : `id` and `reason` of every other message
    missing : `pair`, `target` and `repetition` of each gap in a series
    views : by id, the small views that `read` or `embed` was asked to `show`
    """

    medium: Medium
    labels: pd.DataFrame
    left_out: pd.DataFrame
    missing: pd.DataFrame
    _originals: Callable[[], Iterable[Any]] | None
    _features: Features | None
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
        """A vector for each row of `labels`. Features that were given are not made again."""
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
        return Features(matrix, self.labels, features.provenance)

    def describe_left_out(self) -> list[str]:
        """A sentence for each reason."""
        return [
            f"Left out, {reason}: {len(ids):,} ({name_some(ids, 3)})."
            for reason, ids in self.left_out.groupby("reason")["id"]
        ]


def load_messages(
    source: Any,
    encoder: Encoder | None = None,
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

    source : messages in any format, their features, or both as a tuple (messages, features)
    encoder, cluster : how and where `embed` will make vectors
    labelling : where labels come from
    repeated : keep only series, sorted by target, pair and repetition; otherwise the input's order
    require : labels that every message must have
    exclude : pairs or participants to leave out, as names or a file
    keep_blank : keep the messages that say nothing, which a viewer was shown all the same
    in_parts : refuse features, and messages that cannot be cut into parts
    """
    medium = Drawings(encoder or Encoder(), labelling or Labelling(), cluster)
    excluded = read_exclusions(exclude)
    require = [*SERIES_LABELS, *require] if repeated else require
    labels, originals, features = _open(medium, source, require, in_parts)
    labels = _tidy(labels, medium)
    reason = mark_excluded(labels, excluded)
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
    messages = Messages(medium, kept.reset_index(drop=True), left_out, missing, originals, features)
    if kept.empty:
        raise InputError(" ".join([f"No {medium.noun} is left.", *messages.describe_left_out()]))
    return messages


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
    if isinstance(source, Iterator):
        source = list(source)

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
