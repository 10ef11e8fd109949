"""Run a token-classification model over texts, and keep which words it labels."""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
import transformers

from hf_guard.backends.cache import Cache
from hf_guard.backends.local.fingerprint import weights_checksum
from hf_guard.backends.local.loading import evaluating, is_name, load_tokenizer, name_of
from hf_guard.backends.local.logits import halving, length_batches, pad
from hf_guard.files import check_model_name, digest
from hf_guard.memorization.defaults import DEFAULT_DETECTOR
from hf_guard.memorization.detect import default_model
from hf_guard.memorization.spans import MARKS, UNSPACED

_TAGS_VERSION = 2  # raise it with any change to the tags that a text gets, so that no cached one is reused
_WINDOW, _OVERLAP = 256, 32  # tokens
_LOWEST_SCORE = 0.1
_TEXTS_PER_SAVE = 512
_SPACED_WORD = re.compile(rf"(?:[^\W_{UNSPACED}]|(?![{UNSPACED}])[{MARKS}])+")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")


class Tag(NamedTuple):
    """One word, the model's likeliest label for it other than "outside", and the probability of any such label."""

    start: int
    end: int
    label: str
    score: float


class Tagger:
    """A token-classification model. Tags are cached by the text's hash, as offsets and never as words.

    Args:
        model: "default", a Hub id, a folder or a transformers pipeline.
    """

    def __init__(self, model: Any, cache: Cache) -> None:
        self._is_ours = is_name(model)
        if self._is_ours:
            self.name = name_of(model)
            self._model, self._tokenizer = _load(self.name)
        else:
            self.name, self._model, self._tokenizer = name_of(model.model), model.model, model.tokenizer
        names = self._model.config.id2label
        types = [re.sub("^[BIESLU]-", "", names[number]) for number in range(len(names))]
        self.labels = sorted(set(types) - {"O"})
        # [labels with a position, labels]: B-PER and I-PER both count towards PER.
        self._merge = torch.tensor([[float(own == label) for label in self.labels] for own in types])
        window = default_model.WINDOW if self.name == DEFAULT_DETECTOR else _WINDOW
        self._window = min(window, getattr(self._model.config, "max_position_embeddings", window))
        self.fingerprint = digest([_TAGS_VERSION, weights_checksum(self._model), types])
        self.cache = cache

    def tag(self, texts: Sequence[str]) -> dict[str, list[Tag]]:
        """The tags of each distinct text."""
        keys = {text: digest([self.fingerprint, text]) for text in texts}
        found = {text: self.cache.get(key) for text, key in keys.items()}
        unread = sorted((text for text, tags in found.items() if tags is None), key=len)
        for start in range(0, len(unread), _TEXTS_PER_SAVE):
            some = unread[start : start + _TEXTS_PER_SAVE]
            found.update(zip(some, self._read(some), strict=True))
            self.cache.put_all({keys[text]: found[text] for text in some})
        return {text: [Tag(*tag) for tag in tags] for text, tags in found.items()}

    def leave_gpu(self) -> None:
        """Give its memory back before training. A pipeline is the user's, and stays where it is."""
        if self._is_ours and self._model.device.type != "cpu":
            self._model.to("cpu", torch.float32)
            torch.cuda.empty_cache()

    def _read(self, texts: list[str]) -> list[list[Tag]]:
        windows = self._tokenizer(
            texts,
            truncation=True,
            max_length=self._window,
            stride=min(_OVERLAP, self._window // 4),
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        ids = windows["input_ids"]

        def run(indices: list[int]) -> list[torch.Tensor]:
            logits = self._model(**pad([ids[index] for index in indices], self._model.device)).logits
            return list(logits.float().softmax(-1).cpu() @ self._merge)

        tokens: list[list[Tag]] = [[] for _ in texts]
        batch_tokens = 2048 if self._model.device.type == "cpu" else 32768
        with evaluating(self._model):
            for batch in length_batches([len(row) for row in ids], batch_tokens):
                for index, probabilities in zip(batch, halving(run, batch), strict=True):
                    offsets = windows["offset_mapping"][index]
                    scores, labels = probabilities.sum(-1).tolist(), probabilities.argmax(-1).tolist()
                    tokens[windows["overflow_to_sample_mapping"][index]] += [
                        Tag(start, end, self.labels[label], round(score, 2))
                        for (start, end), label, score in zip(offsets, labels, scores, strict=False)
                        if score >= _LOWEST_SCORE
                    ]
        return list(map(_by_word, texts, tokens))


def _by_word(text: str, tokens: list[Tag]) -> list[Tag]:
    """Each word has the tag of its surest token. In a script with no spaces, a token is a word."""
    words = [word.span() for word in _SPACED_WORD.finditer(text)] if tokens else []
    starts, ends = [start for start, _ in words], [end for _, end in words]
    tags: dict[int, Tag] = {}
    for token in sorted(tokens, key=lambda token: token.score):
        touched = words[bisect_right(ends, token.start) : bisect_left(starts, token.end)]
        unspaced = [run.span() for run in _UNSPACED_RUN.finditer(text, token.start, token.end)]
        tags |= {start: token._replace(start=start, end=end) for start, end in [*touched, *unspaced]}
    return sorted(tags.values())


def _load(name: str) -> tuple[Any, Any]:
    """The model, on its device, and the tokenizer."""
    is_default = name == DEFAULT_DETECTOR
    try:
        with _apart_from_training(), _without_load_report(), torch.random.fork_rng(devices=[]):
            if is_default:
                return default_model.load_model().to(*_placement()), default_model.load_tokenizer()
            check_model_name(name)
            model, report = transformers.AutoModelForTokenClassification.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
    except (OSError, ValueError) as error:
        raise OSError(
            f"The detector {default_model.ENCODER if is_default else name} could not be loaded, so nothing was "
            f"scanned. Check the name and the connection. {error}"
        ) from error
    if report["missing_keys"]:
        raise ValueError(f"{name} is no trained token classifier, so its finds would be random. Use another detector=.")
    return model.to(*_placement()), load_tokenizer(name)


def _placement() -> tuple[torch.device, torch.dtype]:
    """bfloat16 where the hardware has it, which more than doubles the speed."""
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
        return device, torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    abilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return torch.device("cpu"), torch.bfloat16 if abilities.get("avx512_bf16") else torch.float32


@contextmanager
def _without_load_report() -> Iterator[None]:
    """It lists unused weights, which do no harm. Missing ones are checked here."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)


@contextmanager
def _apart_from_training() -> Iterator[None]:
    """During a run under FSDP or ZeRO-3, `from_pretrained` gives most ranks empty weights, which find nothing."""
    from transformers.integrations import deepspeed

    zero_config = deepspeed._hf_deepspeed_config_weak_ref  # transformers has a setter for it, but no getter
    efficient_loading = os.environ.pop("FSDP_CPU_RAM_EFFICIENT_LOADING", None)
    deepspeed.unset_hf_deepspeed_config()
    try:
        yield
    finally:
        if zero_config is not None and zero_config() is not None:
            deepspeed.set_hf_deepspeed_config(zero_config())
        if efficient_loading is not None:
            os.environ["FSDP_CPU_RAM_EFFICIENT_LOADING"] = efficient_loading
