"""Copyright and privacy guards for language models, inside ordinary Hugging Face workflows.

The public names are listed in __init__.pyi. They load on first use, so importing this package imports neither torch
nor evaluate.
"""

import ast
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from hf_guard.hub.registration import register as _register
from hf_guard.results import REPORTERS as _REPORTERS
from hf_guard.version import __version__ as __version__

_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
_MODULES = {name.name: line.module for line in _STUB.body if isinstance(line, ast.ImportFrom) for name in line.names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hf_guard' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _report(form: str, result: Any) -> str:
    return import_module("hf_guard.report.render").report(result, form)


_REPORTERS.update({form: partial(_report, form) for form in ("markdown", "page", "fragment")})
_register()
