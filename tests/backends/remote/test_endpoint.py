import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import tiny
from loopback import free_port, reply, serving, wait_for

from hf_guard import OpenAIEndpoint, score_decop
from hf_guard.backends.local.model import LocalModel
from hf_guard.backends.opening import open_model
from hf_guard.backends.remote.connection import Connection


def endpoint(url, **options):
    return open_model(OpenAIEndpoint("m", base_url=url, **{"cache_dir": None} | options))


@pytest.mark.parametrize(
    "fault", [(429, {}), (500, {}), reply(""), reply(None), (200, {"choices": []}), (200, b'{"choices": [{"mess')]
)
def test_a_bad_reply_is_asked_again(fault):
    replies = iter([fault, reply("B")])
    with serving(lambda _: next(replies)) as (url, _):
        assert endpoint(url).generate(["q"], 4) == ["B"]


def test_a_slow_reply_times_out():
    release = threading.Event()
    with serving(lambda _: release.wait(30) and reply("A")) as (url, _):
        with pytest.raises(ConnectionError, match="timed out"):
            endpoint(url, timeout=0.05, max_retries=0).generate(["q"], 4)
        release.set()


def test_only_the_given_key_is_sent(monkeypatch):
    for name in ("OPENAI_API_KEY", "HF_TOKEN", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: ambient")
    with serving(lambda _: reply("A")) as (url, requests):
        endpoint(url).generate(["q"], 4)
        endpoint(url, api_key="given", chat=False).generate(["q"], 4)
    assert [(r.path, r.headers.get("authorization")) for r in requests] == [
        ("/chat/completions", None),
        ("/completions", "Bearer given"),
    ]
    assert "ambient" not in str(requests)


def test_the_key_reaches_no_error_or_repr():
    with serving(lambda _: (401, {"error": {"message": "Bad key hunter2"}})) as (url, _):
        model = endpoint(url, api_key="hunter2")
        with pytest.raises(ConnectionError, match="401") as error:
            model.generate(["q"], 4)
    assert "hunter2" not in f"{error.value} {OpenAIEndpoint('m', base_url=url, api_key='hunter2')!r} {model.describe()}"


def test_nothing_is_paid_for_twice_even_after_a_failure(tmp_path):
    broken = {"c"}
    with serving(lambda r: (401, {}) if r.prompt in broken else reply(r.prompt.upper())) as (url, requests):
        with pytest.raises(ConnectionError):
            endpoint(url, cache_dir=tmp_path, max_concurrency=1).generate(list("abc"), 4)
        broken.clear()
        assert endpoint(url, cache_dir=tmp_path).generate(list("abca"), 4) == list("ABCA")
    assert [request.prompt for request in requests] == list("abcc")


def test_after_an_error_answers_in_flight_are_kept():
    together, has_failed = threading.Barrier(2), threading.Event()

    def work(item):
        together.wait(30)
        if item == "fails":
            has_failed.set()
            raise ConnectionError(item)
        has_failed.wait(30)
        done.append(item)

    done = []
    with pytest.raises(ConnectionError, match="fails"):
        Connection("http://127.0.0.1/v1", "", 2, 1, 0).each("Asking", work, ["in flight", "fails"])
    assert done == ["in flight"]


def test_greedy_requests_switch_off_a_servers_own_repetition_penalty():
    """As vLLM does, this server takes the penalty from the model's generation config where a request names none."""
    with serving(lambda request: reply(str(json.loads(request.body).get("repetition_penalty", 1.3)))) as (url, _):
        model = endpoint(url)
        assert model.generate(["q"], 4) == model.continue_texts(["q"], 4) == ["1.0"]
        assert model.generate(["q"], 4, seed=0) == ["1.3"]


@pytest.mark.parametrize("message", ["Unrecognized request argument supplied: repetition_penalty", "Bad request"])
def test_a_server_that_rejects_the_penalty_gets_it_once(message):
    rejection = 400, {"error": {"message": message}}
    with serving(lambda request: rejection if b"penalty" in request.body else reply("A")) as (url, requests):
        assert endpoint(url, max_concurrency=1).generate(list("abc"), 4) == list("AAA")
    assert [request.prompt for request in requests] == list("aabc")


def test_another_rejection_does_not_bring_the_penalty_back():
    def respond(request):
        return (400, {}) if request.prompt == "bad" else reply(str(b"penalty" in request.body))

    with serving(respond) as (url, _):
        model = endpoint(url)
        with pytest.raises(ConnectionError):
            model.generate(["bad"], 4)
        assert model.generate(["good"], 4) == ["True"]


def test_concurrency_is_bounded():
    together, running, peaks = threading.Barrier(3), set(), []

    def respond(request):
        running.add(request.prompt)
        together.wait(30)
        peaks.append(len(running))
        together.wait(30)
        running.remove(request.prompt)
        return reply("A")

    with serving(respond) as (url, _):
        endpoint(url, max_concurrency=3).generate(list("abcdefghi"), 4)
    assert max(peaks) == 3


def test_the_number_of_requests_is_said_first(capsys):
    said = []
    with serving(lambda _: said.append(capsys.readouterr().err) or reply("A")) as (url, requests):
        score_decop(endpoint(url, max_concurrency=1), ["One."], [["Two.", "Three.", "Four."]])
    assert "Up to 72 requests" in said[0]
    assert len(requests) <= 72


def test_a_redirect_is_not_followed_with_the_key():
    with serving(lambda _: (307, {}, {"location": "/elsewhere"})) as (url, requests), pytest.raises(ConnectionError):
        endpoint(url, api_key="hunter2").generate(["q"], 4)
    assert [request.path for request in requests] == ["/chat/completions"]


def test_only_its_owner_can_read_the_cache(tmp_path):
    endpoint("http://127.0.0.1/v1", cache_dir=tmp_path)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600]


@pytest.mark.slow
def test_transformers_serve_answers_as_the_model_does(tmp_path):
    model, tokenizer, port = tiny.model("llama"), tiny.tokenizer(), free_port()
    tokenizer.chat_template = "{% for m in messages %}User: {{ m.content }}\n{% endfor %}Assistant:"
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    command = [Path(sys.executable).with_name("transformers"), "serve", tmp_path, "--device", "cpu"]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as server:
        try:
            wait_for(f"http://127.0.0.1:{port}/health", server)
            remote = OpenAIEndpoint(str(tmp_path), base_url=f"http://127.0.0.1:{port}/v1", cache_dir=None)
            prompts = ["What is a class?", "Name one statement."]
            expected = LocalModel(model, tokenizer).generate(prompts, 4)
            assert [text.strip() for text in open_model(remote).generate(prompts, 4)] == [
                text.strip() for text in expected
            ]
        finally:
            server.kill()
