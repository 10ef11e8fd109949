"""CATER on human text: fitting time, detection, word frequencies, perplexity and the processor's blind spots.

The key is fitted on WikiText-2's validation articles and applied to its test articles.
"""

import random
import re
import time
from collections import Counter

import numpy as np
from common import RESULTS, articles, parser, saved

from hf_guard import WatermarkKey, detect_watermark, watermark_text
from hf_guard.backends.local.model import LocalModel
from hf_guard.watermark.cater.lexicon import fits_after, shipped_lines
from hf_guard.watermark.cater.scheme import Cater
from hf_guard.watermark.defaults import CATER_SHIFT

OWNER, JUDGE = "EleutherAI/pythia-70m", "distilbert/distilgpt2"


def paragraphs(folder, split):
    return [text for article in articles(folder, [split]) for text in article.split("\n\n") if len(text) > 200]


def with_secret(key, number):
    return key.with_secret(f"benchmark key {number}")


def fitted(name, texts, **options):
    path = RESULTS / "cater" / f"{name}.key"
    if not path.exists():
        start = time.process_time()
        key = WatermarkKey.for_cater(OWNER, texts, **options)
        seconds = time.process_time() - start
        key.save(path)
        sets = Cater.of(key)[0].parameters.sets
        facts = {"sets": len(shipped_lines()), "inflected": len(sets), "marked": sum(bool(s["pool"]) for s in sets)}
        saved(f"cater/fit-{name}", lambda: facts | {"words": sum(len(t.split()) for t in texts), "seconds": seconds})
    return WatermarkKey.load(path)


def frequency_shift(texts, key):
    """The share of all words that would have to change to get the old word counts back."""
    marked = [watermark_text(text, key) for text in texts]
    before, after = (Counter(re.findall(r"\w+", " ".join(own).lower())) for own in (texts, marked))
    return (before - after).total() / before.total()


def perplexity(judge, texts):
    """Per word, since a synonym may have another number of tokens."""
    total = sum(row.sum() for row in judge.read(judge.encode(texts)))
    return float(np.exp(-total / sum(len(text.split()) for text in texts)))


def blind_spots(texts, key):
    """Where the processor would move a token, how often does it start a longer word or a phrase that forbids that?"""
    reader, places, wrong = Cater.of(key)[0].reader, 0, 0
    tokens = [[reader.vocabulary.word_token(word) for word in found["words"]] for found in reader.sets]
    owners = {
        token: found
        for found, row in zip(reader.sets, tokens, strict=True)
        if found["pool"] and found["while_decoding"] and -1 not in row
        for token in row
    }
    for text in texts:
        misfits = {use.end for use in reader.uses(text) if not use.fits}
        encoding = reader.vocabulary.encode(text)
        for before, token, (_, end) in zip(encoding.ids, encoding.ids[1:], encoding.offsets[1:], strict=False):
            word, tag = reader.vocabulary.words[before], reader.tags[before]
            if token in owners and tag in owners[token]["conditions"] and fits_after(owners[token], word, tag):
                places += 1
                wrong += end in misfits or bool(re.match(r"[\w-]", text[end:]))
    return {"places": places, "error_rate": wrong / places}


def run(number, key, held_out):
    key, sample = with_secret(key, number), random.Random(number).sample(held_out, 400)
    marked = [watermark_text(text, key) for text in sample]
    result = detect_watermark(marked, key)
    judge = LocalModel(JUDGE)
    return {
        "z": result.statistic,
        "p": result.p_value,
        "uses": result.num_samples,
        "shift": frequency_shift(held_out, key),
        "perplexity_ratio": perplexity(judge, marked[:200]) / perplexity(judge, sample[:200]),
    }


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().wikitext
    corpus, held_out = paragraphs(folder, "valid"), paragraphs(folder, "test")
    key = fitted("wikitext", corpus, shift=CATER_SHIFT)
    for number in (4, 5, 6):  # keys 1 to 3 are for tuning
        saved(f"cater/text-{number}", lambda number=number: run(number, key, held_out))
    saved("cater/blind-spots", lambda: blind_spots(held_out, key))
