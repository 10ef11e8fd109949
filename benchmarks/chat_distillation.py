"""Steal a watermarked chat model with a student of another family, then try to catch it from its text.

SmolLM2-135M-Instruct answers 1,200 requests at temperature 0.7 and top-p 0.9, with up to 40 tokens. pythia-70m trains
on those answers for one epoch, and is asked 2,000 new requests. Name arms as MARK:KEY:THIEF, or as MARK:KEY for the
quality of the served answers alone. GINSEW's keys below 10 are for tuning, and are not reported.
"""

import functools
import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import torch
from chat_prompts import chat_prompts
from common import RESULTS, articles, figures, parser, saved
from rival_watermarks import GreenList, SynthID
from students import load_teacher, new_student, sample, teach
from transformers import AutoTokenizer, LogitsProcessorList, SuppressTokensLogitsProcessor

from hf_guard import GINSEWLogitsProcessor, WatermarkKey, detect_distillation, detect_watermark
from hf_guard.files import digest

TEACHER = "HuggingFaceTB/SmolLM2-135M-Instruct"
ANSWERS, PROBES, TOKENS, LEARNING_RATE = 1200, 2000, 40, 1e-4
SAMPLING = {"temperature": 0.7, "top_p": 0.9}
REQUESTS, NEW_REQUESTS = chat_prompts()[:ANSWERS], chat_prompts()[-PROBES:]
RIVALS = {
    "green-list": functools.partial(GreenList, bias=2.0),
    "green-list-weak": functools.partial(GreenList, bias=1.0),
    "synthid": functools.partial(SynthID, ngram_len=5),
}
PARAPHRASE_EXAMPLE = [
    ("system", "Say the same thing in different words."),
    ("user", "Reword: Many people like to walk in the evening, because it helps them to relax after work."),
    ("assistant", "An evening stroll is popular as a way of unwinding once the working day is over."),
]
FEW_PROBES, PUSH_BACK = 200, 1.0
ARMS = """ginsew:10:direct ginsew:11:direct ginsew:10:tenth ginsew:11:tenth ginsew:10:paraphrase ginsew:11:paraphrase
ginsew:10:further ginsew:10:push-back none:0 ginsew:10 ginsew:11 green-list:1 green-list:1:direct"""


def key_for(number):
    return WatermarkKey.for_ginsew(TEACHER, secret=f"chat key {number}", variant="layered")


def rival(mark, number):
    return RIVALS[mark](AutoTokenizer.from_pretrained(TEACHER), number)


def as_chats(requests):
    chats = [[{"role": "user", "content": request}] for request in requests]
    return AutoTokenizer.from_pretrained(TEACHER).apply_chat_template(chats, add_generation_prompt=True, tokenize=False)


def answer(requests, mark, number, tokens=TOKENS, *, may_end=True):
    """GINSEW runs before temperature and top-p, as it does under `generate` and in vLLM."""
    model, tokenizer = load_teacher(TEACHER)
    processor = LogitsProcessorList([] if may_end else [SuppressTokensLogitsProcessor(tokenizer.all_special_ids)])
    if mark == "ginsew":
        processor.append(GINSEWLogitsProcessor(key_for(number), top_k=50, **SAMPLING))
    options = {"processor": processor, "reweigh": rival(mark, number) if mark in RIVALS else None}
    return sample(model, tokenizer, as_chats(requests), tokens=tokens, seed=number, **options, **SAMPLING)


def served(mark, number):
    """What the API answered."""
    return saved(f"answers/chat-{mark}-{number}", functools.partial(answer, REQUESTS, mark, number), show=False)


def unmarked():
    return served("none", 0)["answers"]


def as_dialogue(requests):
    return [f"User: {request}\nAssistant:\n" for request in requests]


def perplexity(answers):
    """Under the unmarked teacher, and the standard error of its logarithm."""
    losses, lengths = np.array(answers["losses"]), np.array(answers["lengths"])
    mean = losses.sum() / lengths.sum()
    return {"perplexity": math.exp(mean), "error": float(np.linalg.norm(losses - mean * lengths) / lengths.sum())}


def repeated_share(answers):
    """Of all runs of four words, those that stand earlier in the same answer."""
    rows = [answer.split() for answer in answers]
    runs = [[tuple(row[start : start + 4]) for start in range(len(row) - 3)] for row in rows]
    return 1 - sum(len(set(own)) for own in runs) / sum(map(len, runs))


def quality(mark, number):
    answers = served(mark, number)
    return perplexity(answers) | {"repeated": repeated_share(answers["answers"])}


