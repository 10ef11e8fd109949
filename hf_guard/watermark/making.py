"""The public key class, with one way to make a key for each scheme."""

from collections.abc import Sequence
from typing import Any, Self

from hf_guard.backends.loading import load_tokenizer
from hf_guard.watermark.cater.scheme import MIN_USES, TIME_LIMIT, Cater
from hf_guard.watermark.drw.scheme import EPSILON, Drw
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.key import Key, secret_bytes
from hf_guard.watermark.scheme import Scheme
from hf_guard.watermark.vocabulary import serialize, vocabulary_from


class WatermarkKey(Key):
    """Everything that marking and detection need. Make one with a `for_*` method, and keep its file secret.

    Example:
        key = WatermarkKey.for_ginsew("distilbert/distilgpt2")
        key.save("api.key")
    """

    @classmethod
    def for_ginsew(
        cls, model: Any, *, tokenizer: Any = None, secret: bytes | str | None = None, variant: str = "unbiased"
    ) -> Self:
        """A key for `GINSEWLogitsProcessor`. It notes the model's default `top_k` and `temperature`.

        Args:
            secret: `None` draws 256 random bits. A secret that can be guessed protects nothing.
            variant: `"unbiased"`, or `"published"` for the paper's probability mix.
        """
        return cls(*fit_key(Ginsew, model, tokenizer, secret, variant=variant))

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
        min_uses: int = MIN_USES,
        time_limit: float = TIME_LIMIT,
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
        options = {"synonyms": synonyms, "order": order, "min_uses": min_uses, "time_limit": time_limit}
        return cls(*fit_key(Cater, model, tokenizer, secret, texts=texts, **options))

    @classmethod
    def for_drw(
        cls,
        model: Any,
        *,
        tokenizer: Any = None,
        secret: bytes | str | None = None,
        target_label: int | str = 0,
        epsilon: float = EPSILON,
    ) -> Self:
        """A key for `watermark_classifier`.

        Args:
            target_label: The class, by index or name, whose probability carries the mark. Choose a common one.
            epsilon: The mark's strength. More of it changes more answers.
        """
        return cls(*fit_key(Drw, model, tokenizer, secret, target_label=target_label, epsilon=epsilon))


def fit_key(
    scheme: type[Scheme], model: Any, tokenizer: Any, secret: bytes | str | None, **options: Any
) -> tuple[str, dict[str, Any], str, bytes]:
    """The arguments of a new key. `options` are those of the scheme's `fit`."""
    secret, serialized = secret_bytes(secret), serialize(load_tokenizer(model, tokenizer))
    return scheme.name, scheme.fit(model, vocabulary_from(serialized), **options), serialized, secret
