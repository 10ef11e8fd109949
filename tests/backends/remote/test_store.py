"""When a server's cached answers are reused, and what the result says of it."""

from datetime import UTC, datetime
from unittest import mock

import pytest
import tiny
from loopback import reply, serving

from hf_guard import OpenAIEndpoint, detect_training_data
from hf_guard.backends.opening import open_model
from hf_guard.backends.remote import store
from hf_guard.backends.remote.address import is_on_this_machine

START, HOUR = datetime(2030, 1, 1, 12, tzinfo=UTC).timestamp(), 3600


class World:
    """A clock, and a server that answers with its model's version."""

    def __init__(self, folder):
        self.folder, self.hours, self.version, self.broken = folder, 0, "v1", set()

    def respond(self, request):
        if request.prompt in self.broken or self.version is None:
            return 401, {}
        if request.prompt == "filtered" and self.version == "v1":
            return 400, {"error": {"code": "content_filter"}}
        body = reply(self.version)[1] | {"model": f"m-{self.version}"}
        if b'"echo"' in request.body:
            words = request.prompt.split()
            body["choices"] = [{"logprobs": {"tokens": words, "token_logprobs": [-int(self.version[1])] * len(words)}}]
        return 200, body

    def endpoint(self):
        return OpenAIEndpoint("m", base_url=self.url, cache_dir=self.folder, max_concurrency=1)

    def asked(self, prompts, hours):
        """Those that a new run at that time sends."""
        self.hours, self.model = hours, open_model(self.endpoint())
        self.requests.clear()
        self.answers = self.model.generate(list(prompts), 16)
        return "".join(request.prompt for request in self.requests if request.prompt in list(prompts))


@pytest.fixture
def world(tmp_path, monkeypatch):
    world = World(tmp_path)
    monkeypatch.setattr(store, "time", lambda: START + HOUR * world.hours)
    with serving(world.respond) as (world.url, world.requests):
        yield world


def test_a_finished_runs_answers_last_a_day_however_often_they_are_reused(world):
    assert [world.asked("ab", hours) for hours in (0, 12, 23, 25)] == ["ab", "", "", "ab"]


def test_a_stopped_run_resumes_days_later_and_then_expires_as_a_whole(world):
    world.broken = {"c"}
    with pytest.raises(ConnectionError):
        world.asked("abc", 0)
    world.broken = set()
    assert [world.asked("abc", hours) for hours in (72, 90, 97)] == ["c", "", "abc"]


def test_the_users_own_server_is_asked_again_once_a_run_has_finished(world):
    with mock.patch("hf_guard.backends.remote.model.is_on_this_machine", is_on_this_machine):
        world.broken = {"c"}
        with pytest.raises(ConnectionError):
            world.asked("abc", 0)
        world.broken = set()
        assert [world.asked("abc", hours) for hours in (1, 1)] == ["c", "abc"]


def test_an_abandoned_run_expires_too(world):
    world.broken = {"b"}
    with pytest.raises(ConnectionError):
        world.asked("ab", 0)
    assert world.asked("a", 31 * 24) == "a"


def test_another_model_behind_the_name_is_asked_afresh(world):
    prompts = ["filtered", "a"]
    world.asked(prompts, 0)
    assert world.asked(prompts, 1) == "" and len(world.requests) == 1
    world.version = "v2"
    world.asked(prompts, 2)
    assert (world.answers, world.model.remarks()) == (["v2", "v2"], [])
    assert world.model.describe()["reported_model"] == "m-v2"


def test_so_are_its_scores(world):
    for world.version in ("v1", "v2"):
        (row,) = open_model(world.endpoint()).log_probabilities(["Two words"])
        assert row.tolist() == [-int(world.version[1])]


def test_a_change_within_a_run_is_said(world):
    world.asked("a", 0)
    world.version = "v2"
    world.model.generate(["b"], 16)
    assert "several models answered: m-v1, m-v2" in world.model.remarks()[0]


def test_paid_answers_outlive_the_key(world):
    world.asked("ab", 0)
    world.version = None
    assert (world.asked("ab", 1), world.answers) == ("", ["v1", "v1"])


def test_an_audit_says_how_many_answers_were_reused_and_from_when(world):
    book, *unseen = tiny.documents(4)
    options = {"method": "completion", "prefix_tokens": 8, "max_passages": 1}
    first = detect_training_data(world.endpoint(), book, unseen_documents=unseen[:2], **options)
    world.hours = 3
    second = detect_training_data(world.endpoint(), book, unseen_documents=unseen, **options)
    assert "reused" not in first.summary
    assert "3 of 4 answers were reused from earlier runs, the oldest from 2030-01-01 12:00 UTC." in second.summary
    assert second.provenance["model"]["last_answer"] == "2030-01-01 15:00 UTC"
