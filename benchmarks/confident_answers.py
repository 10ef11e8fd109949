"""What can one key do to a one-word answer, and what does each limit on the layered mark cost in signal?

SmolLM2-135M-Instruct starts its answer to each of one_word_facts.txt, after three examples. Its exact probabilities
for the next token, as sampled in chat_distillation.py, are marked under 200 keys. The signal is the word layers' z on
one token drawn at each step of 300 unmarked answers, with no student. Today's mark is the processor's. The others are
a plain copy of it, with a rule added or left out, and the script checks that copy against the processor.
"""

from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import chat_distillation as chat
import numpy as np
import torch
from chat_prompts import chat_prompts
from common import parser, saved
from students import TOP_K, load_teacher, sample

from hf_guard import GINSEWLogitsProcessor
from hf_guard.watermark.ginsew.marking import CONFIDENT, Layer, shifted
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.ginsew.word_use import count_stems, word_use
from hf_guard.watermark.ginsew.words import RECENT_TOKENS, token_rules

KEYS, KEYS_FOR_SIGNAL, ANSWERS = 200, 10, 300
EXAMPLES = {
    "What do cows eat?": "Cows eat grass.",
    "What colour is a tomato?": "The colour of a tomato is red.",
    "Which animal neighs?": "The animal that neighs is the horse.",
}
KEY = chat.key_for(10)
SCHEME = Ginsew.of(KEY)[0]


class Design(NamedTuple):
    keeps_confident: bool = True
    keeps_first: bool = True
    has_fillers: bool = True
    has_word_list: bool = True
    ceiling: float = 2.0
    largest_move: float = 2.0


DESIGNS = {
    "0.2.0": Design(keeps_confident=False, keeps_first=False, has_fillers=False),
    "confident": Design(keeps_first=False, has_fillers=False),
    "first": Design(has_fillers=False),
    "today": Design(),
    "ceiling": Design(ceiling=CONFIDENT),
    "small moves": Design(largest_move=0.2),
    "no list": Design(has_word_list=False),
}


class Steps(NamedTuple):
    recent: torch.Tensor
    tokens: torch.Tensor
    probabilities: torch.Tensor
    """Of the sampler, best first."""
    is_fresh: torch.Tensor


def as_steps(contexts, values, tokens):
    recent = torch.stack([torch.nn.functional.pad(ids, (RECENT_TOKENS - len(ids), 0), value=-1) for ids in contexts])
    p = (values / chat.SAMPLING["temperature"]).softmax(1)
    p = p * (p.cumsum(1) - p < chat.SAMPLING["top_p"])
    stems = torch.tensor(SCHEME.rules.stem_ids, dtype=torch.int32)
    is_fresh = torch.stack([~torch.isin(stems[own], stems[ids]) for own, ids in zip(tokens, recent, strict=True)])
    return Steps(recent, tokens, p / p.sum(1, keepdim=True), is_fresh)


@torch.no_grad()
def facts(model, tokenizer):
    """Their steps, and which tokens start a right answer."""
    turns = [("system", "Answer with one word.")]
    turns += [turn for pair in EXAMPLES.items() for turn in zip(("user", "assistant"), pair, strict=True)]
    contexts, logits, right = [], [], []
    for line in Path(__file__).with_name("one_word_facts.txt").read_text(encoding="utf-8").splitlines()[1:]:
        question, start, answers = line.split("|")
        messages = [{"role": role, "content": text} for role, text in [*turns, ("user", question)]]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        contexts.append(torch.tensor(tokenizer(prompt + start).input_ids))
        logits.append(model(contexts[-1][None], logits_to_keep=1).logits[0, -1].float())
        right.append(torch.tensor([tokenizer(f" {word}").input_ids[0] for word in answers.split()]))
    steps = as_steps(contexts, *torch.stack(logits).topk(TOP_K))
    return steps, torch.stack([torch.isin(*pair) for pair in zip(steps.tokens, right, strict=True)])


def prose(model, tokenizer):
    contexts, best = [], []

    def record(ids, logits):
        contexts.extend(ids)
        best.append(logits.topk(TOP_K))
        return logits

    prompts = chat.as_chats(chat_prompts()[chat.ANSWERS + ANSWERS :][:ANSWERS])
    sample(model, tokenizer, prompts, tokens=chat.TOKENS, seed=0, processor=record, **chat.SAMPLING)
    return as_steps(contexts, *map(torch.cat, zip(*best, strict=True)))


