"""A transformers model in this process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property, partial
from itertools import islice
from os.path import commonprefix
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_guard.aliases import LocalModelLike, TokenizerLike
from hf_guard.backends.abilities import Generates, Reduce, SingleTokens, T, Usable
from hf_guard.backends.cache import Cache
from hf_guard.backends.local import loading
from hf_guard.backends.local.adapters import is_peft
from hf_guard.backends.local.fingerprint import settings_checksum, weights_checksum
from hf_guard.backends.local.logits import halving, last_logits, length_batches, pad, reduce_windows, windows
from hf_guard.backends.local.placement import input_device
from hf_guard.backends.local.prefixes import PrefixReader, cache_argument_of
from hf_guard.backends.remote.replies import without_thinking
from hf_guard.files import digest
from hf_guard.progress import with_progress

MAX_WINDOW = 8192
# A model's own defaults may steer it away from the very repetition that a test of recital looks for.
_NO_PENALTIES: dict[str, Any] = {
    "num_beams": 1,
    "repetition_penalty": 1.0,
    "encoder_repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "min_length": 0,
    "min_new_tokens": None,
    "bad_words_ids": None,
    "suppress_tokens": None,
    "sequence_bias": None,
}
_NO_THINKING = {"enable_thinking": False, "thinking": False}  # templates name it differently, and some have no switch


def target_log_probability(logits: Tensor, targets: Tensor) -> Tensor:
    return logits.log_softmax(-1).gather(1, targets[:, None])


def log_probability_and_greedy(logits: Tensor, targets: Tensor) -> Tensor:
    """Columns: the target's log-probability, and 1 where greedy decoding would write it."""
    own = target_log_probability(logits, targets)
    is_greedy = logits.gather(1, targets[:, None])[:, 0] >= logits.amax(-1)  # on a CPU, far quicker than `argmax`
    is_greedy[is_greedy.clone()] = logits[is_greedy].argmax(-1) == targets[is_greedy]  # of a tie, it writes the first
    return torch.cat([own, is_greedy[:, None]], 1)


def random_state(device: torch.device) -> str:
    state = torch.get_rng_state() if device.type == "cpu" else torch.get_device_module(device).get_rng_state(device)
    return state.numpy().tobytes().hex()


def set_random_state(device: torch.device, text: str) -> None:
    state = torch.frombuffer(bytearray.fromhex(text), dtype=torch.uint8)
    if device.type == "cpu":
        torch.set_rng_state(state)
    else:
        torch.get_device_module(device).set_rng_state(state, device)


