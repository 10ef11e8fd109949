"""transformers' green-list and SynthID watermarks, for `students.sample`, each with its own test."""

from collections import Counter

import torch
from scipy import stats
from transformers import SynthIDTextWatermarkLogitsProcessor, WatermarkLogitsProcessor


def _runs(tokenizer, answers, length):
    """Each distinct run of tokens, `[runs, length]`, and how often it stands."""
    rows = tokenizer(answers, add_special_tokens=False).input_ids
    counts = Counter(tuple(row[at : at + length]) for row in rows for at in range(len(row) - length + 1))
    return torch.tensor(list(counts)), torch.tensor(list(counts.values()))


def _tests(hits, counts, chance):
    """`hits`: `[runs, coins]`. The first two p-values are normal approximations, for many thousands of runs.

    `own` counts each run once, as transformers' detector can. `weighted` is our addition: a student shows a mark by
    how often it uses a run, and GINSEW's test uses that too. `exact` is `own` with the binomial tail, for a short text.
    """
    excess, found = (hits.double() - chance).sum(1), {}
    for name, weights in {"own": torch.ones(len(counts)), "weighted": counts.log1p()}.items():
        z = float((weights * excess).sum() / (weights.square().sum() * hits.shape[1] * chance * (1 - chance)).sqrt())
        found[name] = {"z": z, "p": max(1e-300, stats.norm.sf(z))}
    return found | {"exact": {"p": float(stats.binom.sf(int(hits.sum()) - 1, hits.numel(), chance))}}


class GreenList:
    """The defaults, but for `bias`: a quarter of all tokens is green, by the previous token."""

    def __init__(self, tokenizer, number, bias):
        self.tokenizer = tokenizer
        self.processor = WatermarkLogitsProcessor(len(tokenizer), "cpu", bias=bias, hashing_key=15485863 + number)

    def _boosts(self, previous):
        return self.processor(previous, torch.zeros(len(previous), len(self.tokenizer)))

    def __call__(self, ids, candidates, logits):
        previous, rows = ids[:, -1].unique(return_inverse=True)
        return logits + self._boosts(previous[:, None])[rows[:, None], candidates]

    def test(self, answers):
        """`WatermarkDetector`'s count of green tokens, pooled over all answers."""
        pairs, counts = _runs(self.tokenizer, answers, 2)
        green = torch.zeros(len(pairs), 1, dtype=torch.bool)
        for previous in pairs[:, 0].unique():
            rows = pairs[:, 0] == previous
            green[rows, 0] = self._boosts(previous.view(1, 1))[0, pairs[rows, 1]] > 0
        return _tests(green, counts, self.processor.greenlist_size / len(self.tokenizer))


class SynthID:
    """A tournament of 30 rounds, on runs of `ngram_len` tokens. Its documentation recommends 5."""

    def __init__(self, tokenizer, number, ngram_len):
        self.tokenizer, self.ngram_len, self.start = tokenizer, ngram_len, 0
        keys = torch.randperm(10_000, generator=torch.Generator().manual_seed(number))[:30].tolist()
        self.processor = SynthIDTextWatermarkLogitsProcessor(ngram_len, keys, 2**16, 0, 1024, torch.device("cpu"))
        self._last = torch.zeros(0, 0)

    def __call__(self, ids, candidates, logits):
        """The processor's own hashes and tournament, on the candidates alone."""
        if not torch.equal(ids[:, :-1], self._last):  # a new batch
            self.start = ids.shape[1]
        self._last, width = ids, self.ngram_len - 1
        contexts = torch.nn.functional.pad(ids[:, self.start :], (width, 0)).unfold(1, width, 1)
        repeated = (contexts[:, :-1] == contexts[:, -1:]).all(2).any(1, keepdim=True)
        runs = torch.cat([contexts[:, -1:].expand(-1, candidates.shape[1], -1), candidates[..., None]], 2)
        g_values = self.processor.sample_g_values(self.processor.compute_ngram_keys(runs))
        return torch.where(repeated, logits, self.processor.update_scores(logits, g_values))

    def test(self, answers):
        """The mean g-value, pooled over all answers. The Bayesian detector needs training, and gives no p-value."""
        runs, counts = _runs(self.tokenizer, answers, self.ngram_len)
        chance = self.processor.sampling_table.double().mean().item()
        return _tests(self.processor.compute_g_values(runs)[:, 0], counts, chance)
