import itertools
import random
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from keyed import dictionaries
from synonym_corpus import BEFORE, PAIRS, SYNONYMS, corpus, fitted

import hf_guard
from hf_guard import CATERLogitsProcessor, WatermarkKey, detect_distillation, detect_watermark, watermark_text
from hf_guard.watermark.cater import lexicon, program
from hf_guard.watermark.cater.scheme import Cater
from hf_guard.watermark.key import unlock
from hf_guard.watermark.vocabulary import serialize

pytestmark = pytest.mark.slow  # nearly all of these fit a key


def instance(seed, words, conditions):
    draw = np.random.default_rng(seed)
    return draw.dirichlet(np.ones(words), conditions).T, draw.dirichlet(np.ones(conditions))


@pytest.mark.parametrize("seed", range(6))
def test_the_solver_equals_brute_force(seed):
    shares, weights = instance(seed, words := 2 + seed % 2, 6)

    def cost(choice):
        x = np.eye(words)[list(choice)].T
        return np.sum((shares @ weights - x @ weights) ** 2) - 0.01 / 6 * np.sum((shares - x) ** 2)

    best, optimal = program.solve(shares, weights, 30)
    assert optimal
    assert cost(best) == pytest.approx(min(map(cost, itertools.product(range(words), repeat=6))), abs=1e-7)
    assert all(cost(other) <= cost(best) + program.SLACK + 0.02 for other in program.pool(best, shares, weights))


def test_a_time_out_gives_a_working_key_and_says_so():
    options = {"shift": 0.5, "time_limit": 1e-6}
    with pytest.warns(UserWarning, match="ran out of time"):
        key = WatermarkKey.for_cater(None, corpus(0, 400), tokenizer=fitted()[1], synonyms=SYNONYMS[:10], **options)
    assert detect_watermark([watermark_text(text, key) for text in corpus(1, 60)], key).verdict == "detected"


def test_a_small_corpus_says_how_much_more(tokenizer):
    with pytest.raises(ValueError, match="Add 19,000 more"):
        WatermarkKey.for_cater(None, ["word " * 1000], tokenizer=tokenizer)


def test_the_shipped_sets_are_200_and_share_no_word():
    words = [word for found in lexicon.synonym_sets(None) for word in found["words"]]
    assert len(lexicon.shipped_lines()) >= 200
    assert [word for word, count in Counter(words).items() if count > 1] == []


@pytest.mark.parametrize(("kind", "order"), [("bytes", 0), ("bytes", 1), ("pieces", 1), ("bytes", 2)])
def test_marked_text_is_detected_by_its_owner_alone(kind, order):
    key, _ = fitted(kind, order)
    other, texts = key.with_secret("other owner"), corpus(1, 60)
    marked = [watermark_text(text, key) for text in texts]
    assert detect_watermark(marked, key).p_value < 1e-6
    assert detect_watermark(marked, other).verdict != "detected"
    assert detect_watermark(texts, key).verdict != "detected"
    assert detect_watermark(marked * 5, key).p_value == detect_watermark(marked, key).p_value
    assert [watermark_text(text, key) for text in marked] == marked


def decoding_only(count):
    """A key whose processor marks only so many sets, and the key that marks finished text as that processor would."""
    key, tokenizer = fitted()
    parameters = unlock(key).parameters
    sets = [own | {"while_decoding": at < count} for at, own in enumerate(parameters["sets"])]
    marked_sets = [own if own["while_decoding"] else own | {"pool": [], "conditions": []} for own in sets]
    return (
        WatermarkKey("cater", parameters | {"sets": own}, serialize(tokenizer), "test") for own in (sets, marked_sets)
    )


def test_the_sets_that_a_processor_leaves_alone_do_not_drown_its_mark():
    key, as_processor = decoding_only(6)
    marked = [watermark_text(text, as_processor) for text in corpus(1, 60)]
    alone = detect_watermark(marked, as_processor).p_value
    assert detect_watermark(marked, key).p_value <= 2.001 * alone < 1e-4
    CATERLogitsProcessor(key)


def test_a_processor_whose_mark_could_never_be_detected_is_refused():
    with pytest.raises(ValueError, match="Too few of this key's synonyms"):
        CATERLogitsProcessor(next(decoding_only(2)))


def test_word_frequencies_are_kept():
    text = " ".join(corpus(2, 1000))
    shifts = [
        (Counter(text.split()) - Counter(watermark_text(text, fitted("bytes", order)[0]).split())).total()
        for order in (1, 0)
    ]
    assert 0 < shifts[0] < shifts[1] / 5


