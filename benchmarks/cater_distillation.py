"""Steal a CATER-marked model, then try to catch the student from its text alone.

pythia-70m answers 4,000 prompts with 32 tokens each. The key is fitted to those answers, and `watermark_text` marks
them. A pythia-70m student trains on them for one epoch, and is asked 3,000 new prompts. Name arms as SHIFT:KEY, where
a SHIFT of "always" is `order=0`. Keys below 4 are for tuning, and are not reported.
"""

from functools import partial

from cater_text import fitted, frequency_shift, with_secret
from common import figures, load, openings, parser, saved
from students import STUDENT, made_quick, new_student, sample, teach

from hf_guard import detect_distillation, detect_watermark, watermark_text
from hf_guard.watermark.cater.lexicon import synonym_sets
from hf_guard.watermark.defaults import CATER_SHIFT

DEFAULT = f"{CATER_SHIFT:g}"
ANSWERS, PROBES, TOKENS, LEARNING_RATE = 4000, 3000, 32, 5e-5


def prompts_and_probes(folder):
    prompts = openings(folder, "valid", ANSWERS)
    return prompts, sorted(set(openings(folder, "test", PROBES + 500)) - set(prompts))[:PROBES]


def unmarked_answers(prompts):
    def answer():
        model, tokenizer = load(STUDENT)
        return sample(made_quick(model), tokenizer, prompts, tokens=TOKENS, seed=0)

    return saved("answers/unmarked-4000", answer, show=False)["answers"]


def key_for(answers, shift, number):
    options = {"order": 0} if shift == "always" else {"shift": float(shift)}
    return with_secret(fitted(f"answers-{shift}", answers, **options), number)


def student_replies(prompts, marked, probes):
    every_synonym = " ".join(["", *(word for found in synonym_sets(None) for word in found["words"])])
    model, tokenizer = new_student([*unmarked_answers(prompts), every_synonym])
    teach(model, tokenizer, prompts, marked, learning_rate=LEARNING_RATE)
    return sample(model, tokenizer, probes, tokens=TOKENS, seed=1)["answers"]


def run(folder, shift, number):
    prompts, probes = prompts_and_probes(folder)
    answers = unmarked_answers(prompts)
    key = key_for(answers, shift, number)
    marked = [watermark_text(answer, key) for answer in answers]
    name = f"answers/cater-student-{shift}-{number}"
    replies = saved(name, partial(student_replies, prompts, marked, probes), show=False)
    result = detect_distillation(lambda _: replies, key, probes)
    return {
        "shift": frequency_shift(answers, key),
        "teacher": figures(detect_watermark(marked, key, prompts=prompts)),
        "alone": figures(result) | {"uses": result.num_samples},
    }


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("arms", nargs="*", default=["1:4", "1:5", "0.5:4"])
    chosen = arguments.parse_args()
    for shift, number in (arm.split(":") for arm in chosen.arms):
        saved(f"cater/student-{shift}-{number}", partial(run, chosen.wikitext, shift, number))
