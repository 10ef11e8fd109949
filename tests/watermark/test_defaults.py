"""A fresh key gets the better variant, and a user's own secret keeps the first release's."""

from functools import partial

import pytest
import test_cater
import tiny

from hf_guard import WatermarkKey
from hf_guard.watermark.key import unlock


def drw(tokenizer):
    model = tiny.model("bert", auto="AutoModelForSequenceClassification")
    return (
        partial(WatermarkKey.for_drw, model, tokenizer=tokenizer),
        {"variant": "published"},
        {"variant": "common_words"},
    )


def cater(tokenizer):
    options = {"tokenizer": tokenizer, "synonyms": test_cater.SYNONYMS[:2]}
    return partial(WatermarkKey.for_cater, None, test_cater.corpus(0, 400), **options), {"shift": 0}, {"shift": 0.5}


@pytest.mark.parametrize("scheme", [drw, cater])
def test_which_keys_get_the_better_variant(scheme, tokenizer, tmp_path):
    make, old, new = scheme(tokenizer)
    first, better, fresh = make(secret="s", **old), make(secret="s", **new), make()
    assert first.fingerprint != better.fingerprint
    assert not set(new) & set(unlock(first).parameters)  # a new parameter would change every published fingerprint

    with pytest.warns(UserWarning, match="the older mark"):
        rebuilt = fresh.with_secret("s"), fresh.with_secret().with_secret(b"s")
    for key in (make(secret="s"), *rebuilt):
        assert key.fingerprint == first.fingerprint

    fresh.save(tmp_path / "a.key")
    fresh.with_public_value("0123456789abcdef").save(tmp_path / "derived.key")
    loaded, derived = (WatermarkKey.load(tmp_path / name) for name in ("a.key", "derived.key"))
    for key in (fresh, fresh.with_secret(), fresh.for_customer("a"), derived):
        assert unlock(key).parameters == unlock(better).parameters
    for key in (loaded, make(**new)):
        assert key.with_secret("s").fingerprint == better.fingerprint
    assert loaded.for_customer("a").fingerprint == fresh.for_customer("a").fingerprint


def test_a_fresh_cater_key_takes_iterators(tokenizer):
    texts, synonyms = iter(test_cater.corpus(0, 400)), iter(test_cater.SYNONYMS[:1])
    assert (
        unlock(WatermarkKey.for_cater(None, texts, tokenizer=tokenizer, synonyms=synonyms)).parameters["shift"] == 0.5
    )
