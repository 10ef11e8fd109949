"""What every scheme must do. A new scheme or variant is tested by adding its case to `CASES`."""

import dataclasses
import random
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import classifiers
import numpy as np
import pytest
import synonym_corpus
import tiny
import torch
from scipy import stats

import hf_guard
from hf_guard import WatermarkKey, detect_distillation, detect_watermark
from hf_guard.watermark import verdict
from hf_guard.watermark.evidence_file import verify_evidence
from hf_guard.watermark.key import unlock
from hf_guard.watermark.schemes import SCHEMES, scheme_of

KEYS = 2000


class Case(NamedTuple):
    key: WatermarkKey
    write: Callable
    """From a key, or `None` for no mark, to one output per prompt."""
    prompts: list
    few: int
    """How many outputs make a small piece of evidence."""


def ginsew(variant):
    tokenizer = tiny.tokenizer("pieces")
    pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    usual = torch.tensor(tokenizer(" ".join(tiny.paragraphs()[:9])).input_ids).bincount(minlength=len(tokenizer)).log()
    usual[[not piece.startswith("\u2581") or len(piece) < 4 for piece in pieces]] = -torch.inf  # it writes whole words

    def write(key):
        torch.manual_seed(0)
        processor, ids = key and hf_guard.GINSEWLogitsProcessor(key), torch.full((60, 1), 300)
        for _ in range(30):
            scores = usual / 2 + 2 * torch.randn(len(ids), len(usual))
            ids = torch.cat([ids, (processor(ids, scores) if key else scores).softmax(-1).multinomial(1)], 1)
        return tokenizer.batch_decode(ids)

    key = WatermarkKey.for_ginsew(None, tokenizer=tokenizer, secret="test", variant=variant)
    return Case(key, write, ["?"] * 60, 6)


def cater(order, shift):
    texts = synonym_corpus.corpus(1, 80)
    key = synonym_corpus.fitted("bytes", order, shift)[0]
    return Case(key, lambda key: [hf_guard.watermark_text(t, key) if key else t for t in texts], ["?"] * 80, 4)


def drw(variant):
    inputs = random.Random(0).sample(classifiers.TEXTS, 600)

    def write(key):
        model, _ = classifiers.classifier()
        if key:
            hf_guard.watermark_classifier(model, key)
        return classifiers.probabilities(model, inputs).tolist()

    return Case(classifiers.classifier(variant=variant)[1], write, inputs, 16)


CASES = {
    "ginsew": partial(ginsew, "layered"),
    "ginsew unbiased": partial(ginsew, "unbiased"),
    "ginsew published": partial(ginsew, "published"),
    "cater": partial(cater, 1, 1),
    "cater half shifted": partial(cater, 1, 0.5),
    "cater unshifted": partial(cater, 1, 0),
    "cater unconditional": partial(cater, 0, 0),
    "drw": partial(drw, "common_words"),
    "drw published": partial(drw, "published"),
}


@cache
def built(name):
    case = CASES[name]()
    return case, case.write(case.key), case.write(None)


@pytest.fixture(params=[pytest.param(name, marks=[pytest.mark.slow] if "cater" in name else []) for name in CASES])
def trial(request):
    """A case, with its marked and its unmarked outputs."""
    return built(request.param)


@pytest.mark.slow
def test_every_scheme_has_a_case():
    assert {built(name)[0].key.scheme for name in CASES} == set(SCHEMES)


def test_only_the_owners_key_finds_the_mark(trial):
    case, marked, plain = trial
    detect = partial(detect_watermark, prompts=case.prompts)
    result = detect(marked, case.key)
    assert (result.verdict, result.method) == ("detected", case.key.scheme)
    assert result.p_value < 1e-5 < 0.01 < result.details["wrong_key"]["p_value"]
    assert detect(marked, case.key.with_secret("other")).verdict != "detected"
    assert detect(plain, case.key).verdict != "detected"


