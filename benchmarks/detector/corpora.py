"""Public corpora as examples. Each folder is a clone of the repository that the detector's card names."""

import json
import re
import zlib
from importlib import import_module
from pathlib import Path

from examples import ADDRESS, ANYTHING, CODE, NAME, NOTHING, PERSON, PUBLIC, USERNAME, Example, joined
from hf_guard.memorization.lexicon import first_names, frequencies, is_common, is_ordinary, names

_KINDS = {"name": PERSON, "address": ADDRESS, "zip": ADDRESS, "username": USERNAME, "email": ANYTHING}
_KINDS |= {"other": NOTHING, "dob": NOTHING, "ip": ANYTHING}
_SLOTS = {"recipient_account_name": PERSON, "directed_by": PUBLIC, "artist": PUBLIC | NOTHING, "phone_number": CODE}
_SLOTS |= dict.fromkeys(["dentist_name", "doctor_name", "stylist_name", "event_name"], NAME | NOTHING)
_SLOTS |= dict.fromkeys(["address", "street_address", "venue_address", "address_of_location"], ADDRESS)
_SLOTS |= dict.fromkeys(["destination", "event_location", "pickup_location"], ADDRESS | NOTHING)


def treebank(path):
    """A Universal NER file's sentences, as `(document, text, the spans of people's names)`."""
    document = ""
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        comments = dict(re.findall(r"(?m)^# (newdoc id|text) = (.*)", block))
        document, text = comments.get("newdoc id", document), comments["text"]
        spans, done = [], 0
        for _, word, tag, *_ in (line.split("\t") for line in block.splitlines() if not line.startswith("#")):
            start = text.find(word, done)
            if start < 0 or text[done:start].strip() and start - done > 12:  # noqa: RUF021
                continue  # a part of a contraction, which the text spells otherwise
            done = start + len(word)
            if tag == "I-PER" and spans:
                spans[-1] = (spans[-1][0], done)
            elif tag.endswith("PER"):
                spans.append((start, done))
        yield document, text, spans


def universal_ner(folder, part):
    """News and encyclopedias write of public figures, and e-mails and reviews of private people."""
    for document, text, spans in treebank(next(folder.glob(f"*-{part}.iob2"))):
        labels = PERSON if document.startswith(("email", "reviews")) else PUBLIC
        labels = NAME if document.startswith(("answers", "newsgroup")) or "Slovak" in folder.name else labels
        yield Example(text, [(*span, labels) for span in spans])


def japanese(folder):
    for row in json.loads((folder / "ner.json").read_text(encoding="utf-8")):
        yield Example(row["text"], [(*one["span"], PUBLIC) for one in row["entities"] if one["type"] == "人名"])


def tweets(folder, sections):
    for section in sections:
        for block in (folder / f"{section}.conll").read_text(encoding="utf-8").split("\n\n"):
            pieces, earlier = [], ""
            for word, _, tag in (line.rpartition("\t") for line in block.splitlines() if "\t" in line):
                labels = NAME if tag.endswith("PER") else None
                if "@" in (earlier, word[:1]):
                    labels = USERNAME if labels and word != "@" else ANYTHING
                is_joined = earlier in ("", "@", "#") or word[:1] in ".,!?:'"
                pieces += [("" if is_joined else " ", None), (word, labels)]
                earlier = word
            yield joined(pieces)


def tuning_part(path):
    """The third of a corpus's subjects that the benchmarks do not report."""
    for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        if zlib.crc32(row["subject"].encode()) % 3 == 0:
            yield Example(row["text"], [(start, end, _KINDS.get(kind, CODE)) for start, end, kind in row["spans"]])


def dialogues(folder):
    """Schema-Guided Dialogue: an assistant's turns, with the names of shops, films and towns to leave."""
    for path in sorted(folder.glob("train/dialogues_??[159].json")):
        for turn in (turn for chat in json.loads(path.read_text(encoding="utf-8")) for turn in chat["turns"]):
            slots = [slot for frame in turn["frames"] for slot in frame["slots"]]
            spans = [(one["start"], one["exclusive_end"], _SLOTS.get(one["slot"], NOTHING)) for one in slots]
            yield Example(turn["utterance"], [*spans, *unlabelled(turn["utterance"]).spans])


def is_in_use(word):
    return is_common(word) or frequencies("en").get(word.lower(), 0) >= 2e-6


def unlabelled(text):
    """Harmless text, except for the words that could be a name or a handle, of which it teaches nothing."""
    words = re.finditer(r"(?<![^\W\d])[A-ZÀ-Þ][a-zß-ÿ]+\b|(?<=@)\w+", text)
    doubtful = (word for word in words if word[0].lower() in names() or not is_in_use(word[0]))
    return Example(text, [(*word.span(), ANYTHING) for word in doubtful])


def technical(text):
    """Technical text, in which a capitalized word that stands alone names a tool, unless it is a known name."""
    spans = unlabelled(text).spans
    edges = {edge for start, end, _ in spans for edge in (start - 1, end + 1)}

    def may_be_a_person(start, end):
        return text[start:end].lower() in names() or start in edges or end in edges or text[start - 1] == "@"

    return Example(text, [span for span in spans if may_be_a_person(*span[:2])])


def tools(folder):
    """What tldr says of each command, in sentences that name it as people name a tool. They are model-written."""
    sentences = [
        "{} is now faster.", "We thank the {} team.", "Tell {} where the files are.", "Does {} support it?",
        "{}'s maintainers met in May.", "We talked about {} and its future.", "{} wrote the file.",
        "Welcome to {}Conf!",
        "{} reports an error.", "I asked {} to build it.", "New in {}:", "{} and {} work together.",
    ]  # fmt: skip
    pages = [path for path in sorted(folder.glob("pages/common/*.md")) if path.stem.isalpha()]
    for at, path in enumerate(page for page in pages if page.stem not in names()):
        about = re.search(r"(?m)^> (.*)", path.read_text(encoding="utf-8"))[1]
        sentence = sentences[at % len(sentences)].replace("{}", path.stem.title())
        yield Example(f"{sentence} {path.stem.title()}: {about}" if at % 5 else sentence, [])


def paragraphs(paths, label=unlabelled):
    for path in sorted(paths):
        for text in re.split(r"\n\s*\n", path.read_text(encoding="utf-8")):
            if len(text.strip()) > 20:
                yield label(text.strip()[:300])


def code(text):
    """Source code, in which an @ starts a decorator."""
    return Example(text, [span for span in technical(text).spans if text[span[0] - 1] != "@"])


def with_full_names(example):
    """A known first name and a capitalized word after it are a person, so that technical text has some to find."""
    pairs = re.finditer(r"\b([A-Z][a-z]+) (?:Ma?c)?[A-ZÀ-Þ][a-zß-ÿ]+\b", example.text)
    people = [(*pair.span(), NAME) for pair in pairs if pair[1].lower() in first_names() and not is_ordinary(pair[1])]
    return Example(example.text, [*people, *example.spans])


def source_code(label=unlabelled, packages=("numpy", "networkx", "jinja2", "pandas")):
    folders = [Path(import_module(name).__file__).parent for name in packages]
    return paragraphs((path for folder in folders for path in sorted(folder.rglob("*.py"))[::4]), label)


def word_problems(folder):
    """GSM8K's training part."""
    lines = (folder / "grade_school_math/data/train.jsonl").read_text(encoding="utf-8").splitlines()
    for row in map(json.loads, lines[:2000]):
        yield from map(unlabelled, [row["question"], *row["answer"].splitlines()])
