"""The watermark key: a secret, a scheme's parameters and a tokenizer, in one file."""

import hashlib
import hmac
import json
import math
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, Self

import numpy as np
from transformers import GenerationConfig

from hf_guard.backends.loading import is_name, load_config, load_tokenizer
from hf_guard.checks import check_choice, check_fraction
from hf_guard.files import PathLike, envelope, read_envelope, write_text
from hf_guard.watermark.vocabulary import Vocabulary, serialize, vocabulary_from

# The papers' 16 gives cos(f g) a non-zero mean; the nearest multiple of pi does not.
_FREQUENCIES = {"unbiased": 5 * math.pi, "published": 16.0}


class WatermarkKey:
    """Everything that marking and detection need. Make one with a `for_*` method, and keep its file secret.

    Example:
        key = WatermarkKey.for_ginsew("distilbert/distilgpt2")
        key.save("api.key")
    """

    def __init__(self, scheme: str, parameters: Mapping[str, Any], tokenizer: str, secret: bytes | str | None) -> None:
        self._secret = _secret_bytes(secret)
        self._scheme, self._parameters, self._tokenizer = scheme, dict(parameters), tokenizer

    @property
    def scheme(self) -> str:
        """`"ginsew"`, `"cater"` or `"drw"`."""
        return self._scheme

    @property
    def fingerprint(self) -> str:
        """A public name for the key. Publish it before release to prove later that the key came first."""
        # It binds the parameters too, which could otherwise be fitted to a suspect's answers afterwards.
        public = _checksum({"parameters": self._parameters, "tokenizer": self._tokenizer})
        return hmac.digest(self._secret, f"{self.scheme}\0fingerprint\0{public}".encode(), "sha256").hex()

    @classmethod
    def for_ginsew(
        cls, model: Any, *, tokenizer: Any = None, secret: bytes | str | None = None, variant: str = "unbiased"
    ) -> Self:
        """A key for `GINSEWLogitsProcessor`. It notes the model's default `top_k` and `temperature`.

        Args:
            secret: `None` draws 256 random bits. A secret that can be guessed protects nothing.
            variant: `"unbiased"`, or `"published"` for the paper's probability mix.
        """
        check_choice(variant, "variant", _FREQUENCIES)
        serialized = serialize(load_tokenizer(model, tokenizer))
        parameters = {"variant": variant, "frequency": _FREQUENCIES[variant]}
        extra = {"epsilon": 0.2} if variant == "published" else _sampling_defaults(model)
        return cls("ginsew", parameters | extra, serialized, secret)

    @classmethod
    def for_cater(
        cls,
        model: Any,
        texts: Sequence[str],
        *,
        tokenizer: Any = None,
        secret: bytes | str | None = None,
        synonyms: Sequence[Sequence[str]] | None = None,
        order: int = 1,
        min_uses: int = 12,
        time_limit: float = 5.0,
    ) -> Self:
        """A key for `CATERLogitsProcessor` and `watermark_text`, fitted to keep the word frequencies of `texts`.

        Args:
            texts: 20,000 words or more of unmarked text like your model's. More text marks more synonyms.
            synonyms: Lists of interchangeable words, one list per inflection. By default, the shipped English ones.
            order: How many neighbours' parts of speech make a condition. 0 is the unconditional watermark, which
                shifts word frequencies but survives distillation far better. 2 and 3 look ahead, so they are only for
                `watermark_text`.
            min_uses: A set that `texts` use less often stays unmarked, since its frequencies are unknown. A lower
                number gives a stronger mark that is easier to notice.
            time_limit: The solver's seconds for each set.
        """
        # By name, so that a server which only loads keys never imports the solver or the tagger.
        fit = import_module("hf_guard.watermark.cater.fit").fit
        secret, serialized = _secret_bytes(secret), serialize(load_tokenizer(model, tokenizer))
        return cls(
            "cater", fit(vocabulary_from(serialized), texts, synonyms, order, min_uses, time_limit), serialized, secret
        )

    @classmethod
    def for_drw(
        cls,
        model: Any,
        *,
        tokenizer: Any = None,
        secret: bytes | str | None = None,
        target_label: int | str = 0,
        epsilon: float = 0.2,
    ) -> Self:
        """A key for `watermark_classifier`.

        Args:
            target_label: The class, by index or name, whose probability carries the mark. Choose a common one.
            epsilon: The mark's strength. More of it changes more answers.
        """
        check_fraction(epsilon, "epsilon")
        labels = [label for _, label in sorted(load_config(model).id2label.items())]
        if len(labels) < 2:
            raise ValueError("DRW needs a model with at least two classes, and this one has a single output.")
        check_choice(target_label, "target_label", [*range(len(labels)), *labels])
        target = labels.index(target_label) if isinstance(target_label, str) else int(target_label)
        parameters = {"frequency": 16.0, "epsilon": epsilon, "labels": labels, "target_label": target}
        return cls("drw", parameters, serialize(load_tokenizer(model, tokenizer)), secret)

    def with_secret(self, secret: bytes | str | None = None) -> Self:
        """An independent key of the same kind, such as one per customer. A CATER key needs no new fit."""
        return type(self)(self.scheme, self._parameters, self._tokenizer, secret)

    def save(self, path: PathLike) -> None:
        """Write the key with mode 0600. An existing file is never replaced."""
        content = {
            "scheme": self.scheme,
            "parameters": self._parameters,
            "secret": self._secret.hex(),
            "tokenizer": self._tokenizer,
        }
        write_text(path, json.dumps(envelope("key", content | {"checksum": _checksum(content)})), secret=True)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        content = read_envelope(path, "key")
        # One changed digit would be another valid key, which detects nothing and says nothing of it.
        if content.pop("checksum", None) != _checksum(content):
            raise ValueError(f"{path} was changed after it was saved. Restore the key from a backup.")
        return cls(content["scheme"], content["parameters"], content["tokenizer"], bytes.fromhex(content["secret"]))

    def __repr__(self) -> str:
        return f"WatermarkKey(scheme={self.scheme!r}, fingerprint={self.fingerprint!r})"

    @property
    def _vocabulary(self) -> Vocabulary:
        return vocabulary_from(self._tokenizer)

    def _uniform(self, purpose: str, words: Iterable[str]) -> np.ndarray:
        """One number in [0, 1) per word: the first 48 bits of an HMAC. Purposes are independent of each other."""
        prefix = f"{self.scheme}\0{purpose}\0"
        digests = (hmac.digest(self._secret, (prefix + word).encode(), "sha256") for word in words)
        return np.array([int.from_bytes(digest[:6], "big") for digest in digests], dtype=np.float64) / 2**48

    def _unrelated(self) -> Self:
        """The wrong key that reports show for comparison."""
        return self.with_secret(hmac.digest(self._secret, b"unrelated\0wrong key", "sha256"))


def check_key(key: object, *schemes: str) -> None:
    if not isinstance(key, WatermarkKey):
        raise TypeError(f"key must be a WatermarkKey, not {type(key).__name__}. Open one with WatermarkKey.load(path).")
    if schemes and key.scheme not in schemes:
        raise ValueError(f"This is a {key.scheme} key. Use WatermarkKey.for_{schemes[0]}, or --scheme {schemes[0]}.")


def _secret_bytes(secret: bytes | str | None) -> bytes:
    if secret is None:
        return secrets.token_bytes(32)
    if not isinstance(secret, bytes | str) or not secret:
        raise ValueError("secret must be non-empty bytes or a string. Leave it out to draw a random one.")
    return secret.encode() if isinstance(secret, str) else secret


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _sampling_defaults(model: Any) -> dict[str, Any]:
    config = getattr(model, "generation_config", None)
    if is_name(model):
        with suppress(OSError):  # many models ship no generation config
            config = GenerationConfig.from_pretrained(model)
    top_k, temperature = getattr(config, "top_k", None), getattr(config, "temperature", None)
    return {"top_k": 50 if top_k is None else top_k, "temperature": temperature or 1.0}
