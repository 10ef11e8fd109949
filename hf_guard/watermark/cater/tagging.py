"""A part of speech for every token. It is computed once, for the key, so marking and detection need no tagger."""

from importlib.resources import files

from nltk.tag import RegexpTagger, UnigramTagger

from hf_guard.watermark.vocabulary import Vocabulary

_CLOSED = {"CC", "DT", "EX", "IN", "MD", "PRP", "PRP$", "RB", "TO", "WDT", "WP", "WRB"}
_SHAPES = RegexpTagger(
    [
        (r".*[.!?]$", "."),
        (r".*,$", ","),
        (r".*\d$", "CD"),
        (r"['\u2019]s$", "POS"),
        (r"[\W_]*$", "SYM"),
        (r"[A-Z]", "NNP"),
        (r".*ing$", "VBG"),
        (r".*ed$", "VBN"),
        (r".*ly$", "RB"),
        (r".*(?:able|ible|ous|ful|ive|ic|al)$", "JJ"),
        (r"(?:.*[^s])?s$", "NNS"),
        (r".*", "NN"),
    ]
)


def _tagger() -> UnigramTagger:
    """Each word's most frequent tag. Unlike `nltk.pos_tag`, it needs no download and never looks ahead."""
    model: dict[str, str] = {}
    for line in files(__package__).joinpath("tags.txt").read_text(encoding="utf-8").splitlines():
        tag, *words = line.split()
        if tag != "#":
            model |= dict.fromkeys(words + [word.title() for word in words if tag in _CLOSED], tag)
    return UnigramTagger(model=model, backoff=_SHAPES)


def token_tags(vocabulary: Vocabulary) -> list[str]:
    """The end of a longer word is tagged by its shape. Special tokens and white space get ""."""
    tagger, tags = _tagger(), []
    for word, text in zip(vocabulary.words, vocabulary.spaced_texts(), strict=True):
        whole = text.startswith(" ") or text.istitle()
        tags.append((tagger if whole else _SHAPES).tag([text.strip()])[0][1] if word else "")
    return tags
