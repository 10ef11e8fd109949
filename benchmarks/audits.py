"""Verdicts where the truth is known. Name runs as BENCHMARK:SEED to do only those. Seeds 0 and 100 were for tuning.

easy       new sentences, and texts of 200 words, among controls of another kind. Ten of each kind were for tuning
one        pythia-70m after one pass over 60 articles: each among 19 controls, and unseen documents and sets
lora       the same pass with LoRA: 30 of the articles against 30 unseen ones
ez         the passes of `one` and `lora`, scored by ez_mia and by trimmed_reference
planted    the same pass over a manuscript with planted lines
"""

import copy
import dataclasses
import random
import re
from collections import Counter
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from common import CPU, QUICK, articles, load, parser, saved, sentences, train
from peft import LoraConfig, get_peft_model

from hf_guard import Canaries, detect_planted_lines, detect_training_data, detect_training_set, score_membership
from hf_guard.backends.cache import Cache
from hf_guard.backends.local.logits import pad
from hf_guard.backends.local.model import LocalModel
from hf_guard.membership.defaults import DEFAULT_MAX_PASSAGES
from hf_guard.membership.measuring import Document, Measurer, SetExcerpting
from hf_guard.membership.methods import METHODS
from hf_guard.membership.passages import token_ends
from hf_guard.membership.scorer import Scorer, choose_excerpting, choose_methods, usual_method
from hf_guard.membership.verdict import drift
from hf_guard.membership.verdict.document import judge_document
from hf_guard.membership.verdict.ranking import Ranking
from hf_guard.membership.verdict.sets import judge_set
from hf_guard.stats import rank_p_value, rank_sum_p_value, roc_figures

MODEL, TOKENS, DRAWS = "EleutherAI/pythia-70m", 384, 2000
ALPHA, LONG_WORDS = 0.05, 200
EASY_MODELS = {1: MODEL, 2: "HuggingFaceTB/SmolLM2-135M", 3: "openai-community/gpt2"}
MISMATCHES = [("everyday", "literary"), ("everyday", "encyclopedia"), ("dialogue", "narration")]
MISMATCHES += [("repetitive", "narration"), ("narration", "german"), ("german", "literary"), ("household", "formal")]
PLANTINGS = [(8, 1), (16, 1), (16, 2)]  # lines, and copies of each


class Remembering(LocalModel):
    """Scores each text once."""

    def log_probabilities(self, texts):
        known = vars(self).setdefault("known", {})
        if new := [text for text in texts if text not in known]:
            known |= zip(new, super().log_probabilities(new), strict=True)
        return [known[text] for text in texts]


def in_bfloat16(model):
    """For speed, the feed-forward layers and the output layer. A shift that all logits share is taken out first."""
    head = model.get_output_embeddings()
    head.weight = torch.nn.Parameter(head.weight.detach() - head.weight.detach().mean(0))
    for module in (head, *(module for name, module in model.named_modules() if name.endswith(".mlp"))):
        module.to(QUICK)
        module.register_forward_pre_hook(lambda _, inputs: (inputs[0].to(QUICK),))
        module.register_forward_hook(lambda _, __, output: output.float())
    return model


@cache
def quick(name):
    model, tokenizer = load(name)
    return Remembering(in_bfloat16(model), tokenizer)


def plain_sentences(folder, fewest, most):
    found = dict.fromkeys(text for split in ("valid", "test") for text in sentences(folder, split))
    return [text for text in found if "<unk>" not in text and fewest <= len(token_ends(text)) <= most]