def test_a_probed_function_is_tested_on_its_outputs_and_the_evidence_verifies_with_its_key_alone(trial, tmp_path):
    case, marked, _ = trial
    probed = detect_distillation(lambda _: marked, case.key, case.prompts, evidence=(path := tmp_path / "e.json"))
    scheme, draws = scheme_of(case.key)
    collected = scheme.test(scheme.read(marked, case.prompts), draws)
    assert (probed.verdict, probed.num_samples) == ("detected", collected.observations)
    again = verify_evidence(path, case.key)
    assert (again.verdict, again.p_value) == ("detected", probed.p_value)
    assert probed.p_value < 1e-5
    assert "cannot prove who wrote" in again.summary
    with pytest.raises(ValueError, match="another key"):
        verify_evidence(path, case.key.with_secret("other"))


def test_the_verdict_turns_at_half_of_alpha_or_below(trial):
    case, marked, _ = trial
    scheme, draws = scheme_of(case.key)
    evidence = scheme.read(marked, case.prompts)
    p_value = scheme.test(evidence, draws).p_value
    detectors = (verdict.Detector(scheme, case.key, None, factor * p_value) for factor in (1.99, 2.01, 8, 1000))
    results = [detector.judge(evidence, len(marked), scheme.sample_sizes.own_outputs) for detector in detectors]
    assert [r.verdict == "detected" for r in results] == [p_value <= r.details["p_value_limit"] for r in results]
    assert [r.verdict == "detected" for r in (results[0], results[-1])] == [False, True]
    assert "below alpha" in results[0].summary


def test_repeats_add_nothing_and_little_evidence_reassures_nobody(trial):
    case, _, plain = trial
    once, again = (detect_watermark(plain[:2] * n, case.key, prompts=case.prompts[:2] * n) for n in (1, 50))
    assert (again.p_value, again.num_samples) == (once.p_value, once.num_samples)
    assert again.verdict == "inconclusive"


@pytest.mark.slow
def test_false_accusations_are_within_alpha(trial):
    case, _, plain = trial
    scheme, _ = scheme_of(case.key)
    evidence = scheme.read(plain[: case.few], case.prompts[: case.few])
    findings = [scheme.test(evidence, unlock(case.key.with_secret(str(n))).draws) for n in range(KEYS)]
    z, p_values = np.array([finding[:2] for finding in findings]).T
    for alpha in (0.01, 0.05):
        assert stats.binomtest((p_values <= alpha).sum(), KEYS, alpha, alternative="greater").pvalue > 0.01
    assert (p_values <= 0.05).any()
    # The layered test reports the z of whichever of its three parts shows most, where one shows anything.
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ginsew", "ginsew unbiased", "cater", "drw", "drw published"])
def test_retesting_for_as_long_as_a_result_asks_stays_within_alpha(name):
    """Each look has half as much again as the last, which is more looks than the advice leads to.

    The other cases have the test of one of these.
    """
    case, _, plain = built(name)
    scheme, accused = scheme_of(case.key)[0], set()
    sizes = sorted({min(len(plain), round(case.few / 2 * 1.5**step)) for step in range(6)})
    looks = [scheme.read(plain[:size], case.prompts[:size]) for size in sizes]
    enough = scheme.test(looks[-1], scheme_of(case.key)[1]).observations
    detectors = [verdict.Detector(scheme, case.key.with_secret(str(n)), None, 0.2) for n in range(KEYS // 10)]
    for evidence in looks:  # in this order, each look's distribution is worked out once
        for detector in set(detectors) - accused:
            found = scheme.test(evidence, detector.draws)
            if found.p_value <= detector.p_value_limit(found, enough):
                accused.add(detector)
    assert accused
    assert stats.binomtest(len(accused), len(detectors), 0.2, alternative="greater").pvalue > 0.01


def test_a_saved_key_marks_alike_and_its_secret_is_in_no_result(trial, tmp_path):
    case, marked, _ = trial
    case.key.save(tmp_path / "a.key")
    assert case.write(WatermarkKey.load(tmp_path / "a.key")) == marked
    key = case.key.with_secret("open sesame")
    result = detect_watermark(marked, key, prompts=case.prompts)
    shown = f"{key!r} {scheme_of(key)!r} {dataclasses.asdict(result)} {result.to_markdown()}"
    assert key.fingerprint in shown
    assert "Is this output yours?" in shown
    assert "open sesame" not in shown
    assert b"open sesame".hex() not in shown