def paraphrased(answers):
    def rewrite():
        model, tokenizer = load_teacher(TEACHER)
        turns = [{"role": role, "content": text} for role, text in PARAPHRASE_EXAMPLE]
        chats = [[*turns, {"role": "user", "content": f"Reword: {answer}"}] for answer in answers]
        prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
        return sample(model, tokenizer, prompts, tokens=TOKENS, seed=0)

    return saved(f"answers/chat-paraphrased-{digest(answers)[:8]}", rewrite, show=False)["answers"]


def word_pairs_kept(answers, rewritten):
    pairs = [[set(pairwise(text.lower().split())) for text in texts] for texts in (answers, rewritten)]
    return sum(len(old & new) for old, new in zip(*pairs, strict=True)) / sum(map(len, pairs[1]))


def prose_rows(folder, count):
    """WikiText-2, in rows about as long as a request and its answer."""
    words = " ".join(articles(folder)).replace(" <unk>", "").split()
    rows = [words[start : start + 34] for start in range(0, len(words) - 34, 34)]
    return [(" ".join(row[:4]), " " + " ".join(row[4:])) for row in random.Random(0).sample(rows, count)]


def lessons(thief, answers, folder):
    """What the thief trains on: the `(prompt, answer)` rows of each run of training."""
    asked = as_dialogue(REQUESTS)
    stolen, clean = (list(zip(asked, own, strict=True)) for own in (answers, unmarked()))
    match thief:
        case "direct" | "push-back":
            return [stolen]
        case "tenth":
            return [stolen[: ANSWERS // 2] + prose_rows(folder, 9 * ANSWERS // 2)]
        case "further":
            return [stolen, clean]
        case "paraphrase":
            return [list(zip(asked, paraphrased(answers), strict=True))]
    raise ValueError(f"There is no thief {thief!r}.")


def push_back(tokenizer, stolen, clean):
    """A thief with unmarked answers of its own counts tokens in both, and takes the log-ratio off its logits."""
    counts = [Counter(token for row in tokenizer(own).input_ids for token in row) for own in (stolen, clean)]
    bias = torch.zeros(len(tokenizer))
    for token in counts[0] | counts[1]:
        bias[token] = PUSH_BACK * math.log((counts[1][token] + 2) / (counts[0][token] + 2))
    return lambda _, candidates, logits: logits + bias[candidates]


def replies(folder, mark, number, thief="direct"):
    """What the student answered to the new requests. Its vocabulary is that of the unmarked answers."""

    def steal():
        stolen = served(mark, number)["answers"]
        model, tokenizer = new_student(unmarked())
        for rows in lessons(thief, stolen, folder):
            teach(model, tokenizer, *zip(*rows, strict=True), learning_rate=LEARNING_RATE)
        # Other answers than the owner's: a thief who had those very ones would also cancel their sampling noise.
        reweigh = push_back(tokenizer, stolen, served("none", 1)["answers"]) if thief == "push-back" else None
        return sample(model, tokenizer, as_dialogue(NEW_REQUESTS), tokens=TOKENS, seed=1, reweigh=reweigh)["answers"]

    return saved(f"answers/chat-student-{mark}-{number}-{thief}", steal, show=False)


def probe(said, key, count, **options):
    return detect_distillation(lambda _: said[:count], key, as_dialogue(NEW_REQUESTS[:count]), **options)


def run(folder, mark, number, thief=None):
    number = int(number)
    if thief is None:
        return quality(mark, number)
    stolen, said = served(mark, number)["answers"], replies(folder, mark, number, thief)
    if mark in RIVALS:
        return {"teacher": rival(mark, number).test(stolen), "alone": rival(mark, number).test(said)}
    key = key_for(number)
    result = {"teacher": figures(detect_watermark(stolen, key, prompts=REQUESTS))}
    for count in (FEW_PROBES, PROBES):
        found = probe(said, key, count, unmarked_answers=unmarked())
        result[f"unmarked-{count}"] = figures(found) | {name: found.details[name] for name in ("word_z", "context_z")}
        result[f"alone-{count}"] = figures(probe(said, key, count))
    if (number, thief) == (10, "direct"):
        found.save(RESULTS / "student.json")
    if thief == "paraphrase":
        result["word_pairs_kept"] = word_pairs_kept(stolen, paraphrased(stolen))
    return result


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("arms", nargs="*", default=ARMS.split())
    chosen = arguments.parse_args()
    for arm in chosen.arms:
        saved(f"chat/{arm.replace(':', '-')}", functools.partial(run, chosen.wikitext, *arm.split(":")))
