"""Rebuild CATER's word-to-tag table. Needs nltk.download("averaged_perceptron_tagger_eng")."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import nltk
from common import parser, sentences

import hf_guard

HEADER = "# Each word's most frequent tag under NLTK's averaged perceptron tagger (MIT licence), run on English prose."

if __name__ == "__main__":
    folder = parser(__doc__).parse_args().wikitext
    rows = [re.findall(r"\w+|'s\b|\S", text) for split in ("valid", "test") for text in sentences(folder, split)]
    counts = defaultdict(Counter)
    for word, tag in (pair for row in nltk.pos_tag_sents(rows) for pair in row):
        if re.fullmatch("[a-z]+", word) or word == "I":
            counts[word][tag] += 1
    by_tag = defaultdict(list)
    for word, tags in sorted(counts.items()):
        if tags.total() >= 2:
            by_tag[tags.most_common(1)[0][0]].append(word)
    lines = [
        " ".join([tag, *words[start : start + 12]])
        for tag, words in sorted(by_tag.items())
        for start in range(0, len(words), 12)
    ]
    Path(hf_guard.__file__).with_name("watermark").joinpath("cater/tags.txt").write_text(
        "\n".join([HEADER, *lines, ""])
    )
