"""The saved results, and how a figure is written."""

import json
import re
import shutil
from pathlib import Path

NEW, RESULTS = Path("benchmark-results"), Path(__file__).parents[1] / "results"


# What tuned a method, and what a script keeps in order to resume.
UNPUBLISHED = (
    "guard-chats/*-0.json",
    "gate/*-[01].json",
    "answers/*",
    "trainer/*",
    "reports/*",
    "chat/ginsew-?.json",
    "chat/ginsew-?-*",
    "chat/none-1.json",
    "cater/*-[0-3].json",
    "cater/fit-*",
    "drw/*-0.json",
)


def keep_new_results():
    """results/ is committed, so that one arm can be run again without the others."""
    for path in NEW.glob("*/*.json"):
        if not any(map(path.match, UNPUBLISHED)):
            (RESULTS / path.parent.name).mkdir(exist_ok=True)
            shutil.copy(path, RESULTS / path.parent.name)


def results(pattern):
    """By file name."""
    if not (paths := sorted(RESULTS.glob(f"{pattern}.json"))):
        raise FileNotFoundError(f"No result is saved as {pattern}. Run its benchmark, as docs/benchmarks.md says.")
    return {path.stem: json.loads(path.read_text()) for path in paths}


def result(name):
    return results(name)[Path(name).name]


def p_text(value):
    return f"{value:.2g}" if value >= 0.001 else re.sub(r"e-0*", "e-", f"{value:.1e}")


def spread_text(spread, digits=2):
    median, least, most = (f"{spread[name]:.{digits}f}" for name in ("median", "least", "most"))
    return f"{median} ({least} to {most} in {spread['rounds']} rounds)"


def figure_rows(figures):
    return ({"What": what, "Figure": figure} for what, figure in figures.items())