class Pool:
    """Texts that are scored once by the audit's default method, so that thousands of draws need no more scoring.

    Texts that differ in length are cut to the shortest of all, and not of each draw.
    """

    def __init__(self, texts, measured, excerpting):
        self.documents = [Document(str(at), text).unwrapped() for at, text in enumerate(texts)]
        self.measured, self.excerpting = measured, excerpting

    @classmethod
    def scored(cls, texts, model, reference=None, max_passages=DEFAULT_MAX_PASSAGES, method=None):
        methods = choose_methods([method or usual_method(model, reference)], METHODS, reference_model=reference)
        pool = cls(texts, None, choose_excerpting(methods, None, max_passages))
        measurer = Measurer(pool.documents, pool.excerpting, Cache(None))
        (pool.measured,) = Scorer(model, None, methods).measure(measurer).values()
        return pool

    def verdict(self, own, others, *, held_back=False):
        """On these rows. The checks can only withhold, so they are run only where the p-value is small enough."""
        rows, scores, is_set = [*own, *others], np.array(self.measured.scores), len(own) > 1
        test = partial(rank_sum_p_value, scores[own]) if is_set else partial(rank_p_value, scores[own[0]])
        if test(scores[others]) > ALPHA:
            return "low_rank"
        allowance = drift.margin(has_reference=self.measured.has_reference) * drift.deviation(scores[others])
        if not held_back and test(scores[others] + allowance) > ALPHA:
            return "within_margin"
        read, frequency_scores = [self.measured.read[row] for row in rows], self.measured.frequency_scores[rows]
        measured = {
            "": dataclasses.replace(
                self.measured, scores=scores[rows].tolist(), frequency_scores=frequency_scores, read=read
            )
        }
        excerpting = SetExcerpting(**dataclasses.asdict(self.excerpting)) if is_set else self.excerpting
        suspects, controls = ([self.documents[row] for row in group] for group in (own, others))
        ranking = Ranking(suspects, controls, measured, excerpting, ALPHA, held_back=held_back)
        return judge_set(ranking)[0].verdict if is_set else judge_document(ranking, 0, "")[0]


def kinds_of_sentences(folder, draw):
    raw = Path(__file__).with_name("new_sentences.txt").read_text(encoding="utf-8")
    kinds = {kind: body.strip().split("\n") for kind, body in re.findall(r"\[(\w+)\]\n([^\[]+)", raw)}
    return kinds | {"encyclopedia": draw.sample(plain_sentences(folder, 26, 34), 30)}


def long_text(sentences, draw):
    return " ".join(" ".join(draw.sample(sentences, len(sentences))).split()[:LONG_WORDS])


def mismatches(folder, seed, model, reference):
    draw, found = random.Random(seed), {}
    kinds = kinds_of_sentences(folder, draw)
    options = {"reference_model": reference}
    for kind, others in MISMATCHES:
        own, controls = kinds[kind][10:], kinds[others]
        results = [
            detect_training_data(model, text, unseen_documents=draw.sample(controls, 19), extraction=False, **options)
            for text in own
        ]
        # These share sentences, so their scores vary little, and any lead looks large.
        pool = Pool.scored([long_text(group, draw) for group in [own] * 10 + [controls] * 19], model, reference)
        found[f"{kind} among {others}"] = {
            "sentences": Counter(
                one.verdict if one.details["p_value_without_margin"] <= ALPHA else "low_rank" for one in results
            ),
            "long_texts": Counter(pool.verdict([row], range(10, 29)) for row in range(10)),
            "as_a_set": detect_training_set(model, own, unseen_documents=controls, **options).verdict,
            "long_texts_as_a_set": pool.verdict(range(10), range(10, 29)),
        }
    return found


def easy(folder, seed):
    model, reference = quick(EASY_MODELS[seed]), quick("distilbert/distilgpt2")
    return {
        "alone": mismatches(folder, seed, model, None),
        "with distilgpt2": mismatches(folder, seed, model, reference),
    }


def one_pass(base, rows, seed, lora=False):
    def loss(model, batch):
        inputs = pad(batch, CPU)
        return model(**inputs, labels=inputs["input_ids"]).loss

    torch.manual_seed(seed)
    model = get_peft_model(copy.deepcopy(base), LoraConfig(r=8, task_type="CAUSAL_LM")) if lora else copy.deepcopy(base)
    return train(model, rows, learning_rate=2e-4 if lora else 5e-5, batch_size=2, loss=loss, seed=seed)


def article_starts(folder, tokenizer, seed):
    """The first 60 are trained on."""
    rows = [ids[:TOKENS] for ids in tokenizer([" ".join(text.split()) for text in articles(folder)]).input_ids]
    return random.Random(seed).sample([ids for ids in rows if len(ids) == TOKENS], 120)