class LocalModel(Generates):
    """Has every ability. It leaves the caller's model and tokenizer as they were."""

    cacheable = True

    def __init__(
        self,
        model: LocalModelLike,
        tokenizer: TokenizerLike = None,
        *,
        adapter: bool = True,
        cache: Cache | None = None,
        batch_size: int | None = None,
    ) -> None:
        self._cache, self.batch_size = cache, batch_size
        self.model = loading.load_model(model)
        self.tokenizer = loading.load_tokenizer(model if loading.is_name(model) else self.model, tokenizer)
        if tokenizer is not None and loading.is_name(model):
            loading.check_tokenizer(model, self.tokenizer)
        self.name, self._revision, self._adapter = loading.name_of(model), loading.loaded_revision(model), adapter
        config = self.model.config.get_text_config()
        self.window = min(getattr(config, "max_position_embeddings", None) or 2048, MAX_WINDOW)
        self.window -= getattr(getattr(self.model, "active_peft_config", None), "num_virtual_tokens", None) or 0
        self.device = input_device(self.model)
        self.batch_tokens = 1024 if self.device.type == "cpu" else 8192
        self.is_encoder_decoder, self.has_adapter = self.model.config.is_encoder_decoder, is_peft(self.model)
        self.follows_instructions = bool(self.tokenizer.chat_template) or self.is_encoder_decoder

    def without_adapter(self) -> "LocalModel | None":
        if not self.has_adapter:
            return None
        return LocalModel(self.model, self.tokenizer, adapter=False, cache=self._cache, batch_size=self.batch_size)

    @contextmanager
    def running(self) -> Iterator[None]:
        adapter_state = nullcontext() if self._adapter else self.model.disable_adapter()
        with loading.evaluating(self.model), loading.in_full_precision(self.model, self.device), adapter_state:
            yield

    def encode(self, texts: Sequence[str], *, special_tokens: bool = True) -> list[list[int]]:
        return self.tokenizer(list(texts), add_special_tokens=special_tokens, verbose=False)["input_ids"]

    def encode_with_spans(self, text: str, *, special_tokens: bool = True) -> tuple[list[int], list[tuple[int, int]]]:
        encoded = self.tokenizer(text, add_special_tokens=special_tokens, return_offsets_mapping=True, verbose=False)
        return encoded["input_ids"], encoded["offset_mapping"]

    def encode_prompts(self, prompts: Sequence[str]) -> list[list[int]]:
        if not self.tokenizer.chat_template:
            return self.encode(prompts)
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        texts = self.tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False, **_NO_THINKING)
        closed = [f"{text}\n</think>\n\n" if text.rstrip().endswith("<think>") else text for text in texts]
        return self.encode(closed, special_tokens=False)

    def check_scorable(self, texts: Sequence[str], name: Callable[[int], str]) -> None:
        if single := [row for row, text in enumerate(texts) if len(self.encode([text])[0]) < 2]:
            raise SingleTokens(single, name(single[0]))

    def log_probabilities(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [row[:, 0] for row in self.read(self.encode(texts))]

    def read(self, sequences: Sequence[Sequence[int]], reduce: Reduce = target_log_probability) -> list[np.ndarray]:
        if self.is_encoder_decoder or not self.model.can_generate() or "MaskedLM" in type(self.model).__name__:
            raise ValueError(f"{self.name} is not a causal language model, and this needs next-token probabilities.")
        bos = self.tokenizer.bos_token_id if self.encode(["a"])[0][0] == self.tokenizer.bos_token_id else None
        by_sequence = [list(windows(ids, self.window)) for ids in sequences]
        todo = [window for own in by_sequence for window in own]
        run = partial(reduce_windows, self.model, self.device, reduce, bos)
        parts = iter(self._in_batches("Scoring", run, todo, [window.stop - window.start for window in todo]))
        joined = [np.concatenate(list(islice(parts, len(own)))) for own in by_sequence]
        if any(np.isnan(row).any() for row in joined):
            raise ValueError(f"{self.name} gave NaN logits. Load it in float32 or bfloat16.")
        return joined

    def _in_batches(
        self, title: str, run: Callable[[list], list], items: Sequence[Any], lengths: list[int], room: int = 1
    ) -> list[Any]:
        """A result per item, from `run` on batches of like lengths. A batch holds `room` times the usual tokens."""
        found: dict[int, Any] = {}
        with self.running():
            for batch in with_progress(title, list(length_batches(lengths, room * self.batch_tokens, self.batch_size))):
                found.update(zip(batch, halving(run, [items[at] for at in batch]), strict=True))
        return [found[at] for at in range(len(items))]

    def next_token_probabilities(self, rows: Sequence[list[int]]) -> Tensor:
        self.check_fits(rows, 0)
        logits = []
        if cache_argument_of(self.model):
            with self.running(), suppress(torch.OutOfMemoryError):  # separate rows need no key-value cache
                by_row = PrefixReader(self.model, self.device).next_logits([tuple(row) for row in rows])
                logits = [by_row[tuple(row)] for row in rows]
        separately = partial(last_logits, self.model, self.device)
        logits = logits or self._in_batches("Asking", separately, rows, [len(row) for row in rows])
        return torch.stack([row.float().softmax(-1).cpu() for row in logits])

    def alternatives(self, sequences: Sequence[list[int]]) -> np.ndarray:
        shared = len(commonprefix([row[:-1] for row in sequences]))  # noqa: RUF071
        if not shared or not cache_argument_of(self.model) or max(map(len, sequences)) > self.window:
            return np.array([row[max(0, shared - 1) :, 0].sum() for row in self.read(sequences)])
        prefix, rests = sequences[0][:shared], [row[shared:] for row in sequences]
        with self.running():
            return PrefixReader(self.model, self.device).continuations(prefix, rests, self.batch_tokens)

    def generate(
        self, prompts: Sequence[str], max_new_tokens: int, *, seed: int | None = None, usable: Usable | None = None
    ) -> list[str]:
        answers = self._new_tokens(self.encode_prompts(prompts), max_new_tokens, seed)
        return [without_thinking(self.tokenizer.decode(ids, skip_special_tokens=True)) for ids in answers]

    def continue_texts(self, texts: Sequence[str], max_new_tokens: int) -> list[str]:
        def decode(ids: list[int]) -> str:
            return self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)

        # Decoded alone, a SentencePiece continuation would lose the space before its first word.
        rows = self.encode(texts)
        pairs = zip(rows, self._new_tokens(rows, max_new_tokens, None), strict=True)
        return [decode(row + new)[len(decode(row)) :] for row, new in pairs]

    def _new_tokens(self, rows: list[list[int]], max_new_tokens: int, seed: int | None) -> list[list[int]]:
        self.check_fits(rows, max_new_tokens)
        pad_id = self.tokenizer.pad_token_id or self.tokenizer.eos_token_id or 0
        options = {"do_sample": seed is not None, "max_new_tokens": max_new_tokens, "pad_token_id": pad_id}
        if seed is None:
            options |= _NO_PENALTIES

        def run(batch: list[list[int]]) -> list[list[int]]:
            inputs = pad(batch, self.device, left=not self.is_encoder_decoder)
            output = self.model.generate(**inputs, **options, return_dict_in_generate=False, num_return_sequences=1)
            new = output if self.is_encoder_decoder else output[:, inputs["input_ids"].shape[1] :]
            return new.tolist()

        def resumable(batch: list[list[int]]) -> list[list[int]]:
            """The generator's state is kept too, so that a resumed run samples as an unbroken one would."""
            task = ["token ids", options, random_state(self.device), batch]
            new, state = self.remember(task, lambda: (run(batch), random_state(self.device)))
            set_random_state(self.device, state)
            return new

        with torch.random.fork_rng():
            torch.manual_seed(seed or 0)
            return self._in_batches("Generating", resumable, rows, [len(row) + max_new_tokens for row in rows], room=4)

    def remember(self, task: Any, compute: Callable[[], T]) -> T:
        return self._cache.remember(digest([self.describe(), task]), compute) if self._cache else compute()

    def check_fits(self, rows: Sequence[Sequence[int]], max_new_tokens: int) -> None:
        if (longest := max(map(len, rows)) + max_new_tokens) > self.window:
            raise ValueError(
                f"A prompt and its answer need {longest} tokens, and {self.name} holds {self.window}. "
                "Use shorter passages or prompts."
            )

    @cached_property
    def _checksums(self) -> dict[str, str]:
        return {
            "weights_checksum": weights_checksum(self.model, with_adapter=self._adapter),
            "settings_checksum": settings_checksum(self.model, self.tokenizer),
        }

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name + ("" if self._adapter else " (adapter off)"),
            "revision": self._revision,
            "adapters": self.model.active_adapters if self.has_adapter and self._adapter else None,
            **self._checksums,
            "dtype": str(self.model.dtype),
            "tokenizer": loading.name_of(self.tokenizer),
        }
