"""What the processors and callbacks cost, on a GPU if there is one. Models are built from configs: no downloads.

step        one processor call at batch 32, against transformers' WatermarkLogitsProcessor
generation  `generate` on SmolLM2-135M's architecture, with and without each processor
training    Trainer on distilgpt2's architecture and tickets.py's answers, with and without each callback
"""

import tempfile
import threading
from itertools import islice, product
from string import ascii_lowercase

import numpy as np
import torch
from common import DEVICE, clock, parser, ratio, saved, timed
from tickets import tickets
from tokenizers import ByteLevelBPETokenizer, Tokenizer, models, pre_tokenizers
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    WatermarkLogitsProcessor,
    default_data_collator,
)

from hf_guard import CATERLogitsProcessor, DEBAPCallback, GINSEWLogitsProcessor, MemorizationGuardCallback, WatermarkKey

VOCABULARY, ON_GPU = 49_152, DEVICE.type == "cuda"
SMOL = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}


def processors(cater_key):
    words = ["".join(letters) for letters in islice(product(ascii_lowercase, repeat=4), VOCABULARY)]
    vocabulary = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, words[0]))
    vocabulary.pre_tokenizer = pre_tokenizers.Whitespace()
    key = WatermarkKey.for_ginsew(None, tokenizer=PreTrainedTokenizerFast(tokenizer_object=vocabulary))
    cater = {"cater": CATERLogitsProcessor(WatermarkKey.load(cater_key))} if cater_key else {}
    nucleus = {
        "ginsew, top-p": GINSEWLogitsProcessor(key, temperature=0.7, top_k=50, top_p=0.9),
        "ginsew, top-p without top-k": GINSEWLogitsProcessor(key, temperature=0.7, top_p=0.9, top_k=0),
    }
    return {"ginsew": GINSEWLogitsProcessor(key, top_k=50)} | nucleus | cater


def step(cater_key):
    ids, scores = torch.randint(VOCABULARY, (32, 200), device=DEVICE), 3 * torch.randn(32, VOCABULARY, device=DEVICE)
    every = processors(cater_key) | {"transformers": WatermarkLogitsProcessor(VOCABULARY, str(DEVICE))}
    for processor in every.values():  # a first call builds its tables
        processor(ids, scores)
    times = timed({name: lambda p=p: [p(ids, scores).shape for _ in range(20)] for name, p in every.items()}, 50)
    return {name: {"times_as_fast": ratio(times["transformers"], seconds)} for name, seconds in times.items()}


def generation(cater_key):
    model = LlamaForCausalLM(LlamaConfig(vocab_size=VOCABULARY, num_hidden_layers=30, tie_word_embeddings=True, **SMOL))
    model, every, ratios = model.to(DEVICE).eval(), {"none": None} | processors(cater_key), {}
    for batch, rounds in ((1, 60), (32, 20)):
        ids = torch.randint(VOCABULARY, (batch, 1), device=DEVICE)
        options = {"attention_mask": torch.ones_like(ids), "do_sample": True, "max_new_tokens": 6, "eos_token_id": None}

        def runner(processor, ids=ids, options=options):
            return lambda: model.generate(ids, logits_processor=processor, **options)

        times = timed({name: runner(processor) for name, processor in every.items()}, rounds)
        ratios[f"batch {batch}"] = {name: ratio(seconds, times["none"]) for name, seconds in times.items()}
    return ratios


class Turns(TrainerCallback):
    """Trainers take a step each in turn, so that a busy machine slows all alike."""

    def __init__(self):
        self.baton, self.following, self.seconds = threading.Semaphore(0), None, []

    def take(self):
        self.baton.acquire()
        self.seconds.append(-clock())

    def give(self):
        self.seconds[-1] += clock()
        self.following.baton.release()

    def on_step_end(self, *_, **__):
        self.give()
        self.take()

    def run(self, trainer):
        self.take()
        trainer.train()
        self.give()


def training(_):
    (batch, length), steps = (32, 512) if ON_GPU else (4, 64), 50
    texts = [row["completion"][0]["content"] for seed in range(1, 81) for row in tickets(seed)[0]]
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(texts, 1000, show_progress=False, special_tokens=["<end>"])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(trained.to_str()), eos_token="<end>")
    stream = torch.tensor(tokenizer("<end>".join(texts * 2)).input_ids[: steps * batch * length])
    data = [{"input_ids": row, "labels": row} for row in stream.view(-1, length)]
    # The first arm also pays for the process warming up, so the second is the baseline.
    arms = {"first": [], "none": [], "debap": [DEBAPCallback()], "guard": [MemorizationGuardCallback(detector=None)]}
    turns, threads = [Turns() for _ in arms], []
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True}
        arguments = TrainingArguments(folder, per_device_train_batch_size=batch, max_steps=steps, bf16=ON_GPU, **quiet)
        for turn, following, callbacks in zip(turns, turns[1:] + turns[:1], arms.values(), strict=True):
            turn.following, model = following, GPT2LMHeadModel(GPT2Config(n_layer=6))
            trainer = Trainer(
                model, arguments, default_data_collator, data, None, tokenizer, callbacks=[*callbacks, turn]
            )
            threads.append(threading.Thread(target=turn.run, args=[trainer]))
            threads[-1].start()
        turns[0].baton.release()
        for thread in threads:
            thread.join()
    fifths = {name: list(map(sum, np.array_split(turn.seconds, 5))) for name, turn in zip(arms, turns, strict=True)}
    return {
        name: {"whole": sum(seconds) / sum(fifths["none"]), "fifths": ratio(seconds, fifths["none"])}
        for name, seconds in fifths.items()
    }


if __name__ == "__main__":
    benchmarks = {"step": step, "generation": generation, "training": training}
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("benchmarks", nargs="*", default=list(benchmarks))
    arguments.add_argument("--cater-key", help="also time CATER, with a key made for SmolLM2's tokenizer")
    chosen = arguments.parse_args()
    machine = torch.cuda.get_device_name() if ON_GPU else "cpu"
    for name in chosen.benchmarks:
        saved(f"overhead/{machine}-{name}", lambda name=name: benchmarks[name](chosen.cater_key))
