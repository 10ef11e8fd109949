"""From the owner's texts to the public part of a CATER key."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from hf_guard.checks import check_choice, check_count, check_texts
from hf_guard.progress import with_progress
from hf_guard.watermark.cater.lexicon import SynonymSet, choices_among, synonym_sets
from hf_guard.watermark.cater.tagging import token_tags
from hf_guard.watermark.cater.uses import NEIGHBOURS, Reader, Use
from hf_guard.watermark.vocabulary import Vocabulary

FEWEST_WORDS = 20_000
MOST_MISFITS = 0.02
"""While decoding, the next word is unknown. A set is marked then only if that word so seldom forbids the exchange."""
_CONDITIONS_PER_NEIGHBOUR = 20
_PRIOR_USES = 4
_PRIOR_COUNT = 0.25
_FEWEST_CHOICES = 1_000  # with fewer, even a perfect match misses the p-value that the default alpha asks for
_DECODING_SHARE = 0.5


def fit_cater(
    vocabulary: Vocabulary, texts: Sequence[str], synonyms: Any, order: int, min_uses: int, seconds: float, shift: float
) -> dict[str, Any]:
    texts, sets = check_texts(texts, allow_empty=True), synonym_sets(synonyms)
    check_choice(order, "order", NEIGHBOURS)
    check_count(min_uses, "min_uses")
    if not (isinstance(shift, int | float) and 0 <= shift <= 1):
        raise ValueError(f"shift is {shift!r}, but must be a number from 0 to 1.")
    if not seconds > 0:
        raise ValueError(f"time_limit is {seconds!r}, but must be a number of seconds above 0.")
    if (words := sum(len(text.split()) for text in texts)) < FEWEST_WORDS:
        raise ValueError(
            f"The texts have {words:,} words, and counting synonyms needs {FEWEST_WORDS:,}. "
            f"Add {FEWEST_WORDS - words:,} more of the kind that your model writes."
        )
    reader = Reader(vocabulary, token_tags(vocabulary), sets, order)
    uses: dict[int, list[Use]] = defaultdict(list)
    typical: dict[str, Counter[str]] = defaultdict(Counter)
    for text in texts:
        for use in reader.uses(text):
            uses[use.set].append(use)
            typical[sets[use.set]["part_of_speech"]][use.condition] += use.fits
    fewest_uses = min_uses if order and shift < 1 else 1  # only a mark that keeps frequencies must know them
    in_longer_words, timed_out = _longer_word_shares(vocabulary, sets, texts), 0
    for row, found in enumerate(with_progress("Fitting", sets)):
        fitting = [use for use in uses[row] if use.fits]
        if len(fitting) >= fewest_uses:
            usual_conditions = +typical[found["part_of_speech"]]  # the plus drops counts of 0
            timed_out += not _fit_set(found, fitting, usual_conditions, order, seconds, shift)
            counts = np.bincount([use.word for use in uses[row]], minlength=len(found["words"])) + _PRIOR_COUNT
            found["overall"] = (counts / counts.sum()).round(4).tolist()
        found["while_decoding"] = max(_misfit_share(found, uses[row]), in_longer_words[row]) <= MOST_MISFITS
    if choices_among(sets) < _FEWEST_CHOICES:
        remedies = "Add texts, lower min_uses=," if fewest_uses > 1 else "Add texts,"
        raise ValueError(
            f"The texts use only {sum(bool(found['pool']) for found in sets)} of the synonym sets often enough, which "
            f"is too few for the mark to be detected. {remedies} or pass more synonyms= in the texts' language."
        )
    if timed_out:
        warnings.warn(
            f"The solver ran out of time on {timed_out} sets. Their dictionaries are feasible but may not be "
            "optimal; raise time_limit= to improve them. Another fit may give another key, even from the same "
            "secret, so save this one.",
            stacklevel=3,
        )
    parameters: dict[str, Any] = {
        "conditions": "part_of_speech",
        "order": order,
        "token_tags": " ".join(reader.tags),
        "sets": sets,
        "decoding_share": _DECODING_SHARE,
        "skips_verbatim": True,
    }
    if shift and order:  # a shift of 0 is left out, as the parameters are part of the fingerprint
        parameters["shift"] = float(shift)
    return parameters


def _fit_set(
    found: SynonymSet, uses: Sequence[Use], typical: Counter[str], order: int, seconds: float, shift: float
) -> bool:
    """Returns false after a time-out."""
    frequency = Counter({name: _PRIOR_USES * count / typical.total() for name, count in typical.items()})
    frequency.update(use.condition for use in uses)
    common = frequency.most_common(max(1, _CONDITIONS_PER_NEIGHBOUR * order))
    conditions, weights = [name for name, _ in common], np.array([count for _, count in common], dtype=float)
    counts = np.zeros((len(found["words"]), len(conditions)))
    for use in uses:
        if use.condition in conditions:
            counts[use.word, conditions.index(use.condition)] += 1
    overall = (counts.sum(1) + _PRIOR_COUNT) / (counts.sum(1) + _PRIOR_COUNT).sum()
    shares = (counts + overall[:, None]) / (counts.sum(0) + 1)
    weights /= weights.sum()
    if order == 0 or shift == 1:  # one word always, which leaves nothing to solve
        solutions, optimal = np.indices(shares.shape)[0], True
    else:
        from hf_guard.watermark.cater.program import dictionaries  # the solver is slow to import

        solutions, optimal = dictionaries(shares, weights, shift, seconds)
    if len(solutions) > 1:  # with no choice for the secret, a set would change text and prove nothing
        found["conditions"], found["shares"] = conditions, shares.round(4).tolist()
        found["pool"] = ["".join(map(str, solution)) for solution in solutions]
    return optimal


def _misfit_share(found: SynonymSet, uses: Sequence[Use]) -> float:
    """How often the next word forbids an exchange. A set that needs certain next words starts from "always"."""
    return (sum(not use.fits for use in uses) + ("only_before" in found["limits"])) / (len(uses) + 1)


def _longer_word_shares(vocabulary: Vocabulary, sets: Sequence[SynonymSet], texts: Sequence[str]) -> list[float]:
    """For each set, how often its tokens only start a longer word, such as "large" in "large-scale"."""
    owners = {vocabulary.word_token(word): row for row, found in enumerate(sets) for word in found["words"]}
    counts = np.zeros((len(sets), 2))
    for text in texts:
        encoding = vocabulary.encode(text)
        for token, (_, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if token in owners:
                following = text[end : end + 1]
                counts[owners[token], int(following.isalnum() or following in ("-", "_"))] += 1
    return (counts[:, 1] / (counts.sum(1) + 1)).tolist()
