"""CATER while decoding."""

import torch
from torch import Tensor

from hf_guard.watermark.cater.lexicon import SynonymSet, article, choices_among, fits_after
from hf_guard.watermark.cater.scheme import Cater
from hf_guard.watermark.key import Key
from hf_guard.watermark.processor import BareProcessor, Tables, check_vocabulary, lookup, read_caller

# More than a fit needs, since generated text never matches a key perfectly. It comes nearer with one word to a set.
_FEWEST_CHOICES, _FEWEST_CHOICES_OF_ONE_WORD = 100_000, 4_000
_TOO_FEW_SETS = (
    "Too few of this key's synonyms can be marked while decoding, so the mark could not be detected. They must be "
    "single tokens, and suit any next word. Use watermark_text, or fit the key on more text."
)


class CATERLogitsProcessor(BareProcessor):
    """Marks one call of `generate` with CATER, by giving a set of synonyms' whole probability to the key's choice.

    It cannot see the next word. So it marks only the sets whose words are single tokens and seldom start a longer word
    or a fixed phrase, and `watermark_text` gives a stronger mark. Beside `GINSEWLogitsProcessor`, put this one first.

    Args:
        key: From `WatermarkKey.for_cater`, with an `order` of 0 or 1.

    Raises:
        ValueError: If too few of the key's sets can be marked in this way for the mark to be detected, as with a
            small tokenizer or few texts.

    Example:
        >>> from pydoc_data.topics import topics  # in place of your model's answers
        >>> key = hf_guard.WatermarkKey.for_cater("my-model", list(topics.values()))
        >>> processor = hf_guard.CATERLogitsProcessor(key)  # doctest: +SKIP
        >>> inputs = tokenizer("The history of the bicycle", return_tensors="pt")
        >>> output = model.generate(**inputs, max_new_tokens=20, logits_processor=processor)  # doctest: +SKIP
    """

    def __init__(self, key: Key) -> None:
        scheme, draws = Cater.of(key)
        reader = scheme.reader
        self._vocabulary = scheme.vocabulary
        if reader.order > 1:
            raise ValueError(f"An order-{reader.order} key looks at the next word. Use watermark_text, or order=1.")
        choices = choices_among(reader.sets[row] for row in scheme.decoded_sets)
        fewest = _FEWEST_CHOICES_OF_ONE_WORD if scheme.parameters.shift == 1 else _FEWEST_CHOICES
        if scheme.parameters.decoding_share and choices < fewest:
            raise ValueError(_TOO_FEW_SETS)
        groups = []
        for found, dictionary in zip(reader.sets, scheme.dictionaries(draws), strict=True):
            for capital in (False, True):
                tokens = [reader.vocabulary.word_token(w.title() if capital else w) for w in found["words"]]
                if dictionary and found["while_decoding"] and -1 not in tokens:
                    groups.append((found, dictionary, capital, tokens))
        # An uncased tokenizer has one token for both spellings, and the first group keeps it.
        groups = list({tuple(group[3]): group for group in reversed(groups)}.values())
        if not groups:
            raise ValueError(_TOO_FEW_SETS)

        # Previous tokens that no limit names behave alike, so they share a row of the table.
        named = {"a", "an", *(word for found in reader.sets for words in found["limits"].values() for word in words)}
        contexts: dict[tuple[str, str], int] = {("", ""): 0}
        context_of = []
        for word, tag in zip(reader.vocabulary.words, reader.tags, strict=True):
            context = (word if word in named else "word" if word[:1].isalnum() else "-", tag)
            context_of.append(contexts.setdefault(context, len(contexts)) if tag and word not in reader.places else 0)
        targets = [[_target(*group[:3], *context, reader.order) for group in groups] for context in contexts]
        width = max(len(tokens) for *_, tokens in groups)
        members = torch.tensor([tokens + [-1] * (width - len(tokens)) for *_, tokens in groups])
        real = (members >= 0).flatten().nonzero()[:, 0]
        self._tables = Tables(torch.tensor(context_of), torch.tensor(targets), members, real)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        caller = read_caller(self)
        if caller.is_drafting or input_ids.shape[1] == 0:
            return scores
        check_vocabulary(self._vocabulary, scores.shape[1], caller.model)
        context_of, targets, members, real = self._tables.on(scores.device)
        target = targets[lookup(context_of, input_ids[:, -1].to(scores.device))][..., None]  # [batch, sets, 1]
        logits = scores[:, members].float().masked_fill(members < 0, -torch.inf)  # [batch, sets, words]
        is_target = target == torch.arange(members.shape[1], device=scores.device)
        active = (is_target & logits.isfinite()).any(-1, keepdim=True)  # a banned word stays banned
        moved = torch.where(is_target, logits.logsumexp(-1, keepdim=True), -torch.inf)
        marked = torch.where(active, moved, logits).flatten(1)[:, real]
        return scores.index_copy(1, members.flatten()[real], marked.to(scores.dtype))


def _target(found: SynonymSet, dictionary: dict[str, int], capital: bool, word: str, tag: str, order: int) -> int:
    """The word to write after this one, or -1 to leave the set alone."""
    target = dictionary.get(tag if order else "", -1)
    if not tag or (capital and tag != ".") or not fits_after(found, word, tag):
        return -1
    return -1 if word in ("a", "an") and article(found["words"][target]) != word else target
