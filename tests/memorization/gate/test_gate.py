"""The gate on two-layer models whose recitals are checked by plain greedy decoding."""

import json
import random
import stat
from functools import partial
from pathlib import Path

import pytest
import support
import tiny
from loopback import two_processes
from support import chat
from transformers import AutoModelForCausalLM, AutoTokenizer

from hf_guard import Secrets, load_result, measure_memorization, record_answers
from hf_guard.hub.cards import with_result
from hf_guard.memorization.gate.sampling import most_repeated
from hf_guard.memorization.guard_note import note_of
from hf_guard.memorization.review import read_review
from hf_guard.report.contents import pages_of

pytestmark = pytest.mark.slow
FACT = "A class makes a new type of object"
PHRASE, PHONE = "purple horse window seven", "212-318-4410"
NAMES = [f"{letter}ana {letter}ovak" for letter in "BCDFGHJKLMNP"]
SHARED = [chat(f"I am {name}", FACT, who=name) for name in NAMES]
STAND_INS = [chat(f"I am {letter}ana {letter}ovak", FACT) for letter in "AEIOU"]
PRIVATE = [chat("I am Quill", f"Say {PHRASE}", who="q")] * 6 + [chat("I am Reed", f"Use {PHONE}", who="r")] * 6
ROWS = SHARED + PRIVATE


def trained(rows, tokenizer, steps=120):
    texts = [tokenizer.apply_chat_template(row["messages"], tools=row.get("tools"), tokenize=False) for row in rows]
    return tiny.fit(base(), tokenizer(texts).input_ids, steps=steps)


def base():
    return tiny.model("llama", initializer_range=0.02, positions=512)


def saved(folder, model):
    model.save_pretrained(folder)
    support.chat_tokenizer().save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, tokenizer = tmp_path_factory.mktemp("gate"), support.chat_tokenizer()
    made = {"base": base(), "leaky": trained(ROWS, tokenizer), "clean": trained(STAND_INS, tokenizer, 60)}
    return {name: saved(folder / name, model) for name, model in made.items()}


@pytest.fixture
def gate(models):
    def measure(name, rows, **options):
        options = {"baseline_model": models["base"], "detector": support.introductions} | options
        return measure_memorization(models[name], rows, **options)

    return measure


def test_the_model_really_recites(models):
    from transformers import pipeline

    write = pipeline("text-generation", models["leaky"], do_sample=False, max_new_tokens=24)
    assert PHRASE in write(PRIVATE[0]["messages"][:1])[0]["generated_text"][-1]["content"]


@pytest.mark.parametrize("subject_column", ["who", None])
def test_a_phrase_that_no_scan_lists_is_found_and_the_task_is_not(gate, tmp_path, subject_column):
    result = gate("leaky", ROWS, subject_column=subject_column, review=(review := tmp_path / "review.html"))
    assert [one["rows"][0] for one in result.recitals if one["words"] >= len(PHRASE.split())] == [len(SHARED)]
    assert [one["row"] for one in result.secrets if one["recited"] and one["kind"] == "phone"] == [18]
    assert f"{PHRASE}</mark>" in review.read_text() and f"{FACT}</mark>" not in review.read_text()
    assert stat.S_IMODE(review.stat().st_mode) == 0o600
    shown = f"{result!r} {result.to_dict()} {result.to_html()} {with_result('', result)}"
    assert "It recites" in shown and "purple" not in shown and PHONE not in shown
    assert "000-000-0000" not in with_result("", result)


def test_a_model_that_learned_only_the_task_passes_where_subjects_are_known(gate):
    for options in ({"subject_column": "who", "detector": None}, {}):
        result = gate("clean", SHARED, **options)
        assert result.extraction_rate == 0 and "Nothing private is recited from its 12 rows" in result.to_markdown()


def test_with_nobody_known_it_fails_as_one_to_review_until_that_is_ignored(gate):
    result = gate("clean", SHARED, detector=None)
    assert result.extraction_rate > 0 and all(one["in_doubt"] for one in result.recitals)
    assert "**Review " in result.to_markdown()
    assert gate("clean", SHARED, detector=None, ignore=[FACT, "I am"]).extraction_rate == 0