def test_a_shift_moves_each_set_about_that_far_toward_one_word():
    """Each set's first word has a natural share of 2/3."""
    marked = Counter(watermark_text(" ".join(corpus(2, 1000)), fitted(shift=0.5)[0]).split())
    shares = np.array([marked[first] / (marked[first] + marked[second]) for first, second in SYNONYMS])
    toward_first = shares > 2 / 3
    assert 5 < toward_first.sum() < 19
    assert (shares[toward_first].mean(), shares[~toward_first].mean()) == pytest.approx((5 / 6, 1 / 3), abs=0.05)


def test_a_student_that_learned_only_word_counts_shows_a_shifted_mark_and_no_other():
    def student(key):
        draw, counts = random.Random(0), Counter(watermark_text(" ".join(corpus(2, 300)), key).split())
        sets = {word: words for words in SYNONYMS for word in words}

        def choose(match):
            return draw.choices(sets[match[0]], [counts[word] for word in sets[match[0]]])[0]

        return lambda _: [re.sub(rf"\b({'|'.join(sets)})\b", choose, text) for text in corpus(3, 300)]

    shifted, unshifted = (
        detect_distillation(student(key), key, ["?"] * 300) for key, _ in (fitted(shift=0.5), fitted())
    )
    assert shifted.p_value < 1e-5 < 0.01 < unshifted.p_value
    assert (shifted.verdict, unshifted.verdict) == ("detected", "inconclusive")


@pytest.mark.parametrize("shift", [-0.1, 1.5, "half", float("nan")])
def test_a_bad_shift_is_refused(shift, tokenizer):
    with pytest.raises(ValueError, match="from 0 to 1"):
        WatermarkKey.for_cater(None, corpus(0, 1), tokenizer=tokenizer, shift=shift)


def test_no_synonym_is_no_test():
    result = detect_watermark(["the cat sat"], fitted()[0])
    assert (result.verdict, result.p_value) == ("inconclusive", None)


def test_only_synonyms_and_articles_change():
    text = "\ufeff" + "\r\n\t \r\n".join(corpus(4, 300)) + " é\u00a0"
    marked = watermark_text(text, fitted()[0])
    exchangeable = rf"\b(?:an?|{PAIRS.replace('/', '|').replace(' ', '|')})\b"
    assert re.sub(exchangeable, "", marked) == re.sub(exchangeable, "", text)
    assert not re.search(r"saw a [aeiou]|saw an [^aeiou]", marked)
    assert re.findall("saw an?", marked) != re.findall("saw an?", text)


@pytest.mark.parametrize(
    "frame",
    [
        'He said "we saw the {} dogs" twice.',
        "He said \u201cwe saw the {} dogs\u201d twice.",
        "ProbeResult `find the {} dogs` now.",
        "```\nwe saw the {} dogs\n```",
        "> we saw the {} dogs",
        "See https://example.org/the/{}/dogs now.",
        "Write to the {}@example.org now.",
        "We saw the {}-scale dogs.",
        "We saw the {title} Apple.",
        "We live at 12 {} oak street now.",
    ],
)
def test_protected_text_is_left_alone(frame):
    key = fitted("bytes", 0)[0]
    (word,) = [w for w in SYNONYMS[0] if w not in watermark_text(f"We saw the {w} dogs.", key)]
    text = frame.format(word, title=word.title())
    assert watermark_text(text, key) == text


def test_quoted_speech_is_no_evidence_but_under_a_saved_key_that_counted_it():
    key, tokenizer = fitted(shift=1)
    marked, speech = (
        [watermark_text(text, key) for text in corpus(1, 10)],
        [f'He said "{own}"' for own in corpus(2, 40)],
    )
    earlier = {name: value for name, value in unlock(key).parameters.items() if name != "skips_verbatim"}
    alone, with_speech = detect_watermark(marked, key), detect_watermark(marked + speech, key)
    assert (with_speech.p_value, with_speech.num_samples) == (alone.p_value, alone.num_samples)
    counted = detect_watermark(marked + speech, WatermarkKey("cater", earlier, serialize(tokenizer), "test"))
    assert counted.num_samples > 3 * alone.num_samples


