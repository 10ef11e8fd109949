"""Candidate synonym sets from WordNet."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from hf_guard.checks import check_count, check_texts


def wordnet_synonyms(texts: Sequence[str], *, count: int = 200, wordnet: Any = None) -> list[list[str]]:
    """Suggest synonyms for `WatermarkKey.for_cater`. Read them first: WordNet's often change a sentence's meaning.

    Args:
        texts: English text like your model's.
        count: The most pairs to return.
        wordnet: An nltk `WordNetCorpusReader`. By default nltk's own, after `nltk.download("wordnet")`.

    Returns:
        Pairs of words from `texts` whose most common sense is the same, most frequent first.

    Raises:
        LookupError: If WordNet is not installed.

    Example:
        >>> reviews = ["The movie is about a doctor.", "A physician liked the film."]
        >>> hf_guard.wordnet_synonyms(reviews)  # doctest: +SKIP
        [['movie', 'film'], ['doctor', 'physician']]
    """
    counts = Counter(re.findall(r"\b[a-z]{3,}\b", " ".join(check_texts(texts, allow_empty=True))))
    check_count(count, "count")
    if wordnet is None:
        import nltk.corpus

        wordnet = nltk.corpus.wordnet

    def main_sense(word: str) -> Any:
        """`None` unless one sense has most of the word's tagged uses."""
        lemmas = sorted(wordnet.lemmas(word), key=lambda lemma: -lemma.count())
        total = sum(lemma.count() for lemma in lemmas)
        return lemmas[0].synset() if lemmas and (len(lemmas) == 1 or 2 * lemmas[0].count() > total) else None

    by_sense: dict[Any, list[str]] = {}
    try:
        for word, _ in counts.most_common():
            by_sense.setdefault(main_sense(word), []).append(word)
    except LookupError:
        raise LookupError('WordNet is not installed. Run nltk.download("wordnet"), or pass wordnet=.') from None
    return [words[:2] for sense, words in by_sense.items() if sense is not None and len(words) > 1][:count]
