"""Are common licences detected among recent ones, by an audit with default options?

LICENCES is the folder docs of aboutcode-org/scancode-licensedb. The controls are drawn from its licences of over 1,000
words that mention a year, and none before 2022. Copies of a common licence, or of each other, are left out.
"""

import random
import re
from functools import cache, partial
from pathlib import Path
from statistics import fmean, stdev

from audits import MODEL, quick
from common import parser, saved

from hf_guard import detect_training_data
from hf_guard.membership.verdict.copies import copies
from hf_guard.report.contents import pages_of

COMMON = ("Apache-2.0", "GPL-2.0", "GPL-3.0", "LGPL-2.1", "MPL-2.0", "GFDL-1.3")
FEWEST_WORDS, CONTROLS, RECENT_YEARS = 1000, 19, range(2022, 2027)


def text_of(folder, name):
    return (folder / f"{name.lower()}.LICENSE").read_text(encoding="utf-8").partition("\n---\n")[2]


def is_recent(text):
    return min(map(int, re.findall(r"\b(?:19|20)\d\d\b", text)), default=0) in RECENT_YEARS


@cache
def controls(folder):
    texts = {path.stem: text_of(folder, path.stem) for path in sorted(folder.glob("*.LICENSE"))}
    names = [*COMMON, *(name for name, text in texts.items() if is_recent(text) and len(text.split()) > FEWEST_WORDS)]
    left_out = {*COMMON, *(names[later] for _, later in copies([text_of(folder, name) for name in names]))}
    chosen = random.Random(1).sample([name for name in names if name not in left_out], CONTROLS)
    return {name: texts[name] for name in chosen}


def run(folder, name):
    result = detect_training_data(quick(MODEL), text_of(folder, name), unseen_documents=controls(folder))
    others = result.details["unseen_scores"]
    print(result.summary, flush=True)
    return {
        "headline": pages_of(result)[0].answer,
        "rank": 1 + sum(score >= result.statistic for score in others),
        "lead": (result.statistic - fmean(others)) / stdev(others),
        "recited": result.details.get("recited_fraction", 0),
    }


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("licences", type=Path)
    folder = arguments.parse_args().licences
    for name in COMMON:
        saved(f"licences/{name}", partial(run, folder, name))
