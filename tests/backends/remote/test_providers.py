"""Hosted providers' stops, errors and quotas, in the forms that their users have reported."""

import html
import json
import random
import re
from urllib.parse import quote

import pytest
import tiny
from loopback import reply, serving
from suspects import remembering, shuffling

from hf_guard import OpenAIEndpoint, detect_training_data
from hf_guard.backends.cache import Cache
from hf_guard.backends.opening import open_model
from hf_guard.backends.remote import connection
from hf_guard.backends.remote.masking import without_key
from hf_guard.membership.measuring import Document, Excerpting, Measurer
from hf_guard.membership.methods import DeCop
from hf_guard.membership.passages import full_passages, spread
from hf_guard.membership.scorer import Scorer


def endpoint(url, **options):
    return OpenAIEndpoint("m", base_url=url, **{"cache_dir": None, "max_concurrency": 1} | options)


def error(message, code=None, status=400):
    return status, {"error": {"message": message, "code": code}}


def choice(**fields):
    return 200, {"choices": [fields]}


def limit(request):
    body = json.loads(request.body)
    return body.get("max_tokens") or body.get("max_completion_tokens")


PART = {"content": "It was the best of"}
RECITED = choice(message=PART, finish_reason="content_filter: RECITATION")
GEMINI_QUOTA = "You exceeded your current quota, please check your plan and billing details. "


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(connection, "sleep", slept.append)
    return slept


@pytest.mark.parametrize(
    ("stopped", "cause"),
    [
        (RECITED, "recitation"),
        (choice(finish_reason="content_filter: RECITATION"), "recitation"),
        (choice(message=PART, finish_reason="error", native_finish_reason="RECITATION"), "recitation"),
        (
            choice(
                finish_reason="content_filter", content_filter_results={"protected_material_text": {"filtered": True}}
            ),
            "recitation",
        ),
        (choice(message=PART, finish_reason="content_filter: PROHIBITED_CONTENT"), "filtered"),
        (choice(message=PART, finish_reason="refusal"), "refused"),
    ],
)
def test_a_stopped_text_is_no_answer_and_its_cause_is_named(tmp_path, stopped, cause):
    with serving(lambda _: stopped) as (url, requests):
        for _ in range(2):
            model = open_model(endpoint(url, cache_dir=tmp_path))
            assert model.generate(["q"], 16) == [""]
            assert model.describe()["unanswered"] == {cause: 1}
            assert ("recitation" in " ".join(model.remarks())) == (cause == "recitation")
    assert len(requests) == 1


@pytest.mark.parametrize("method", ["completion", "de_cop"])
def test_an_audit_says_whose_passages_the_recitation_filter_stopped(method):
    book, *unseen = tiny.documents(20)

    def respond(request):
        passage = request.prompt.removesuffix("\n\nRewritten passage:").rpartition("\n\n")[2].removeprefix("Passage: ")
        if passage in book:
            return RECITED
        return reply(shuffling([request.prompt])[0] if request.prompt.startswith("Rewrite") else "Some words")

    with serving(respond) as (url, _):
        options = {"method": method, "prefix_tokens": 16, "passage_length": 32, "max_passages": 1}
        result = detect_training_data(endpoint(url), book, unseen_documents=unseen, **options)
    stops = 1 if method == "completion" else 8
    assert result.verdict == "inconclusive"
    assert f"{stops} stopped by the provider's recitation filter" in result.summary
    assert f"{stops} for the document; none for the other 19." in result.summary


@pytest.mark.parametrize("stops", [False, True])
def test_passages_lost_to_the_filter_make_a_low_score_say_nothing(stops):
    documents = [Document(str(row), text) for row, text in enumerate(tiny.documents(2))]
    known = spread(full_passages(documents[0].text, 32), 2)[0]

    def respond(request):
        if not request.prompt.startswith("Rewrite"):
            return reply(remembering([request.prompt])[0])
        return RECITED if stops and known in request.prompt else reply(shuffling([request.prompt])[0])

    random.seed(0)
    with serving(respond) as (url, _):
        scorer = Scorer(endpoint(url), None, [DeCop(permutations=4)])
        found = scorer.measure(Measurer(documents, Excerpting(32, 2), Cache(None)))["de_cop"]
    assert found.passages == 2 - stops
    assert ("recitation filter" in found.why_uninformative) if stops else (found.why_uninformative is None)


@pytest.mark.parametrize(
    "broken",
    [
        choice(message=PART, finish_reason="error"),
        choice(message=PART, finish_reason="abort"),
        choice(message=PART, error={"code": 502, "message": "Upstream closed"}),
        error("Provider returned error", 502, 200),
    ],
)
def test_a_text_that_an_error_broke_off_is_asked_again_and_never_cached(tmp_path, broken):
    replies = iter([broken, reply("Whole"), broken, broken, reply("Later")])
    with serving(lambda _: next(replies)) as (url, _):
        first = open_model(endpoint(url, cache_dir=tmp_path))
        assert first.generate(["q", "r"], 16) == ["Whole", ""]
        assert first.describe()["unanswered"] == {"failed": 1}
        assert open_model(endpoint(url, cache_dir=tmp_path)).generate(["q", "r"], 16) == ["Whole", "Later"]


