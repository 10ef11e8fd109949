"""A thief's work, made quick enough for two cores: sampling many answers, and training a small student on them."""

from itertools import groupby

import torch
from common import QUICK, load, train
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer, DynamicCache

from hf_guard.watermark.selection import top_k

STUDENT = "EleutherAI/pythia-70m"
TOP_K, BATCH, COMMON_TOKENS = 50, 300, 6000
IGNORED = -100


def _unpadded_attention(_, query, key, value, attention_mask, scaling, **__):
    """Plain causal attention. For one new token of many rows, it is several times quicker on a CPU than torch's."""
    batch, heads, new, width = query.shape
    groups, seen = key.shape[1:3]
    scores = (query.reshape(batch, groups, -1, width) @ key.mT).float().view(batch, heads, new, seen) * scaling
    if new > 1:
        scores += torch.full((new, seen), -torch.inf).triu(seen - new + 1)
    weights = scores.softmax(-1).to(value.dtype).view(batch, groups, -1, seen)
    return (weights @ value).view(batch, heads, new, width).transpose(1, 2), None


AttentionInterface.register("unpadded", _unpadded_attention)


def load_teacher(name):
    """In bfloat16, as such a model is served, if the CPU has it."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype=QUICK, attn_implementation="unpadded")
    return model, AutoTokenizer.from_pretrained(name)


def _multiply_in_bfloat16(module):
    """Its weights, and what it returns, stay float32."""
    forward = torch.autocast("cpu", torch.bfloat16, enabled=QUICK is torch.bfloat16)(module.forward)
    module.forward = lambda states: forward(states).float()


def _batches(rows):
    """Numbers of rows that have one length, so that none needs padding."""
    for _, same in groupby(sorted(range(len(rows)), key=lambda row: len(rows[row])), lambda row: len(rows[row])):
        same = list(same)
        yield from (same[start : start + BATCH] for start in range(0, len(same), BATCH))


def _cache_of_shared_start(model, ids):
    """A chat template's opening is read once for the whole batch."""
    shared, cache = int((ids == ids[0]).all(0)[:-1].cumprod(0).sum()), DynamicCache(config=model.config)
    if shared:
        model.base_model(ids[:1, :shared], cache=cache)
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
            logits = head(model.base_model(ids[:, read:], cache=cache).last_hidden_state[:, -1]).float()
            best, places = top_k(processor(ids, logits) if processor else logits, TOP_K)
            best = best / (temperature or 1e-6)
            if top_p < 1:
                best[best.softmax(1).cumsum(1) - best.softmax(1) >= top_p] = -torch.inf
            if reweigh:
                best = reweigh(ids, token_ids[places], best)
            chosen = places.gather(1, torch.multinomial(best.softmax(1), 1))
            losses.append(-logits.log_softmax(1).gather(1, chosen)[:, 0])
            read, ids = ids.shape[1], torch.cat([ids, token_ids[chosen]], 1)
        for row, new, loss in zip(batch, ids[:, -tokens:].tolist(), torch.stack(losses, 1), strict=True):
            length = [*new, tokenizer.eos_token_id].index(tokenizer.eos_token_id)
            found["answers"][row] = tokenizer.decode(new[:length], skip_special_tokens=True)
            found["lengths"][row], found["losses"][row] = length, loss[:length].sum().item()
    return found


def made_quick(model, kept=slice(None)):
    """pythia with most products in bfloat16, writing only the `kept` tokens. Its attention scores need float32."""
    model.set_attn_implementation("unpadded")
    head = model.get_output_embeddings()
    weight, head.token_ids = head.weight.detach()[kept], torch.arange(head.out_features)[kept]
    # Taking out the mean row changes no probability, and leaves logits that are small enough for bfloat16.
    head.weight = torch.nn.Parameter(weight - weight.mean(0))
    _multiply_in_bfloat16(head)
    for layer in model.base_model.layers:
        _multiply_in_bfloat16(layer.mlp)
        _multiply_in_bfloat16(layer.attention.dense)
    return model


def new_student(texts):
    """Pretrained, and twice as quick: it writes only common tokens and those of `texts`.

    No text among them may depend on the key, or the cut itself would carry the mark. Its input embeddings stay as they
    are, and all else trains.
    """
    model, tokenizer = load(STUDENT)
    kept = sorted({*range(COMMON_TOKENS), *(token for row in tokenizer(texts).input_ids for token in row)})
    model.get_input_embeddings().requires_grad_(False)
    return made_quick(model, kept), tokenizer


def _answer_loss(model, examples):
    """Mean loss on the second half of each `(prompt ids, answer ids)` pair. Padding comes last, so it needs no mask."""
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(p + a[:-1]) for p, a in examples], batch_first=True)
    hidden, head = model.base_model(ids, use_cache=False).last_hidden_state, model.get_output_embeddings()
    states = torch.cat([hidden[i, len(p) - 1 : len(p) + len(a) - 1] for i, (p, a) in enumerate(examples)])
    targets = torch.tensor([token for _, answer in examples for token in answer])
    can_write = torch.isin(targets, head.token_ids)
    places = torch.where(can_write, torch.searchsorted(head.token_ids, targets), IGNORED)
    return torch.nn.functional.cross_entropy(head(states), places, ignore_index=IGNORED)


def teach(model, tokenizer, prompts, answers, *, learning_rate):
    """One epoch."""
    pairs = zip(tokenizer(prompts).input_ids, tokenizer(answers).input_ids, strict=True)
    train(model, [pair for pair in pairs if pair[1]], learning_rate=learning_rate, loss=_answer_loss)
