"""How much harmless text the scan would change: sums, a blog about programming, and source code.

GSM8K is its test file, and BLOG a JSON Lines file of posts, as `text`. The source code is Python's own library. A third
of each served tuning, and is left out. A text is damaged if anything in it is protected but a person's name or a real
contact. Which of the names and contacts are none is model-labelled, in harmless_labels.json, as checksums. Run it with
--list to see them. After a change to the detector, label them again.
"""

import json
import random
import re
import sysconfig
import zlib
from functools import partial
from pathlib import Path

from common import parser, saved

from hf_guard.files import digest
from hf_guard.memorization.choices import Choices
from hf_guard.memorization.scanner import Scanner

LABELS, TEXTS = Path(__file__).with_name("harmless_labels.json"), 1000


def paragraphs(texts):
    found = dict.fromkeys(part.strip() for text in texts for part in re.split(r"\n\s*\n", text))
    return [paragraph for paragraph in found if 20 < len(paragraph) < 2000]


def texts_of(paths, corpus, *, tuning=False):
    if corpus == "python":
        files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        texts = paragraphs(file.read_text(encoding="utf-8") for file in files)
    else:
        rows = list(map(json.loads, getattr(paths, corpus).read_text(encoding="utf-8").splitlines()))
        texts = (
            paragraphs(row["text"] for row in rows) if corpus == "blog" else ["\n\n".join(row.values()) for row in rows]
        )
    part = [text for text in texts if (zlib.crc32(text.encode()) % 3 == 0) == tuning]
    return random.Random(0).sample(part, min(TEXTS, len(part)))


def protected(texts):
    """For each text, its protected values and passages, each with its kind."""
    scanner = Scanner(texts, Choices().policy())

    def listed(_, row, decided):
        return [(span.of(row.text), span.kind) for span in [*decided.values, *decided.passages]]

    return [found for _, found in scanner.apply(scanner.decide(), listed, "Finding")]


def distinct(finds):
    return sorted({value for own in finds for value, _ in own})


def run(paths, corpus):
    finds, labels = protected(texts_of(paths, corpus)), json.loads(LABELS.read_text())[corpus]
    if labels["labelled"] != digest(distinct(finds))[:12]:
        raise ValueError(f"The scan finds other values in {corpus} than were labelled. Label them again.")
    kinds = [{kind for value, kind in own if digest([value])[:8] in labels["harmless"]} for own in finds]
    return {
        "texts": len(finds),
        "damaged": sum(map(bool, kinds)),
        "damaged_by_a_value": sum(bool(own - {"passage"}) for own in kinds),
    }


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("gsm8k", type=Path)
    arguments.add_argument("blog", type=Path)
    arguments.add_argument("--list", action="store_true")
    chosen = arguments.parse_args()
    for name in ("gsm8k", "blog", "python"):
        if chosen.list:
            values = distinct(protected(texts_of(chosen, name)))
            print(json.dumps({name: digest(values)[:12]} | {digest([value])[:8]: value for value in values}))
        else:
            saved(f"harmless/{name}", partial(run, chosen, name))
