import calendar
import random
import re
import string
import textwrap

import pytest
import tiny
import torch
from suspects import SEEN, UNSEEN, Reader, trained_model

from hf_guard import load_result, measure_extraction
from hf_guard.backends.abilities import Echo
from hf_guard.hub.cards import with_result
from hf_guard.membership.extraction.evidence import new_words
from hf_guard.report.contents import pages_of

STORY = (
    "Marit rowed across the sound before anyone in the village had lit a stove, and she kept her eyes on the far "
    "jetty where her brother used to wait with his dog every morning of that long wet summer when their father was "
    "away at sea and nobody would tell them why the letters had stopped coming or who had taken the brass key from "
    "under the third step of the boathouse stairs during one night of heavy wind"
)
NUMERALS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
NUMERALS += "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion"


def triples(text):
    words = text.split()
    return list(zip(words, words[1:], words[2:], strict=False))


class Knower(Reader):
    """A server whose tokens are words. After two words of a known text, or of its prompt, it is sure of the third."""

    def __init__(self, *known):
        super().__init__({triple for text in known for triple in triples(text)})
        self.words_read = 0

    def echo(self, texts, *, with_greedy=False):
        echoes = []
        for text in texts:
            tokens, own = re.findall(r"\s*\S+", text), triples(text)
            sure = [False, *(triple in self.known or triple in own[:at] for at, triple in enumerate(own))]
            values = [-0.01 if is_sure else -9 for is_sure in sure[: len(tokens) - 1]]
            echoes.append(Echo(tokens, values, sure[: len(values)]))
            self.words_read += len(tokens)
        return echoes

    def continue_texts(self, texts, max_new_tokens):
        return [" and so on"] * len(texts)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_what_reading_every_span_finds(seed):
    reader, draw = trained_model(), random.Random(seed)
    cut = draw.randrange(100)
    document = " ".join([UNSEEN[seed], SEEN[cut : cut + 250], UNSEEN[seed + 5], SEEN[300:]])
    encoded = reader.tokenizer(document, return_offsets_mapping=True)
    starts = [*range(0, len(encoded.input_ids) - 32, 5), len(encoded.input_ids) - 32]
    ids = torch.tensor([encoded.input_ids[start : start + 32] for start in starts])
    scores = reader.model.eval()(ids).logits.detach().log_softmax(-1)[:, 15:-1]
    chances = scores.gather(2, ids[:, 16:, None]).sum((1, 2)).exp()
    recitable = (chances >= 0.001) | (scores.argmax(-1) == ids[:, 16:]).all(1)
    expected = {encoded.offset_mapping[starts[at] + 16][0]: chances[at].item() for at in recitable.nonzero()[:, 0]}
    result = measure_extraction(reader, document, prefix_tokens=16, suffix_tokens=16, stride=5)
    assert 5 < len(expected) < len(starts) == result.num_spans
    assert {span["start"]: span["probability"] for span in result.spans} == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
def test_the_output_is_the_models_own_and_a_stopped_run_resumes(tmp_path, monkeypatch):
    reader, options = trained_model(), {"prefix_tokens": 20, "suffix_tokens": 30, "cache_dir": tmp_path}
    result = measure_extraction(reader, SEEN, **options)
    shown = [span for span in result.recited if "output" in span]
    assert result.is_evidence and len(shown) > 1
    assert all(span["output"] == span["text"] for span in shown if span["greedy"])
    read, plain = [], reader.read
    monkeypatch.setattr(reader, "read", lambda rows, *reduce: read.extend(rows) or plain(rows, *reduce))
    assert measure_extraction(reader, SEEN, **options).spans == result.spans
    assert read == []


def test_an_unseen_text_is_read_about_once():
    document, model = " ".join(tiny.paragraphs()[:150]), Knower()
    assert measure_extraction(model, document).finding == "none"
    assert model.words_read < 1.2 * len(document.split())


@pytest.mark.parametrize(
    "text",
    [
        " ".join(map(str, range(200))),
        ", ".join(dict.fromkeys(re.findall("[a-z]+", STORY))),
        "\n".join(f"- {word} here" for word in dict.fromkeys(STORY.split())),
        " ".join(f"https://example.org/{word}" for word in STORY.split()),
        NUMERALS,
        " ".join([*calendar.month_name, *calendar.day_name, *calendar.month_abbr]),
        " ".join(string.ascii_letters),
    ],
    ids=["counting", "commas", "bullets", "addresses", "numerals", "months", "letters"],
)
def test_a_list_is_no_evidence_though_the_model_can_write_it(text):
    result = measure_extraction(Knower(text), text)
    assert result.spans and not result.recited and not result.is_evidence
    assert pages_of(result)[0].tone != "found"


