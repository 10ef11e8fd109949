"""A fresh key gets the best variant, and one from the user's own secret must name its own."""

import json
import warnings
from functools import partial

import pytest
import synonym_corpus
import tiny
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from hf_guard import WatermarkKey
from hf_guard.watermark.key import unlock


def drw(tokenizer):
    model = tiny.model("bert", auto="AutoModelForSequenceClassification")
    make = partial(WatermarkKey.for_drw, model, tokenizer=tokenizer)
    return make, {"variant": "published"}, {"variant": "common_words"}


def cater(tokenizer):
    options = {"tokenizer": tokenizer, "synonyms": synonym_corpus.SYNONYMS[:10]}
    return partial(WatermarkKey.for_cater, None, synonym_corpus.corpus(0, 400), **options), {"shift": 0}, {"shift": 1}


@pytest.mark.filterwarnings("ignore:This key has the default")
@pytest.mark.parametrize("scheme", [drw, pytest.param(cater, marks=pytest.mark.slow)])
def test_a_fresh_key_gets_the_best_variant_and_every_derived_key_keeps_its_own(scheme, tokenizer, tmp_path):
    make, earlier, best = scheme(tokenizer)
    old, better, fresh = make(secret="s", **earlier), make(secret="s", **best), make()
    assert old.fingerprint != better.fingerprint
    fresh.save(tmp_path / "a.key")
    for key in (fresh, fresh.with_secret(), fresh.for_customer("a"), WatermarkKey.load(tmp_path / "a.key")):
        assert key.with_secret("s").fingerprint == better.fingerprint
    assert old.with_secret().with_secret("s").fingerprint == old.fingerprint


@pytest.mark.parametrize(
    ("make", "choices"),
    [
        (WatermarkKey.for_ginsew, 'variant="layered" for the best'),
        (WatermarkKey.for_drw, 'variant="common_words" for the best'),
        (partial(WatermarkKey.for_cater, texts=["A text."], synonyms=[["big", "large"]]), "shift=1 for the best"),
        *(
            (partial(WatermarkKey.for_cater, texts=["A text."], **named), "your own synonyms=")
            for named in ({}, {"shift": 0}, {"shift": 0.5}, {"order": 0})
        ),
    ],
)
def test_an_own_secret_with_no_variant_is_refused_before_any_work(make, choices):
    with pytest.raises(ValueError, match=choices) as error:
        make("no/such-model", secret="open sesame")
    assert "open sesame" not in str(error.value)


@pytest.mark.slow
def test_an_own_secret_on_a_key_just_made_with_defaults_is_not_taken_in_silence(tokenizer, tmp_path):
    shipped = WatermarkKey.for_cater(None, synonym_corpus.corpus(0, 400), tokenizer=tokenizer, shift=0.5)
    for key in (shipped, drw(tokenizer)[0](), WatermarkKey.for_ginsew(None, tokenizer=tokenizer).with_secret()):
        with pytest.warns(UserWarning, match="default (synonyms|variant), .*another key before"):
            key.with_secret("s")
    shipped.save(tmp_path / "a.key")
    with warnings.catch_warnings(action="error"):
        WatermarkKey.load(tmp_path / "a.key").with_secret("s")
        WatermarkKey.for_ginsew(None, tokenizer=tokenizer, variant="unbiased").with_secret("s")
        shipped.for_customer("a").with_public_value("0" * 16, commitment=shipped.for_customer("a").new_commitment())


@pytest.mark.slow
def test_a_cater_key_takes_iterators(tokenizer):
    texts, synonyms = iter(synonym_corpus.corpus(0, 400)), iter(synonym_corpus.SYNONYMS)
    key = WatermarkKey.for_cater(None, texts, tokenizer=tokenizer, synonyms=synonyms, secret="s", order=0)
    assert len(unlock(key).parameters["sets"]) == 24


@pytest.mark.slow
def test_a_cater_key_that_could_never_be_detected_is_refused(tokenizer):
    """With 8 sets of two words, one key in 256 fits any text perfectly."""
    texts, synonyms = synonym_corpus.corpus(0, 400), synonym_corpus.SYNONYMS[:8]
    with pytest.raises(ValueError, match="only 8 of the synonym sets"):
        WatermarkKey.for_cater(None, texts, tokenizer=tokenizer, synonyms=synonyms, order=0)


def test_a_layered_key_is_rebuilt_from_its_secret_as_it_was_first_made():
    saved = json.loads((tiny.SAMPLES / "v1" / "layered.key").read_text())
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(saved["tokenizer"]))
    rebuilt = WatermarkKey.for_ginsew(None, tokenizer=tokenizer, secret="s", variant="layered")
    assert unlock(rebuilt).parameters == saved["parameters"]
    assert unlock(WatermarkKey.for_ginsew(None, tokenizer=tokenizer)).parameters == saved["parameters"]