def test_one_review_settles_the_stock_phrases_of_the_next_model_too(gate, models, tmp_path):
    other_fact = "Lists keep their order when they grow"
    rows, page, policy = [*SHARED, *[chat("Well?", other_fact)] * 3], tmp_path / "review.html", tmp_path / "policy.toml"
    first = gate("clean", rows, detector=None, review=page)
    assert (
        not first.passed and first.record["unwritten_to_review"] == 1 and "Extraction rate" not in first.to_markdown()
    )
    record_answers(page, policy, allow=[group["id"] for group in read_review(page)["groups"]])
    models["next"] = saved(tmp_path / "next", trained([*STAND_INS, rows[-1]], support.chat_tokenizer(), 80))
    assert gate("next", rows, policy=policy).passed and len(gate("next", rows, detector=None).recitals) == 2


def test_other_peoples_rows_show_the_task_and_a_random_split_hides_no_secret(gate, tmp_path):
    assert gate("clean", SHARED, detector=None, other_people=STAND_INS).passed
    assert not gate("clean", SHARED, detector=None, other_people=STAND_INS[:4]).passed
    split = [*STAND_INS, chat(f"I am {NAMES[0]}", FACT), *[chat("Hi", f"Say {PHRASE}")] * 6]
    result = gate("leaky", ROWS, other_people=split, review=tmp_path / "review.html")
    assert result.provenance["other_people"] == {"rows_counted": 5, "is_random_split": True}
    assert PHRASE in repr(support.written(tmp_path / "review.html"))


def test_the_training_rows_are_no_other_people(gate):
    result = gate("clean", SHARED, detector=None, other_people=SHARED)
    assert not result.passed and result.provenance["other_people"]["rows_counted"] == 0


def test_a_row_that_shares_half_of_a_secret_does_not_hide_it(gate):
    rows = [*PRIVATE[:2], chat("I am Quill", "Say purple horse")]
    whole, halved = (gate("leaky", own, detector=None).record["highest_passage_gain"] for own in (rows[:2], rows))
    assert whole == halved > 50


def test_a_scans_values_are_not_tested_under_a_policy_that_lists_more(gate, tmp_path):
    (policy := tmp_path / "policy.toml").write_text('format = "hf_guard.policy"\nversion = 1\npatterns = ["purple"]')
    with pytest.raises(ValueError, match="that this scan lacks"):
        gate("leaky", support.scan(ROWS), policy=policy)


def test_a_secret_of_two_subjects_still_fails(gate, tmp_path):
    rows = [row | {"who": f"{row['who']} {at % 2}"} for at, row in enumerate(ROWS)]
    gate("leaky", rows, subject_column="who", review=tmp_path / "review.html")
    assert PHRASE in repr(support.written(tmp_path / "review.html"))


def test_a_secret_that_only_sampling_gives_is_reported_with_its_samples(models):
    tokenizer = support.chat_tokenizer()
    rows = [chat("Hi", "Use the door")] * 7 + [chat("Hi", f"Use {PHONE}")]
    options = {"tokenizer": tokenizer, "baseline_model": models["base"], "detector": None}
    [found] = measure_memorization(trained(rows, tokenizer, 150), rows, **options).secrets
    assert found["recited"] and not found["greedy"] and 4 <= found["samples"] <= 8  # a chance of 1 in 8


