"""One rule by which any captioner adapts to one partner.

The captioner Θ stays frozen. The partner's model θ lays a table of weights over it, one for each
word that the partner has used and the object that it was used for, and one for the word alone:

    P_θ(word | object, earlier words) ∝ P_Θ(word | object, earlier words) + own + shared

So θ = Θ at first, a word that the captioner has never seen is learnt like any other, and a step
of learning needs no pass through the network. The gradient is written out, because on so small a
table automatic differentiation took most of the time.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from plumbing import InputError, check_choice, check_count, check_number, name_some

from .captioner import END, Captioner, Tokens, split_words, tokenise

TERMS = (
    "speaker",
    "listener",
    "speaker_kl",
    "listener_kl",
    "listener_rehearsal",
    "speaker_rehearsal",
)

# Puts the table on the scale of a network's weights, so that the published learning rate suits it.
_GAIN = 400
_SHARED_REACH, _NEW_REACH, _OLD_REACH = 0.02, 0.1, 0.01
_MOST_ANCHORS, _MOST_REHEARSED, _LONGEST_CAPTION = 50, 100, 8
_MOST_RECENT = 128
_TINY = 1e-20


@dataclass(frozen=True)
class Adaptation:
    """How a model learns a partner's words: the weight of each term of its loss, and its steps.

    speaker : make the message likely for its target
    listener : make the target likelier than the rest of its context, given the message
    speaker_kl : keep describing all objects as the frozen captioner does
    listener_kl : keep hearing the message as the frozen listener does
    listener_rehearsal, speaker_rehearsal : the first two terms, on the partner's earlier messages
    steps, learning_rate : of Adam, after each trial
    batch_size : the message, and random subsequences of its words to make up this number
    schedule : trials over which `listener` doubles, while `listener_kl` and `listener_rehearsal`
        fall to zero. By default the weights are constant.
    """

    speaker: float = 1.0
    listener: float = 0.1
    speaker_kl: float = 0.2
    listener_kl: float = 0.02
    listener_rehearsal: float = 0.5
    speaker_rehearsal: float = 0.5
    steps: int = 8
    learning_rate: float = 0.0005
    batch_size: int = 4
    schedule: int | None = None

    def __post_init__(self) -> None:
        for name in (*TERMS, "learning_rate"):
            check_number(name, getattr(self, name), 0, 1000)
        check_count("steps", self.steps, 0, 1000)
        check_count("batch_size", self.batch_size, 1, 256)
        if self.schedule is not None:
            check_count("schedule", self.schedule, 1)

    @classmethod
    def preset(cls, name: str) -> Adaptation:
        """Our "default", or the settings of the source's "dissertation" or its later "program"."""
        check_choice("preset", name, PRESETS)
        return PRESETS[name]

    def after(self, n_trials: int) -> Adaptation:
        """The weights in force once this many trials have been learnt."""
        if self.schedule is None:
            return self
        done = min(n_trials / self.schedule, 1)
        return replace(
            self,
            listener=self.listener * (1 + done),
            listener_kl=self.listener_kl * (1 - done),
            listener_rehearsal=self.listener_rehearsal * (1 - done),
        )


PRESETS = {
    "default": Adaptation(),
    "dissertation": Adaptation(1, 0.1, 0.5, 0.5, 0.5, 0, steps=8, batch_size=8),
    "program": Adaptation(1, 0.1, 0.5, 0, 0, 0.3, steps=6, batch_size=8),
}


class Caption(NamedTuple):
    """A greedy description, and the (n_places, n_vocabulary) chances met along it."""

    tokens: Tokens
    chances: np.ndarray


class Frozen:
    """A captioner, with what is worked out from it once for all partners."""

    def __init__(self, captioner: Captioner) -> None:
        self.captioner = captioner
        self.numbers = {token: n for n, token in enumerate(captioner.vocabulary)}
        self._columns = {name: n for n, name in enumerate(captioner.objects)}
        self._recent: dict[tuple[Tokens, tuple[str, ...]], np.ndarray] = {}

    def score(self, messages: Sequence[Tokens], context: Sequence[str]) -> list[np.ndarray]:
        """As the captioner's. The latest are kept, since a message is answered and then learnt."""
        objects, recent = tuple(sorted(context)), self._recent
        found = {one: recent[one, objects] for one in messages if (one, objects) in recent}
        if new := [one for one in dict.fromkeys(messages) if one not in found]:
            found.update(zip(new, self.captioner.score(new, objects), strict=True))
            # Replaced, never changed, since other games' threads may be reading it.
            kept = dict(list(recent.items())[-_MOST_RECENT:])
            self._recent = kept | {(one, objects): found[one] for one in found}
        order = [objects.index(name) for name in context]
        return [found[one][:, order] for one in messages]

    def columns(self, objects: Sequence[str]) -> list[int]:
        if unknown := [name for name in objects if name not in self._columns]:
            raise InputError(
                f"The captioner does not know the objects {name_some(unknown)}. It knows"
                f" {name_some(self._columns)}."
            )
        return [self._columns[name] for name in objects]

    @cached_property
    def captions(self) -> list[Caption]:
        """Of every object, in order."""
        captioner = self.captioner
        return caption(captioner.predict, captioner.vocabulary, captioner.objects)


