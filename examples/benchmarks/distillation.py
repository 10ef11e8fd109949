"""Steal a watermarked model, then try to catch the student.

pythia-70m answers 1,000 prompts with `generate`'s default sampling, 32 tokens each. A pretrained student trains on
those answers for one epoch, and is probed with 1,000 new prompts. Name arms to run only those.
"""

import functools
from typing import NamedTuple

import numpy as np
import torch
from common import CPU, RESULTS, load, openings, parser, saved, train

from hf_guard import GINSEWLogitsProcessor, WatermarkKey, detect_distillation
from hf_guard.backends.local import LocalModel
from hf_guard.backends.logits import pad

TEACHER, OTHER_FAMILY = "EleutherAI/pythia-70m", "distilbert/distilgpt2"
LEARNING_RATES = {TEACHER: 5e-5, OTHER_FAMILY: 3e-4}
ANSWERS, PROBES, LOGIT_PROBES, TOKENS = 1000, 1000, 400, 32


class Arm(NamedTuple):
    key: int
    student: str = TEACHER
    variant: str = "unbiased"
    sample: bool = True
    marked_share: float = 1.0


ARMS = {
    **{f"same-family-{key}": Arm(key) for key in (1, 2, 3)},
    **{f"other-family-{key}": Arm(key, OTHER_FAMILY) for key in (1, 2)},
    "published": Arm(1, variant="published"),
    "quarter": Arm(1, marked_share=0.25),
    "greedy": Arm(1, sample=False),
}


@torch.no_grad()
def generate(model, tokenizer, prompts, *, seed, sample=True, **options):
    torch.manual_seed(seed)
    answers = []
    for start in range(0, len(prompts), 125):
        inputs = pad(tokenizer(prompts[start : start + 125]).input_ids, CPU, left=True)
        output = model.generate(
            **inputs, do_sample=sample, max_new_tokens=TOKENS, pad_token_id=tokenizer.eos_token_id, **options
        )
        answers += tokenizer.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    return answers


def answers_of(name, prompts, *, model=TEACHER, seed=0, **options):
    return saved(f"answers/{name}", lambda: generate(*load(model), prompts, seed=seed, **options), show=False)


def trained_student(name, base, prompts, answers, **schedule):
    folder = RESULTS / "students" / name
    if not (folder / "tokenizer.json").exists():
        model, tokenizer = load(base)
        pairs = zip(tokenizer(prompts).input_ids, tokenizer(answers).input_ids, strict=True)
        schedule = {"learning_rate": LEARNING_RATES[base]} | schedule
        train(model, [pair for pair in pairs if pair[1]], **schedule).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return folder


def quality(local, prompts, answers):
    """Perplexity of the answers, and the share of distinct word pairs within an answer and across all."""
    starts, ends = local.encode(prompts), local.encode(answers, special_tokens=False)
    read = local.read([start + end for start, end in zip(starts, ends, strict=True)])
    log_p = np.concatenate([row[len(start) - 1 :, 0] for start, row in zip(starts, read, strict=True)])
    pairs = [list(zip(words, words[1:], strict=False)) for words in map(str.split, answers)]  # noqa: RUF007
    return {
        "perplexity": float(np.exp(-log_p.mean())),
        "distinct_pairs_within": float(np.mean([len(set(row)) / len(row) for row in pairs if row])),
        "distinct_pairs_across": len({pair for row in pairs for pair in row}) / sum(map(len, pairs)),
    }


def figures(result):
    return {"z": round(result.statistic, 2), "p": result.p_value, "verdict": result.verdict}


@functools.cache
def teacher():
    return LocalModel(TEACHER)


def key_for(arm):
    return WatermarkKey.for_ginsew(TEACHER, secret=f"benchmark key {arm.key}", variant=arm.variant)


def run(name, arm, prompts, probes):
    key = key_for(arm)
    source = f"{arm.variant}-{arm.key}" + ("" if arm.sample else "-greedy")
    marked = answers_of(source, prompts, seed=arm.key, sample=arm.sample, logits_processor=GINSEWLogitsProcessor(key))
    if arm.sample:
        saved(f"ginsew/quality-{source}", lambda: quality(teacher(), prompts, marked))
    cut = round(arm.marked_share * len(marked))
    student = trained_student(name, arm.student, prompts, marked[:cut] + answers_of("unmarked", prompts)[cut:])
    replies = answers_of(f"student-{name}", probes, model=student)
    with_reference = detect_distillation(lambda _: replies, key, probes, reference_model=teacher())
    with_reference.save(RESULTS / "ginsew" / f"{name}-result.json")
    result = {"text": figures(with_reference)}
    result["text_no_reference"] = figures(detect_distillation(lambda _: replies, key, probes))
    if name.startswith("same-family"):
        result["logits"] = figures(detect_distillation(student, key, probes[:LOGIT_PROBES], reference_model=teacher()))
    return result


def prompts_and_probes(folder):
    prompts = openings(folder, "valid", 4000)[:ANSWERS]
    return prompts, [probe for probe in openings(folder, "test", 2 * PROBES) if probe not in prompts][:PROBES]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("arms", nargs="*", default=list(ARMS), help=", ".join(ARMS))
    chosen = arguments.parse_args()
    prompts, probes = prompts_and_probes(chosen.wikitext)
    saved("ginsew/quality-unmarked", lambda: quality(teacher(), prompts, answers_of("unmarked", prompts)))
    for name in chosen.arms:
        saved(f"ginsew/{name}", functools.partial(run, name, ARMS[name], prompts, probes))