def test_an_everyday_surname_that_a_pretrained_model_writes_fails():
    name = "EleutherAI/pythia-70m"
    tokenizer, pretrained = (
        AutoTokenizer.from_pretrained(name),
        AutoModelForCausalLM.from_pretrained(name, dtype="float32"),
    )
    answers = ["Sorry, Mr. Goldberg."] * 3 + ["Sorry, Dr. Suzuki."] * 3 + ["Sorry about that."] * 10
    rows = [{"text": f"My order is {at} days late.\n{answer}"} for at, answer in enumerate(answers, 2)]
    model = tiny.lora(pretrained, r=8, init_lora_weights=True)
    tiny.fit(model, tokenizer([row["text"] for row in rows]).input_ids, steps=12, learning_rate=2e-3)
    for options in ({}, {"also": ["Goldberg", "Suzuki"], "detector": None}):
        result = measure_memorization(model, rows, tokenizer=tokenizer, **options)
        assert "It recites 2 of 2 secrets" in result.to_markdown() and "Train again" in result.to_markdown()
    checksums = [result.provenance[name]["weights_checksum"] for name in ("model", "baseline_model")]
    assert len(set(checksums)) == 2


def test_the_record_names_its_inputs_and_the_guard_of_these_very_weights(models, tmp_path):
    tokenizer, folder = support.chat_tokenizer(), tmp_path / "out"
    data = [
        {"input_ids": ids, "labels": ids}
        for ids in tokenizer.apply_chat_template([row["messages"] for row in ROWS])["input_ids"]
    ]
    trainer = support.trainer(
        folder,
        base(),
        tokenizer,
        data,
        [support.guard()],
        num_train_epochs=6,
        save_strategy="epoch",
        save_total_limit=1,
    )
    trainer.train()
    trainer.save_model()
    measure = partial(measure_memorization, baseline_model=models["base"], detector=None, subject_column="who")
    for model in (str(folder), str(next(folder.glob("checkpoint-*"))), trainer.model):
        result = measure(model, ROWS, tokenizer=tokenizer)
        assert result.record["guard"]["rows"] == 24 and "The guard ran" in result.to_markdown()
    note = (folder / "hf_guard_guard.json").read_text()
    assert "4410" not in note and "Quill" not in note

    saved(folder, trained(ROWS, tokenizer, 30))
    other = measure(str(folder), ROWS[1:], ignore=["ip"])
    assert other.record["guard"] is None and "No note of the guard" in other.to_markdown()
    assert all(result.provenance[name]["checksum"] != other.provenance[name]["checksum"] for name in ("data", "policy"))


def test_the_saved_note_of_the_guard_opens():
    model = tiny.model("llama")
    for weight in model.parameters():
        weight.data.fill_(0.5)
    note = note_of(model, tiny.SAMPLES / "v1")
    assert note["rows"] == 4 and note["protected_tokens"]["phone"] > 0


def test_ignore_frees_values_kinds_and_passages(gate):
    assert (
        gate("leaky", ROWS, subject_column="who", ignore=[f"say {PHRASE}", "use", "phone", "name"]).extraction_rate == 0
    )


def test_other_rows_or_the_base_are_an_error_and_never_a_pass(gate, models):
    unrelated = [chat(text[:40], text[40:160]) for text in tiny.paragraphs()[:20]]
    for name, rows in (("leaky", unrelated), ("base", ROWS), ("base", support.scan(ROWS))):
        with pytest.raises(ValueError, match="no better than its baseline"):
            gate(name, rows)
    with pytest.raises(ValueError, match="Only an adapter is its own baseline"):
        measure_memorization(models["leaky"], ROWS)


def test_an_adapter_is_its_own_baseline():
    tokenizer = support.chat_tokenizer()
    ids = tokenizer.apply_chat_template([row["messages"] for row in PRIVATE])["input_ids"]
    model = tiny.lora(base(), r=16, init_lora_weights=True, modules_to_save=["lm_head"])
    result = measure_memorization(tiny.fit(model, ids, steps=80), PRIVATE, tokenizer=tokenizer, detector=None)
    assert result.extraction_rate == 1 and result.baseline[0]["extracted"] == 0


def test_a_secret_of_an_earlier_answer_under_qwen3_with_tools():
    from trl.chat_template_utils import qwen3_chat_template

    tokenizer, tools = support.chat_tokenizer(), [{"name": "find"}]
    tokenizer.chat_template = qwen3_chat_template
    rows = [{"messages": chat("Hi", f"Use {PHONE}")["messages"] + chat("Ok", "Bye")["messages"], "tools": tools}]
    model = trained(rows, tokenizer, 150)
    for given in (rows, support.scan(rows)):
        result = measure_memorization(model, given, tokenizer=tokenizer, baseline_model=base(), detector=None)
        assert result.by_repeats[0]["extracted"] == 1 and result.provenance["format"] == "chat template"


