"""A team's weekly run: review once, commit the policy, and be asked only about what is new."""

import json
import re
import shutil
import stat
from pathlib import Path

import pytest
import support
import tiny
from support import HOTLINE, chat

from hf_guard import MemorizationGuardCallback, Secrets, find_secrets, record_answers
from hf_guard.memorization.review import read_review

OTHER_LINE, OWN = "877-318-0100", "212-318-4410"
LETTER = " ".join(f"{first}{second}" for first in ("ba", "ko", "mi", "tu", "re") for second in "dfglmnps")


def week(name, *answers):
    rows = [chat("Hi", answer, who=f"{name}{at}") for answer in answers for at in range(3)]
    rows += [chat("Hi", "Fine", who=f"{name}{at}") for at in range(100)]
    Path(name).write_text("\n".join(map(json.dumps, rows)))
    return rows


def to_review(page="review.html"):
    """By text, the id of each item and of its group."""
    groups = [group for group in read_review(page)["groups"] if group["verdict"] == "review"]
    return {item["text"]: (item["id"], group["id"]) for group in groups for item in group["items"]}


@pytest.fixture
def reviewed(run):
    week("one.jsonl", f"Call {HOTLINE}", f"Call {OWN}", f"{LETTER} {OWN} too")
    options = ["--subject-column", "who", "--detector", "none", "--pattern", r"zq/\d+", "--review", "review.html"]
    with pytest.warns(UserWarning, match="stand in no row"):
        run("scan", "one.jsonl", *options)
    ids = to_review()
    assert all(
        id_ in re.sub("(?s)<script.*", "", Path("review.html").read_text()) for pair in ids.values() for id_ in pair
    )
    answers = ["--allow", ids[HOTLINE][1], "--private", ids[OWN][0], "--allow", ids[f"{LETTER} {OWN} too"][0]]
    assert "Allowed 2 items" in run("review", "review.html", "--policy", "policy.toml", *answers)


def test_the_policy_holds_no_private_value_and_git_ignores_the_secrets(reviewed):
    policy = Path("policy.toml").read_text()
    assert HOTLINE in policy and LETTER in policy and "4410" not in policy
    secrets = Path("hf_guard-private/secrets.json")
    assert OWN in secrets.read_text() and stat.S_IMODE(secrets.stat().st_mode) == 0o600
    assert Path("hf_guard-private/.gitignore").read_text() == "*\n"


def test_next_week_asks_only_about_what_is_new(reviewed, run):
    week("two.jsonl", f"Try {HOTLINE} zq/17", f"Try {OWN}", f"Try {OTHER_LINE}", f"So {LETTER}")
    run("scan", "two.jsonl", "--policy", "policy.toml", "--review", "review.html")
    assert list(to_review()) == [OTHER_LINE]  # it is of the group that was allowed, but was not shown
    run("clean", "two.jsonl", "--policy", "policy.toml", "-o", "copy.jsonl")
    copy = Path("copy.jsonl").read_text()
    assert copy.count(HOTLINE) == copy.count(LETTER) == 3 and not re.search(f"{OWN}|{OTHER_LINE}|zq/17", copy)


def test_comments_stay_and_a_private_answer_takes_a_value_out_of_the_policy(reviewed, run):
    Path("policy.toml").write_text(f"# Ours\n{Path('policy.toml').read_text()}")
    run("scan", "one.jsonl", "--policy", "policy.toml", "--review", "review.html")
    items = {item["text"]: item["id"] for group in read_review("review.html")["groups"] for item in group["items"]}
    with pytest.raises(ValueError, match="no answer overrules"):
        record_answers("review.html", "policy.toml", allow=[items[OWN]])
    record_answers("review.html", "policy.toml", private=[items[HOTLINE]])
    assert Path("policy.toml").read_text().startswith("# Ours\n") and HOTLINE not in Path("policy.toml").read_text()
    assert set(find_secrets(Path("one.jsonl"), policy="policy.toml").values) == {HOTLINE, OWN}


def test_a_private_value_is_taken_out_of_an_allowed_passage_and_an_allowed_list(run):
    rows = [chat("Hi", f"Call {HOTLINE} now, Goldberg. {LETTER}", who=who) for who in "abcdef"]
    options = {"subject_column": "who", "detector": None, "also": ["Goldberg"], "ignore": ["Goldberg"]}
    find_secrets(rows, **options).save_review("review.html")
    ids = {group["title"]: group["id"] for group in read_review("review.html")["groups"]}
    record_answers("review.html", "policy.toml", allow=[ids["Allowed: passage"]], private=[ids["Allowed: phone"]])
    policy = Path("policy.toml").read_text()
    assert LETTER in policy and HOTLINE[-4:] not in policy and "Goldberg" not in policy


def test_to_allow_what_is_allowed_already_frees_no_namesake(run):
    rows = ["I am Goldberg", "Play the Goldberg Variations"]
    support.scan(rows, ignore=["Goldberg Variations"]).save_review("review.html")
    allowed = [group["id"] for group in read_review("review.html")["groups"] if group["verdict"] == "allowed"]
    record_answers("review.html", "policy.toml", allow=allowed)
    assert allowed and support.scan(rows, policy="policy.toml").values == ["Goldberg"]


