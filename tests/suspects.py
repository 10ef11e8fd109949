"""Models and stand-ins that have seen a known text, for the membership tests."""

import random
import re
from functools import cache

import numpy as np
import tiny
import wordfreq

from hf_guard.backends.function import FunctionModel
from hf_guard.backends.local.model import LocalModel
from hf_guard.membership.measuring import Measurement, ScoredPassage

RAW = (tiny.ROOT / "benchmarks" / "new_sentences.txt").read_text(encoding="utf-8")
KINDS = {kind: body.strip().split("\n") for kind, body in re.findall(r"\[(\w+)\]\n([^\[]+)", RAW)}
SEEN, *UNSEEN = tiny.documents(61)
STORY = " ".join(KINDS["narration"][:4])


@cache
def trained_model():
    tokenizer = tiny.tokenizer()
    ids = tokenizer(SEEN).input_ids
    rows = [ids[start : start + 64] for start in range(0, len(ids) - 32, 2)]
    model = tiny.fit(tiny.model(positions=64, initializer_range=0.02), rows, steps=120, batch_size=8)
    return LocalModel(model, tokenizer)


@cache
def reciting_model():
    """It can write all of STORY, in spans of the usual length."""
    tokenizer = tiny.tokenizer()
    ids = tokenizer(STORY).input_ids
    rows = [ids[start : start + 100] for start in range(0, len(ids) - 99, 5)]
    model = tiny.fit(tiny.model(positions=100, initializer_range=0.02), rows, steps=150, batch_size=6)
    return LocalModel(model, tokenizer)


def measurement(scores, texts, unanswered=(), **facts):
    """As if each text had been read whole."""
    read = [[ScoredPassage(text, score)] for text, score in zip(texts, scores, strict=True)]
    return Measurement(list(scores), 1, list(unanswered), read=read, **facts)


def shuffling(prompts):
    """A paraphraser that swaps neighbouring words."""
    replies = []
    for prompt in prompts:
        *words, last = re.search(r"Passage: (.*)\n", prompt)[1].split()
        for at in random.sample(range(len(words) - 1), len(words) // 2):
            words[at : at + 2] = words[at + 1], words[at]
        replies.append(" ".join([*words, last]))
    return replies


def remembering(prompts):
    """Picks an option that it remembers or that the question shows, and otherwise A."""
    replies = []
    for prompt in prompts:
        known = SEEN + prompt.partition("Options:")[0]
        replies.append(next((m[1] for m in re.finditer(r"^([A-D])\. (.*)", prompt, re.M) if m[2] in known), "A"))
    return replies


class Reader(FunctionModel):
    def __init__(self, known=()):
        super().__init__(list)
        self.known = known

    def check_scorable(self, texts, name):
        pass

    def log_probabilities(self, texts):
        rows = []
        for text in texts:
            words, bonus = re.findall(r"\w+", text.lower()), 6 * any(text in own for own in self.known)
            usual = [
                max(wordfreq.word_frequency(word, "en"), 1e-8) + 0.1 * (word in words[:at])
                for at, word in enumerate(words)
            ]
            rows.append(np.log(usual) / (1 + bonus))
        return rows
