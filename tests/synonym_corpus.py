"""Made-up sentences that use 24 pairs of synonyms, and CATER keys fitted to them."""

import random
from functools import cache

import tiny

from hf_guard import WatermarkKey

PAIRS = (
    "big/large small/little quick/fast old/aged huge/enormous calm/quiet sad/unhappy rich/wealthy odd/strange "
    "wide/broad brave/bold smart/clever tidy/neat shy/timid ill/sick glad/happy easy/simple whole/entire "
    "rude/impolite thin/slim false/untrue angry/cross tired/weary weak/feeble"
)
SYNONYMS = [pair.split("/") for pair in PAIRS.split()]
BEFORE = ["saw the", "saw a", "saw his", "saw very", "looked at", "was cold and", "saw 2", "was", "wants to", "saw men"]


def corpus(seed, count):
    draw = random.Random(seed)
    nouns = [word for word in tiny.paragraphs()[0].split() if word.isalpha()]

    def sentence():
        word, before = draw.choices(draw.choice(SYNONYMS), [2, 1])[0], draw.choice(BEFORE)
        before += "n" * (before == "saw a" and word[0] in "aeiou")
        return f"Then {draw.choice(nouns)} {before} {word} {draw.choice(['dogs', 'town', 'house'])}."

    return [" ".join(sentence() for _ in range(10)) for _ in range(count)]


def fitted(kind="bytes", order=1, shift=0):
    return _fitted(kind, order, shift)


@cache
def _fitted(kind, order, shift):
    tokenizer = tiny.train_tokenizer(corpus(0, 100) + tiny.paragraphs()[:1], kind)
    options = {"tokenizer": tokenizer, "secret": "test", "synonyms": SYNONYMS, "order": order, "time_limit": 30}
    return WatermarkKey.for_cater(None, corpus(0, 400), shift=shift, **options), tokenizer