def test_the_default_writes_one_word_of_each_set_however_rare_and_needs_no_solver(monkeypatch):
    monkeypatch.setattr(program, "solve", None)
    texts, synonyms = [*corpus(0, 400), "We saw the grey dogs."], [*SYNONYMS, ["grey", "ashen"]]
    key = WatermarkKey.for_cater(None, texts, tokenizer=fitted()[1], synonyms=synonyms)
    for words in synonyms:
        assert len({watermark_text(f"We saw the {word} dogs.", key) for word in words}) == 1


def test_a_capital_is_kept():
    key = fitted("bytes", 0)[0]
    marked = {watermark_text(f"Look. {word} dogs ran.", key) for word in ("Big", "Large")}
    assert marked in ({"Look. Big dogs ran."}, {"Look. Large dogs ran."})


@pytest.mark.parametrize(("kind", "shift"), [("bytes", 0), ("pieces", 0), ("bytes", 0.5)])
def test_the_processor_moves_a_sets_probability_to_the_word_that_the_detector_expects(kind, shift):
    key, tokenizer = fitted(kind, shift=shift)
    reader, choices, processor = Cater.of(key)[0].reader, dictionaries(key), CATERLogitsProcessor(key)
    scores, moved = torch.randn(1, len(tokenizer) + 7, generator=torch.Generator().manual_seed(0)), 0
    for before in BEFORE[2:]:
        after = processor(torch.tensor([tokenizer(f"Then it {before}").input_ids]), scores).softmax(-1)[0]
        untouched = torch.ones_like(after, dtype=torch.bool)
        for words in SYNONYMS:
            ids = [tokenizer(f"it {word}").input_ids[-1] for word in words]
            (use,) = reader.uses(f"Then it {before} {words[0]} dogs.")
            if use.condition in choices[use.set]:
                assert after[ids[choices[use.set][use.condition]]] == pytest.approx(scores.softmax(-1)[0, ids].sum())
                moved, untouched[ids] = moved + 1, False
        torch.testing.assert_close(after[untouched], scores.softmax(-1)[0, untouched])
    assert moved > 150


def test_the_processor_keeps_bans_and_stays_on_the_device():
    key, tokenizer = fitted()
    processor, ids = CATERLogitsProcessor(key), torch.arange(len(tokenizer))[:, None]
    scores = torch.zeros(len(ids), len(ids), dtype=torch.float16)
    scores[:, ::2] = -torch.inf
    marked = processor(ids, scores)
    assert marked[:, ::2].isneginf().all()
    torch.testing.assert_close(marked.float().logsumexp(1), scores.float().logsumexp(1), atol=1e-3, rtol=0)
    assert torch.equal(processor(ids[:, :0], scores), scores)
    assert processor(ids.to("meta"), scores.to("meta")).is_meta


def test_both_marks_survive_together():
    cater, tokenizer = fitted()
    model = tiny.model(vocab_size=len(tokenizer), initializer_range=0.02)
    tiny.fit(model, [row[:32] for row in tokenizer(corpus(0, 400)).input_ids], steps=100).eval()
    ginsew = WatermarkKey.for_ginsew(model, tokenizer=tokenizer, secret="test", variant="unbiased")
    both = [CATERLogitsProcessor(cater), hf_guard.GINSEWLogitsProcessor(ginsew)]
    start = torch.tensor([tokenizer("Then").input_ids] * 300)
    texts = tokenizer.batch_decode(model.generate(start, do_sample=True, max_new_tokens=30, logits_processor=both))
    assert [detect_watermark(texts, key).verdict for key in (cater, ginsew)] == ["detected"] * 2


def test_a_key_that_looks_ahead_cannot_decode():
    with pytest.raises(ValueError, match="watermark_text"):
        CATERLogitsProcessor(fitted("bytes", 2)[0])


@pytest.mark.skipif(not Path("/usr/share/wordnet/index.sense").exists(), reason="needs wordnet-sense-index")
def test_wordnet_candidates(tmp_path, monkeypatch):
    import nltk.corpus.reader

    folder = shutil.copytree("/usr/share/wordnet", tmp_path / "corpora" / "wordnet")
    (folder / "lexnames").write_text("".join(f"{number:02} file{number} 0\n" for number in range(45)))
    monkeypatch.setattr(nltk.corpus.reader.WordNetCorpusReader, "map_wn", lambda *_: None)  # slow, for other languages
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    found = hf_guard.wordnet_synonyms(["the doctor and the physician saw a banana, a movie and a film"])
    assert sorted(map(sorted, found)) == [["doctor", "physician"], ["film", "movie"]]
