"""One conversation, heard again by model listeners."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from experiments.agents.adapting import TERMS, Adaptation, Frozen, PartnerModel, caption

_MOST_CAPTIONED = 6


def lesion(adaptation: Adaptation) -> dict[str, Adaptation]:
    """The rule without each part that it has, and with only the speaker's likelihood and KL."""
    without: dict[str, dict[str, Any]] = {term: {term: 0} for term in TERMS}
    without["augmentation"] = {"batch_size": 1}
    others = (without[name] for name in without if name not in ("speaker", "speaker_kl"))
    without["all_but_speaker_and_kl"] = {k: v for part in others for k, v in part.items()}
    rules = {name: replace(adaptation, **changes) for name, changes in without.items()}
    return {name: rule for name, rule in rules.items() if rule != adaptation}


def replay(
    frozen: Frozen, messages: pd.DataFrame, rules: Mapping[str, Adaptation], seed: int
) -> pd.DataFrame:
    """For each message, what each rule's listener chose, and the chance that it gave the target.

    Each answers before it is told the target. One seed gives them all the same subsequences.
    `eliminating` is the adaptive listener, barred from the targets already shown in a repetition.
    """
    models = {
        n: PartnerModel(frozen, rule, np.random.default_rng(seed)) for n, rule in rules.items()
    }
    shown: dict[tuple[str, int], set[str]] = {}
    rows = []
    for trial in messages.to_dict("records"):
        text, target, context = trial["text"], trial["target"], trial["context"]
        beliefs = {name: model.listen(text, context) for name, model in models.items()}
        row = {name: context[belief.argmax()] for name, belief in beliefs.items()}
        for name in ("frozen", "adaptive"):
            row[f"{name}_chance"] = beliefs[name][context.index(target)]
        used = shown.setdefault((trial["sender"], trial["repetition"]), set())
        is_used = np.array([name in used for name in context])
        row["eliminating"] = context[(beliefs["adaptive"] - 2 * is_used).argmax()]
        rows.append(row)
        if trial["feedback"]:
            used.add(target)
            for name in models.keys() - {"frozen"}:
                models[name].learn(text, target, context)
    return pd.DataFrame(rows, messages.index)


def trace_forgetting(
    frozen: Frozen, messages: pd.DataFrame, adaptation: Adaptation, seed: int
) -> list[dict[str, Any]]:
    """After each update, with and without speaker KL: the log likelihood per token of captions.

    Every second target is withheld from the listener, to serve as a control.
    """
    messages = messages[messages["feedback"]]
    named = sorted(set(messages["target"]))
    targets, controls = named[::2][:_MOST_CAPTIONED], named[1::2][:_MOST_CAPTIONED]
    if not controls:
        return []
    kinds = ["initial_targets"] * len(targets) + ["initial_controls"] * len(controls)
    kinds += ["final_targets"] * len(targets)
    objects = [*targets, *controls]
    initial = [frozen.captions[column].tokens for column in frozen.columns(objects)]
    rows = []
    for rule, weight in (("with_kl", adaptation.speaker_kl), ("without_kl", 0)):
        settings = replace(adaptation, speaker_kl=weight)
        model = PartnerModel(frozen, settings, np.random.default_rng(seed))
        states = [model.snapshot()]
        for trial in messages[messages["target"].isin(targets)].to_dict("records"):
            context = [name for name in trial["context"] if name not in controls]
            model.learn(trial["text"], trial["target"], context)
            states.append(model.snapshot())
        final = caption(model.predict, model.vocabulary, targets)
        captions = [*initial, *(one.tokens for one in final)]
        lengths, own = [len(one) + 1 for one in captions], np.arange(len(kinds)) % len(objects)
        for update, state in enumerate(states):
            scores = state.weigh(captions, objects)[np.arange(len(own)), own] / lengths
            rows += [
                {"rule": rule, "captions": kind, "update": update, "log_likelihood": score}
                for kind, score in pd.Series(scores).groupby(np.array(kinds)).mean().items()
            ]
    return rows
