"""Every public function, class and method explains its arguments and its result, with an example that runs."""

import dataclasses
import doctest
import inspect
import re

import api_page
import pytest
import tiny

import hf_guard

PUBLIC = api_page.public_objects()


def section(member, title):
    match = re.search(rf"(?m)^{title}:\n((?: {{4}}.*\n?|\n)+)", inspect.getdoc(member) or "")
    return match[1] if match else ""


@pytest.mark.parametrize("name", PUBLIC)
def test_it_explains_each_argument_and_what_it_returns(name):
    member = PUBLIC[name]
    explained = set(re.findall(r"(?m)^ {4}\*{0,2}(\w+):", section(member, "Args") + section(member, "Attributes")))
    signature = inspect.signature(member)
    if inspect.isclass(member) and not section(member, "Args"):  # a function makes it, so a user only reads it
        fields = dataclasses.fields(member) if dataclasses.is_dataclass(member) else ()
        assert explained >= {field.name for field in fields if not field.name.startswith("_")}
    else:
        assert explained >= set(signature.parameters) - {"self", "cls"}
    if inspect.isfunction(member) and signature.return_annotation not in (None, "None"):
        assert section(member, "Returns")


@pytest.mark.parametrize("name", PUBLIC)
def test_its_example_runs(name, tmp_path, monkeypatch):
    """With the names that the top of docs/api.md sets up, but a model of two layers."""
    monkeypatch.chdir(tmp_path)
    given = {"model": tiny.model(positions=1024), "tokenizer": tiny.tokenizer(), "texts": list(tiny.paragraphs()[:60])}
    given["model"].save_pretrained("my-model")
    given["tokenizer"].save_pretrained("my-model")
    names = given | {"hf_guard": hf_guard}
    example = doctest.DocTestParser().get_doctest(section(PUBLIC[name], "Example"), names, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    assert outcome.attempted
    assert not outcome.failed


def test_the_api_page_is_current():
    written = api_page.PAGE.read_text(encoding="utf-8")
    assert written == api_page.page(), "Run `make api`."
    assert set(re.findall(r"(?m)^###+ `([\w.]+)", written)) == set(PUBLIC)
