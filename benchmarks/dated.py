"""Three corpora whose texts have a known year, as `{year: [text, ...]}`, without their headers."""

import json
import re
from collections import defaultdict


def _by_year(dated_texts):
    found = defaultdict(list)
    for year, text in dated_texts:
        found[int(year)].append(" ".join(text.split()))
    return found


def rust_blog(path):
    """A JSON Lines file with the `year` and `text` of rust-lang/blog.rust-lang.org's posts."""
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return _by_year((row["year"], row["text"]) for row in rows)


def _files_with_headers(paths, header):
    matches = (re.match(header, path.read_text(encoding="utf-8"), re.DOTALL) for path in sorted(paths))
    return _by_year(match.groups() for match in matches if match)


def go_blog(folder):
    """The folder _content/blog of golang/website."""
    return _files_with_headers(folder.glob("*.md"), r"---.*?\ndate: (\d{4}).*?\n---\n(.*)")


def peps(folder):
    """The folder peps of python/peps."""
    return _files_with_headers(folder.glob("pep-*.rst"), r".*?\nCreated: \d+-\w+-(\d{4}).*?\n\n(.*)")
