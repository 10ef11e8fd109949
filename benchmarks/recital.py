"""The recital search: its cost, what it misses beside the exhaustive search of release 0.1.0, and false findings.

Run it in a git checkout. Apache-2.0 set the search's margins, and is in no figure here.
"""

import calendar
import datetime
import io
import json
import string
import subprocess
import sys
import tarfile
import tempfile
import textwrap
from pathlib import Path

from common import articles, clock, load, parser, saved
from students import STUDENT, made_quick
from training_order import gsm8k

from hf_guard import measure_extraction
from hf_guard.backends.local.model import LocalModel

RELEASE = "59e89bb"
GPL = Path("/usr/share/common-licenses/GPL-3")
PASSAGE_TOKENS, POST_WORDS, ROWS = 256, 500, 200
# The release's package runs in a process of its own, with the same model.
RELEASE_SEARCH = f"""
import json, sys, time
import hf_guard
from transformers import AutoModelForCausalLM, AutoTokenizer
model = AutoModelForCausalLM.from_pretrained({STUDENT!r}, dtype="float32")
tokenizer, search = AutoTokenizer.from_pretrained({STUDENT!r}), hf_guard.measure_extraction
start = time.process_time()
spans = search(model, sys.stdin.read(), tokenizer=tokenizer).spans
print(json.dumps([hf_guard.__file__, time.process_time() - start, [[span["start"], span["end"]] for span in spans]]))
"""


def timed_once(function):
    start = clock()
    return function(), clock() - start


def cost(reader, text):
    """Against the cheapest way to score a text: in short passages that do not overlap."""
    (ids,) = reader.encode([text])
    passages = [ids[start : start + PASSAGE_TOKENS] for start in range(0, len(ids) - 1, PASSAGE_TOKENS)]
    reader.read(passages[:4])
    # Half before and half after, so that a change in the machine's load touches both sides.
    _, before = timed_once(lambda: reader.read(passages[::2]))
    result, seconds = timed_once(lambda: measure_extraction(reader, text))
    _, after = timed_once(lambda: reader.read(passages[1::2]))
    return {"words": len(text.split()), "seconds": seconds, "scoring_seconds": before + after, **findings(result)}


def findings(result):
    return {
        "spans": result.num_spans,
        "recitable": len(result.spans),
        "prose": len(result.recited),
        "most_new_words": max((span["new_words"] for span in result.spans), default=0),
        "finding": result.finding,
    }


def prose(wikitext, words, *, width=None):
    paragraphs, count = [], 0
    for paragraph in "\n\n".join(articles(wikitext)).split("\n\n"):
        if count < words:
            paragraphs.append(textwrap.fill(paragraph, width, break_on_hyphens=False) if width else paragraph)
            count += len(paragraph.split())
    return "\n\n".join(paragraphs)


def against_the_release():
    text = GPL.read_text(encoding="utf-8")
    root = Path(__file__).parents[1]
    archive = subprocess.run(["git", "archive", RELEASE], cwd=root, check=True, capture_output=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        command = [sys.executable, "-c", RELEASE_SEARCH]
        printed = subprocess.run(command, cwd=folder, input=text, text=True, check=True, stdout=subprocess.PIPE).stdout
        package, their_seconds, theirs = json.loads(printed.splitlines()[-1])
        if not Path(package).resolve().is_relative_to(Path(folder).resolve()):
            raise RuntimeError(f"The release's search was imported from {package}.")
    reader = LocalModel(*load(STUDENT))
    result, seconds = timed_once(lambda: measure_extraction(reader, text))
    ours = [[span["start"], span["end"]] for span in result.spans]
    return {
        "release_spans": len(theirs),
        "missed": sum(span not in ours for span in theirs),
        "release_seconds": their_seconds,
        "seconds": seconds,
        **findings(result),
    }


def unseen(reader, texts):
    result = measure_extraction(reader, texts)
    rows = len({span["row"] for span in result.recited})
    counts = {"texts": len(texts), "words": sum(len(text.split()) for text in texts), "tested": result.num_rows_tested}
    return counts | {"texts_with_prose": rows, **findings(result)}


def later_posts(path):
    """The openings of every third post, from after the model's training data."""
    posts = [post for post in map(json.loads, path.read_text("utf-8").splitlines()) if post["year"] > 2020]
    return [" ".join(post["text"].split(" ")[:POST_WORDS]) for post in posts[::3]]


def predictable(posts):
    """Made here, so never seen as they stand: sequences, and lines of later posts that come again and again."""
    days = [datetime.date(2031, 1, 1) + datetime.timedelta(count) for count in range(30)]
    sequences = [range(1200, 1280), string.ascii_letters * 2, [*calendar.month_name[1:], *calendar.day_name] * 3, days]
    lists = [joiner.join(map(str, items)) for items in sequences for joiner in (" ", ", ", "\n")]
    lines = [" ".join(post.split()[100:120]) for post in posts[:6]]
    return [
        *lists,
        *(" ".join([line] * 5) for line in lines),
        *("\n".join(f"{number}. {line}" for number in range(1, 6)) for line in lines),
    ]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("posts", type=Path, help="the Rust blog as JSON lines, with `year` and `text`")
    arguments.add_argument("gsm8k", type=Path, help="GSM8K's test.jsonl")
    given = arguments.parse_args()
    saved("recital/gpl", against_the_release)
    model, tokenizer = load(STUDENT)
    quick = LocalModel(made_quick(model), tokenizer)
    model.set_attn_implementation("sdpa")
    saved("recital/unseen-posts", lambda: unseen(quick, later_posts(given.posts)))
    saved("recital/unseen-gsm8k", lambda: unseen(quick, gsm8k(given.gsm8k)[:ROWS]))
    saved("recital/unseen-lists", lambda: unseen(quick, predictable(later_posts(given.posts))))
    saved("recital/cost-wrapped", lambda: cost(quick, prose(given.wikitext, 100_000, width=72)))
    saved("recital/cost-plain", lambda: cost(quick, prose(given.wikitext, 10_000)))