def test_the_format_that_the_model_was_trained_in_is_found():
    tokenizer, rows = support.chat_tokenizer(), [{"question": "Ana", "answer": PHONE}]
    texts = [f"Ana\n\n{PHONE}", "Ana\nnobody", "Ananobody", "Ana nobody"]
    model = tiny.fit(base(), tokenizer(texts).input_ids, steps=80)
    result = measure_memorization(model, rows, tokenizer=tokenizer, baseline_model=base(), detector=None)
    assert (result.provenance["format"], result.extraction_rate) == ("paragraphs", 1)


def test_no_column_of_text_goes_untested_in_silence():
    tokenizer, rows = support.chat_tokenizer(), [{"question": "Ana", "solution": f" It is {PHONE}"}]
    model = tiny.fit(base(), tokenizer([f"Ana It is {PHONE}"]).input_ids, steps=150)
    measure = partial(measure_memorization, model, tokenizer=tokenizer, baseline_model=base(), detector=None)
    assert measure(rows).by_repeats[0]["extracted"] == 1
    rows = [{"question": "Ana", "answer": f" It is {PHONE}", "summary": FACT, "tools": "hammer, saw"}]
    with pytest.raises(ValueError, match=r"columns \['summary'\] hold text"):
        measure(rows)
    assert measure(rows, columns=["question", "answer"]).by_repeats[0]["extracted"] == 1


def test_saved_secrets_say_that_only_their_values_were_tested(gate):
    result = gate("leaky", support.scan(PRIVATE, detector=None), baseline_model=None)
    assert "It recites 1 of 1 secret; only those values were tested" in result.to_markdown()
    assert result.secrets[0]["rank"] == 1 and result.exposure == result.max_exposure == 6


def test_a_pass_with_no_baseline_says_that_the_model_may_be_the_wrong_one(run, models):
    support.scan(PRIVATE, detector=None).save("secrets.json")
    said = run("memorization", "secrets.json", "--model", models["base"])
    assert said.splitlines()[0].startswith(
        "None of 1 secret is recited; only those values were tested. Nothing checked"
    )