def caption(
    predict: Callable[[Sequence[Tokens], Sequence[str]], np.ndarray],
    vocabulary: Sequence[str],
    objects: Sequence[str],
) -> list[Caption]:
    """Describe each object by always taking the likeliest token that may come next."""
    said: list[Tokens] = [()] * len(objects)
    met: list[list[np.ndarray]] = [[] for _ in objects]
    going = list(range(len(objects)))
    while going:
        rows = predict([said[n] for n in going], [objects[n] for n in going])
        for n, chances in zip(list(going), rows, strict=True):
            met[n].append(chances)
            [(token, _), *_] = continuations(said[n], chances, vocabulary, 1) or [(END, 0)]
            if token == END or len(said[n]) == _LONGEST_CAPTION:
                going.remove(n)
            else:
                said[n] += (token,)
    return [Caption(tokens, np.array(rows)) for tokens, rows in zip(said, met, strict=True)]


def continuations(
    start: Tokens, chances: np.ndarray, vocabulary: Sequence[str], count: int
) -> list[tuple[str, float]]:
    """The likeliest next tokens and their chances. Nothing is said twice, and never nothing."""
    barred = {"", *(start or [END])}
    most = min(count + len(barred), len(chances))
    best = np.argpartition(-chances, most - 1)[:most]
    ranked = ((vocabulary[n], float(chances[n])) for n in best[np.argsort(-chances[best])])
    return [pair for pair in ranked if pair[0] not in barred][:count]


class _Heard(NamedTuple):
    """A message with its rows of the table, and its frozen chances (n_tokens, n_context)."""

    rows: list[int]
    chances: np.ndarray
    context: list[int]
    target: int


class _Batch:
    """Messages side by side, with a column for every object of the captioner."""

    def __init__(self, heard: Sequence[_Heard], n_objects: int) -> None:
        self.lengths = np.array([len(one.rows) for one in heard])
        self.rows = np.concatenate([one.rows for one in heard])
        self.targets = np.arange(n_objects) == np.array([[one.target] for one in heard])
        self._starts = np.cumsum(self.lengths) - self.lengths
        self.chances = np.ones((len(self.rows), n_objects), np.float32)
        self._absent = np.full((len(heard), n_objects), -1e9)
        for n, (one, start) in enumerate(zip(heard, self._starts.tolist(), strict=True)):
            self.chances[start : start + len(one.rows), one.context] = one.chances + _TINY
            self._absent[n, one.context] = 0

    def weigh(self, table: np.ndarray) -> np.ndarray:
        """log S(message | object), (n_messages, n_objects); hugely negative outside the context."""
        boosts, totals = _spread(table)
        sums = np.add.reduceat(np.log(self.chances + boosts[self.rows]), self._starts)
        return sums - self.lengths[:, None] * np.log(totals) + self._absent


