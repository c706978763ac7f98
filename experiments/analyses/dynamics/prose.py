"""The results in sentences."""

from collections.abc import Mapping
from typing import Any

from experiments.reporting import format_effect, format_number, format_p, plural
from experiments.study.messages import Messages
from vision import Features

from .groups import GroupComparison
from .trends import Trend

_MEASURES = {
    "strokes": "The number of strokes",
    "drift": "Similarity to the pair's first drawing (drift)",
    "convergence": "Similarity to the pair's previous drawing (convergence)",
    "divergence": "Similarity between pairs (divergence)",
}
_FLAT = "showed no clear trend"
_PREPROCESSING = {
    "whole": "laid over white and resized whole",
    "authors": "padded and cropped to its centre, without normalisation",
}


def finding(trend: Trend) -> str:
    """One test's result, worded no more strongly than it supports."""
    effect, permutation = trend.effect, trend.permutation
    moved = f"{'fell' if effect['b'] < 0 else 'rose'} over repetitions"
    subject, numbers = _MEASURES[trend.name], format_effect(effect)
    if permutation is None:
        return f"{subject} {moved if effect['p'] < 0.05 else _FLAT}, {numbers}."
    side = permutation["side"]
    if side == "inside":
        moved = moved if effect["p"] < 0.05 else _FLAT
        link = "but" if effect["p"] < 0.05 else "and"
        verdict = f", {link} t did not differ reliably from"
    else:
        moved += " by less than in scrambled drawings" * ((side == "below") != (effect["b"] < 0))
        verdict = f"; t lay {side}"
    low, high = permutation["null_t"]
    return (
        f"{subject} {moved}, {numbers}{verdict} its permutation null"
        f" (central 95%: {low:.2f} to {high:.2f}; {format_p(permutation['p'])})."
    )


def methods_paragraph(
    messages: Messages, features: Features, trends: dict[str, Trend], groups: GroupComparison | None
) -> str:
    labels = messages.labels
    left_out = messages.left_out["reason"].value_counts()
    reasons = "; ".join(
        f"{why}, {n:,}" if len(left_out) > 1 else why for why, n in left_out.items()
    )
    drift, divergence = trends["drift"], trends["divergence"]
    assert drift.null is not None
    null_b = " to ".join(map(format_number, (divergence.permutation or {})["null_b"]))
    sentences = [
        f"We analysed {len(labels):,} {'simulated ' * messages.simulated}drawings of"
        f" {plural(labels['target'].nunique(), 'repeated target')}, made by"
        f" {plural(labels['pair'].nunique(), 'pair')} over {labels['repetition'].nunique()}"
        " repetitions.",
        f"We left out {plural(int(left_out.sum()), 'other drawing')} ({reasons})." * bool(reasons),
        f"The series lacked {plural(len(messages.missing), 'drawing')}."
        * len(messages.missing[:1]),
        _embedding(features.provenance, features.matrix.shape[1]),
        "Linear mixed models were fitted by REML in sketchcomm, with Satterthwaite degrees of"
        " freedom; we report the linear term.",
        *(
            f"For {name} ({plural(len(trend.rows), 'row')}) the model was {trend.fit.formula}"
            f"{', and the fit was singular' * trend.fit.singular}."
            for name, trend in trends.items()
        ),
        f"Each similarity model was refitted to {plural(len(drift.null.t), 'permutation')} of the"
        " drawings: across pairs, within target and repetition, for drift and convergence, and"
        " across repetitions, within pair and target, for divergence. Permutation p values are"
        " twice the smaller tail of t.",
        *(finding(trend) for trend in trends.values()),
        f"The central 95% of the null for divergence's b ran from {null_b}.",
        *(_contrasts(groups) if groups else []),
    ]
    return " ".join(filter(None, sentences))


def _embedding(provenance: Mapping[str, Any], width: int) -> str:
    similarity = "similarity was the Pearson correlation between two such vectors."
    if not {"model", "layer"} <= set(provenance):
        return f"Each drawing was represented by {width:,} features, and {similarity}"
    model = str(provenance["model"]).replace("vgg", "VGG-")
    prepared = _PREPROCESSING.get(str(provenance.get("preprocessing")))
    return (
        f"Each drawing was {f'{prepared}, then ' if prepared else ''}represented by the {width:,}"
        f" activations of layer {provenance['layer']} of {model}, and {similarity}"
    )


def _contrasts(groups: GroupComparison) -> list[str]:
    corrected = ", with Holm's correction within each measure" * (len(groups.n_pairs) > 2)
    return [
        f"We compared mean changes per repetition between levels of {groups.label} by permuting"
        f" that label across pairs{corrected}.",
        *(
            f"For {row['test']}, {row['level']} minus {row['baseline']} was"
            f" {format_number(row['difference'])} ({format_p(row['p_holm'])})."
            for row in groups.contrasts.dropna().to_dict("records")
        ),
    ]
