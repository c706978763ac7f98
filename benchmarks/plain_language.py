"""Chapter 4's analyses as a lab would script them, with pandas, spaCy, numpy and lme4.

Usage: python plain_language.py REFBANK_FOLDER SCRATCH SAMPLE

Each null is drawn SAMPLE times. The seconds that those draws took go to SCRATCH/draws.json, so
that they can be scaled up. Refits have random intercepts only, as published. It draws no figure.
"""

import json
import subprocess
import sys
import time
from collections import Counter
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import spacy

folder, scratch, sample = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
rng, draws, here = np.random.default_rng(0), {}, Path(__file__).parent


def draw(name, once):
    start = time.perf_counter()
    values = [once() for _ in range(sample)]
    draws[name] = time.perf_counter() - start
    return values


def in_r(script, rows, *arguments):
    rows.to_csv(scratch / "rows.csv", index=False)
    command = ["Rscript", here / script, scratch / "rows.csv", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def lmer(rows, formula, responses):
    np.array(responses, float).tofile(scratch / "responses")
    return float(in_r("lme4_refits.R", rows, scratch / "responses", formula).split()[0])


def shuffled(*within):
    return d.groupby(list(within))["place"].transform(rng.permutation).to_numpy()


trials = pd.read_csv(folder / "trials.csv").query("exclude != True")
chat = pd.read_csv(
    folder / "messages.csv", keep_default_na=False, dtype={"message_irrelevant": str}
)
chat = chat[chat["message_irrelevant"] != "TRUE"]
choices = pd.read_csv(folder / "choices.csv").groupby("trial_id")["choice_id"].last()
d = trials.rename(columns={"game_id": "pair", "rep_num": "repetition"}).set_index("trial_id")
d["replied"] = d.index.isin(chat.query("role == 'matcher'")["trial_id"]).astype(int)
d["correct"] = 2 * (choices.reindex(d.index) == d["target"]) - 1
formula = "replied ~ repetition + (1 + repetition | pair) + (1 | target)"
in_r("lme4_logistic.R", d, formula, scratch / "fit.csv")
d["text"] = chat.query("role == 'describer'").groupby("trial_id")["text"].agg(", ".join)
d = d.dropna(subset="text").sort_values(["pair", "target", "repetition"], ignore_index=True)
d["place"] = d.index

docs = list(spacy.load("en_core_web_md", exclude=["ner"]).pipe(d["text"]))
words = [[t for t in doc if not t.is_punct and not t.is_space] for doc in docs]
lemmas = [[t.lemma_.lower() for t in some] for some in words]
d["words"] = [len(some) for some in words]
print(d.groupby("repetition")["words"].mean())
for repetition in (1, 6):
    rows = d.index[d["repetition"] == repetition]
    print(Counter(t.pos_ for i in rows for t in words[i]))
    for n in (1, 2, 3):
        runs = (tuple(lemmas[i][k : k + n]) for i in rows for k in range(len(lemmas[i]) - n + 1))
        print(Counter(runs).most_common(15))

series = list(d.groupby(["pair", "target"]).indices.values())
steps = [step for rows in series for step in pairwise(rows)]
before, after = (d.iloc[list(side)].reset_index() for side in zip(*steps, strict=True))
rows = before.assign(change=after["words"] / before["words"] - 1).query("words > 0")
lmer(rows, "change ~ correct + repetition + (1 + correct | pair)", [rows["change"]])


def mean_path(tokens):
    above = [{t.i, *(a.i for a in t.ancestors)} for t in tokens]
    return np.mean([len(one ^ other) for one, other in combinations(above, 2)])


dropped = {i: [t for t in words[i] if t.lemma_.lower() not in lemmas[j]] for i, j in steps}
dropped = {i: some for i, some in dropped.items() if len(some) > 1}
print(np.mean([mean_path(some) for some in dropped.values()]))
draw(
    "clustering",
    lambda: np.mean(
        [
            mean_path([words[i][k] for k in rng.permutation(len(words[i]))[: len(some)]])
            for i, some in dropped.items()
        ]
    ),
)

first = pd.DataFrame(
    [
        (d["pair"][rows[0]], d["target"][rows[0]], lemma, int(lemma in lemmas[rows[-1]]))
        for rows in series
        for lemma in set(lemmas[rows[0]])
    ],
    columns=["pair", "target", "lemma", "survived"],
)
first["n"] = first.groupby(["pair", "lemma"])["target"].transform("nunique")
formula = "survived ~ n + (1 + n | pair) + (1 + n | target)"
in_r("lme4_logistic.R", first, formula, scratch / "fit.csv")
rarest = first[first["n"] == first.groupby(["pair", "target"])["n"].transform("min")]
for name, rows in {"uniform": first, "distinctive": rarest}.items():
    options = rows.groupby(["pair", "target"])["survived"].agg(list).tolist()
    draw(name, lambda options=options: np.mean([o[rng.integers(len(o))] for o in options]))

content = [[t.lemma_.lower() for t in some if not t.is_stop] for some in words]


def entropy(order):
    counts = (Counter(word for i in order[rows] for word in content[i]) for rows in series)
    shares = (np.array(list(c.values())) / c.total() for c in counts)
    return np.mean([-(p * np.log(p)).sum() for p in shares])


print(entropy(d.index.to_numpy()))
draw("entropy", lambda: entropy(shuffled("target", "repetition")))

vectors = [
    [t.vector for t in s if t.pos_ in ("NOUN", "ADJ", "VERB") and t.has_vector] for s in words
]
d = d[[len(some) > 0 for some in vectors]].reset_index(drop=True).assign(place=lambda d: d.index)
x = np.array([np.mean(some, axis=0) for some in vectors if some])
x /= np.linalg.norm(x, axis=1, keepdims=True)
cosines, pair, repetition = x @ x.T, d["pair"].to_numpy(), d["repetition"].to_numpy()
by_target = [
    rows[np.array(np.triu_indices(len(rows), 1))] for rows in d.groupby("target").indices.values()
]


def separation(labels):
    found = []
    for one, other in by_target:
        values, same = cosines[one, other], labels[one] == labels[other]
        within, across = values[same], values[~same]
        found.append((within.mean() - across.mean()) / np.sqrt((within.var() + across.var()) / 2))
    return np.mean(found)


print(separation(pair))
draw("separation", lambda: separation(pair[shuffled("target")]))

one, other = np.concatenate(by_target, axis=1)
same, lag = pair[one] == pair[other], repetition[other] - repetition[one]
trends = {
    "drift": (same & (repetition[one] == 1), ("target", "repetition"), ("pair", "target")),
    "convergence": (same & (lag == 1), ("target", "repetition"), ("pair", "target")),
    "divergence": (~same & (lag == 0), ("pair", "target"), ("target",)),
}
for name, (keep, cells, groups) in trends.items():
    a, b = one[keep], other[keep]
    rows = d.loc[b, ["pair", "target", "repetition"]].assign(similarity=cosines[a, b])

    def scrambled(a=a, b=b, cells=cells):
        order = shuffled(*cells)
        return cosines[order[a], order[b]]

    formula = "similarity ~ poly(repetition, 2) + " + " + ".join(f"(1 | {g})" for g in groups)
    draws[f"{name} refits"] = lmer(rows, formula, draw(name, scrambled))

(scratch / "draws.json").write_text(json.dumps(draws))
