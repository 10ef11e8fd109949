"""How many of 2,000 keys accuse innocent text or an innocent model, when its owner tests again and again?

The owner starts with 25 outputs, and doubles them for as long as the result asks for more. A key accuses if any
look does. Each look's evidence is gathered once, as it owes nothing to the secret, and then tested under each key.
The innocent student of text learned another key's layered mark. Name marks to do only those.
"""

import random
from functools import cache, partial

import cater_distillation as cater
import chat_distillation as chat
import classifier_distillation as classifier
import numpy as np
from cater_text import paragraphs
from common import parser, saved

from hf_guard import WatermarkKey
from hf_guard.watermark.key import unlock
from hf_guard.watermark.scheme import Probe
from hf_guard.watermark.schemes import scheme_of
from hf_guard.watermark.verdict import Detector

KEYS, FIRST_LOOK, ALPHAS = 2000, 25, (0.01, 0.05)


def cater_key(shift, folder):
    return cater.key_for(cater.unmarked_answers(cater.prompts_and_probes(folder)[0]), shift, 0)


def ginsew_key(variant, _):
    return WatermarkKey.for_ginsew(chat.TEACHER, variant=variant)


def drw_key(variant, _):
    return WatermarkKey.for_drw(classifier.TEACHER, target_label="POSITIVE", variant=variant)


MARKS = {
    "ginsew": partial(ginsew_key, "layered"),
    "ginsew-unbiased": partial(ginsew_key, "unbiased"),
    "ginsew-published": partial(ginsew_key, "published"),
    "cater": partial(cater_key, cater.DEFAULT),
    "cater-unshifted": partial(cater_key, "0"),
    "cater-unconditional": partial(cater_key, "always"),
    "drw": partial(drw_key, "common_words"),
    "drw-published": partial(drw_key, "published"),
}


@cache
def sources(folder, are_text):
    """The prompts and outputs of an innocent writer, and of an innocent student."""
    if are_text:
        human = random.Random(0).sample(found := paragraphs(folder, "test"), len(found))
        replies = chat.replies(folder, "ginsew", 10)
        return (["?"] * len(human), human), (chat.as_dialogue(chat.NEW_REQUESTS), replies)
    queries, probes = classifier.inputs(folder, "valid"), classifier.inputs(folder, "test")
    replies = classifier.word_count_student(queries, classifier.unmarked(folder, "valid"), probes)
    return (probes, classifier.unmarked(folder, "test")), (probes, replies)


def accusations(key, prompts, outputs, *, student, expected=None, unmarked=None):
    scheme, _ = scheme_of(key)
    enough = scheme.sample_sizes.student if student else scheme.sample_sizes.own_outputs
    enough = scheme.sample_sizes.student_with_reference if expected or unmarked else enough
    draws = [unlock(key.with_secret(f"innocent {number}")).draws for number in range(KEYS)]
    accused, open_alphas, count, looks = {alpha: np.zeros(KEYS, bool) for alpha in ALPHAS}, set(ALPHAS), FIRST_LOOK, 0
    while open_alphas:
        asked, answers = prompts[:count], outputs[:count]
        reference = expected and (lambda inputs: expected[: len(inputs)])
        probe = Probe(lambda _, own=answers: own, None, reference, asked, 40, False, 0, unmarked_answers=unmarked)
        evidence = scheme.gather(scheme.probe(probe)[0], asked) if student else scheme.read(answers, asked)
        p_values = np.array([scheme.test(evidence, own).p_value for own in draws])
        # The limit and the advice rest on the amount of evidence alone, so the key that finds least speaks for all.
        least = key.with_secret(f"innocent {p_values.argmax()}")
        for alpha in sorted(open_alphas):
            result = Detector(scheme, least, asked, alpha).judge(evidence, count, enough, student=student)
            accused[alpha] |= p_values <= result.details["p_value_limit"]
            if result.verdict != "inconclusive" or count >= len(outputs):
                open_alphas.remove(alpha)
        count, looks = 2 * count, looks + 1
    return {"looks": looks, "accused": [int(own.sum()) for own in accused.values()]}


def run(folder, mark):
    key = MARKS[mark](folder)
    writer, student = sources(folder, scheme_of(key)[0].outputs_are_text)
    found = {
        "outputs": accusations(key, *writer, student=False),
        "student": accusations(key, *student, student=True),
    }
    if mark == "ginsew":
        found["student_with_reference"] = accusations(key, *student, student=True, unmarked=chat.unmarked())
    if key.scheme == "drw":
        found["student_with_reference"] = accusations(key, *student, student=True, expected=writer[1])
    return found


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("marks", nargs="*", default=list(MARKS))
    chosen = arguments.parse_args()
    for mark in chosen.marks:
        saved(f"innocent/{mark}", partial(run, chosen.wikitext, mark))