def drawn_for(steps, key):
    """Each token's signs, and the signal before it."""
    tokens, places = torch.cat([steps.recent[:, -1:], steps.tokens], 1).unique(return_inverse=True)
    signs, signals = (torch.tensor(own).float() for own in SCHEME.signs_and_signals(Ginsew.of(key)[1], tokens.numpy()))
    return signs[:, places[:, 1:]], signals[places[:, :1]]


def marked(steps, signs, signals, design):
    rules = SCHEME.rules if design.has_word_list else token_rules(SCHEME.vocabulary, ())
    p, best = steps.probabilities, steps.probabilities[:, :1]
    is_free = torch.tensor(rules.starts_prose)[steps.recent[:, -1:]] & ((p < CONFIDENT) | (not design.keeps_confident))
    movable = torch.tensor(rules.is_movable)[steps.tokens] & steps.is_fresh & is_free
    fillers = torch.tensor(rules.is_filler)[steps.tokens] & ~movable & is_free & design.has_fillers
    floor, ceiling = (p - design.largest_move).clamp(min=0), (p + design.largest_move).clamp(max=design.ceiling)
    if design.keeps_first:
        ceiling = torch.where(best >= CONFIDENT, ceiling.minimum(best), ceiling)
    strengths = [*SCHEME.parameters.word_strengths, SCHEME.parameters.context_strength * signals]
    for own, z in zip(signs, strengths, strict=True):
        members = torch.stack([movable & (own > 0), movable & (own < 0), fillers]).float()
        p = shifted(p, torch.minimum(p - floor, ceiling - p).clamp(min=0), Layer(members, z))
    return p.clamp(min=0)


def by_the_processor(steps, key):
    logits = torch.full((len(steps.tokens), len(SCHEME.vocabulary.words) - 1), -torch.inf)
    logits.scatter_(1, steps.tokens, steps.probabilities.log())
    return GINSEWLogitsProcessor(key)(steps.recent, logits).gather(1, steps.tokens).double().softmax(1).float()


def harm(plain, marks, is_right):
    """`marks`: `[keys, facts, tokens]`."""
    is_confident, accuracies = plain >= CONFIDENT, (marks * is_right).sum(2).mean(1)
    leads = is_confident[:, 0]
    return {
        "largest_move": float((marks - plain)[:, is_confident].abs().max()),
        "overtaken": float((marks.amax(2) > marks[..., 0] + 1e-6)[:, leads].float().mean()),
        "mean_accuracy": float(accuracies.mean()),
        "worst_accuracy": float(accuracies.min()),
    }


def signal(steps, probabilities, key, unmarked_counts):
    rules, chosen = SCHEME.rules, probabilities.multinomial(1)
    tokens = steps.tokens.gather(1, chosen)[steps.is_fresh.gather(1, chosen)].numpy()
    counts = Counter(rules.stems[index] for index in rules.stem_ids[tokens[rules.is_movable[tokens]]])
    use = word_use(SCHEME.vocabulary, rules, counts, unmarked_counts, None)
    terms = SCHEME.word_signs(Ginsew.of(key)[1], use.stems) * use.excess
    return float(terms.sum() / np.linalg.norm(terms))


def run():
    model, tokenizer = load_teacher(chat.TEACHER)
    (asked, is_right), written = facts(model, tokenizer), prose(model, tokenizer)
    unmarked = chat.unmarked()
    unmarked_counts = count_stems(SCHEME.vocabulary, SCHEME.rules, unmarked, [""] * len(unmarked))
    marks, signals = defaultdict(list), defaultdict(list)
    for number in range(KEYS):
        key = KEY.with_secret(f"one-word facts {number}")
        drawn = drawn_for(asked, key)
        for name, design in DESIGNS.items():
            marks[name].append(marked(asked, *drawn, design))
        copy, marks["today"][-1] = marks["today"][-1], by_the_processor(asked, key)
        torch.testing.assert_close(copy, marks["today"][-1], atol=1e-4, rtol=0)
        if number < KEYS_FOR_SIGNAL:
            drawn = drawn_for(written, key)
            for name, design in DESIGNS.items():
                torch.manual_seed(number)
                signals[name].append(signal(written, marked(written, *drawn, design), key, unmarked_counts))
    plain = asked.probabilities
    designs = {"none": harm(plain, plain[None], is_right)}
    designs |= {name: harm(plain, torch.stack(marks[name]), is_right) | {"z": np.mean(signals[name])} for name in marks}
    return {"facts": len(plain), "confident": int((plain[:, 0] >= CONFIDENT).sum()), "designs": designs}


if __name__ == "__main__":
    parser(__doc__, wikitext=False).parse_args()
    saved("chat/confident-answers", run)
