"""How many of 250 keys accuse innocent text, or an innocent model?

The evidence is gathered once, as it owes nothing to the secret, and then tested under each key.
"""

import random
from functools import partial

import classifier_distillation as classifier
from cater_text import fitted, paragraphs
from common import parser, saved
from distillation import OTHER_FAMILY, TEACHER, answers_of, prompts_and_probes, teacher

from hf_guard import WatermarkKey
from hf_guard.backends.local import LocalModel
from hf_guard.watermark.predictions import Asking
from hf_guard.watermark.schemes import scheme_of

KEYS = 250


def accusations(key, evidence):
    keys = (scheme_of(key.with_secret(f"innocent {number}")) for number in range(KEYS))
    p_values = [scheme.test(evidence, draws).p_value for scheme, draws in keys]
    return {f"at {alpha}": sum(p <= alpha for p in p_values) for alpha in (0.01, 0.05)}


def language_cases(folder, key):
    prompts, human = prompts_and_probes(folder)[0], random.Random(0).sample(paragraphs(folder, "test"), 400)
    own = partial(answers_of, "unmarked", prompts)
    other = partial(answers_of, "other-family-unmarked", prompts[:400], model=OTHER_FAMILY)
    scheme, _ = scheme_of(key)
    cases = {
        "human": lambda: scheme.read(human, None),
        "teacher-text": lambda: scheme.read(own(), prompts),
        "other-text-reference": lambda: scheme.gather(other(), prompts[:400], None, Asking(teacher())),
    }
    if scheme.reads_logits:
        cases["other-logits"] = lambda: scheme.gather(
            other(), prompts[:400], Asking(LocalModel(OTHER_FAMILY)), Asking(teacher())
        )
    return cases


def classifier_case(folder, key):
    return scheme_of(key)[0].read(classifier.unmarked(folder, "test"), classifier.inputs(folder, "test"))


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().wikitext
    for key in (WatermarkKey.for_ginsew(TEACHER), fitted("wikitext", paragraphs(folder, "valid"))):
        for name, gather in language_cases(folder, key).items():
            saved(f"innocent/{key.scheme}-{name}", lambda key=key, gather=gather: accusations(key, gather()))
    key = WatermarkKey.for_drw(classifier.TEACHER, target_label="POSITIVE")
    saved("innocent/drw", lambda: accusations(key, classifier_case(folder, key)))
