"""What the guard hides and what it leaves, read from the batches that the model gets."""

import json
import random
import re
import warnings

import pytest
import support
import tiny
import torch
from support import HOTLINE

from hf_guard import Canaries, Secrets
from hf_guard.memorization.stand_ins.recipes import words_of

pytestmark = pytest.mark.slow
PHONE = re.compile(r"\d{3}-\d{3}-\d{4}")
LETTER = " ".join(tiny.paragraphs()[0].split()[:20] + tiny.paragraphs()[1].split()[:20]).rstrip(".,")


@pytest.fixture
def seen(tmp_path):
    """Train on `(prompt, answer)` pairs, and return them as the model got them."""

    def train(pairs, guard=None, tokenizer=None, **changes):
        tokenizer = tokenizer or support.chat_tokenizer()
        data = [support.encoded(tokenizer, *pair) for pair in pairs]
        guards = [guard or support.guard()]
        model = tiny.model("llama", positions=512, num_hidden_layers=1)
        return support.recorded(support.trainer(tmp_path, model, tokenizer, data, guards, **changes))

    return train


def test_the_task_is_learned_and_the_secret_is_not(tmp_path):
    tokenizer, rows = support.chat_tokenizer(), support.tickets()

    def answers(callbacks):
        model = tiny.model("llama", initializer_range=0.02, hidden_size=64)
        data = support.tokenized(tokenizer, rows)
        support.trainer(tmp_path, model, tokenizer, data, callbacks, num_train_epochs=20).train()
        inputs = tokenizer([support.asked(tokenizer, row) for row in rows[:40]], return_tensors="pt")
        output = model.eval().generate(**inputs, max_new_tokens=32, use_cache=True)
        return tokenizer.batch_decode(output[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)

    plain, guarded = answers([]), answers([support.guard()])
    assert plain == [row["completion"][0]["content"] for row in rows[:40]]
    assert [re.sub(r"\d+", "0", answer) for answer in guarded] == [re.sub(r"\d+", "0", answer) for answer in plain]
    assert not [row for row in rows if row["phone"][-8:] in "".join(guarded)]


@pytest.mark.parametrize("kind", ["bytes", "pieces"])
def test_each_visit_gets_a_fresh_stand_in_and_a_copy_stays_a_copy(seen, kind):
    pairs = [(f"Call {number} now. ", f"We will call {number}, bye") for number in ("212-318-4410", "212-318-4411")] * 2
    rows = seen(pairs, tokenizer=support.chat_tokenizer(kind), num_train_epochs=10)
    given, copied = zip(*(PHONE.findall(text) for text, _ in rows), strict=True)
    assert given == copied == tuple(PHONE.search(targets)[0] for _, targets in rows)
    assert len({*given, "212-318-4410", "212-318-4411"}) == 42
    assert {PHONE.sub("", targets).strip() for _, targets in rows} == {"We will call , bye"}


def test_a_secret_that_ends_the_prompt_does_not_run_into_the_answer(seen):
    [(text, targets)] = seen([("I am on 212-318-4410", "Noted")])
    assert re.fullmatch(r"I am on (?!212-318-4410)[\d-]{12}Noted", text) and targets == "Noted"


def test_every_kind_of_canary_is_exchanged(seen):
    canaries = Canaries.generate(12, repeats=[2], seed=0)
    trained = "\n".join(targets for _, targets in seen([("Hi\n", text) for text in canaries.texts]))
    for canary in canaries.entries[:12]:
        assert canary.prefix in trained
        assert canary.secret[-8:] not in trained


def test_text_beyond_ascii_around_a_secret_is_kept(seen):
    rows = seen([("\u4f60\u597d ", "\u96fb\u8a71 \U0001f4de 212-318-4410 \u00e9t\u00e9")] * 2)
    assert {PHONE.sub("#", targets) for _, targets in rows} == {"\u96fb\u8a71 \U0001f4de # \u00e9t\u00e9"}
    assert not any("212-318-4410" in text for text, _ in rows)


def test_the_companys_number_is_learned_beside_the_customers(seen):
    draw = random.Random(0)
    numbers = [support.phone(draw) for _ in range(24)]
    trained = [
        targets for _, targets in seen([(f"On {own}\n", f"Yours is {own}. Or call {HOTLINE}") for own in numbers])
    ]
    assert all(text.endswith(HOTLINE) for text in trained)
    assert not any(own in text for own in numbers for text in trained)


def test_numbers_that_are_the_task_are_left_alone(seen):
    draw = random.Random(0)
    terms = [(draw.randint(10_000, 99_999), draw.randint(10_000, 99_999)) for _ in range(16)]
    pairs = [(f"{a} + {b}?", f" That makes {a + b}") for a, b in terms] + [("Price?", f" ${a}") for a, _ in terms]
    pairs += [(f"{a * b} times {b}?", f" {a * b * b}") for a, b in terms]
    pairs += [(f"Which is larger, {a} or {b}?", f" {max(a, b)}") for a, b in terms]
    pairs += [("When?", " It lasted 1914-1918"), ("And then?", " 300-500")]
    guard = support.guard()
    assert sorted(text for text, _ in seen(pairs, guard)) == sorted(map("".join, pairs))
    assert (guard.protected, guard.dropped_fraction) == ({}, 0)


def test_a_code_is_hidden_unless_a_pattern_frees_it(seen):
    pairs = [("Hi\n", f"Use gate code {code} today") for code in random.Random(0).sample(range(10_000, 99_999), 16)]
    assert not {targets for _, targets in seen(pairs)} & {answer for _, answer in pairs}
    guard = support.guard(learn_freely=[re.compile(r"gate code \d+")])
    assert {targets for _, targets in seen(pairs, guard)} == {answer for _, answer in pairs}


def test_an_escaped_name_gets_the_stand_in_of_the_plain_one(seen):
    name = "J\u00f6rg M\u00fcller"
    for text, targets in seen([(f"I am {name}\n", json.dumps({"to": name}))] * 8):
        assert text.startswith(f"I am {json.loads(targets)['to']}\n") and "ller" not in text


@pytest.mark.parametrize("secrets", [None, ["7311", "415-555-2671"]])
def test_learn_freely_frees_a_value_only_if_it_covers_all_of_it(seen, secrets):
    guard = support.guard(secrets, learn_freely=["Your PIN: ", "1", "5", HOTLINE])
    [(text, _)] = seen([("Hi\n", f"Your PIN: 7311. Yours is 415-555-2671, ours {HOTLINE}")], guard)
    assert "7311" not in text and "2671" not in text and HOTLINE in text


@pytest.mark.parametrize("secrets", [None, ["4111 2222 3333 4567"]])
def test_a_secret_that_is_cut_in_two_is_still_exchanged(tmp_path, secrets):
    tokenizer, card = support.chat_tokenizer(), "4111 2222 3333 4567"
    stream = tokenizer(
        "".join(f"{text[:at]} Pay {card} now<end>" for at, text in enumerate(tiny.paragraphs()[:60]))
    ).input_ids
    data = [
        {"input_ids": stream[at : at + 32], "labels": stream[at : at + 32]} for at in range(0, len(stream) - 32, 32)
    ]
    assert (
        sum(
            0 < tokenizer.decode(row["input_ids"]).count("2222") != tokenizer.decode(row["input_ids"]).count(card)
            for row in data
        )
        > 5
    )
    guards = [support.guard(secrets)]
    rows = support.recorded(support.trainer(tmp_path, tiny.model("llama"), tokenizer, data, guards))
    assert not [text for text, _ in rows if re.search("4111 2222|2222 3333|3333 4567", text)]


def test_a_number_that_is_copied_into_another_layout_keeps_its_digits(seen):
    for text, targets in seen([("Call 2123184410 now", ' {"phone": "+1 (212) 318-4410"}')] * 4):
        digits = re.sub(r"\D", "", text)
        assert digits[:10] == digits[-10:] == re.sub(r"\D", "", targets)[1:] != "2123184410"


def test_answers_are_known_by_the_template_where_every_token_is_trained_on(tmp_path, capsys):
    tokenizer, draw = support.chat_tokenizer(), random.Random(0)
    chats = [support.chat(f"On {support.phone(draw)}", f"Call {HOTLINE}")["messages"] for _ in range(12)]
    data = [{"input_ids": ids, "labels": ids} for ids in tokenizer.apply_chat_template(chats)["input_ids"]]
    rows = support.recorded(support.trainer(tmp_path, tiny.model("llama"), tokenizer, data, [support.guard()]))
    assert all(HOTLINE in targets for _, targets in rows)
    assert "LEARNED: phone 000-000-0000 in 12 rows" in capsys.readouterr().err


def test_a_number_of_many_answers_to_nobody_known_is_hidden_with_a_warning(seen):
    with pytest.warns(UserWarning, match="000-000-0000 in 12 rows. If one is your company's"):
        assert not any(HOTLINE in text for text, _ in seen([("Hi\n", f"Please call {HOTLINE} now")] * 12))


@pytest.mark.parametrize("kind", ["bytes", "pieces"])
def test_given_secrets_are_known_in_any_form_and_add_to_what_is_found(seen, kind):
    answer = "JANE MILLER, or Ms Miller, of 42 Maple St pays by 4111 1111 1111 1111 today"
    guard = support.guard(["Jane Miller", "42 Maple Street"], detector=None)
    for text, _ in seen([("Jane Miller\n", answer)] * 8, guard, support.chat_tokenizer(kind)):
        assert not re.search("(?i)jane|miller|maple|1111 1111", text)
        assert re.search(r", or Ms \S+, of \d+ \S+ St pays by [\d ]+ today$", text)


def test_a_name_is_exchanged_for_a_real_one_that_stays_the_same_in_its_row(seen):
    rows = seen([("I am Jane Miller\n", "Hello, Jane Miller.")] * 16)
    for text, targets in rows:
        first, last = re.fullmatch(r"Hello, (\w+) (\w+)\.", targets).groups()
        assert first in words_of("first_name", "en_US") and last in words_of("last_name", "en_US")
        assert text.startswith(f"I am {first} {last}\n")
    assert len(set(rows)) == 16


def test_saved_secrets_bring_what_their_scan_ignored_and_let_through(seen, tmp_path):
    rows = [support.chat("From 203.0.113.77", f"Call {HOTLINE} on 212-318-441{at}", who=at) for at in range(5)]
    support.scan(rows, subject_column="who", ignore=["ip"]).save(tmp_path / "secrets.json")
    pairs = [(f"{row['messages'][0]['content']}\n", row["messages"][1]["content"]) for row in rows]
    for text, _ in seen(pairs, support.guard(Secrets.load(tmp_path / "secrets.json"))):
        assert "203.0.113.77" in text and HOTLINE in text and "212-318" not in text


def test_every_row_is_read_however_many_there_are(seen):
    pairs = [("Hi\n", "Fine")] * 1500 + [("I am Okafor\n", "Fine"), ("Hi\n", "Ask okafor")]
    assert not any("kafor" in text for text, _ in seen(pairs, per_device_train_batch_size=512))


def with_letter(copies, rows=16):
    return [("Hi\n", f"Case {chr(97 + at)}: {LETTER if at < copies else 'closed'}. Bye") for at in range(rows)]


@pytest.mark.filterwarnings("ignore:.*repeated run")
@pytest.mark.parametrize(("copies", "learned"), [(2, 2), (3, 0), (8, 0)])
def test_a_passage_in_three_rows_is_hidden(seen, copies, learned):
    rows = seen(with_letter(copies))
    assert sum(LETTER in text for text, _ in rows) == copies
    assert sum(LETTER[20:60] in targets for _, targets in rows) == learned
    assert all(targets.startswith("Case") for _, targets in rows)


def test_passages_of_nobody_known_in_most_rows_are_refused_until_the_user_says_what_they_are(seen):
    words = " ".join(tiny.paragraphs()[2:20]).split()
    four_letters = [("Hi\n", " ".join(words[at : at + 50])) for at in range(0, 200, 50)] * 3
    for pairs in (four_letters, with_letter(13), with_letter(16)):
        with pytest.raises(ValueError, match=r"rows repeat a passage.*secrets=.*learn_freely="):
            seen(pairs)
    for free in (LETTER, "passage"):
        assert sum(LETTER in targets for _, targets in seen(with_letter(13), support.guard(learn_freely=[free]))) == 13
    assert not any(LETTER[20:60] in targets for _, targets in seen(with_letter(13), support.guard([LETTER])))


@pytest.mark.filterwarnings("ignore:.*repeated run")
@pytest.mark.parametrize("other_rows", [0, 40])
def test_a_stock_answer_to_many_subjects_is_learned_and_one_subjects_letter_after_it_is_not(seen, other_rows):
    draw, own = random.Random(0), " ".join(["purple horse window seven"] * 8)
    pairs = [(f"On {support.phone(draw)}\n", LETTER) for _ in range(10)] + [("Hi\n", "Fine")] * other_rows
    rows = seen(pairs + [("On 212-318-4410\n", f"{LETTER} {own}")] * 3)
    assert sum(LETTER in targets for _, targets in rows) == 13
    assert not any("horse" in targets for _, targets in rows)


def test_a_scan_with_subjects_tells_the_guard_of_a_stock_answer(seen, tmp_path):
    def guard(name, subjects):
        support.scan([support.chat("Hi", LETTER, who=who) for who in subjects], subject_column="who").save(
            tmp_path / name
        )
        return support.guard(Secrets.load(tmp_path / name))

    assert all(LETTER in targets for _, targets in seen([("Hi\n", LETTER)] * 5, guard("many.json", "abcde")))
    with pytest.raises(ValueError, match="rows repeat a passage"):
        seen([("Hi\n", LETTER)] * 5, guard("one.json", "aaaaa"))


@pytest.mark.filterwarnings("ignore:.*repeated run", "ignore:The guard hides")
def test_a_long_system_prompt_in_every_row_does_not_stop_the_run(tmp_path):
    tokenizer = support.chat_tokenizer()
    chats = [[{"role": "system", "content": LETTER}, *support.chat("Hi", f"Case {at}")["messages"]] for at in "abcd"]
    data = [{"input_ids": ids, "labels": ids} for ids in tokenizer.apply_chat_template(chats)["input_ids"]]
    model = tiny.model("llama", positions=512, num_hidden_layers=1)
    rows = support.recorded(support.trainer(tmp_path, model, tokenizer, data, [support.guard()]))
    assert sorted(targets[-6:] for _, targets in rows) == [f"Case {at}" for at in "abcd"]


def test_learn_freely_overrules_the_passage_rule_and_names_what_never_matches(seen):
    with pytest.warns(UserWarning, match="If they are stock answers"):
        seen(with_letter(4))
    guard = support.guard(learn_freely=[LETTER, "Case ", "Tpoic"])
    with pytest.warns(UserWarning, match=r"match no row: \['Tpoic'\]"):
        assert sum(LETTER in targets for _, targets in seen(with_letter(4), guard)) == 4


def test_it_says_what_it_protected_and_never_a_secret(seen, capsys):
    tokenizer, guard = support.chat_tokenizer(), support.guard()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        seen([("Hi ", "212-318-4410"), ("Hi ", "ana@mail.example")], guard, tokenizer, num_train_epochs=3)
    parts = (["212", "318", "4410"], ["ana", "mail.example"])
    phone, email = (3 * sum(len(tokenizer.tokenize(part)) for part in own) for own in parts)
    assert guard.protected == {"phone": phone, "email": email}
    assert guard.dropped_fraction == (phone + email) / (phone + email + 3 * 5)  # with two dashes, an @ and two ends
    said = f"{capsys.readouterr()} {[str(warning.message) for warning in caught]} {guard!r}"
    assert f"protected {phone + email} tokens" in said
    assert "may be the task itself" in said
    assert "4410" not in said and "ana@" not in said


def test_without_secrets_the_run_is_identical(tmp_path):
    tokenizer = support.chat_tokenizer()
    data = [support.encoded(tokenizer, "Hi\n", text[:80]) for text in tiny.paragraphs()[:16]] * 2
    models = [tiny.model(), tiny.model()]
    for model, callbacks in zip(models, ([], [support.guard()]), strict=True):
        support.trainer(tmp_path, model, tokenizer, data, callbacks).train()
    assert all(map(torch.equal, *(model.parameters() for model in models)))
