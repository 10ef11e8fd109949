"""A thief's work, made quick enough for two cores: sampling many answers, and training a small student on them."""

from itertools import groupby

import torch
from common import load, train
from transformers import DynamicCache

STUDENT = "EleutherAI/pythia-70m"
TOP_K, BATCH, COMMON_TOKENS = 50, 200, 4000


def _batches(rows):
    """Numbers of rows that have one length, so that none needs padding."""
    for _, same in groupby(sorted(range(len(rows)), key=lambda row: len(rows[row])), lambda row: len(rows[row])):
        same = list(same)
        yield from (same[start : start + BATCH] for start in range(0, len(same), BATCH))


def _cache_of_shared_start(model, ids):
    """A chat template's opening is read once for the whole batch."""
    shared, cache = int((ids == ids[0]).all(0)[:-1].cumprod(0).sum()), DynamicCache(config=model.config)
    if shared:
        model.base_model(ids[:1, :shared], past_key_values=cache)
        cache.batch_repeat_interleave(len(ids))
    return cache, shared


@torch.no_grad()
def sample(model, tokenizer, prompts, *, tokens, seed, temperature=1.0, top_p=1.0, processor=None, reweigh=None):
    """Sampling in `generate`'s order: `processor`, temperature, top-k, top-p, and then `reweigh`.

    All but the first see only the best 50 tokens, which is several times quicker. `reweigh(ids, candidates, logits)`
    stands where `generate` puts transformers' own watermarks. A temperature of 0 is greedy.

    Returns the `answers`, and for each its `lengths` in tokens and its `losses` in nats under the plain model.
    """
    torch.manual_seed(seed)
    rows, head = tokenizer(prompts).input_ids, model.get_output_embeddings()
    token_ids = getattr(head, "token_ids", torch.arange(head.out_features))
    found = {"answers": [""] * len(rows), "lengths": [0] * len(rows), "losses": [0.0] * len(rows)}
    for batch in _batches(rows):
        ids, losses = torch.tensor([rows[row] for row in batch]), []
        cache, read = _cache_of_shared_start(model, ids)
        for _ in range(tokens):
            logits = head(model.base_model(ids[:, read:], past_key_values=cache).last_hidden_state[:, -1])
            best, places = (processor(ids, logits) if processor else logits).topk(TOP_K)
            best = best / (temperature or 1e-6)
            if top_p < 1:
                best[best.softmax(1).cumsum(1) - best.softmax(1) >= top_p] = -torch.inf
            if reweigh:
                best = reweigh(ids, token_ids[places], best)
            chosen = places.gather(1, torch.multinomial(best.softmax(1), 1))
            losses.append(logits.logsumexp(1) - logits.gather(1, chosen)[:, 0])
            read, ids = ids.shape[1], torch.cat([ids, token_ids[chosen]], 1)
        for row, new, loss in zip(batch, ids[:, -tokens:].tolist(), torch.stack(losses, 1), strict=True):
            length = [*new, tokenizer.eos_token_id].index(tokenizer.eos_token_id)
            found["answers"][row] = tokenizer.decode(new[:length], skip_special_tokens=True)
            found["lengths"][row], found["losses"][row] = length, loss[:length].sum().item()
    return found


def new_student(texts):
    """Pretrained, and twice as quick: it writes only common tokens and those of `texts`.

    Pass unmarked answers among them, so that what a mark left out is not thereby forbidden. Its input embeddings stay
    as they are, and all else trains.
    """
    model, tokenizer = load(STUDENT)
    kept = sorted({*range(COMMON_TOKENS), *(token for row in tokenizer(texts).input_ids for token in row)})
    head = model.get_output_embeddings()
    head.weight, head.token_ids = torch.nn.Parameter(head.weight.detach()[kept]), torch.tensor(kept)
    model.get_input_embeddings().requires_grad_(False)
    return model, tokenizer


def _answer_loss(model, examples):
    """Mean loss on the second half of each `(prompt ids, answer ids)` pair. Padding comes last, so it needs no mask."""
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(p + a[:-1]) for p, a in examples], batch_first=True)
    hidden, head = model.base_model(ids, use_cache=False).last_hidden_state, model.get_output_embeddings()
    states = torch.cat([hidden[i, len(p) - 1 : len(p) + len(a) - 1] for i, (p, a) in enumerate(examples)])
    targets = torch.tensor([token for _, answer in examples for token in answer])
    return torch.nn.functional.cross_entropy(head(states), torch.searchsorted(head.token_ids, targets))


def teach(model, tokenizer, prompts, answers, *, learning_rate):
    """One epoch."""
    pairs = zip(tokenizer(prompts).input_ids, tokenizer(answers).input_ids, strict=True)
    train(model, [pair for pair in pairs if pair[1]], learning_rate=learning_rate, loss=_answer_loss)
