"""The public key class, with one way to make a key for each scheme."""

from collections.abc import Sequence
from typing import Any, Self

from hf_guard.aliases import LocalModelLike, TokenizerLike
from hf_guard.backends.local.loading import load_tokenizer
from hf_guard.watermark import defaults
from hf_guard.watermark.drw.scheme import fit_drw
from hf_guard.watermark.ginsew.scheme import fit_ginsew
from hf_guard.watermark.key import Key, secret_bytes
from hf_guard.watermark.vocabulary import serialize, vocabulary_from

_NAME_THE_VARIANT = (
    "A key made from your own secret must name its variant, so that a new default cannot change its mark."
)


class WatermarkKey(Key):
    """A watermark's secret, its settings and the model's tokenizer: all that marking and detection need.

    Make one with `for_ginsew`, `for_cater` or `for_drw`. Keep its file secret, and back it up.

    Attributes:
        scheme: `"ginsew"`, `"cater"` or `"drw"`.
        fingerprint: A public name for the key, which gives nothing away.

    Example:
        >>> hf_guard.WatermarkKey.for_ginsew("my-model").save("api.key")
        >>> hf_guard.WatermarkKey.load("api.key").scheme
        'ginsew'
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
        """Make a key that marks generated text, with `watermark_model`, `GINSEWLogitsProcessor` or vLLM.

        Args:
            model: The model to mark: a Hub id, a folder or a loaded model. Its weights are not read.
            tokenizer: A Hub id, a folder or a loaded tokenizer. By default, the model's own.
            secret: `None` draws 256 random bits. With a long random one of your own, a server can rebuild its key at
                each start. One that can be guessed protects nothing.
            variant: `"layered"`, the default, which students learn best; `"unbiased"`, which has a context layer
                alone; or `"published"` for the paper's probability mix.

        Returns:
            The key.

        Raises:
            ValueError: If `secret` is given without `variant`, since a later default would change its mark.

        Example:
            >>> key = hf_guard.WatermarkKey.for_ginsew(model, tokenizer=tokenizer)
            >>> key.save("api.key")
        """
        if secret is not None and variant is None:
            raise ValueError(f'{_NAME_THE_VARIANT} Pass variant="layered" for the best mark.')
        serialized = serialize(load_tokenizer(model, tokenizer))
        parameters = fit_ginsew(model, "layered" if variant is None else variant)
        return cls("ginsew", parameters, serialized, secret)._with_defaults(variant=variant)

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
        min_uses: int = 12,
        time_limit: float = 5.0,
        shift: float | None = None,
    ) -> Self:
        """Make a key that exchanges synonyms, with `watermark_text` or `CATERLogitsProcessor`.

        Args:
            model: A Hub id, a folder or a loaded model. Only its tokenizer is used.
            texts: Unmarked text like your model's: at least 20,000 words, and better 200,000. A set of synonyms that
                they never use stays unmarked.
            tokenizer: A Hub id, a folder or a loaded tokenizer. By default, the model's own.
            secret: `None` draws 256 random bits. Your own needs your own `synonyms`, since the shipped ones change
                between releases. The key also depends on the texts and the solver, so save it even so.
            synonyms: Lists of interchangeable words, one list per inflection. By default, the shipped English ones,
                which are model-labelled. The key keeps the sets that it was made with.
            order: How many neighbours' parts of speech decide the synonym. 0 always writes one word of each set. 2 and
                3 look at the next word, so they are only for `watermark_text`.
            min_uses: With a `shift` below 1: a set that `texts` use less often stays unmarked, since its frequencies
                are unknown. A lower number gives a stronger mark that is easier to notice.
            time_limit: With a `shift` below 1: the solver's seconds for each dictionary.
            shift: How far each set's frequencies move toward a word that the secret picks, from 0, as in the paper, to
                1. The default, 1, always writes that word, and catches a student. Less is harder for a thief to
                notice, and shows less in a student: below 0.5, finding nothing in one is `"inconclusive"`.

        Returns:
            The key.

        Raises:
            ValueError: If the texts are too short, or use too few sets for the mark to be detected. Also if `secret`
                is given without `synonyms`, or without `shift` where `order` is above 0.

        Example:
            >>> from pydoc_data.topics import topics  # in place of your model's answers
            >>> key = hf_guard.WatermarkKey.for_cater("my-model", list(topics.values()))
            >>> key.save("synonyms.key")
        """
        if secret is not None and synonyms is None:
            raise ValueError(
                "A CATER key from your own secret needs your own synonyms=, since the shipped ones change between "
                "releases. Pass yours, or leave out secret= and save the key."
            )
        if secret is not None and shift is None and order != 0:
            raise ValueError(f"{_NAME_THE_VARIANT} Pass shift={defaults.CATER_SHIFT:g} for the best mark.")
        # Here, so that a server which only loads keys never imports the solver or the tagger.
        from hf_guard.watermark.cater.fit import fit_cater

        secret, serialized = secret_bytes(secret), serialize(load_tokenizer(model, tokenizer))
        chosen_shift = defaults.CATER_SHIFT if shift is None else shift
        parameters = fit_cater(vocabulary_from(serialized), texts, synonyms, order, min_uses, time_limit, chosen_shift)
        key = cls("cater", parameters, serialized, secret)
        return key._with_defaults(synonyms=synonyms, shift=shift if order else 0)

    @classmethod
    def for_drw(
        cls,
        model: LocalModelLike,
        *,
        tokenizer: TokenizerLike = None,
        secret: bytes | str | None = None,
        target_label: int | str = defaults.DRW_TARGET_LABEL,
        epsilon: float = 0.2,
        variant: str | None = None,
        texts: Sequence[str] | None = None,
    ) -> Self:
        """Make a key that marks a classifier or a token tagger, with `watermark_classifier`.

        Args:
            model: The classifier: a Hub id, a folder or a loaded model. Its weights are not read.
            tokenizer: A Hub id, a folder or a loaded tokenizer. By default, the model's own.
            secret: `None` draws 256 random bits. One that can be guessed protects nothing.
            target_label: The class, by index or name, whose probability carries the mark. Choose a common one.
            epsilon: The mark's strength. Less of it moves probabilities less, and is harder to find.
            variant: `"common_words"`, the default, which a student carries to new inputs, or `"published"` for the
                paper's mark on the first word, which needs inputs that start with many different words.
            texts: For `"common_words"`: 200 or more inputs like your users', to find their common words. Without
                them, it takes those of English sentences.

        Returns:
            The key.

        Raises:
            ValueError: If `secret` is given without `variant`, since a later default would change its mark.

        Example:
            >>> from transformers import AutoModelForSequenceClassification
            >>> classifier = AutoModelForSequenceClassification.from_pretrained("my-model")
            >>> hf_guard.WatermarkKey.for_drw(classifier, target_label=1).save("classifier.key")
        """
        if secret is not None and variant is None:
            raise ValueError(f'{_NAME_THE_VARIANT} Pass variant="common_words" for the best mark.')
        serialized = serialize(load_tokenizer(model, tokenizer))
        chosen_variant = "common_words" if variant is None else variant
        parameters = fit_drw(model, vocabulary_from(serialized), target_label, epsilon, chosen_variant, texts)
        return cls("drw", parameters, serialized, secret)._with_defaults(variant=variant)

    def _with_defaults(self, **choices: Any) -> Self:
        """Note those that are `None`, for `with_secret`."""
        self._default = " and ".join(name for name, choice in choices.items() if choice is None) or None
        return self
