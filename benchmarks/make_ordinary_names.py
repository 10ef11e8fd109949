"""Write the scan's list of names that are also ordinary words, such as "grace" and "mark".

wordfreq has no letter case. A cased model's vocabulary does: it holds the words often written in small letters.
"""

from pathlib import Path

from transformers import AutoTokenizer

from hf_guard.memorization import lexicon

HEADER = (
    "# Faker's names (MIT) that the vocabulary of bert-base-cased (Apache-2.0) holds in small letters.\n"
    "# Written by benchmarks/make_ordinary_names.py.\n"
)

if __name__ == "__main__":
    words = sorted(lexicon.names() & AutoTokenizer.from_pretrained("google-bert/bert-base-cased").get_vocab().keys())
    Path(lexicon.__file__).with_name("ordinary_names.txt").write_text(
        HEADER + "\n".join(words) + "\n", encoding="utf-8"
    )
