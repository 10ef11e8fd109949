"""The public key class, with one way to make a key for each scheme."""

import inspect
from collections.abc import Sequence
from typing import Any, Self

from hf_guard.aliases import LocalModelLike, TokenizerLike
from hf_guard.backends.local.loading import load_tokenizer
from hf_guard.watermark import defaults
from hf_guard.watermark.cater.scheme import MIN_USES, TIME_LIMIT, Cater
from hf_guard.watermark.drw.scheme import EPSILON, Drw
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.key import Key, secret_bytes
from hf_guard.watermark.scheme import Scheme
from hf_guard.watermark.vocabulary import serialize, vocabulary_from

_NAME_THE_VARIANT = (
    "A key made from your own secret must name its variant, so that a new default cannot change its mark."
)


class WatermarkKey(Key):
    """Everything that marking and detection need. Make one with a `for_*` method, and keep its file secret.

    Example:
        key = WatermarkKey.for_ginsew("distilbert/distilgpt2")
        key.save("api.key")
    """

    @classmethod
    def for_ginsew(
        cls,
        model: LocalModelLike,
        *,
        tokenizer: TokenizerLike = None,
        secret: bytes | str | None = None,
        variant: str | None = None,
    ) -> Self:
        """A key for `watermark_model`, `GINSEWLogitsProcessor` and vLLM.

        Args:
            secret: `None` draws 256 random bits. A secret that can be guessed protects nothing.
            variant: `"layered"`, which students learn best; `"unbiased"`, which has its context layer alone; or
                `"published"` for the paper's probability mix. With a `secret`, it must be named.
        """
        if secret is not None and variant is None:
            raise ValueError(f'{_NAME_THE_VARIANT} Pass variant="layered" for the best mark.')
        return cls._fit(Ginsew, model, tokenizer, secret, variant=variant)._with_defaults(variant=variant)

    @classmethod
    def for_cater(
        cls,
        model: LocalModelLike,
        texts: Sequence[str],
        *,
        tokenizer: TokenizerLike = None,
        secret: bytes | str | None = None,
        synonyms: Sequence[Sequence[str]] | None = None,
        order: int = defaults.CATER_ORDER,
        min_uses: int = MIN_USES,
        time_limit: float = TIME_LIMIT,
        shift: float | None = None,
    ) -> Self:
        """A key for `CATERLogitsProcessor` and `watermark_text`, fitted to the word frequencies of `texts`.

        Args:
            texts: Unmarked text like your model's: at least 20,000 words, and better 200,000. More text marks more
                synonyms, and a key that marks too few to be detected is refused.
            secret: `None` draws 256 random bits. Your own needs your own `synonyms`. The key also depends on the
                texts and the solver, so save it even if you keep the secret.
            synonyms: Lists of interchangeable words, one list per inflection. By default, the shipped English ones.
            order: How many neighbours' parts of speech make a condition. 0 is the unconditional watermark: one word
                of each set, always. 2 and 3 look ahead, so they are only for `watermark_text`.
            min_uses: With a `shift` below 1: a set that `texts` use less often stays unmarked, since its frequencies
                are unknown. A lower number gives a stronger mark that is easier to notice.
            time_limit: With a `shift` below 1: the solver's seconds for each dictionary.
            shift: How far each set's frequencies move toward a word that the secret picks, from 0 to 1. The default, 1,
                always writes that word, and catches a student. Less is harder for a thief to notice, and shows less in
                a student. With a `secret`, it must be named, unless `order` is 0.
        """
        if secret is not None and synonyms is None:
            raise ValueError(
                "A CATER key from your own secret needs your own synonyms=, since the shipped ones change between "
                "releases. Pass yours, or leave out secret= and save the key."
            )
        if secret is not None and shift is None and order != 0:
            raise ValueError(f"{_NAME_THE_VARIANT} Pass shift={defaults.CATER_SHIFT:g} for the best mark.")
        options = {"synonyms": synonyms, "order": order, "min_uses": min_uses, "time_limit": time_limit}
        key = cls._fit(Cater, model, tokenizer, secret, texts=texts, shift=shift, **options)
        return key._with_defaults(synonyms=synonyms, shift=shift if order else 0)

    @classmethod
    def for_drw(
        cls,
        model: LocalModelLike,
        *,
        tokenizer: TokenizerLike = None,
        secret: bytes | str | None = None,
        target_label: int | str = defaults.DRW_TARGET_LABEL,
        epsilon: float = EPSILON,
        variant: str | None = None,
        texts: Sequence[str] | None = None,
    ) -> Self:
        """A key for `watermark_classifier`.

        Args:
            target_label: The class, by index or name, whose probability carries the mark. Choose a common one.
            epsilon: The mark's strength. More of it moves probabilities further.
            variant: `"common_words"`, which a student carries to new inputs, or `"published"` for the paper's mark on
                the first word. With a `secret`, it must be named.
            texts: For `"common_words"`: 200 or more inputs like your users', to find their common words. Without
                them, it takes those of English sentences.
        """
        if secret is not None and variant is None:
            raise ValueError(f'{_NAME_THE_VARIANT} Pass variant="common_words" for the best mark.')
        options = {"target_label": target_label, "epsilon": epsilon, "variant": variant, "texts": texts}
        return cls._fit(Drw, model, tokenizer, secret, **options)._with_defaults(variant=variant)

    def _with_defaults(self, **choices: Any) -> Self:
        """Note those that are `None`, for `with_secret`."""
        self._default = " and ".join(name for name, choice in choices.items() if choice is None) or None
        return self

    @classmethod
    def _fit(
        cls,
        scheme: type[Scheme],
        model: LocalModelLike,
        tokenizer: TokenizerLike,
        secret: bytes | str | None,
        **options: Any,
    ) -> Self:
        """An option that is `None` gets the scheme's default."""
        secret = secret_bytes(secret)
        serialized = serialize(load_tokenizer(model, tokenizer))
        given = {name: value for name, value in options.items() if value is not None}
        return cls(scheme.name, scheme.fit(model, vocabulary_from(serialized), **given), serialized, secret)


def options_of(scheme: type[Scheme]) -> dict[str, bool]:
    """The options of a scheme's keys, and whether each is required."""
    parameters = inspect.signature(scheme.fit).parameters.values()
    return {one.name: one.default is one.empty for one in parameters if one.kind is one.KEYWORD_ONLY}


def fresh_key(scheme: type[Scheme], model: LocalModelLike, tokenizer: TokenizerLike, **options: Any) -> WatermarkKey:
    """A key of any scheme, with a random secret."""
    return WatermarkKey._fit(scheme, model, tokenizer, None, **options)