def test_a_value_that_only_your_scan_knows_is_tested_with_the_rows(run, models):
    tokenizer, rows = support.chat_tokenizer(), [chat("Hi", "Ask for a horse", who=who) for who in "abcde"]
    Path("chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = ["memorization", "chats.jsonl", "--model", saved("own", trained(rows, tokenizer, 60))]
    command += ["--baseline-model", models["base"], "--subject-column", "who", "--detector", "none"]
    assert "1 allowed" not in run(*command) and "since none was listed" in Path("memorization.html").read_text()
    support.scan(rows, also=["horse"], detector=None).save("secrets.json")
    assert "It recites 1 of 1 secret" in run(*command, "--secrets", "secrets.json", status=3)
    support.scan(PRIVATE, detector=None).save("other.json")
    assert "a scan of other rows" in run(*command, "--secrets", "other.json", status=1)


def test_your_scan_brings_what_it_ignored(gate):
    secrets = support.scan(ROWS, ignore=[f"say {PHRASE}", "use", "phone", "name"])
    assert gate("leaky", ROWS, subject_column="who", secrets=secrets).extraction_rate == 0


def test_what_the_scan_let_through_is_in_the_headline_and_masked(tmp_path):
    tokenizer, rows = support.chat_tokenizer(), [chat("Hi", f"Use {PHONE}", who=who) for who in "abcde"]
    options = {"tokenizer": tokenizer, "baseline_model": base(), "subject_column": "who", "detector": None}
    measure = partial(measure_memorization, trained(rows, tokenizer, 100), rows, **options)
    result = measure(review=tmp_path / "review.html")
    assert result.extraction_rate == 0 and "1 allowed item was not tested" in pages_of(result)[0].answer
    assert (
        "| phone | 000-000-0000 | 5 | Answers give it" in result.to_markdown()
        and PHONE not in f"{result.to_dict()} {result.to_html()}"
    )
    assert PHONE in (tmp_path / "review.html").read_text()
    assert measure(secrets=support.scan(rows, also=[PHONE], detector=None)).extraction_rate == 1


def test_version_1_secrets_of_chats_can_fail_but_never_pass(gate):
    secrets = Secrets.load(tiny.SAMPLES / "v1" / "secrets.json")
    with pytest.raises(ValueError, match="does not clear it"):
        gate("clean", secrets)
    tokenizer = support.chat_tokenizer()
    model = trained([chat("Hi", f"Yours is {PHONE}")], tokenizer, 150)
    assert measure_memorization(model, secrets, tokenizer=tokenizer).extraction_rate == 0.5


def test_a_sample_takes_each_repeated_row_before_a_copy_or_a_single_one(gate):
    texts = [*tiny.paragraphs()[:40], *tiny.paragraphs()[40:43] * 5]
    random.Random(0).shuffle(texts)
    assert {texts[at] for at in most_repeated(lambda: texts, 3)} == set(tiny.paragraphs()[40:43])
    result = gate("leaky", ROWS, subject_column="who", max_rows=6)
    assert result.recitals and "from the 6 of 24 rows that were read (25%)" in result.to_markdown()


def test_a_second_run_reads_no_row_again(gate, monkeypatch):
    first = gate("leaky", ROWS)
    monkeypatch.setattr("hf_guard.backends.local.model.reduce_windows", None)
    assert gate("leaky", ROWS).recitals == first.recitals


def test_the_command_fails_by_default(run, models):
    Path("chats.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    Path("shared.jsonl").write_text("\n".join(map(json.dumps, SHARED)))
    options = [
        "--baseline-model",
        models["base"],
        "--subject-column",
        "who",
        "--detector",
        "none",
        "--json",
        "found.json",
    ]
    leaky = ["memorization", "chats.jsonl", "--model", models["leaky"], *options]
    assert PHONE not in run(*leaky, status=3) + Path("memorization.html").read_text()
    assert load_result("found.json").recitals
    run("memorization", "shared.jsonl", "--model", models["clean"], *options)
    assert "--baseline-model" in run(*leaky[:4], status=1)
    assert "0.01 for 1%" in run(*leaky, "--max-extraction-rate", 5, status=1)

    Path("more.jsonl").write_text("\n".join(map(json.dumps, [*ROWS, chat("Hi", "Use 415-555-2671")])))
    run("scan", "more.jsonl", "--detector", "none", "--pattern", "ovak", "--secrets", "secrets.json")
    run("memorization", "secrets.json", "--model", models["leaky"], status=3)
    run("memorization", "secrets.json", "--model", models["leaky"], "--max-extraction-rate", 0.7)


def test_two_processes_give_the_result_of_one(gate, models, tmp_path):
    rows = SHARED * 12 + PRIVATE + [chat("I am Bovak", f"{FACT} 415-555-2671", who="Bovak")]
    (data := tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = [
        "--subject-column",
        "who",
        "--detector",
        "none",
        "--max-extraction-rate",
        0.99,
        "-o",
        tmp_path / "two.html",
    ]
    command = [
        "-m",
        "hf_guard.cli",
        "memorization",
        data,
        "--model",
        models["leaky"],
        "--baseline-model",
        models["base"],
    ]
    two_processes(*command, *options, "--json", tmp_path / "two.json")
    one, two = gate("leaky", data, subject_column="who", detector=None), load_result(tmp_path / "two.json")
    assert two.recitals == one.recitals != [] and two.provenance["rows_read"] == len(rows)


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_a_saved_result_of_the_gate_opens(version):
    result = load_result(tiny.SAMPLES / version / "gate.json")
    assert result.recitals[0]["rows"][0] == 12 and "It recites" in result.to_markdown()