def test_a_scans_private_columns_hold_for_next_weeks_rows(run):
    for name, salary in (("one.jsonl", 51234), ("two.jsonl", 67890)):
        Path(name).write_text(json.dumps({"text": "Hi", "salary": salary}))
    run("scan", "one.jsonl", "--detector", "none", "--private-column", "salary", "--secrets", "s.json")
    run("clean", "two.jsonl", "--detector", "none", "--secrets", "s.json", "-o", "copy.jsonl")
    assert "67890" not in Path("copy.jsonl").read_text()
    run("scan", "two.jsonl", "--detector", "none", "--secrets", "s.json", "--replace")
    assert Secrets.load("s.json").values == ["67890"]


def test_an_id_of_another_page_is_refused(reviewed, run):
    group = to_review()[HOTLINE][1]
    week("two.jsonl", f"Try {OTHER_LINE}")
    run("scan", "two.jsonl", "--policy", "policy.toml", "--review", "review.html")
    assert "read it anew" in run("review", "review.html", "--policy", "policy.toml", "--allow", group, status=1)


def test_a_policy_whose_private_answers_are_missing_is_refused(reviewed, run):
    shutil.rmtree("hf_guard-private")
    assert "would go unprotected" in run("clean", "one.jsonl", "--policy", "policy.toml", "-o", "copy.jsonl", status=1)


def test_secrets_are_renewed_with_their_lists_and_serve_the_clean_copy(run):
    Path("own.txt").write_text("Bluebird")
    for name, answer in (("one.jsonl", f"Bluebird {OWN}"), ("two.jsonl", f"Bluebird {OTHER_LINE}")):
        week(name, answer)
    run("scan", "one.jsonl", "--detector", "none", "--also", "own.txt", "--secrets", "s.json")
    run("scan", "two.jsonl", "--detector", "none", "--secrets", "s.json", "--replace")
    assert set(Secrets.load("s.json").values) == {"Bluebird", OTHER_LINE}
    run("clean", "one.jsonl", "--detector", "none", "--secrets", "s.json", "-o", "copy.jsonl")
    assert "Bluebird" not in Path("copy.jsonl").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('subject = "who"', "unknown setting"),
        ("allowed = [4821]", "each in quotes"),
        ('patterns = ["\\d"]', "single quotes"),
        ("patterns = ['(']", "no regular expression"),
        ("min_subjects = 2", "3 or more"),
        ('allowed_kinds = ["names"]', "no kinds"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, line, message):
    (path := tmp_path / "policy.toml").write_text(f'format = "hf_guard.policy"\nversion = 1\n{line}\n')
    with pytest.raises(ValueError, match=message):
        find_secrets(["Hi"], policy=path)


@pytest.mark.slow
def test_the_guard_gets_the_columns_from_the_policys_last_scan(run, tmp_path):
    settings = 'subject_column = "who"\nprivate_columns = ["pet"]\ndetector = "none"'
    Path("policy.toml").write_text(f'format = "hf_guard.policy"\nversion = 1\n{settings}')
    with pytest.raises(ValueError, match="which Trainer hides"):
        MemorizationGuardCallback(policy="policy.toml")

    def trained_on(pet, count=5):
        tokenizer = support.chat_tokenizer()
        data = [support.encoded(tokenizer, "Hi\n", f"{pet} may call {HOTLINE}")] * count
        guard = MemorizationGuardCallback(policy="policy.toml")
        return support.recorded(support.trainer(tmp_path / "out", tiny.model("llama"), tokenizer, data, [guard]))

    rows = [chat("Hi", f"Wuffles may call {HOTLINE}", who=who, pet="Wuffles") for who in "abcde"]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run("scan", "rows.jsonl", "--policy", "policy.toml")
    assert all(HOTLINE in text and "Wuffles" not in text for text, _ in trained_on("Wuffles"))
    for other_rows in (("Mittens", 5), ("Wuffles", 6)):
        with pytest.raises(ValueError, match="last scan was of other rows"):
            trained_on(*other_rows)
    Path("policy.toml").write_text(Path("policy.toml").read_text().replace('"pet"', '"pet", "salary"'))
    with pytest.raises(ValueError, match="which Trainer hides"):
        MemorizationGuardCallback(policy="policy.toml")


def test_the_saved_policy_and_review_page_open(tmp_path):
    rows = [chat("Hi", f"Call {HOTLINE} or {OWN}, zq/17", who="a")]
    assert set(find_secrets(rows, policy=tiny.SAMPLES / "v1" / "policy.toml").values) == {OWN, "zq/17"}
    page = tiny.SAMPLES / "v1" / "review.html"
    assert record_answers(page, tmp_path / "policy.toml", allow=[to_review(page)[HOTLINE][0]])["allowed"] == 1
