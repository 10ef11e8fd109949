"""Released names are permanent. api.txt may gain lines, and may lose none."""

import dataclasses
import inspect
import subprocess
import sys

import evaluate
import pytest
import tiny
import typer

import hf_guard
from hf_guard.cli import app


def parameters(name, function):
    yield name
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name != "self" and parameter.kind is not parameter.VAR_KEYWORD:
            where = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else place
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            ambient = default and parameter.name == "cache_dir" and parameter.default is not None
            yield f"{name}({where}: {parameter.name}{' = HF_GUARD_CACHE' if ambient else default})"


def python_names():
    for name in hf_guard.__all__:
        value = getattr(hf_guard, name)
        if dataclasses.is_dataclass(value):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(value))
        elif name not in ("WatermarkKey", "Canaries", "Secrets"):  # these come from their class methods
            yield from parameters(name, value)
        owners = [owner for owner in getattr(value, "__mro__", ()) if owner.__module__.startswith("hf_guard")]
        for member in {member for owner in owners for member in vars(owner) if not member.startswith(("_", "on_"))}:
            found = getattr(value, member)
            yield from parameters(f"{name}.{member}", found) if callable(found) else [f"{name}.{member}"]
    for name in ("min_k_prob", "de_cop"):
        yield from parameters(f"hf_guard/{name}", evaluate.load(f"hf_guard/{name}")._compute)


def flags(name, command):
    yield name
    yield from (f"{name} {flag}" for option in command.params for flag in option.opts + option.secondary_opts)
    for child, inner in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {child}", inner)


def surface():
    return {*python_names(), *flags("hf-guard", typer.main.get_command(app))}


def test_names_signatures_and_flags_are_the_recorded_ones():
    assert surface() == set((tiny.SAMPLES / "api.txt").read_text().splitlines())


def test_the_reference_names_everything():
    reference = (tiny.ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in hf_guard.__all__ if f"`{name}" not in reference] == []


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
