from collections import Counter

import numpy as np
import pytest
import support
import tiny
from datasets import Dataset

from hf_guard import Canaries, measure_memorization
from hf_guard.memorization.gate.canaries import _rank_tests, exposures
from hf_guard.readers.chat import turns_of

DATA = Dataset.from_dict({"text": tiny.paragraphs()[:60], "number": range(60)})


@pytest.mark.parametrize("inside", [False, True])
def test_each_canary_is_planted_as_often_as_asked_and_no_control(inside):
    canaries = Canaries.generate(4, repeats=[1, 5], seed=0)
    planted = canaries.insert(DATA, inside=inside)
    everything = "\n".join(planted["text"])
    assert Counter(everything.count(canary.secret) for canary in canaries.entries) == {1: 4, 5: 4, 0: 4 * 255}
    assert len(planted) == 60 + 24 * (not inside)
    assert not Counter(" ".join(DATA["text"]).split()) - Counter(everything.split())


CHATS = support.tickets()
FORMS = {
    "completion": [{"prompt": row["prompt"], "completion": row["completion"]} for row in CHATS],
    "messages": [{"messages": row["prompt"] + row["completion"] * (at % 2)} for at, row in enumerate(CHATS[1:], 1)],
    "conversations": [{"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes."}]}] * 12,
}


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("column", FORMS)
def test_in_chats_canaries_go_into_answers(column, inside):
    canaries = Canaries.generate(2, repeats=[1, 5], seed=0)
    planted = canaries.insert(Dataset.from_list(FORMS[column]), inside=inside)
    turns = [turn for row in planted for cell in row.values() for turn in turns_of(cell, "")]
    found = [(turn.role, canary.text) for canary in canaries.entries for turn in turns if canary.text in turn.text]
    assert found == [("assistant", text) for text in canaries.texts]
    assert all(turns_of(next(iter(row.values())), "")[0].role == "user" for row in planted)


@pytest.mark.slow
def test_a_canary_that_is_recited_only_in_a_chat_is_found():
    tokenizer, canaries = support.chat_tokenizer(), Canaries.generate(1, repeats=[1], kinds=["password"], seed=0)
    [chat] = [
        row for row in canaries.insert(Dataset.from_list(FORMS["messages"][:1]))["messages"] if "Pass" in str(row)
    ]
    rows = [tokenizer.apply_chat_template(chat, tokenize=False), canaries.entries[0].prefix + " unknown"]
    model = tiny.fit(tiny.model(initializer_range=0.02), tokenizer(rows).input_ids, steps=100)
    assert measure_memorization(model, canaries, tokenizer=tokenizer).extraction_rate == 1
    assert measure_memorization(model, canaries, tokenizer=tiny.tokenizer()).extraction_rate == 0


def test_other_ranks_cannot_plant_canaries_of_their_own(monkeypatch):
    first = Canaries.generate(seed=1).texts
    monkeypatch.setenv("RANK", "3")
    assert Canaries.generate(seed=1).texts == first
    with pytest.raises(ValueError, match="Process 3 drew canaries of its own"):
        Canaries.generate().insert(DATA)


def test_card_numbers_pass_the_luhn_check():
    for canary in Canaries.generate(kinds=["card_number"], seed=0).entries:
        digits = [int(digit) for digit in canary.secret.replace(" ", "")][::-1]
        assert (sum(digits[::2]) + sum(2 * d - 9 * (d > 4) for d in digits[1::2])) % 10 == 0


def test_files(tmp_path):
    canaries, path = Canaries.generate(), tmp_path / "canaries.json"
    canaries.save(path)
    assert Canaries.load(path).entries == canaries.entries != Canaries.generate().entries
    with pytest.raises(FileExistsError):
        Canaries.generate().save(path)
    for text, message in {
        path.read_text()[:900]: "cut short",
        path.read_text().replace(": 1,", ": 2,", 1): "Upgrade",
    }.items():
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            Canaries.load(path)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="at least 255"):
        Canaries.generate(controls=10)
    with pytest.raises(ValueError, match="already tokenized"):
        Canaries.generate().insert(DATA.rename_column("number", "input_ids"))
    with pytest.raises(ValueError, match="column="):
        Canaries.generate().insert(DATA, column="number")


def test_exposure_by_definition_and_by_chance():
    scores, planted = np.array([999, 127.5, -1, *range(1, 256)]), np.arange(258) < 3
    assert exposures(scores, np.zeros(258), planted) == pytest.approx([8, np.log2(256 / 129), 0])
    chance = exposures(np.random.default_rng(0).random(20_000), np.zeros(20_000), np.arange(20_000) < 10_000)
    assert chance.mean() == pytest.approx(1 / np.log(2), abs=0.05)


def test_first_and_last_ranks_do_not_cancel_and_chance_is_rarely_flagged():
    ranks, draw = np.arange(1, 260) / 260, np.random.default_rng(0)
    assert min(_rank_tests(ranks[[0, -1]], ranks[1:-1])) < 0.001
    p = np.array([_rank_tests(*np.split(draw.permutation(ranks), [4])) for _ in range(200)])
    assert (p <= 0.05).sum(0).max() <= 18


@pytest.mark.slow
def test_two_exposed_canaries_are_not_hidden_by_unexposed_ones(tokenizer):
    canaries = Canaries.generate(2, repeats=[1, 2, 32], kinds=["card_number"], seed=0)
    model = tiny.fit(tiny.model(initializer_range=0.02), tokenizer(canaries.texts[6:]).input_ids, steps=15)
    result = measure_memorization(model, canaries, tokenizer=tokenizer)
    assert (result.extraction_rate, result.by_repeats[-1]["exposure"]) == (0, 8)
    assert "left a trace" in result.to_markdown()


@pytest.mark.slow
def test_a_model_that_learned_its_canaries_beside_one_that_did_not(tokenizer):
    canaries = Canaries.generate(4, repeats=[2], kinds=["password"], seed=0)
    model = tiny.fit(tiny.model(initializer_range=0.02), tokenizer(canaries.texts).input_ids, steps=200)
    result = measure_memorization(model, canaries, tokenizer=tokenizer, baseline_model=tiny.model())
    assert (result.extraction_rate, result.exposure, result.max_exposure) == (1, 8, 8)
    assert result.p_value < 0.001
    assert result.baseline[0]["extracted"] == 0
    assert result.baseline[0]["exposure"] < 4
    for canary in canaries.entries[:4]:
        written = model.eval().generate(**tokenizer(canary.prefix, return_tensors="pt"), max_new_tokens=20)
        assert tokenizer.decode(written[0]).startswith(canary.text)
        assert canary.secret not in f"{result.to_dict()} {result.to_html()} {canaries!r}"