def one(folder, seed):
    base, tokenizer = load(MODEL)
    rows = article_starts(folder, tokenizer, seed)
    model, reference = Remembering(in_bfloat16(one_pass(base, rows[:60], seed)), tokenizer), quick(MODEL)
    draw, unseen, found = random.Random(seed), range(60, 120), {}
    trials = {
        "seen": [([at % 60], draw.sample(unseen, 19)) for at in range(300)],
        "unseen": [(some[:1], some[1:]) for some in (draw.sample(unseen, 20) for _ in range(DRAWS))],
        "unseen_sets": [(some[:30], some[30:]) for some in (draw.sample(unseen, 60) for _ in range(DRAWS))],
    }
    for arm, helper in {"alone": None, "with_the_base": reference}.items():
        pool = Pool.scored(tokenizer.batch_decode(rows), model, helper)
        for controls, held_back in {"held_back": True, "found": False}.items():
            found[f"{arm}-{controls}"] = {
                truth: Counter(pool.verdict(*trial, held_back=held_back) for trial in draws)
                for truth, draws in trials.items()
            }
    return found


def lora(folder, seed):
    base, tokenizer = load(MODEL)
    rows = article_starts(folder, tokenizer, seed)
    model, texts = one_pass(base, rows[:60], seed, lora=True), tokenizer.batch_decode(rows)
    # The order of training is another random one, so these 30 come from all through the pass.
    result = detect_training_set(model, texts[:30], unseen_documents=texts[60:90], held_back=True, tokenizer=tokenizer)
    return {"verdict": result.verdict, "p": result.p_value, "auc": result.statistic}


def ez(folder, seed):
    base, tokenizer = load(MODEL)
    rows = article_starts(folder, tokenizer, seed)
    texts, labels, found = tokenizer.batch_decode(rows), [1] * 60 + [0] * 60, {}
    for arm in ("whole", "lora"):
        model = one_pass(base, rows[:60], seed, lora=arm == "lora")
        model = LocalModel(in_bfloat16(model.merge_and_unload() if arm == "lora" else model), tokenizer)
        scores = score_membership(model, texts, methods=["trimmed_reference", "ez_mia"], reference_model=quick(MODEL))
        found[arm] = {
            method: {
                "auc": roc_figures(own, labels)["auc"],
                "found": np.mean([rank_p_value(score, own[60:]) <= ALPHA for score in own[:60]]),
            }
            for method, own in scores.items()
        }
    return found


def planted(folder, seed):
    base, tokenizer = load(MODEL)
    paragraphs = "\n\n".join(random.Random(seed).sample(articles(folder), 20)).split("\n\n")
    manuscript = "\n\n".join(paragraphs[: np.searchsorted(np.cumsum([len(p.split()) for p in paragraphs]), 15_000)])
    plantings = {
        f"{lines} x {copies}": Canaries.generate(lines, repeats=[copies], kinds=["sentence"], seed=10 * seed + at)
        for at, (lines, copies) in enumerate(PLANTINGS)
    }
    for canaries in plantings.values():
        manuscript = canaries.insert(manuscript)
    ids = tokenizer(manuscript, verbose=False).input_ids
    rows = [ids[start : start + TOKENS] for start in range(0, len(ids) - TOKENS + 1, TOKENS)]
    model, innocent = Remembering(one_pass(base, rows, seed), tokenizer), Remembering(base, tokenizer)
    found = {
        name: {
            "alone": detect_planted_lines(model, canaries).p_value,
            "with the base as reference": detect_planted_lines(model, canaries, reference_model=innocent).p_value,
            "the base": detect_planted_lines(innocent, canaries).p_value,
        }
        for name, canaries in plantings.items()
    }
    pool, draw = [row.mean() for row in innocent.known.values()], random.Random(seed)
    drawn = (draw.sample(pool, 16 + 255) for _ in range(DRAWS))
    return found | {"innocent, accused": sum(rank_sum_p_value(some[:16], some[16:]) <= 0.05 for some in drawn)}


if __name__ == "__main__":
    benchmarks = {run.__name__: run for run in (easy, one, lora, ez, planted)}
    arguments = parser(__doc__)
    seeds = {"lora": 5}
    everything = [f"{name}:{seed + 1}" for name in benchmarks for seed in range(seeds.get(name, 3))]
    arguments.add_argument("runs", nargs="*", default=everything)
    chosen = arguments.parse_args()
    for name, seed in (run.split(":") for run in chosen.runs):
        saved(f"audits/{name}-{seed}", partial(benchmarks[name], chosen.wikitext, int(seed)))
