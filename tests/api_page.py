"""Write docs/api.md from the public docstrings, with griffe2md: `make api`."""

import inspect
import re
from pathlib import Path

import griffe
from griffe2md import render_object_docs
from transformers import TrainerCallback

import hf_guard

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
TOP = """# Python API

`help(hf_guard.NAME)` shows the same text. `make api` writes this page from the docstrings.
The examples assume these names:

| Name | What it is |
|---|---|
| `hf_guard` | The package |
| `model`, `tokenizer` | A small causal language model and its tokenizer, also saved in the folder `my-model` |
| `texts` | A list of 60 paragraphs |
"""
SUBJECTS = {
    "Training data": ("membership", "backends", "readers"),
    "Distillation": ("watermark",),
    "Private data": ("memorization", "canaries"),
    "Results": ("results",),
}
OPTIONS = {"summary": False, "show_root_full_path": False, "line_length": 120}


def public_objects():
    """By name. A callback's hooks are the Trainer's to call, and an inherited method counts once."""
    found = {}
    for name in sorted(hf_guard.__all__, key=lambda name: (name != "DetectionResult", name[0].isupper(), name)):
        found[getattr(hf_guard, name)] = name
        for own, member in inspect.getmembers(getattr(hf_guard, name), inspect.isroutine):
            member = getattr(member, "__func__", member)
            is_ours = (getattr(member, "__module__", None) or "").startswith("hf_guard")
            if is_ours and inspect.isfunction(member) and not own.startswith("_") and own not in dir(TrainerCallback):
                found.setdefault(member, f"{name}.{own}")
    return {name: member for member, name in found.items()}


def entry(name, member):
    """With the values of its defaults, which the source gives only by their names."""
    text = inspect.getdoc(member).replace("\nExample:\n", "\nExamples:\n")
    text = text.replace("\nReturns:\n    ", "\n**Returns:** ")  # griffe would take all before a colon for a type
    docstring = griffe.Docstring(text, parser="google", parser_options={"warnings": False})
    is_called = inspect.isfunction(member) or "\nArgs:\n" in text
    parameters = [
        griffe.Parameter(own, kind=griffe.ParameterKind[one.kind.name.lower()], default=default_of(one))
        for own, one in inspect.signature(member).parameters.items()
        if own not in ("self", "cls")
    ]
    described = griffe.Function(name, parameters=griffe.Parameters(*parameters), docstring=docstring)
    options = OPTIONS | {"heading_level": 3 + ("." in name), "separate_signature": is_called}
    return render_object_docs(described, options | {"show_signature": is_called}) + properties_of(member)


def default_of(parameter):
    """The cache's folder depends on the environment, so its usual one is shown."""
    default = parameter.default
    return None if default is parameter.empty else repr("~/.cache/hf_guard" if isinstance(default, Path) else default)


def properties_of(member):
    found = inspect.getmembers(member, lambda one: isinstance(one, property)) if inspect.isclass(member) else []
    lines = [f"- **{name}**: {' '.join(one.__doc__.split())}\n" for name, one in found if one.__doc__]
    return "\n**Properties:**\n\n" + "".join(lines) if lines else ""


def page():
    parts, public = [TOP], public_objects()
    for subject, packages in SUBJECTS.items():
        own = [name for name in public if public[name.partition(".")[0]].__module__.split(".")[1] in packages]
        parts += [f"## {subject}", *(entry(name, public[name]) for name in own)]
    without_dead_links = re.sub(r"\[([\w*]+)\]\(#[\w.]+\)", r"\1", "\n\n".join(parts))
    return re.sub(r"\n{3,}", "\n\n", without_dead_links).rstrip() + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
