"""The vLLM processor against vLLM's own classes, with no server and no GPU.

It needs an importable vLLM: an installed one, or the makers' wheel unpacked on PYTHONPATH, beside the pure Python
packages that it imports. The processor is loaded by vLLM's loader, requests are its `SamplingParams` and pass through
its validator, and logits go through its CPU sampler's penalties, temperature, min-p, top-k and top-p. That sampler
takes no custom processor, so this script adds ours where the GPU sampler does. Logits are made up.
"""

import os
import tempfile
from functools import partial
from types import SimpleNamespace

import numpy as np
import torch
import vllm
from common import CPU, parser, ratio, saved, timed
from transformers import LogitsProcessorList, MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import SamplingParams
from vllm.v1.worker.cpu.sampler import CPUSampler
from vllm.v1.worker.cpu.states import CPURequestState
from vllm.v1.worker.gpu.sample import logits_processor as interface

from hf_guard import GINSEWLogitsProcessor, WatermarkKey, detect_watermark
from hf_guard.watermark.ginsew.scheme import Ginsew

MODEL, PROCESSOR = "HuggingFaceTB/SmolLM2-135M-Instruct", "hf_guard.vllm:GINSEWLogitsProcessor"
WIDTH, SLOTS, DRAWS = 49_152, 50, 1000
KEY = WatermarkKey.for_ginsew(MODEL, secret="interface", variant="layered")
SCHEME = Ginsew.of(KEY)[0]
WORDS = torch.tensor(np.flatnonzero(SCHEME.rules.is_movable)[:3000])
SETTINGS = {
    "top-p": {"temperature": 0.7, "top_p": 0.9},
    "top-k": {"top_k": 20},
    "min-p": {"min_p": 0.1},
    "all three": {"top_k": 40, "top_p": 0.8, "min_p": 0.02},
    "a huge top-k": {"top_k": 1_000_000, "top_p": 0.9},
    "penalties": {"top_p": 0.9, "repetition_penalty": 1.3, "frequency_penalty": 0.5},
}
UNMARKED_REQUESTS = [
    {"logprobs": 0},
    {"logprobs": 5},
    {"prompt_logprobs": 0},
    {"logprob_token_ids": [5]},
    {"prompt_logprob_token_ids": [[5]]},
    {"trace_decode_token_ids": [5]},
    {"extra_args": {"hf_guard_customer": "acme"}},
]


class Batch:
    """Requests in vLLM's sampler, in its own slots."""

    def __init__(self, prompts, requests, *, marked):
        config = SimpleNamespace(model_config=SimpleNamespace(tokenizer=MODEL), reasoning_config=None)
        self.states = CPURequestState(SLOTS, 256, 4096, WIDTH, CPU)
        self.sampler = CPUSampler(config, SLOTS, WIDTH, CPU, self.states)
        names = [PROCESSOR] if marked else []
        self.custom = interface.build_custom_logits_processors(config, self.states, False, names)
        self.sampler.logits_processors += self.custom
        self.start(prompts, requests)

    def start(self, prompts, requests):
        for name in list(self.states.req_id_to_index):
            self.states.remove_request(name)
        for number, (prompt, request) in enumerate(zip(prompts.tolist(), requests, strict=True)):
            self.states.add_request(str(number), len(prompt), prompt, 0, 64)
            self.sampler.add_request(self.states.req_id_to_index[str(number)], request)
        for processor in self.custom:
            processor.apply_staged_writes()
        self.slots = torch.tensor(list(self.states.req_id_to_index.values()), dtype=torch.int32)

    def logits_to_sample(self, logits, **options):
        lengths, slots = self.states.total_len[self.slots], self.slots
        fed, offsets = self.states.all_token_ids[slots, lengths - 1], torch.zeros_like(slots)
        layout = slots, slots, slots.numpy(), (lengths - 1).long(), fed, offsets, lengths.numpy()
        return self.sampler.apply_sampling_params(logits.clone(), *layout, **options)

    def commit(self, tokens):
        self.states.all_token_ids[self.slots, self.states.total_len[self.slots]] = tokens.int()
        self.states.total_len[self.slots] += 1


def made_up_logits(rows, generator):
    logits = torch.full((rows, WIDTH), -20.0)
    logits[:, WORDS] = 4 * torch.randn(rows, len(WORDS), generator=generator)
    return logits


def prompts_of(rows, generator):
    return WORDS[torch.randint(len(WORDS), (rows, 8), generator=generator)]


