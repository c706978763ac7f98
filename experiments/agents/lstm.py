"""A small captioner, trained on a study's messages: picture features, an adapter and an LSTM."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from plumbing import InputError, progress, whole_file

from .captioner import END, Tokens, split_words

FORMAT, FORMAT_VERSION = "sketchcomm captioner", 1

_EMBEDDING, _HIDDEN, _MOST_FEATURES = 48, 96, 128
_EPOCHS, _LEARNING_RATE, _DECAY, _DROPOUT = 8, 0.01, 0.1, 0.3
_MOST_KNOWN_WORDS = 4000
# The LSTM blurs rare words, which tell most. So each object's own word counts have a share too.
_COUNTED_SHARE, _SMOOTHING = 0.25, 600
# The decoder has one token for all unknown words, and any one of them gets this share of it.
_ONE_UNKNOWN = 1e-3
_UNKNOWN = 1
_ENDING = re.compile(r"(?<=\w{3})(ings?|ers?|ed|es|(?<!s)s|e|y)$")


class Stem(str):
    """A word without its English ending, so that "kneels" is "kneeling". It keeps its spelling."""

    spelling: str

    @classmethod
    def of(cls, word: str) -> Stem:
        stem = cls(re.sub(r"(?<=\w\w)([a-z])\1$", r"\1", _ENDING.sub("", word.replace("'", ""))))
        stem.spelling = word
        return stem


class _Decoder(nn.Module):
    features: torch.Tensor
    counted: torch.Tensor

    def __init__(self, n_words: int, n_objects: int, n_features: int) -> None:
        super().__init__()
        self.register_buffer("features", torch.zeros(n_objects, n_features))
        self.register_buffer("counted", torch.zeros(n_objects, n_words))
        self.adapter = nn.Linear(n_features, _EMBEDDING, bias=False)
        self.embedding = nn.Embedding(n_words, _EMBEDDING)
        self.lstm = nn.LSTM(2 * _EMBEDDING, _HIDDEN, batch_first=True)
        self.output = nn.Linear(_HIDDEN + _EMBEDDING, n_words)

    def forward(
        self,
        before: torch.Tensor,
        objects: torch.Tensor,
        wanted: torch.Tensor,
        luck: torch.Generator | None = None,
    ) -> torch.Tensor:
        """Next-word logits at the `wanted` places of (n, length). `luck` turns on dropout."""

        def drop(values: torch.Tensor) -> torch.Tensor:
            if luck is None:
                return values
            return values * (torch.rand(values.shape, generator=luck) > _DROPOUT) / (1 - _DROPOUT)

        seen = self.adapter(self.features[objects])[:, None].expand(-1, before.shape[1], -1)
        states, _ = self.lstm(drop(torch.cat([self.embedding(before), seen], 2)))
        return self.output(drop(torch.cat([states, seen], 2)[wanted]))


class LstmCaptioner:
    """A `Captioner` for the objects of one study. Make one with `train` or `load`.

    decoder, words, objects : its network, the words that it knows, and the objects' names
    """

    def __init__(self, decoder: _Decoder, words: Sequence[str], objects: Sequence[str]) -> None:
        self.objects = tuple(objects)
        self.vocabulary: Sequence[str] = [END, "", *map(Stem.of, words)]
        self._decoder, self._words = decoder, list(words)
        self._numbers = {token: n for n, token in enumerate(self.vocabulary)}
        self._columns = {name: n for n, name in enumerate(objects)}

    def spell(self, word: str) -> Tokens:
        return (Stem.of(word),)

    def join(self, tokens: Tokens) -> str:
        return " ".join(getattr(token, "spelling", token) for token in tokens)

    @torch.no_grad()
    def score(self, messages: Sequence[Tokens], objects: Sequence[str]) -> list[np.ndarray]:
        padded = pad_sequence(list(map(self._number, messages)), True, -1)
        numbers = padded.repeat(len(objects), 1)
        columns = torch.tensor([self._columns[name] for name in objects])
        wanted = numbers[:, 1:] >= 0
        words = numbers[:, 1:][wanted]
        before = numbers[:, :-1].clamp(min=0)
        logits = self._decoder(before, columns.repeat_interleave(len(messages)), wanted)
        decoded = logits.softmax(1).gather(1, words[:, None]).view(len(objects), -1)
        words = words[: decoded.shape[1]]
        chances = decoded.lerp(self._decoder.counted[columns[:, None], words], _COUNTED_SHARE)
        chances[:, words == _UNKNOWN] *= _ONE_UNKNOWN
        return np.split(chances.numpy().T, np.cumsum([len(one) + 1 for one in messages])[:-1])

    @torch.no_grad()
    def predict(self, starts: Sequence[Tokens], objects: Sequence[str]) -> np.ndarray:
        before = pad_sequence([self._number(start)[:-1] for start in starts], True)
        is_last = torch.arange(before.shape[1]) == torch.tensor([[len(one)] for one in starts])
        columns = torch.tensor([self._columns[name] for name in objects])
        decoded = self._decoder(before, columns, is_last).softmax(1)
        return decoded.lerp(self._decoder.counted[columns], _COUNTED_SHARE).numpy()

    def _number(self, tokens: Tokens) -> torch.Tensor:
        """`END` also marks the start."""
        return torch.tensor([0, *(self._numbers.get(token, _UNKNOWN) for token in tokens), 0])

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write a safetensors file, whole or not at all."""
        with whole_file(path, "listen", overwrite=overwrite) as scratch:
            self.write(scratch)

    def write(self, path: Path) -> None:
        about = {"format_version": FORMAT_VERSION, "words": self._words, "objects": self.objects}
        save_file(self._decoder.state_dict(), path, {FORMAT: json.dumps(about)})

    @classmethod
    def load(cls, path: str | Path) -> LstmCaptioner:
        """Read what `save` or `listen` wrote."""
        try:
            with safe_open(path, "pt") as file:
                about = json.loads((file.metadata() or {})[FORMAT])
                if about["format_version"] != FORMAT_VERSION:
                    raise InputError(
                        f"{path} is a captioner of format {about['format_version']}, and this"
                        f" sketchcomm reads format {FORMAT_VERSION}. Upgrade sketchcomm."
                    )
                state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            words, objects = about["words"], about["objects"]
            decoder = _Decoder(len(words) + 2, len(objects), state["features"].shape[1])
            decoder.load_state_dict(state)
            return cls(decoder, words, objects)
        except InputError:
            raise
        except FileNotFoundError as error:
            raise InputError(f"There is no captioner at {path}.") from error
        except (
            SafetensorError,
            OSError,
            LookupError,
            ValueError,
            TypeError,
            RuntimeError,
        ) as error:
            raise InputError(
                f"{path} is not a captioner, or is damaged. `listen` writes one, as"
                " captioner.safetensors."
            ) from error

    @classmethod
    def train(
        cls,
        messages: pd.DataFrame,
        objects: Sequence[str] | Mapping[str, np.ndarray],
        rng: int | np.random.Generator = 0,
    ) -> LstmCaptioner:
        """Learn to describe `objects` from `messages`, which have `pair`, `target` and `text`.

        objects : their names, or by name the (d,) features of their pictures. With features, an
            object that nobody described borrows from those that it resembles.
        """
        rng = np.random.default_rng(rng)
        said = messages.assign(word=messages["text"].map(split_words))
        said = said[said["word"].map(len) > 0].reset_index(drop=True)
        if said.empty:
            raise InputError("No message has any words, so no captioner can be trained.")
        words, names = _choose_words(said), list(objects)
        targets = pd.Index(names).get_indexer(said["target"])
        if (targets < 0).any():
            raise InputError(f"The target {said['target'][targets.argmin()]} is not an object.")
        pictures = np.array(list(objects.values())) if isinstance(objects, Mapping) else None
        features = _whiten(pictures, np.unique(targets), len(names))
        luck = torch.Generator().manual_seed(int(rng.integers(2**62)))
        decoder = _Decoder(len(words) + 2, *features.shape)
        decoder.features[:] = torch.from_numpy(features)
        for name, weight in decoder.named_parameters():
            spread = 1 if name.startswith(("adapter", "embedding")) else 0.05
            nn.init.normal_(weight, std=spread, generator=luck)
        captioner = cls(decoder, words, names)
        numbered = [captioner._number(tuple(map(Stem.of, one))) for one in said["word"]]
        counted, overall = _count(numbered, said["pair"].tolist(), targets, decoder.counted.shape)
        decoder.counted[:] = torch.from_numpy(counted)
        decoder.output.bias.data[:] = torch.from_numpy(np.log(overall))
        _fit(decoder, numbered, torch.from_numpy(targets), rng, luck)
        return captioner