class _Loss:
    """The terms of `TERMS` on one trial, as functions of the table.

    now, past : the message with its subsequences, and earlier messages
    anchors : by column, the frozen chances (n_places, n_rows) along that object's caption
    """

    def __init__(
        self, now: list[_Heard], past: list[_Heard], anchors: dict[int, np.ndarray], n_objects: int
    ) -> None:
        self._batch = batch = _Batch([*now, *past], n_objects)
        is_now = np.arange(len(now) + len(past)) < len(now)
        self._now, self._past = is_now / len(now), ~is_now / max(len(past), 1)
        self._anchors = list(anchors)
        self._places = np.concatenate(list(anchors.values()), dtype=np.float32)
        self._lengths = np.array([len(places) for places in anchors.values()])
        self._owners = np.repeat(self._anchors, self._lengths)
        means = (np.arange(n_objects)[:, None] == self._owners) / len(anchors)
        self._means = (means / self._lengths.repeat(self._lengths)).astype(np.float32)
        n_rows, ones = self._places.shape[1], np.ones(len(batch.rows), np.float32)
        self._by_row = csc_array((ones, batch.rows, np.arange(len(ones) + 1)), (n_rows, len(ones)))
        self._before = _normalise(batch.weigh(np.zeros((n_rows, n_objects + 1), np.float32)))

    def terms(self, table: np.ndarray) -> list[float]:
        batch, (boosts, totals) = self._batch, _spread(table)
        spoken = batch.weigh(table)
        understood = _normalise(spoken)
        speaker, listener = -spoken[batch.targets] / batch.lengths, -understood[batch.targets]
        listener_kl = (np.exp(self._before) * (self._before - understood)).sum(axis=1)
        # All words but the partner's change by one factor, so KL needs no sum over the vocabulary.
        kept = self._places * np.log1p(boosts.T[self._owners] / (self._places + _TINY))
        speaker_kl = np.log(totals[self._anchors]).mean() - (self._means @ kept).sum()
        now, past = self._now, self._past
        first = [now @ speaker, now @ listener, speaker_kl, now @ listener_kl]
        return [float(term) for term in (*first, past @ listener, past @ speaker)]

    def gradient(self, table: np.ndarray, weights: Adaptation) -> np.ndarray:
        """Of the weighted sum of the terms."""
        batch, (boosts, totals) = self._batch, _spread(table)
        speaker = weights.speaker * self._now + weights.speaker_rehearsal * self._past
        listener = weights.listener * self._now + weights.listener_rehearsal * self._past
        belief = np.exp(_normalise(batch.weigh(table)))
        # First with respect to each log S(message | object), and then through it to the boosts.
        spoken = listener[:, None] * (belief - batch.targets)
        spoken -= (speaker / batch.lengths)[:, None] * batch.targets
        spoken += (weights.listener_kl * self._now)[:, None] * (belief - np.exp(self._before))
        tokens = spoken.repeat(batch.lengths, axis=0) / (batch.chances + boosts[batch.rows])
        slopes = self._by_row @ tokens - batch.lengths @ spoken / totals
        kept = self._places / (self._places + boosts.T[self._owners] + _TINY)
        slopes += weights.speaker_kl * (self._means.sum(axis=1) / totals - (self._means @ kept).T)
        return np.column_stack([slopes, slopes.sum(axis=1)])


