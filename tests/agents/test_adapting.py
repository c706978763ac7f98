"""The adaptation rule, on a captioner small enough to check by enumeration."""

from dataclasses import replace

import numpy as np
import pytest

from experiments.agents.adapting import PRESETS, TERMS, Frozen, PartnerModel
from experiments.agents.captioner import END, split_words
from sketchcomm import Adaptation, InputError, Talker, Trial, Turn, play_trial, teach

OBJECTS = ("a", "b", "c", "d", "e", "f")
SHOWN = OBJECTS[:4]
LABELS = dict(zip(SHOWN, ["zib", "wug", "red", "dax"], strict=True))


class Tiny:
    """Random chances of a word, given the object and the word before it. "" is any new word."""

    objects = OBJECTS
    vocabulary = (END, "", "the", "red", "big", "one", "thin", "round")

    def __init__(self):
        self.chances = np.random.default_rng(0).dirichlet([2] * 8, (6, 8))

    def spell(self, word):
        return (word,)

    def join(self, tokens):
        return " ".join(tokens)

    def number(self, tokens):
        return [self.vocabulary.index(t) if t in self.vocabulary else 1 for t in tokens]

    def score(self, messages, objects):
        table = self.chances[[OBJECTS.index(name) for name in objects]].copy()
        table[:, :, 1] *= 1e-9
        return [table[:, self.number((END, *m)), self.number((*m, END))].T for m in messages]

    def predict(self, starts, objects):
        before = self.number([(END, *start)[-1] for start in starts])
        return self.chances[[OBJECTS.index(name) for name in objects], before]


def new_model(adaptation=None, frozen=None):
    frozen = frozen or Frozen(Tiny())
    return PartnerModel(frozen, adaptation or Adaptation(), np.random.default_rng(0))


def play(model, blocks=3):
    right = []
    for block in range(blocks):
        for target, label in LABELS.items():
            text = " ".join(["the", "big", "one", label][block:])
            right.append(SHOWN[model.listen(text, SHOWN).argmax()] == target)
            model.learn(text, target, SHOWN)
    return right


def test_both_kl_terms_vanish_before_learning_and_not_after():
    model = new_model()
    before = model.losses("the red one", "a", SHOWN)
    for term in ("speaker_kl", "listener_kl", "listener_rehearsal", "speaker_rehearsal"):
        assert before[term] == pytest.approx(0, abs=1e-6)
    play(model)
    assert min(model.losses("the red one", "a", SHOWN).values()) > 1e-4


def test_the_terms_equal_sums_over_the_whole_vocabulary():
    frozen, tokens = Frozen(Tiny()), ("big", "red")
    model = new_model(frozen=frozen)
    play(model)

    def speak(model, name):
        rows = model.predict([tokens[:n] for n in range(3)], [name] * 3)
        assert rows.sum(axis=1) == pytest.approx(1)
        return rows[range(3), [model.vocabulary.index(t) for t in (*tokens, END)]].prod()

    after, before = (np.array([speak(m, name) for name in SHOWN]) for m in (model, new_model()))
    divergences = []
    for name, (words, chances) in zip(OBJECTS, frozen.captions, strict=True):
        adapted = model.predict([words[:n] for n in range(len(chances))], [name] * len(chances))
        divergences.append((chances * np.log(chances / adapted[:, :8])).sum(axis=1).mean())
    p, q = before / before.sum(), after / after.sum()
    expected = [-np.log(after[1]) / 3, -np.log(q[1]), np.mean(divergences), p @ np.log(p / q)]
    assert list(model.losses("big red", "b", SHOWN).values())[:4] == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize("term", TERMS)
def test_each_gradient_agrees_with_finite_differences(term):
    model = new_model()
    play(model, 2)
    loss = model._loss(model._hear([("the", "wug"), ("red",)], ["d", "b", "a"], "b"))
    rng = np.random.default_rng(1)
    table, step = model._table + 0.05, 1e-3 * rng.normal(size=model._table.shape)
    up, down = (loss.terms(table + sign * step)[TERMS.index(term)] for sign in (1, -1))
    alone = Adaptation(**{name: float(name == term) for name in TERMS})
    assert np.vdot(loss.gradient(table, alone), step) == pytest.approx((up - down) / 2, 0.01)