def _choose_words(said: pd.DataFrame) -> list[str]:
    """The commonest spelling of each stem that two games used.

    One game's own words stay unknown, which teaches the decoder how often to expect a new word.
    """
    uses = said[["pair", "word"]].explode("word")
    stems = {word: str(Stem.of(word)) for word in uses["word"].unique()}
    games = uses.groupby(uses["word"].map(stems).to_numpy())["pair"].nunique()
    known = games[games >= min(2, said["pair"].nunique())].nlargest(_MOST_KNOWN_WORDS)
    spellings = {stems[word]: word for word, _ in Counter(uses["word"]).most_common()[::-1]}
    return [spellings[stem] for stem in sorted(known.index)]


def _whiten(pictures: np.ndarray | None, described: np.ndarray, n_objects: int) -> np.ndarray:
    """(n_objects, k) on axes along which the described objects vary equally, for quick training."""
    if pictures is None:
        return np.eye(n_objects, dtype=np.float32)[:, described]
    centred = pictures - pictures[described].mean(axis=0)
    _, spreads, axes = np.linalg.svd(centred[described], full_matrices=False)
    kept = min(int((spreads > 1e-4 * spreads[0]).sum()), _MOST_FEATURES)
    if not kept:
        raise InputError("The targets' pictures all look the same, so none can be told apart.")
    return centred @ axes[:kept].T / spreads[:kept] * np.sqrt(len(described) / kept)