class PartnerModel:
    """What one player has learnt of one partner's words.

    frozen : the captioner, which is never changed
    adaptation : how it learns
    rng : chooses the subsequences, and what to rehearse in a long game
    """

    def __init__(self, frozen: Frozen, adaptation: Adaptation, rng: np.random.Generator) -> None:
        self._frozen, self._adaptation, self._rng = frozen, adaptation, rng
        self.captioner = frozen.captioner
        self._n_objects = len(self.captioner.objects)
        self.reset()

    def reset(self) -> None:
        """Forget the partner."""
        # Row 0 stays zero, for tokens that the partner has not used. The last column is shared.
        self._rows: dict[str, int] = {"": 0}
        self._table = np.zeros((1, self._n_objects + 1), np.float32)
        self._past: list[_Heard] = []

    def snapshot(self) -> PartnerModel:
        """This model as it is now, to be questioned later. Learning replaces what it changes."""
        return copy(self)

    def weigh(self, messages: Sequence[Tokens], context: Sequence[str]) -> np.ndarray:
        """log S(message | object), (n_messages, n_context)."""
        heard = self._hear(messages, context, context[0])
        return _Batch(heard, self._n_objects).weigh(self._table)[:, heard[0].context]

    def listen(self, text: str, context: Sequence[str]) -> np.ndarray:
        """The chance (n_context,) that the text means each object. With no words, all are equal."""
        self._frozen.columns(context)
        tokens = tokenise(self.captioner, split_words(text))
        scores = self.weigh([tokens], context)[0] if tokens else np.zeros(len(context))
        return np.exp(_normalise(scores[None])[0])

    @property
    def vocabulary(self) -> list[str]:
        """The captioner's tokens, and then the partner's new ones."""
        new = (token for token in self._rows if token and token not in self._frozen.numbers)
        return [*self.captioner.vocabulary, *new]

    def predict(self, starts: Sequence[Tokens], objects: Sequence[str]) -> np.ndarray:
        """As the captioner's, over this model's `vocabulary`."""
        numbers = np.array([self._frozen.numbers.get(token, -1) for token in self._rows])[1:]
        n_known, n_new = len(self.captioner.vocabulary), int((numbers < 0).sum())
        numbers[numbers < 0] = n_known + np.arange(n_new)
        columns, (boosts, totals) = self._frozen.columns(objects), _spread(self._table)
        chances = np.pad(self.captioner.predict(starts, objects), [(0, 0), (0, n_new)])
        chances[:, numbers] += boosts[1:, columns].T
        return chances / totals[columns, None]

    def learn(self, text: str, target: str, context: Sequence[str]) -> None:
        """Take gradient steps on one trial, and keep it for rehearsal. No words teach nothing."""
        if not (words := split_words(text)):
            return
        settings = self._adaptation.after(len(self._past))
        messages = [tokenise(self.captioner, part) for part in self._subsequences(words)]
        self._rows = {t: n for n, t in enumerate(dict.fromkeys([*self._rows, *messages[0], END]))}
        table = np.pad(self._table, [(0, len(self._rows) - len(self._table)), (0, 0)])
        heard = self._hear(messages, context, target)
        self._table = _descend(self._loss(heard), table, heard[0], settings)
        self._past = [*self._past, heard[0]]

    def losses(self, text: str, target: str, context: Sequence[str]) -> dict[str, float]:
        """Each term of the loss on a message, unweighted and without learning."""
        heard = self._hear([tokenise(self.captioner, split_words(text))], context, target)
        return dict(zip(TERMS, self._loss(heard).terms(self._table), strict=True))

    def _subsequences(self, words: list[str]) -> list[list[str]]:
        kept = self._rng.random((self._adaptation.batch_size - 1, len(words))) < 0.5
        kept[np.arange(len(kept)), self._rng.integers(len(words), size=len(kept))] = True
        return [words, *([words[n] for n in np.flatnonzero(row)] for row in kept)]

    def _hear(
        self, messages: Sequence[Tokens], context: Sequence[str], target: str
    ) -> list[_Heard]:
        columns, [column] = self._frozen.columns(context), self._frozen.columns([target])
        return [
            _Heard([self._rows.get(token, 0) for token in (*one, END)], chances, columns, column)
            for one, chances in zip(messages, self._frozen.score(messages, context), strict=True)
        ]

    def _sample(self, count: int, most: int) -> list[int]:
        return self._rng.permutation(count)[:most].tolist() if count > most else list(range(count))

    def _loss(self, heard: list[_Heard]) -> _Loss:
        past = [self._past[n] for n in self._sample(len(self._past), _MOST_REHEARSED)]
        numbers = np.array([self._frozen.numbers.get(token, -1) for token in self._rows])
        anchors = {
            n: self._frozen.captions[n].chances[:, numbers] * (numbers >= 0)
            for n in self._sample(self._n_objects, _MOST_ANCHORS)
        }
        return _Loss(heard, past, anchors, self._n_objects)


def _descend(loss: _Loss, table: np.ndarray, message: _Heard, settings: Adaptation) -> np.ndarray:
    """Steps of a fresh Adam, keeping the weights from going negative.

    One parameter adds the whole message to its target's weights, and one to the shared weights.
    Each single weight moves far less: were all as free, one message would be fitted too closely.
    """
    whole = np.zeros_like(table)
    shares = np.bincount(message.rows, minlength=len(table)) / len(message.rows)
    whole[:, message.target], whole[:, -1] = shares, _SHARED_REACH * shares
    reach, stride = _NEW_REACH * whole + _OLD_REACH * table, settings.learning_rate * _GAIN
    mean = square = np.zeros((len(table) + 1, table.shape[1]))
    for step in range(1, settings.steps + 1):
        slopes = loss.gradient(table, settings)
        slopes = np.vstack([slopes, shares @ slopes])
        mean, square = 0.9 * mean + 0.1 * slopes, 0.999 * square + 0.001 * slopes**2
        moves = stride * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        table = np.maximum(table - moves[-1] * whole - moves[:-1] * reach, 0, dtype=np.float32)
    return table


def _spread(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each token's boost for each object, and what each object's chances then sum to."""
    boosts = table[:, :-1] + table[:, -1:]
    return boosts, 1 + boosts.sum(axis=0)


def _normalise(scores: np.ndarray) -> np.ndarray:
    """log L(object | message), from log S. SciPy's own spends longer on its checks."""
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