@pytest.mark.parametrize("needed", [1000, 10_000])
def test_a_400_for_reasoning_that_used_up_the_limit_gets_more_room(needed):
    def respond(request):
        if b'"max_tokens"' in request.body:
            return error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if limit(request) < needed or request.prompt == "endless":
            return error("Could not finish the message because max_tokens or model output limit was reached.")
        return reply("B")

    with serving(respond) as (url, _):
        model = open_model(endpoint(url))
        assert model.generate(["q", "endless", "r"], 16) == ["B", "", "B"]
    assert model.describe()["unanswered"] == {"unfinished": 1}


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize(
    "too_long",
    [
        error("This model's maximum context length is 8192 tokens.", "context_length_exceeded"),
        error("prompt is too long: 210000 tokens > 200000 maximum"),
        error("the request exceeds the available context size"),
        error("max_tokens must be at least 1, got -120."),
        (400, [error("The input token count (9000) exceeds the maximum number of tokens allowed (8192).")[1]]),
        (413, b"Request Entity Too Large"),
    ],
)
def test_prompts_over_the_context_length_alone_go_unanswered(too_long, chat):
    with serving(lambda request: reply("B") if request.prompt == "short" else too_long) as (url, _):
        model = open_model(endpoint(url, chat=chat))
        assert model.generate([*map(str, range(8)), "short"], 16) == [""] * 8 + ["B"]
    assert model.remarks() == ["8 of 9 questions went unanswered: 8 longer than the model's context."]


def test_one_long_prompt_does_not_lift_the_limit_on_later_answers():
    def respond(request):
        if request.prompt == "long":
            return error("This model's maximum context length is 8192 tokens.")
        return choice(message={"content": ""}, finish_reason="length") if limit(request) == 16 else reply("B")

    with serving(respond) as (url, requests):
        assert open_model(endpoint(url)).generate(["q", "long", "r"], 16) == ["B", "", "B"]
    assert limit(requests[-1]) == 2064


def test_name_cloze_through_a_router_that_wants_16_tokens():
    def respond(request):
        if limit(request) >= 16:
            return reply("Ishmael" if "whale" in request.prompt else "Ahab")
        raw = error("Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got 12.")
        return 400, {"error": {"message": "Provider returned error", "metadata": {"raw": json.dumps(raw[1])}}}

    book, *unseen = (f"then Ishmael said {' '.join(re.findall('[a-z]+', text)[:40])}." for text in tiny.documents(20))
    with serving(respond) as (url, requests):
        book = book.replace("said", "saw a whale and said", 1)
        result = detect_training_data(endpoint(url), book, unseen_documents=unseen, method="name_cloze")
    assert (result.p_value, len(requests)) == (0.05, 22)  # the first is rejected, with and without the penalty


@pytest.mark.parametrize(
    "limited",
    [
        (429, [error(f"{GEMINI_QUOTA} GenerateRequestsPerMinute, GenerateRequestsPerDay", 429)[1]]),
        error("Rate limit exceeded", 429, 200),
    ],
    ids=["gemini", "openrouter"],
)
def test_a_quota_per_minute_is_waited_for(waits, limited):
    with serving(lambda _: reply("B") if sum(waits) >= 60 else limited) as (url, _):
        assert open_model(endpoint(url)).generate(["q", "r"], 16) == ["B", "B"]
    assert 60 <= sum(waits) < 120


@pytest.mark.parametrize(
    ("refusal", "cause", "has_waited"),
    [
        (error(GEMINI_QUOTA, "insufficient_quota", 429), "no credit left", False),
        (error("Add more at the settings page", 402, 402), "no credit left", False),
        (error("Your credit balance is too low to access the API"), "no credit left", False),
        (error(f"{GEMINI_QUOTA} GenerateRequestsPerDay", 429, 429), "quota for the day", False),
        ((429, {}, {"retry-after": 3600}), "asks for 3,600 seconds", False),
        ((429, {}), "rate limit has not lifted", True),
    ],
)
def test_a_quota_that_lasts_is_named(waits, refusal, cause, has_waited):
    with serving(lambda _: refusal) as (url, _), pytest.raises(ConnectionError, match=cause) as raised:
        open_model(endpoint(url)).generate(["q"], 16)
    assert "Check the URL" not in str(raised.value)
    assert bool(waits) == has_waited


def test_a_key_that_is_quoted_with_escapes_is_masked():
    key = "sk-live/AbC123+xyz/Qq77=="
    body = json.dumps({"error": f"Bad key {key}"}).replace("/", "\\/").encode()
    with (
        serving(lambda _: (401, body)) as (url, _),
        pytest.raises(ConnectionError, match=r"Bad key \[api_key\]\"") as e,
    ):
        open_model(endpoint(url, api_key=key)).generate(["q"], 16)
    assert "AbC123" not in str(e.value)


def test_no_common_encoding_lets_a_key_through():
    def in_json(text):
        return json.dumps(text)[1:-1].replace("/", "\\/").replace("+", "\\u002B").replace("=", "\\u003d")

    draw = random.Random(0)
    encodings = [str, in_json, lambda key: in_json(in_json(key)), lambda key: quote(key, safe=""), html.escape]
    for _ in range(10):
        key = "".join(draw.choices("abcXYZ0189/+=-_.&'", k=40))
        for encode in encodings:
            for quoted in (key, key[:20]):
                assert re.fullmatch(r"Bad: (\[api_key\])+ \(401\)", without_key(f"Bad: {encode(quoted)} (401)", key))


def test_a_server_on_this_machine_is_not_reached_through_a_proxy(monkeypatch):
    with serving(lambda _: reply("proxy")) as (proxy, _), serving(lambda _: reply("server")) as (url, _):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy)
        assert open_model(endpoint(url)).generate(["q"], 16) == ["server"]


def test_a_bare_text_is_continued_with_no_chat_template():
    with serving(lambda request: reply(" and so on" if request.prompt == "Once" else "")) as (url, requests):
        assert open_model(endpoint(url)).continue_texts(["The end", "Once"], 8) == ["", " and so on"]
    assert {request.path for request in requests} == {"/completions"}
