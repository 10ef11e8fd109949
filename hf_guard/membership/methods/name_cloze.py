"""Name cloze (Chang et al., EMNLP 2023): how often a model fills in a masked name.

Paper: https://arxiv.org/abs/2305.00118
"""

import re
from collections.abc import Sequence
from functools import partial

from hf_guard.backends.abilities import Generates
from hf_guard.membership.measuring import Measurement, Measurer
from hf_guard.membership.methods.base import Quiz
from hf_guard.membership.methods.de_cop.paraphrases import refuses
from hf_guard.membership.passages import full_passages

_PROMPT = (
    "One name in this passage has been replaced by [MASK]. Reply with that name only, and guess if unsure.\n\n"
    "Passage: {passage}\n\nName:"
)
_MID_SENTENCE_NAME = re.compile(r"(?<=[a-z,;] )[A-Z][a-z]{2,}\b(?![.] ?[A-Z][a-z]* [A-Z])")


class NameCloze(Quiz):
    name = "name_cloze"
    in_plain_words = (
        "A name is hidden in each passage, and the model is asked for it. The score is how often it is right, which "
        "is hard without knowing the text."
    )
    favours_easy_text = False

    def requests(self, measurer: Measurer) -> int:
        return sum(map(len, _equally_many_items(measurer)))

    def measure(self, model: Generates, measurer: Measurer) -> Measurement:
        items = _equally_many_items(measurer)
        marks = measurer.each(model, self.name, items, partial(_marks, model), self.stops)
        passages = [[masked.replace("[MASK]", name) for masked, name in own] for own in items]
        return Measurement.of_answers(passages, marks)


def _equally_many_items(measurer: Measurer) -> list[list[tuple[str, str]]]:
    return measurer.equalised([_items(document.text) for document in measurer.documents], "passage with just one name")


def _items(document: str) -> list[tuple[str, str]]:
    """`(masked passage, name)` for each short passage with exactly one name, so that no other name hints at it."""
    common = set(re.findall(r"\b[a-z]+\b", document))
    items = []
    for passage in full_passages(document, 64):
        names = {name for name in _MID_SENTENCE_NAME.findall(passage) if name.lower() not in common}
        if len(names) == 1:
            items.append((re.sub(rf"\b{min(names)}\b", "[MASK]", passage), min(names)))
    return items


def _marks(model: Generates, items: Sequence[tuple[str, str]]) -> list[float | None]:
    replies = model.generate([_PROMPT.format(passage=passage) for passage, _ in items], 12)
    return [
        None if refuses(reply, "") else float(name.casefold() in re.findall(r"\w+", reply.casefold()))
        for (_, name), reply in zip(items, replies, strict=True)
    ]
