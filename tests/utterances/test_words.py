"""What a word is, and what the parser and the encoders make of it. The models are the real ones."""

import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sketchcomm import InputError, TextEncoder, Utterance, annotate, count_words
from utterances import annotating, choose_language, embedding

ENGLISH = [
    "the one that looks like a person who is kneeling with both arms out to the right",
    "a rabbit with two long ears that sits on the ground and looks up at the sky",
]
SPANISH = [
    "el que parece una persona arrodillada con los dos brazos hacia la derecha",
    "un conejo con dos orejas largas que está sentado en el suelo y mira hacia el cielo",
]


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", []),
        (" ?! ... ___", []),
        ("Bunny,ears  up!", ["Bunny", "ears", "up"]),
        ("don't, it’s can't", ["do", "n't", "it", "’s", "ca", "n't"]),
        ("right-hand 'side' 1/2", ["right", "hand", "side", "1/2"]),
        ("👨‍👩‍👧👍🏽 🇫🇷", ["👨‍👩‍👧", "👍🏽", "🇫🇷"]),
        ("cafe\u0301 заяц खरगोश", ["cafe\u0301", "заяц", "खरगोश"]),
        ("像兔子。ok", ["像", "兔", "子", "ok"]),
    ],
)
def test_words(text, words):
    assert Utterance("", text).words == words
    assert count_words(text) == len(words)


@given(st.lists(st.text(max_size=30), max_size=4))
def test_every_counted_word_has_one_row_whose_head_is_in_its_text(texts):
    words = annotate(texts, cache=False)
    counts = [count_words(text) for text in texts]
    assert np.bincount(words["message"], minlength=len(texts)).tolist() == counts
    assert all(-1 <= row.head < counts[row.message] for row in words.itertuples())


def test_tags_lemmas_and_heads():
    words = annotate(["", "The Rabbits are sitting, on a box", "привет 😀"])
    first = words[words["message"] == 1].set_index("token")
    assert first["pos"].tolist() == ["DET", "NOUN", "AUX", "VERB", "ADP", "DET", "NOUN"]
    assert first.loc["rabbits", ["lemma", "head", "stop"]].tolist() == ["rabbit", 3, False]
    assert first.loc["sitting", "head"] == -1
    assert first.loc["a", ["head", "stop"]].tolist() == [6, True]
    assert words["pos"].tolist()[-2:] == ["X", "SYM"]


def test_a_very_long_text_is_parsed_in_pieces():
    words = annotate(["the rabbit sits. " * 250, "the dog runs"])
    assert words["position"].tolist() == [*range(750), 0, 1, 2]
    assert words["head"].tolist()[-6:] == [748, 749, -1, 1, 2, -1]


def test_another_language_gets_no_english_tags():
    words = annotate(["Die Katze"], "de")
    assert words[["lemma", "pos", "head", "stop"]].to_numpy().tolist() == [
        ["die", "", -1, False],
        ["katze", "", -1, False],
    ]


def test_languages():
    def found(texts, stated=None, **labels):
        return choose_language(pd.DataFrame({"text": texts, **labels}), stated)

    assert found(ENGLISH) == found(["bunny", "zombie", "ghost", "", "😀"]) == "en"
    assert found(["dog"]) == "en" != found(["заяц"])
    assert found(SPANISH[:1]) == found(SPANISH) == "es"
    assert found(["😀", "🐇🐇"]) == "none"
    assert found(ENGLISH + SPANISH, pair=list("aabb")) == "mixed"
    assert found([*ENGLISH, "zombie ninja"], pair=list("aab")) == "en"
    assert found(ENGLISH, language="French") == "french"
    assert found(SPANISH, "en-GB", language="Spanish") == "en"


def test_a_vector_is_the_mean_of_content_words_and_never_zero():
    vocabulary = annotating.load_parser().vocab
    vectors = TextEncoder(language="en").embed(["The big rabbit sits on it", "of the", "", "😀"])
    expected = np.mean([vocabulary[word].vector for word in ("big", "rabbit", "sits")], axis=0)
    assert vectors[0] == pytest.approx(expected, abs=1e-6)
    assert np.isnan(vectors[1:]).all()


def test_a_second_run_loads_no_model(monkeypatch):
    encoder = TextEncoder(language="en")
    vectors, words = encoder.embed(ENGLISH), annotate(ENGLISH)
    for module in (annotating, embedding):
        monkeypatch.setattr(module, "load_parser", lambda: pytest.fail("loaded"))
    assert np.array_equal(encoder.embed(ENGLISH[::-1]), vectors[::-1])
    assert annotate(ENGLISH).equals(words)


def test_another_language_gets_a_multilingual_sentence_model():
    encoder = TextEncoder().suited_to(pd.DataFrame({"text": SPANISH}))
    assert "multilingual" in encoder.model
    kneeling, rabbit, in_english, empty = encoder.embed([*SPANISH, ENGLISH[1], "..."])
    assert cosine(rabbit, in_english) > 0.8 > 0.5 > cosine(kneeling, in_english)
    assert np.isnan(empty).all()
    (rows,) = encoder.embed_lesions([Utterance("a", "un conejo")])
    assert rows == pytest.approx(encoder.embed(["un conejo", "conejo", "un"]), abs=1e-5)
    with pytest.raises(InputError, match="knows only English"):
        TextEncoder("en_core_web_md").suited_to(pd.DataFrame({"text": SPANISH}))


def test_what_is_not_installed_is_named_with_its_command(monkeypatch):
    monkeypatch.setattr(annotating, "PARSER", "en_absent")
    with pytest.raises(InputError, match="python -m spacy download en_absent"):
        annotating.describe_parser.__wrapped__()
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(InputError, match=r'pip install ".\[text\]"'):
        annotating.describe_parser.__wrapped__()
