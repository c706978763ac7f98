"""`listen`: what each listener may know beforehand, and how often it is right."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from experiments.agents.adapting import Adaptation, Frozen
from experiments.agents.captioner import Captioner, split_words
from experiments.agents.lstm import LstmCaptioner
from experiments.agents.pretrained import BATCH_SIZE, PretrainedCaptioner
from experiments.reporting import Provenance, plural
from experiments.stats.bootstrap import ANY, PLUS_MINUS_ONE, SHARE, Bounds, Measure, bootstrap_curve
from experiments.study.exclusions import Exclude
from experiments.study.objects import Objects, read_needed
from experiments.study.trials import TrialSource, fill_optional, read_trials, split_context
from plumbing import InputError, check_choice, check_count, progress
from vision import Encoder, standardize

from .replay import lesion, replay, trace_forgetting
from .report import Accuracy, Listening

CAPTIONERS = ("lstm", "pretrained")
_MOST_TRACED = 10


def listen(
    source: TrialSource,
    *,
    objects: Objects | None = None,
    captioner: str | Captioner = "lstm",
    adaptation: str | Adaptation = "default",
    folds: int = 5,
    games: int | None = None,
    lesions: bool = True,
    encoder: Encoder | None = None,
    exclude: Exclude = None,
    rng: int | np.random.Generator = 0,
) -> Listening:
    """Replay recorded speakers to a frozen and an adapting listener, and compare them with people.

    source : a trial table with `text`, or an export's or RefBank's folder
    objects : a folder of the objects' pictures. Without it the LSTM knows them only by name.
    captioner : "lstm", which is trained on the other games; "pretrained", which needs `objects`;
        or your own, which you must not have trained on these games
    adaptation : "default", "dissertation", "program", or an `Adaptation`
    folds : how many groups the games are dealt into. Each group's LSTM is trained on the rest.
    games : replay only this many, spread evenly. The others still serve for training.
    lesions : whether to replay again without each part of the rule, and to trace forgetting
    encoder : the network through which the LSTM sees `objects`
    exclude : games to leave out, as names or a file
    rng : the seed
    """
    kind = captioner if isinstance(captioner, str) else "own"
    if isinstance(captioner, str):
        check_choice("captioner", captioner, CAPTIONERS)
    check_count("folds", folds, 2)
    if games is not None:
        check_count("games", games, 1)
    rule = Adaptation.preset(adaptation) if isinstance(adaptation, str) else adaptation
    if kind == "pretrained" and adaptation == "default":
        rule = replace(rule, batch_size=BATCH_SIZE)
    luck, encoder = np.random.default_rng(rng), encoder or Encoder()
    seed = int(luck.integers(2**32))

    messages, silent = _read_messages(source, exclude)
    names = sorted(messages["pair"].unique())
    messages["fold"] = 1 + pd.Index(names).get_indexer(messages["pair"]) % folds
    tested = messages[messages["pair"].isin(_spread(names, games or len(names)))]
    n_silent = silent.isin(tested["pair"]).sum() if games else len(silent)
    notes = [f"Left out for every listener, since nothing was said: {plural(n_silent, 'trial')}."]
    notes *= bool(n_silent)
    needed = sorted(set().union(*(messages if kind == "lstm" else tested)["context"]))
    pictures = {} if objects is None else read_needed(objects, needed)
    known: Sequence[str] | Mapping[str, np.ndarray] = needed
    if kind == "lstm":
        notes += _check_strangers(messages, tested, has_pictures=bool(pictures))
        if pictures:
            known = dict(zip(pictures, standardize(encoder.embed(pictures.values())), strict=True))
    elif kind == "pretrained":
        if not pictures:
            raise InputError("The pretrained captioner needs `objects=`, a folder of pictures.")
        captioner = PretrainedCaptioner(pictures, cache=encoder.cache)

    def conversations() -> Iterator[tuple[Frozen, pd.DataFrame]]:
        given = None if isinstance(captioner, str) else Frozen(captioner)
        for fold, part in tested.groupby("fold"):
            others = messages[messages["fold"] != fold]
            frozen = given or Frozen(LstmCaptioner.train(others, known, seed))
            yield from ((frozen, rows) for _, rows in part.groupby("conversation"))

    removed = lesion(rule) if lesions else {}
    rules = {"frozen": rule, "adaptive": rule, **removed}
    firsts = tested.drop_duplicates("pair")["conversation"].tolist()
    traced = _spread(firsts, _MOST_TRACED) if lesions and rule.speaker_kl else []
    answers, traces = [], []
    total = tested["conversation"].nunique()
    for frozen, rows in progress(conversations(), "Listening", total=total, unit="conversations"):
        answers.append(replay(frozen, rows, rules, seed))
        if rows["conversation"].iloc[0] in traced:
            game = {"pair": rows["pair"].iloc[0]}
            traces += [game | row for row in trace_forgetting(frozen, rows, rule, seed)]
    heard = tested.join(pd.concat(answers))

    right = heard[[*rules, "eliminating"]].eq(heard["target"], axis=0).astype(float)
    right["people"] = heard["people"]
    if heard.duplicated(["conversation", "sender", "repetition", "target"]).any():
        del right["eliminating"]
    differences = {name: right[name] - right["adaptive"] for name in removed}
    differences |= {name: right["adaptive"] - right[name] for name in ("frozen", "people")}
    seen_by = encoder.provenance if kind == "lstm" and pictures else None
    settings: dict[str, Any] = {"captioner": kind, "adaptation": asdict(rule), "encoder": seen_by}
    settings["folds"] = min(folds, len(names)) if kind == "lstm" else None
    forgetting = pd.DataFrame(traces)
    return Listening(
        heard=heard,
        accuracy={name: _estimate(right[name], heard, luck, SHARE) for name in right},
        differences={
            name: _estimate(part, heard, luck, PLUS_MINUS_ONE) for name, part in differences.items()
        },
        lesions=list(removed),
        traces=forgetting,
        forgetting=_summarise_forgetting(forgetting, luck) if traces else {},
        pictures=pictures,
        train=(lambda: LstmCaptioner.train(messages, known, seed)) if kind == "lstm" else None,
        notes=notes,
        simulated=bool(tested["simulated"].any()),
        provenance=Provenance.record(
            "listen", drawings=source, inputs=[objects, exclude], seed=rng, **settings
        ),
    )


def _spread(items: Sequence[Any], count: int) -> list[Any]:
    count = min(count, len(items))
    return [items[n * len(items) // count] for n in range(count)]


def _read_messages(source: TrialSource, exclude: Exclude) -> tuple[pd.DataFrame, pd.Series]:
    """A row for each message that somebody received, in order, and each silent trial's game.

    `people` is the share of its receivers who were right.
    """
    required = ("trial", "target", "context")
    trials = fill_optional(read_trials(source, played=False, exclude=exclude, required=required))
    trials = trials[(trials["group"] == "communication") & (trials["receiver"] != "")]
    has_words = trials["text"].map(lambda text: bool(split_words(text))).astype(bool)
    if not has_words.any():
        raise InputError(
            "`listen` needs games with written messages, in a `text` column, and the input has"
            " none. For drawings, see `observe`."
        )
    keys = ["pair", "stage", "trial", "sender"]
    trials = trials.assign(
        conversation=_number_conversations(trials),
        people=trials["correct"].astype(float).groupby([trials[k] for k in keys]).transform("mean"),
        feedback=trials["feedback"].fillna(True).astype(bool),
        # In one order, so that a tie never goes to the place where a table lists its target.
        context=trials["context"].map(lambda cell: tuple(sorted(split_context(cell)))),
    )
    silent = trials[~has_words].drop_duplicates(keys)["pair"]
    further = ["conversation", "repetition", "target", "context", "text", "feedback", "people"]
    messages = trials[has_words].drop_duplicates(keys).sort_values(keys)
    return messages[[*keys, *further, "simulated"]].reset_index(drop=True), silent


def _number_conversations(trials: pd.DataFrame) -> np.ndarray:
    """Players are in one conversation if messages link them within a stage of a game."""
    seats = [
        trials[["pair", "stage", role]].rename(columns={role: "player"})
        for role in ("sender", "receiver")
    ]
    numbers = pd.concat(seats).groupby(["pair", "stage", "player"]).ngroup().to_numpy()
    senders, receivers = numbers.reshape(2, -1)
    links = coo_array((np.ones(len(trials)), (senders, receivers)), (numbers.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][senders]


def _check_strangers(
    messages: pd.DataFrame, tested: pd.DataFrame, *, has_pictures: bool
) -> list[str]:
    """A note on the targets that no other fold described, or an error if there is no other."""
    if messages["pair"].nunique() < 2:
        raise InputError(
            "The LSTM is trained on other games than the one that it hears, and there is only"
            ' one. Give more games, or use `captioner="pretrained"` with `objects=`.'
        )
    n_folds = tested["target"].map(messages.groupby("target")["fold"].nunique())
    remedy = "had only its picture to go by" if has_pictures else "knew nothing of it"
    note = (
        f"In {plural((n_folds == 1).sum(), 'trial')} no training game had described the target, so"
        f" the frozen model {remedy}."
    )
    return [note] if (n_folds == 1).any() else []


def _estimate(
    values: pd.Series, rows: pd.DataFrame, rng: np.random.Generator, bounds: Bounds = ANY
) -> Accuracy:
    """The mean of what is not missing, overall and by repetition, with intervals over games."""
    known = values.notna().to_numpy()
    games = pd.factorize(rows["pair"])[0]
    repetitions = rows["repetition"].to_numpy(int)

    def curve(by: np.ndarray) -> pd.DataFrame:
        measure = Measure(values.to_numpy(float)[known], by[known], games[known], bounds=bounds)
        found = bootstrap_curve(measure, rng)
        return found.set_index("repetition").reindex(np.unique(by)).astype(float)

    overall = curve(np.zeros_like(repetitions)).iloc[0]
    return Accuracy(overall["mean"], overall["low"], overall["high"], curve(repetitions))


def _summarise_forgetting(
    traces: pd.DataFrame, rng: np.random.Generator
) -> dict[str, dict[str, Accuracy]]:
    """By rule and kind of caption, the change in log likelihood from first update to last."""
    series = traces.groupby(["captions", "pair", "rule"])["log_likelihood"]
    changes = (series.last() - series.first()).unstack("rule").reset_index().assign(repetition=0)
    changes["difference"] = changes["with_kl"] - changes["without_kl"]
    return {
        rule: {str(k): _estimate(rows[rule], rows, rng) for k, rows in changes.groupby("captions")}
        for rule in ("with_kl", "without_kl", "difference")
    }