def test_learning_changes_neither_the_captioner_nor_another_partner_and_can_be_undone():
    frozen = Frozen(Tiny())
    model, other = new_model(frozen=frozen), new_model(frozen=frozen)
    initial, early = model.listen("the red wug", SHOWN), model.snapshot()
    play(model)
    assert np.array_equal(frozen.captioner.chances, Tiny().chances)
    assert not np.allclose(model.listen("the red wug", SHOWN), initial, atol=0.05)
    model.reset()
    for one in (model, other, early):
        assert np.array_equal(one.listen("the red wug", SHOWN), initial)


def test_reordering_the_context_only_reorders_the_chances():
    model = new_model()
    play(model, 1)
    assert model.listen("big dax", SHOWN[::-1])[::-1] == pytest.approx(
        model.listen("big dax", SHOWN)
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_adapting_beats_the_frozen_listener_even_on_words_it_never_saw(preset):
    assert all(play(new_model(Adaptation.preset(preset)), 4)[8:])
    assert np.mean(play(new_model(Adaptation(steps=0)), 4)[8:]) <= 0.5


def test_control_captions_lose_less_with_speaker_kl():
    def lost(weight):
        frozen = Frozen(Tiny())
        model = new_model(replace(PRESETS["program"], speaker_kl=weight), frozen)
        captions = [one.tokens for one in frozen.captions[4:]]
        before = model.weigh(captions, OBJECTS[4:]).trace()
        play(model, 4)
        return before - model.weigh(captions, OBJECTS[4:]).trace()

    assert lost(0) > 0.1
    assert lost(0.5) < lost(0) / 2


def test_the_schedule_is_linear_and_then_stays():
    rule = replace(PRESETS["dissertation"], schedule=10)
    weights = [
        (r.listener, r.listener_kl, r.listener_rehearsal) for r in map(rule.after, (0, 5, 99))
    ]
    assert np.allclose(weights, [(0.1, 0.5, 0.5), (0.15, 0.25, 0.25), (0.2, 0, 0)])


def test_no_words_teach_nothing_and_an_unknown_object_is_named():
    model = new_model()
    model.learn(" ?! ", "a", SHOWN)
    assert model.listen("", SHOWN) == pytest.approx([0.25] * 4)
    assert np.array_equal(model.listen("red", SHOWN), new_model().listen("red", SHOWN))
    with pytest.raises(InputError, match="does not know the objects sofa"):
        model.listen("red", ["a", "sofa"])


def test_words_of_any_script():
    assert split_words("It’s a CAFÉ, 小狗 🐕!") == ["it's", "a", "café", "小", "狗", "🐕"]


def test_a_talker_takes_up_its_partners_word_and_starts_afresh_with_another():
    talker = Talker(Tiny())
    for target, label in [*LABELS.items()] * 2:
        play_trial({"model": talker}, Turn(SHOWN, "ann", ("model",)), target, label)
    assert talker.send(Turn(SHOWN, "model", ("ann",)), "b") == "wug"
    with_bo = Turn(SHOWN, "model", ("bo",))
    assert talker.send(with_bo, "b") == Talker(Tiny()).send(with_bo, "b") != "wug"


@pytest.mark.parametrize(
    ("choices", "learns"), [({"bo": "b"}, True), ({"bo": "a"}, False), ({}, False)]
)
def test_a_speaker_learns_only_from_success(choices, learns):
    talker, turn = Talker(Tiny()), Turn(SHOWN, "model", ("bo",))
    talker.learn(Trial(turn, "wug", "b", choices), sent=True)
    assert (talker.send(turn, "b") == "wug") == learns


def test_two_talkers_come_to_agree_and_one_rebuilt_from_the_history_is_the_same():
    players, turn = {"ann": Talker(Tiny()), "bo": Talker(Tiny())}, Turn(SHOWN, "ann", ("bo",))
    history = [play_trial(players, turn, target) for target in SHOWN * 4]
    assert all(trial.choices["bo"] == trial.target for trial in history[-4:])
    rebuilt = Talker(Tiny())
    teach({"bo": rebuilt}, history)
    old, new = (one.model_of("ann").listen("thin red", SHOWN) for one in (players["bo"], rebuilt))
    assert new == pytest.approx(old)
