"""The reference describes the public names as they are, and importing one stays light."""

import ast
import inspect
import re
import subprocess
import sys

import pytest
import tiny

import hf_guard

REFERENCE = (tiny.ROOT / "docs" / "reference.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("call", re.findall(r"(?m)^\| `(\w+\(.*?\))`", REFERENCE))
def test_a_call_in_the_reference_is_accepted_and_shows_the_true_defaults(call):
    parsed = ast.parse(call, mode="eval").body
    signature = inspect.signature(getattr(hf_guard, parsed.func.id))
    shown = {keyword.arg: ast.literal_eval(keyword.value) for keyword in parsed.keywords}
    signature.bind(*parsed.args, **shown)
    defaults = {name: value for name, value in shown.items() if value is not ...}
    assert defaults == {name: signature.parameters[name].default for name in defaults}


def test_a_type_checker_sees_the_objects_that_a_program_gets():
    imported = {}
    exec((tiny.ROOT / "hf_guard" / "__init__.pyi").read_text(), {}, imported)
    del imported["__annotations__"]
    assert imported == {name: getattr(hf_guard, name) for name in hf_guard.__all__}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "absent"),
    [
        ("import hf_guard", "torch evaluate numpy"),
        ("from hf_guard.cli import app; app(['--help'], standalone_mode=False)", "torch evaluate"),
        (
            "import hf_guard as h; h.CATERLogitsProcessor(h.WatermarkKey.load('v1/cater.key')); "
            "h.GINSEWLogitsProcessor, h.DEBAPCallback(), h.MemorizationGuardCallback()",
            "cvxpy nltk datasets evaluate gradio",
        ),
    ],
    ids=["import", "help", "server"],
)
def test_heavy_libraries_stay_unloaded(program, absent):
    report = "; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program + report], cwd=tiny.SAMPLES, text=True)
    assert "hf_guard" in loaded.split()
    assert not set(absent.split()) & set(loaded.splitlines()[-1].split())
