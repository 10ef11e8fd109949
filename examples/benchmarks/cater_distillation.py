"""Steal a CATER-marked model, then try to catch the student from its text alone.

pythia-70m answers 4,000 prompts with 32 tokens each. The key is fitted to those answers, and `watermark_text` marks
them. A pythia-70m student trains on them, and is asked 4,000 new prompts. Key 0 is for tuning, and is not reported.
"""

from functools import partial

from cater_text import fitted, with_secret
from common import openings, parser, saved
from distillation import TEACHER, answers_of, figures, teacher, trained_student

from hf_guard import detect_distillation, detect_watermark, watermark_text

ANSWERS = PROBES = 4000
SCHEDULES = {"thorough": {"learning_rate": 2e-4, "epochs": 2}, "light": {"learning_rate": 5e-5}}


def run(folder, number, schedule, order):
    prompts, name = openings(folder, "valid", ANSWERS), f"cater-{schedule}-order-{order}-{number}"
    probes = [probe for probe in openings(folder, "test", PROBES + 500) if probe not in prompts][:PROBES]
    answers = answers_of("unmarked-4000", prompts)
    key = with_secret(fitted(f"answers-order-{order}", answers, order=order), number)
    marked = [watermark_text(answer, key) for answer in answers]
    student = trained_student(name, TEACHER, prompts, marked, **SCHEDULES[schedule])
    replies = answers_of(f"student-{name}", probes, model=student)
    result = detect_distillation(lambda _: replies, key, probes, reference_model=teacher())
    return {
        "teacher": figures(detect_watermark(marked, key, prompts=prompts)),
        "text": figures(result) | {"uses": result.num_samples},
        "text_no_reference": figures(detect_distillation(lambda _: replies, key, probes)),
    }


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("keys", nargs="*", type=int, default=[1, 2, 3])
    arguments.add_argument("--schedule", choices=SCHEDULES, default="light")
    arguments.add_argument("--order", type=int, default=1, help="0 is the unconditional watermark")
    chosen = arguments.parse_args()
    for number in chosen.keys:
        name = f"cater/student-{chosen.schedule}-order-{chosen.order}-{number}"
        saved(name, partial(run, chosen.wikitext, number, chosen.schedule, chosen.order))
