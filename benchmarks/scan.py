"""What the scan finds in labelled text that tuned nothing, beside other detectors and Presidio.

PEOPLE is a folder with the four files of CORPORA, whose rows have `text`, `subject` and `spans` of [start, end, kind].
A third of the subjects were used for tuning, and are left out. A mention counts as found if all its letters and digits
are. Name runs to do only those. Presidio needs `presidio-analyzer` and spaCy's en_core_web_lg.
"""

import json
import re
import tempfile
import time
import zlib
from collections import Counter
from functools import partial
from pathlib import Path

from common import parser, saved

from hf_guard.backends.cache import Cache
from hf_guard.files import DEFAULT_CACHE_DIR
from hf_guard.memorization.scan.find import open_scanner, scan_options
from hf_guard.memorization.scan.labels import kind_of_label, spans_of
from hf_guard.memorization.scan.spans import PLACE, folded
from hf_guard.memorization.scan.tagger import Tagger

CORPORA = ("web-english", "synthetic", "shop-support", "news-german")
MODELS = {
    "bert-uncased": "dslim/bert-base-NER-uncased",
    "distilbert": "dslim/distilbert-NER",
    "privacy-filter": "openai/privacy-filter",
}
REPEATED_ROWS, TIMED_ROWS = 3, 60
PRESIDIO_NOT_PRIVATE = ("DATE_TIME", "NRP", "URL", "ORGANIZATION")


def held_out(folder, corpus):
    rows = map(json.loads, (folder / f"{corpus}.jsonl").read_text(encoding="utf-8").splitlines())
    return [row for row in rows if zlib.crc32(row["subject"].encode()) % 3]


def with_the_scan(detector, texts):
    scanner = open_scanner(texts, scan_options(), detector)
    survey = scanner.survey()
    return [spans for _, spans in scanner.map(lambda _, row, places: survey.find(row, places), "Finding")]


def model_alone(detector, texts):
    """On whole rows. Its places count as addresses, and its organisations as nothing."""
    tagger = Tagger(detector, Cache(DEFAULT_CACHE_DIR))
    kinds, tags = {label: kind_of_label(label) for label in tagger.labels}, tagger.tag(texts)
    kinds = {label: None if kind == PLACE and "ORG" in label else kind for label, kind in kinds.items()}
    return [spans_of(text, tags[text], kinds) for text in texts]


def presidio(texts):
    import tldextract
    from presidio_analyzer import AnalyzerEngine

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())  # its own list, with no download
    engine = AnalyzerEngine()
    finds = (engine.analyze(text, "en") for text in texts)
    return [[(one.start, one.end, "") for one in own if one.entity_type not in PRESIDIO_NOT_PRIVATE] for own in finds]


def graded(rows, finds):
    holders = Counter(
        value for row in rows for value in {folded(row["text"][start:end]) for start, end, _ in row["spans"]}
    )
    found, mentions, taken, others = Counter(), Counter(), 0, 0
    for row, spans in zip(rows, finds, strict=True):
        text = row["text"]
        covered = {at for start, end, _ in spans for at in range(start, end)}
        labelled = {at for start, end, _ in row["spans"] for at in range(start, end)}
        taken, others = taken + len(covered - labelled), others + len(text) - len(labelled)
        for start, end, kind in row["spans"]:
            is_repeated = kind != "other" and holders[folded(text[start:end])] >= REPEATED_ROWS
            for name in [kind, *["repeated"] * is_repeated]:
                mentions[name] += 1
                found[name] += all(at in covered for at in range(start, end) if text[at].isalnum())
    return {"mentions": mentions, "found": found, "other_characters_taken": taken / others}


def run(folder, name, corpus):
    model, _, way = name.partition("+")
    rows = held_out(folder, corpus)
    texts = [row["text"] for row in rows]
    if model == "presidio":
        return graded(rows, presidio(texts))
    return graded(rows, with_the_scan(MODELS.get(model), texts) if way else model_alone(MODELS[model], texts))


def in_small_letters(folder, model):
    """The web's text as people type in a chat."""
    rows = [row | {"text": row["text"].lower()} for row in held_out(folder, "web-english")]
    return graded(rows, with_the_scan(MODELS.get(model), [row["text"] for row in rows]))


def speed(folder, model):
    """Real chats a second of CPU time, with nothing cached."""
    lines = (folder / "airline-chats.jsonl").read_text(encoding="utf-8").splitlines()[-TIMED_ROWS:]
    texts = [
        line for row in map(json.loads, lines) for turn in row["messages"] for line in re.split(r"\n+", turn["content"])
    ]
    with tempfile.TemporaryDirectory() as empty:
        tagger = Tagger(MODELS[model], Cache(empty))
        tagger.tag(["One line, so that the weights are in memory."])
        start = time.process_time()
        tagger.tag(texts)
        return {"rows_per_second": TIMED_ROWS / (time.process_time() - start)}


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("people", type=Path)
    everything = [*(f"{model}+scan" for model in (*MODELS, "patterns")), *MODELS, "presidio"]
    arguments.add_argument("runs", nargs="*", default=everything)
    chosen = arguments.parse_args()
    for name in chosen.runs:
        for corpus in CORPORA:
            saved(f"scan/{name}-{corpus}", partial(run, chosen.people, name, corpus))
        if name.endswith("+scan"):
            saved(f"scan/{name}-small-letters", partial(in_small_letters, chosen.people, name.removesuffix("+scan")))
        if name in MODELS:
            saved(f"scan/speed-{name}", partial(speed, chosen.people, name))
