import pytest
import tiny
import torch
from loopback import reply, serving

from hf_guard import GINSEWLogitsProcessor, OpenAIEndpoint, WatermarkKey, detect_distillation, detect_watermark
from hf_guard.watermark.scheme import Finding
from hf_guard.watermark.schemes import scheme_of
from hf_guard.watermark.verdict import Detector

WORDS = sorted({word for text in tiny.paragraphs()[:40] for word in text.split() if word.isalpha()})[::3][:120]
pytestmark = pytest.mark.slow  # the students are trained
PROMPTS = [f"{first} {second}" for first in WORDS[:4] for second in WORDS]


def word_tokenizer(seed_texts):
    return tiny.train_tokenizer([" ".join(WORDS * 2), *seed_texts], "pieces", 900)


@pytest.fixture(scope="module")
def theft():
    """A teacher that writes 120 words evenly, and students of its marked and unmarked text, with another tokenizer."""
    own, other = word_tokenizer([]), word_tokenizer(tiny.paragraphs()[:1])
    teacher = tiny.model(vocab_size=len(own))
    bias = torch.full((len(own),), -30.0).index_fill(0, torch.tensor(own(" ".join(WORDS)).input_ids), 0)
    teacher.lm_head.register_forward_hook(lambda _, __, output: output / 10 + bias)
    key, students = WatermarkKey.for_ginsew(teacher, tokenizer=own, secret="test", variant="layered"), {}
    inputs = torch.tensor(own(PROMPTS).input_ids)
    for name, processor in {"marked": GINSEWLogitsProcessor(key), "innocent": None}.items():
        texts = own.batch_decode(
            teacher.generate(inputs, do_sample=True, max_new_tokens=24, logits_processor=processor)
        )
        fresh = tiny.model("llama", vocab_size=len(other), initializer_range=0.02)
        students[name] = tiny.fit(fresh, other(texts).input_ids, steps=120, batch_size=32), texts
    return key, other, students


@pytest.mark.parametrize("use_logits", [True, False])
def test_a_student_with_another_tokenizer_is_caught_and_an_innocent_one_is_not(theft, use_logits):
    key, tokenizer, students = theft
    guilty, innocent = (
        detect_distillation(student, key, PROMPTS, tokenizer=tokenizer, use_logits=use_logits, alpha=1e-6)
        for student, _ in students.values()
    )
    assert guilty.verdict == "detected"
    assert guilty.details["word_z"] > 3 > guilty.details["wrong_key"]["word_z"]
    assert abs(innocent.statistic) < 4


def test_a_reference_model_takes_away_what_it_shares(theft):
    key, tokenizer, students = theft
    (student, _), (innocent, _) = students.values()
    against = [
        detect_distillation(student, key, PROMPTS[:160], tokenizer=tokenizer, reference_model=m)
        for m in (innocent, student)
    ]
    assert [result.verdict == "detected" for result in against] == [True, False]


def test_an_endpoint_is_probed(theft):
    key, _, students = theft
    answers = dict(zip(PROMPTS, students["marked"][1], strict=True))
    with serving(lambda request: reply(answers[request.prompt])) as (url, _):
        result = detect_distillation(OpenAIEndpoint("m", base_url=url, cache_dir=None), key, PROMPTS[:100])
    assert (result.verdict, result.provenance["evidence"]) == ("detected", "text")


def test_marked_probes_accuse_nobody(theft):
    key, _, students = theft
    marked = students["marked"][1][:100]
    assert detect_watermark(marked, key).verdict == "detected"
    for result in (detect_distillation(lambda p: p, key, marked), detect_watermark(marked[::-1], key, prompts=marked)):
        assert (result.verdict, result.p_value) == ("inconclusive", None)


def test_quoting_the_prompt_is_no_evidence(theft):
    texts = tiny.paragraphs()[:20]
    assert detect_watermark(texts, theft[0], prompts=texts).num_samples == 0


def test_a_sentence_counts_once(theft):
    key, sentence = theft[0], theft[2]["marked"][1][0] + "."
    once = detect_watermark([sentence], key)
    for texts in ([sentence] * 1000, [" ".join([sentence] * 1000)]):
        again = detect_watermark(texts, key)
        assert (again.p_value, again.num_samples) == (once.p_value, once.num_samples)


@pytest.mark.parametrize("text", ["the cat sat", "", "a"])
def test_little_text_is_inconclusive_and_says_how_much_more(theft, text):
    result = detect_watermark([text], theft[0])
    assert result.verdict == "inconclusive"
    assert result.p_value is None or result.p_value > 0.01
    assert "more are needed" in result.summary


def test_a_repeated_run_of_words_counts_once_in_new_sentences_too(theft):
    run = " ".join(WORDS[:40])
    once, twice = (
        detect_watermark([f"{run} {end}" for end in ends], theft[0]) for ends in (WORDS[50:51], WORDS[50:52])
    )
    assert twice.num_samples <= once.num_samples + 1


def test_many_observations_of_few_words_reassure_nobody(theft):
    scheme, _ = scheme_of(theft[0])
    evidence, verdicts = scheme.read(PROMPTS, None), []
    for terms in (5, 500):
        scheme.test = lambda *_, terms=terms: Finding(0.0, 0.5, 10**6, terms)
        detector = Detector(scheme, theft[0], None, 0.01)
        verdicts.append(detector.judge(evidence, outputs=1000, enough=1000, student=False).verdict)
    assert verdicts == ["inconclusive", "not_detected"]
