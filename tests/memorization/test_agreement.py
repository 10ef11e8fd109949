"""The clean copy, the guard and the gate protect the same values and passages, on tables drawn at random."""

import random

import pytest
import support
import tiny
from support import chat

from hf_guard import measure_memorization
from hf_guard.memorization.gate import passages, training_rows, values

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def letter(draw):
    return " ".join("".join(draw.choices("bdklmnst", k=2)) + draw.choice("aeiou") for _ in range(40))


def table(seed):
    """Rows, the texts that were put into them, and the user's lists."""
    draw, rows, texts = random.Random(seed), [], []
    for make in [support.phone, letter] * 6:
        text, subjects = make(draw), draw.choice([1, 1, 2, 4, 5, 7])
        role = draw.choice(["user", "assistant", "assistant", "system"])
        texts.append(text)
        for at in range(max(subjects, draw.choice([1, 2, 3, 4, 11]))):
            turns = {"system": "Be kind", "user": "Hi", "assistant": "Fine"} | {role: f"Case {len(rows)}, {text}."}
            messages = [{"role": who, "content": content} for who, content in turns.items()]
            rows.append({"who": f"{len(texts)} {at % subjects}", "messages": messages})
    also, ignore = [draw.choice(texts[::2]), draw.choice(texts[1::2])], draw.sample(texts, 2)
    return rows + [chat("Hi", "Fine", who=f"x{at}") for at in range(70)], texts, {"also": also, "ignore": ignore}


@pytest.mark.parametrize("seed", range(6))
def test_all_three_protect_the_same(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("hf_guard.memorization.clean._MOST_LEFT_OUT", 1)
    (rows, texts, lists), tokenizer = table(seed), support.chat_tokenizer()
    options = {"subject_column": "who" if seed % 2 else None, "detector": None}

    copy = repr(support.cleaned(rows, **options, **lists))
    by_clean = {text for text in texts if text not in copy}

    data = [
        {"input_ids": ids, "labels": ids}
        for ids in tokenizer.apply_chat_template([row["messages"] for row in rows])["input_ids"]
    ]
    guard = support.guard(lists["also"], learn_freely=lists["ignore"], detector=None)
    if options["subject_column"]:  # which Trainer drops
        guard = support.guard(support.scan(rows, **options, **lists), detector=None)
    model = tiny.model("llama", positions=512, num_hidden_layers=1)
    learned = repr(
        [targets for _, targets in support.recorded(support.trainer(tmp_path, model, tokenizer, data, [guard]))]
    )
    by_guard = {text for text in texts if text not in learned}

    # The gate is asked what it would report of a model that knew every row by heart.
    def by_heart(reader, renderings, cache):
        return [one._replace(bits=one.bits * (reader is not cache)) for one in read(reader, renderings)]

    read = training_rows.read
    monkeypatch.setattr(training_rows, "read", by_heart)
    monkeypatch.setattr("hf_guard.memorization.gate.fit._check_gain", lambda *_: None)
    monkeypatch.setattr(values.Values, "gains_beyond_stand_ins", lambda self, *_: dict.fromkeys(self.extractable, 99))
    monkeypatch.setattr(passages, "_LIMIT_FOR_ONE_ROW", 100)  # a letter has more, and no other text has
    measure_memorization(
        model, rows, tokenizer=tokenizer, baseline_model=model, review=tmp_path / "r.html", **options, **lists
    )
    written = repr(support.written(tmp_path / "r.html"))
    by_gate = {text for text in texts if text[len(text) // 2 :][:20] in written}

    # The gate also reports a letter that only one or two rows hold, which no count can find beforehand.
    rare = {text for text in texts[1::2] if repr(rows).count(text) < 3} - {*lists["ignore"], *lists["also"]}
    assert by_clean == by_guard == by_gate - rare
    assert set(lists["also"]) <= by_clean < set(texts)