def _count(
    numbered: Sequence[torch.Tensor], games: Sequence[str], targets: np.ndarray, shape: torch.Size
) -> tuple[np.ndarray, np.ndarray]:
    """Word chances for each object, and overall. A game's nth use of a word counts 1/n."""
    counts, uses = np.zeros(shape), Counter[tuple[str, int, int]]()
    for message, game, target in zip(numbered, games, targets.tolist(), strict=True):
        for word in message[1:].tolist():
            uses[game, target, word] += 1
            counts[target, word] += 1 / uses[game, target, word]
    overall = (counts.sum(axis=0) + 0.3) / (counts.sum(axis=0) + 0.3).sum()
    smoothed = counts + min(_SMOOTHING, counts.sum() / len(counts) / 4) * overall
    return smoothed / smoothed.sum(axis=1, keepdims=True), overall


def _fit(
    decoder: _Decoder,
    numbered: Sequence[torch.Tensor],
    targets: torch.Tensor,
    rng: np.random.Generator,
    luck: torch.Generator,
) -> None:
    lengths = np.array([len(message) for message in numbered])
    n_batches = -(-len(lengths) // int(np.clip(len(lengths) // 64, 8, 64)))
    # Messages of about one length go together, so that little time is spent on padding.
    orders = (np.argsort(lengths + 3 * rng.random(len(lengths))) for _ in range(_EPOCHS))
    epochs = [np.array_split(order, n_batches) for order in orders]
    batches = [epoch[n] for epoch in epochs for n in rng.permutation(n_batches)]
    optimiser = torch.optim.AdamW(decoder.parameters(), weight_decay=_DECAY, fused=True)
    for step, batch in enumerate(progress(batches, "Training a captioner", unit="batches")):
        numbers = pad_sequence([numbered[n] for n in batch], True, -1)
        wanted = numbers[:, 1:] >= 0
        logits = decoder(numbers[:, :-1].clamp(min=0), targets[batch], wanted, luck)
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / len(batches))
        optimiser.zero_grad()
        cross_entropy(logits, numbers[:, 1:][wanted], reduction="sum").backward()
        optimiser.step()