def exactness():
    """For each setting: the probability on tokens that vLLM's unmarked sampler forbids, and the kept ones it loses."""
    generator, found = torch.Generator().manual_seed(0), {}
    prompts, logits = prompts_of(16, generator), made_up_logits(16, generator)
    plain, marked = (Batch(prompts, [SamplingParams()] * 16, marked=own) for own in (False, True))
    for name, settings in SETTINGS.items():
        for batch in (plain, marked):
            batch.start(prompts, [SamplingParams(**settings)] * 16)
        before, after = (batch.logits_to_sample(logits).softmax(-1) for batch in (plain, marked))
        found[name] = {"forbidden": float(after[before == 0].sum()), "changed": not torch.allclose(before, after)}
    return found


def against_generate():
    """Total variation from the mark after transformers' warpers, beside what sampling noise and no mark give."""
    generator = torch.Generator().manual_seed(1)
    prompt, logits = prompts_of(1, generator), made_up_logits(1, generator) / 1.5
    cut = LogitsProcessorList([TopKLogitsWarper(40), TopPLogitsWarper(0.8), MinPLogitsWarper(0.02)])(prompt, logits)
    expected = GINSEWLogitsProcessor(KEY)(prompt, cut).softmax(-1)[0]
    batch, tokens = Batch(prompt, [SamplingParams()], marked=True), []
    for first in range(0, DRAWS, SLOTS):
        requests = [SamplingParams(**SETTINGS["all three"], seed=seed) for seed in range(first, first + SLOTS)]
        batch.start(prompt.expand(SLOTS, -1), requests)
        tokens.append(batch.logits_to_sample(logits.expand(SLOTS, -1), skip_top_k_top_p=True).argmax(1))
    ideal = torch.multinomial(expected, DRAWS, replacement=True, generator=generator)
    shares = {"vllm": torch.cat(tokens), "noise": ideal}
    shares = {name: own.bincount(minlength=WIDTH) / DRAWS for name, own in shares.items()}
    shares["no mark"] = cut.softmax(-1)[0]
    return {name: float((own - expected).abs().sum() / 2) for name, own in shares.items()}


def written(marked, rows=12):
    generator = torch.Generator().manual_seed(2)
    settings = list(SETTINGS.values())
    requests = [SamplingParams(**settings[row % len(settings)], seed=row) for row in range(rows)]
    batch, steps = Batch(prompts_of(rows, generator), requests, marked=marked), []
    for _ in range(40):
        probabilities = batch.logits_to_sample(made_up_logits(rows, generator)).softmax(-1)
        steps.append(torch.multinomial(probabilities, 1, generator=generator)[:, 0])
        batch.commit(steps[-1])
    return [" ".join(SCHEME.vocabulary.words[token] for token in row) for row in torch.stack(steps, 1).tolist()]


def is_refused(fields):
    try:
        interface.build_custom_logits_processors_params_validator([PROCESSOR])(SamplingParams(**fields))
    except VLLMValidationError as error:
        return "This server does not take" in str(error)
    return False


def cost_of_a_huge_top_k():
    """A step of 32 requests, one of which has it, over a step of 32 ordinary ones. vLLM's own cut is left out."""
    generator, usual = torch.Generator().manual_seed(3), SamplingParams(**SETTINGS["top-p"])
    prompts, logits = prompts_of(32, generator), made_up_logits(32, generator)
    firsts = {"usual": usual, "huge": SamplingParams(**SETTINGS["a huge top-k"])}
    batches = {name: Batch(prompts, [first] + [usual] * 31, marked=True) for name, first in firsts.items()}
    steps = {name: partial(batch.logits_to_sample, logits, skip_top_k_top_p=True) for name, batch in batches.items()}
    times = timed(steps, 20)
    return ratio(times["huge"], times["usual"])


def run():
    marked = written(True)
    return {
        "vllm": vllm.__version__,
        "exactness": exactness(),
        "distance_from_generate": against_generate(),
        "p_marked": detect_watermark(marked, KEY).p_value,
        "p_unmarked": detect_watermark(written(False), KEY).p_value,
        "seeds_repeat": written(True) == marked,
        "refused": f"{sum(map(is_refused, UNMARKED_REQUESTS))} of {len(UNMARKED_REQUESTS)}",
        "ordinary_requests_refused": sum(map(is_refused, SETTINGS.values())),
        "huge_top_k": cost_of_a_huge_top_k(),
    }


if __name__ == "__main__":
    parser(__doc__, wikitext=False).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        KEY.save(path := f"{folder}/api.key")
        os.environ["HF_GUARD_KEY"] = path
        saved("vllm/interface", run)