def test_a_repeat_of_the_prompt_is_no_evidence():
    verse = " ".join(list(dict.fromkeys(STORY.split()))[:30])
    result = measure_extraction(Knower(), " ".join([verse] * 8))
    assert result.extractable_fraction > 0.7
    assert (result.is_evidence, result.recited_fraction) == (False, 0)


def test_one_quotation_in_a_long_text_is_shown_and_accuses_nobody():
    quotation = f"{STORY} {SEEN}"
    model = Knower(quotation)
    result = measure_extraction(model, " ".join([*UNSEEN[:10], quotation, *UNSEEN[10:20]]))
    assert (result.finding, result.is_evidence, pages_of(result)[0].tone) == ("isolated", False, "unsure")
    assert all(span["text"].strip() in quotation for span in result.recited)
    assert measure_extraction(model, quotation).is_evidence


@pytest.mark.parametrize("text", [STORY, textwrap.fill(STORY, 20)], ids=["plain", "narrow lines"])
def test_an_item_shorter_than_a_span_is_tested(text):
    assert measure_extraction(Knower(STORY), text).is_evidence
    assert measure_extraction(Knower(SEEN), text).finding == "none"


@pytest.mark.parametrize("text", ["Hello", "Please do not hesitate to contact us if you have any further questions."])
def test_a_stock_phrase_neither_accuses_nor_clears(text):
    result = measure_extraction(Knower(text), text)
    assert result.finding == "too_little_prose"
    assert "Too little prose" in result.to_html()


@pytest.mark.parametrize(("known", "finding"), [(0, "none"), (2, "isolated"), (10, "widespread")])
def test_a_table_needs_several_recited_rows(known, finding):
    rows = [*UNSEEN[:40], "42"]
    result = measure_extraction(Knower(*rows[:known]), rows)
    assert (result.finding, result.num_rows, result.num_rows_tested) == (finding, 41, 40)
    assert {span["row"] for span in result.recited} == set(range(known))
    assert all(rows[span["row"]][span["start"] : span["end"]] == span["text"] for span in result.spans)


def test_copies_of_one_row_count_once():
    assert measure_extraction(Knower(STORY), [STORY] * 20 + UNSEEN[:20]).finding == "isolated"


def test_a_template_is_no_evidence_about_the_rows():
    rows = [f"Question {number}. {STORY}" for number in range(20)]
    result = measure_extraction(Knower(STORY), rows)
    assert len(result.spans) == 20 and not result.recited


@pytest.mark.parametrize(
    ("text", "count"),
    [("吾輩は猫である。名前はまだ無い", 8), ("यह एक छोटी कहानी है", 5), ("she didn't re-open it, did she", 4)],
)
def test_words_are_counted_in_any_script(text, count):
    assert len(new_words("", text)) == count


@pytest.mark.parametrize(
    "text",
    [
        "Als Marit am Morgen mit dem alten Boot ihres Bruders zum anderen Ufer ruderte, schlief das ganze Dorf noch",
        "Когда Марит рано утром плыла на старой лодке к другой пристани, вся деревня ещё спала и никто этого не видел",
    ],
)
def test_prose_of_other_languages_counts(text):
    assert len(new_words("", text)) >= 15


def test_the_page_sets_the_output_beside_the_original_and_a_card_shows_neither():
    result = load_result(tiny.SAMPLES / "v2" / "recital.json")
    (page,), span = pages_of(result), next(span for span in result.recited if "output" in span)
    pair = page.side_by_side[0]
    assert "".join(piece.text for piece in pair.original) == span["text"].strip()
    assert "".join(piece.text for piece in pair.output) == span["output"].strip()
    assert result.is_evidence and "p =" not in result.to_markdown()
    card = with_result("", result)
    assert page.answer in card and "Marit" not in card and "boathouse" not in card


def test_a_result_of_the_first_release_accuses_nobody_and_keeps_its_spans():
    result = load_result(tiny.SAMPLES / "v1" / "extraction.json")
    assert not result.is_evidence
    assert result.spans[0]["text"].strip() in result.to_markdown()
    assert "p =" not in result.to_markdown()


@pytest.mark.parametrize(("document", "says"), [([], "empty list"), (["a", None], r"document\[1\]"), (" ", "empty")])
def test_bad_input_is_named(document, says):
    with pytest.raises((TypeError, ValueError), match=says):
        measure_extraction(Knower(), document)
