"""Steal a CATER-marked model, then try to catch the student from its text alone.

pythia-70m answers 2,000 prompts with 32 tokens each, through CATERLogitsProcessor. A pythia-70m student trains on
them for one epoch, and is asked 2,000 new prompts. Key 0 is for tuning, and is not reported.
"""

from cater_text import fitted, paragraphs, with_secret
from common import openings, parser, saved
from distillation import TEACHER, answers_of, figures, teacher, trained_student

from hf_guard import CATERLogitsProcessor, detect_distillation, detect_watermark

ANSWERS = PROBES = 2000


def run(folder, number):
    key, name = with_secret(fitted("wikitext", paragraphs(folder, "valid")), number), f"cater-{number}"
    prompts = openings(folder, "valid", 4000)[:ANSWERS]
    probes = [probe for probe in openings(folder, "test", 4000) if probe not in prompts][:PROBES]
    marked = answers_of(name, prompts, seed=number, logits_processor=CATERLogitsProcessor(key))
    replies = answers_of(f"student-{name}", probes, model=trained_student(name, TEACHER, prompts, marked))
    result = detect_distillation(lambda _: replies, key, probes, reference_model=teacher())
    return {
        "teacher": figures(detect_watermark(marked, key, prompts=prompts)),
        "text": figures(result) | {"uses": result.num_samples},
        "text_no_reference": figures(detect_distillation(lambda _: replies, key, probes)),
    }


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("keys", nargs="*", type=int, default=[1, 2, 3])
    chosen = arguments.parse_args()
    for number in chosen.keys:
        saved(f"cater/student-{number}", lambda number=number: run(chosen.wikitext, number))
