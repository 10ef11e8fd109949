"""What the scan finds in labelled text that tuned nothing, beside other detectors.

PEOPLE is a folder with synthetic.jsonl, shop-support.jsonl and news-german.jsonl, whose rows have `text`, `subject` and
`spans` of [start, end, kind]. A third of their subjects served training or tuning, and are left out. CORPORA holds
clones of the Universal NER repositories and of leondz/emerging_entities_17, of which only the test parts are read.
A mention counts as found if all its letters and digits are. Name runs as DETECTOR or DETECTOR:CORPUS to do only those.
Presidio needs `presidio-analyzer` and spaCy's en_core_web_lg.
"""

import json
import sys
import zlib
from collections import Counter
from functools import partial
from itertools import groupby
from pathlib import Path

from common import parser, saved

from hf_guard.backends.cache import Cache
from hf_guard.files import DEFAULT_CACHE_DIR
from hf_guard.memorization.choices import Choices
from hf_guard.memorization.detect.labels import spans_of
from hf_guard.memorization.detect.tagger import Tagger
from hf_guard.memorization.scanner import Scanner
from hf_guard.memorization.spans import Span, folded

sys.path.append(str(Path(__file__).with_name("detector")))
from corpora import treebank

TREEBANKS = {
    "web": "English-EWT",
    "danish": "Danish-DDT",
    "portuguese": "Portuguese-Bosque",
    "chinese": "Chinese-GSDSIMP",
    "russian": "Russian-PUD",
}
CORPORA = (*TREEBANKS, "small-letters", "social", "news-german", "synthetic", "shop-support")
REPEATED_ROWS, SENTENCES_IN_A_ROW = 3, 5
PRESIDIO_NOT_PRIVATE = ("DATE_TIME", "NRP", "URL", "ORGANIZATION")


def treebank_rows(path):
    """A few sentences of one document in each row, one to a line."""
    for _, own in groupby(treebank(path), key=lambda sentence: sentence[0]):
        sentences = list(own)
        for at in range(0, len(sentences), SENTENCES_IN_A_ROW):
            text, spans = "", []
            for _, sentence, names in sentences[at : at + SENTENCES_IN_A_ROW]:
                spans += [[len(text) + start, len(text) + end, "name"] for start, end in names]
                text += f"{sentence}\n"
            yield {"text": text.rstrip("\n"), "spans": spans}


def social_rows(path):
    """WNUT-17, whose words are given one to a line."""
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        text, spans = "", []
        for word, tag in (line.split("\t") for line in block.splitlines()):
            if tag == "I-person" and spans:
                spans[-1][1] = len(text) + len(word)
            elif tag.endswith("person"):
                spans.append([len(text), len(text) + len(word), "name"])
            text += f"{word} "
        yield {"text": text.rstrip(), "spans": spans}


def rows_of(folders, corpus, part="test"):
    if corpus == "small-letters":  # as people type in a chat
        return [row | {"text": row["text"].lower()} for row in rows_of(folders, "web")]
    if corpus == "social":
        return list(social_rows(folders.corpora / "emerging_entities_17" / "emerging.test.annotated"))
    if corpus in TREEBANKS:
        return list(treebank_rows(next(folders.corpora.glob(f"UNER_{TREEBANKS[corpus]}/*-{part}.iob2"))))
    rows = map(json.loads, (folders.people / f"{corpus}.jsonl").read_text(encoding="utf-8").splitlines())
    return [row for row in rows if bool(zlib.crc32(row["subject"].encode()) % 3) == (part == "test")]


def with_the_scan(detector, texts):
    """Each text's protected values, as spans of the text as it was given."""
    scanner = Scanner(texts, Choices(detector=detector).policy())

    def values(_, row, decided):
        return [row.fields[0].decoded.in_source(span)[0] for span in decided.values]

    return [spans for _, spans in scanner.apply(scanner.decide(), values, "Finding")]


def model_alone(name, texts):
    tags = Tagger(name, Cache(DEFAULT_CACHE_DIR)).tag(texts)
    return [spans_of(text, tags[text]) for text in texts]


def presidio(texts):
    import tldextract
    from presidio_analyzer import AnalyzerEngine

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())  # its own list, with no download
    engine = AnalyzerEngine()
    finds = (engine.analyze(text, "en") for text in texts)
    return [[Span(one.start, one.end) for one in own if one.entity_type not in PRESIDIO_NOT_PRIVATE] for own in finds]


DETECTORS = {
    "default": partial(with_the_scan, "default"),
    "patterns": partial(with_the_scan, None),
    "privacy-filter": partial(model_alone, "openai/privacy-filter"),
    "presidio": presidio,
}


def graded(rows, finds):
    holders = Counter(
        value for row in rows for value in {folded(row["text"][start:end]) for start, end, _ in row["spans"]}
    )
    found, mentions, taken_as, taken, others = Counter(), Counter(), Counter(), 0, 0
    for row, spans in zip(rows, finds, strict=True):
        text = row["text"]
        covered = {at for span in spans for at in range(span.start, span.end)}
        labelled = {at for start, end, _ in row["spans"] for at in range(start, end)}
        taken, others = taken + len(covered - labelled), others + len(text) - len(labelled)
        taken_as.update(span.kind for span in spans for at in range(span.start, span.end) if at not in labelled)
        for start, end, kind in row["spans"]:
            is_repeated = kind != "other" and holders[folded(text[start:end])] >= REPEATED_ROWS
            for name in [kind, *["repeated"] * is_repeated]:
                mentions[name] += 1
                found[name] += all(at in covered for at in range(start, end) if text[at].isalnum())
    by_kind = {kind: count / others for kind, count in taken_as.items()}
    return {"mentions": mentions, "found": found, "other_characters_taken": taken / others, "taken_as": by_kind}


def run(folders, detector, corpus):
    rows = rows_of(folders, corpus)
    return graded(rows, DETECTORS[detector]([row["text"] for row in rows]))


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("people", type=Path)
    arguments.add_argument("corpora", type=Path)
    arguments.add_argument("runs", nargs="*", default=list(DETECTORS))
    chosen = arguments.parse_args()
    for detector, _, only in (name.partition(":") for name in chosen.runs):
        for corpus in [only] if only else CORPORA:
            saved(f"scan/{detector}-{corpus}", partial(run, chosen, detector, corpus))
