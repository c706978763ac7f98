"""A player of written reference games, who listens and speaks through an adapting captioner."""

import math

import numpy as np

from plumbing import check_count

from .adapting import Adaptation, Frozen, PartnerModel, continuations
from .captioner import END, Captioner, Tokens
from .player import Trial, Turn

_COST_OF_A_TOKEN = 0.1
_LONGEST_MESSAGE = 12


class Talker:
    """A `Player` whose messages are text. It starts afresh with each partner.

    captioner : what it knows of descriptions before any game. It is shared, and never changed.
    adaptation : how it learns; `Adaptation(steps=0)` is frozen
    candidates : how many messages it weighs before sending one
    rng : the seed, for the subsequences that it learns from
    """

    def __init__(
        self,
        captioner: Captioner | Frozen,
        adaptation: Adaptation | None = None,
        *,
        candidates: int = 20,
        rng: int = 0,
    ) -> None:
        check_count("candidates", candidates, 1, 200)
        self._frozen = captioner if isinstance(captioner, Frozen) else Frozen(captioner)
        self._adaptation, self._candidates, self._seed = adaptation or Adaptation(), candidates, rng
        self._models: dict[tuple[str, ...], PartnerModel] = {}

    def model_of(self, *partners: str) -> PartnerModel:
        """What it has learnt with this partner, or with this audience."""
        key = tuple(sorted(partners))
        if key not in self._models:
            rng = np.random.default_rng(self._seed)
            self._models[key] = PartnerModel(self._frozen, self._adaptation, rng)
        return self._models[key]

    def choose(self, turn: Turn, message: str) -> str:
        objects = sorted(turn.context)
        return objects[self.model_of(turn.sender).listen(message, objects).argmax()]

    def send(self, turn: Turn, target: str) -> str:
        """Of the likeliest descriptions, the one that it would best understand, for its length."""
        model = self.model_of(*turn.receivers)
        messages = _search(model, target, self._candidates)
        spoken = model.weigh(messages, turn.context)
        understood = spoken[:, turn.context.index(target)] - np.logaddexp.reduce(spoken, axis=1)
        worth = understood - _COST_OF_A_TOKEN * np.array([len(one) for one in messages])
        return model.captioner.join(messages[worth.argmax()])

    def learn(self, trial: Trial[str], *, sent: bool) -> None:
        """Its own message teaches it only if everyone who answered was right."""
        if sent and set(trial.choices.values()) != {trial.target}:
            return
        partners = trial.turn.receivers if sent else (trial.turn.sender,)
        self.model_of(*partners).learn(trial.message, trial.target, trial.turn.context)


def _search(model: PartnerModel, target: str, width: int) -> list[Tokens]:
    """Beam search for the `width` likeliest messages."""
    vocabulary = model.vocabulary
    beam: dict[Tokens, float] = {(): 0.0}
    ended: dict[Tokens, float] = {}
    for _ in range(_LONGEST_MESSAGE):
        longer: dict[Tokens, float] = {}
        rows = model.predict(list(beam), [target] * len(beam))
        for (start, so_far), chances in zip(beam.items(), rows, strict=True):
            for token, chance in continuations(start, chances, vocabulary, width):
                found, message = (ended, start) if token == END else (longer, (*start, token))
                found[message] = so_far + math.log(chance + 1e-30)
        ended = _keep_best(ended, width)
        worst = min(ended.values()) if len(ended) == width else -math.inf
        beam = {one: score for one, score in _keep_best(longer, width).items() if score > worst}
        if not beam:
            break
    return list(ended or beam)


def _keep_best(scores: dict[Tokens, float], count: int) -> dict[Tokens, float]:
    return dict(sorted(scores.items(), key=lambda item: -item[1])[:count])
