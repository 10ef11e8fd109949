"""Which spans of a document a model would recite (Hayes et al. 2025; Cooper et al. 2025).

Paper: https://arxiv.org/abs/2410.19482
"""

import dataclasses
import re
from collections.abc import Iterable, Sequence

import numpy as np

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.backends.abilities import Continues, Echoes, GivesLogits, require
from hf_guard.backends.cache import Cache
from hf_guard.backends.opening import open_model
from hf_guard.checks import check_count, check_fraction, check_text, check_texts
from hf_guard.files import PathLike, digest
from hf_guard.membership.extraction import evidence
from hf_guard.membership.extraction.evidence import FoundSpan
from hf_guard.membership.extraction.screen import Estimate, Settings, search
from hf_guard.membership.extraction.spans import ByIds, ByText
from hf_guard.results import ExtractionResult, Recital, provenance

_CURVE_POINTS = 400
_MOST_OUTPUTS = 10
_LINE_WRAP = re.compile(r"(?<=\S)\n(?=\S)")
_CAVEATS = (
    "Recited words were in the training data. That does not show who wrote them, or from which copy they "
    "came: a text that is quoted widely can be recited without your copy of it having been used.",
    "Most training data cannot be recited, so finding no span does not clear the model.",
)


def measure_extraction(
    model: ModelLike,
    document: str | Sequence[str],
    *,
    tokenizer: TokenizerLike = None,
    prefix_tokens: int = 50,
    suffix_tokens: int = 50,
    stride: int = 25,
    min_probability: float = 0.001,
    cache_dir: PathLike | None = None,
) -> ExtractionResult:
    """Find the spans of a text that a model would write, word for word, after the text before them.

    No controls are needed. The text is read once, and only the spans that look recitable are read again, each after its
    own prefix. A span's probability is the product of its tokens', so only the few that the report shows are generated.

    Args:
        model: A Hub id, a folder, a loaded model, or an `OpenAIEndpoint` that returns a prompt's log-probabilities.
        document: A text, or a list of texts such as a table's rows. One that is shorter than a span and its prefix is
            split in two, with at least a third of it as the prefix.
        tokenizer: For a local model that has none of its own.
        prefix_tokens: The length of the prompt before each span.
        suffix_tokens: The length of a span.
        stride: Tokens between one span's start and the next. A smaller one misses less.
        min_probability: A span counts as recitable from this probability up, or if greedy decoding gives it.
        cache_dir: Keep finished readings here, so that a stopped run resumes.

    Returns:
        An `ExtractionResult`. Accuse on its `is_evidence`, and not on its `spans`: a model can also continue lists and
        repeats that it never saw.

    Example:
        >>> result = hf_guard.measure_extraction("my-model", " ".join(texts[:3]))
        >>> result.finding, result.is_evidence
        ('none', False)
        >>> result.save("recital.html")  # the model's own output, beside the original
    """
    is_table = not isinstance(document, str)
    texts = check_texts(document, "document") if is_table else [check_text(document, "document")]
    for name, count in {"prefix_tokens": prefix_tokens, "suffix_tokens": suffix_tokens, "stride": stride}.items():
        check_count(count, name)
    check_fraction(min_probability, "min_probability")
    settings = Settings(prefix_tokens, suffix_tokens, stride, min_probability)
    opened, size = open_model(model, tokenizer), prefix_tokens + suffix_tokens
    backend = opened if isinstance(opened, GivesLogits) else require(opened, Echoes, "Extraction")

    # The model may have seen the text with or without this file's line wraps. Offsets are the same in both.
    versions = [list(dict.fromkeys([text, _LINE_WRAP.sub(" ", text)])) for text in texts]
    reader = ByIds(backend, size, Cache(cache_dir)) if isinstance(backend, GivesLogits) else ByText(backend, size)
    searched = iter(search(reader, [version for some in versions for version in some], settings))
    rows = [[next(searched) for _ in some] for some in versions]

    spans = [span for row, some in enumerate(rows) for span in _recitable(row, some)]
    spans.sort(key=lambda span: -span["probability"])
    evidence.mark_prose(texts, spans)
    prose = [span for span in spans if span["is_prose"]]
    _add_outputs(backend, prose, suffix_tokens)
    is_tested = [_could_be_evidence(some[-1]) for some in rows]
    tested = len({text for text, counts in zip(texts, is_tested, strict=True) if counts})
    finding: Recital = "none" if tested else "too_little_prose"
    if prose:
        finding = "widespread" if evidence.is_widespread(texts, prose, tested) else "isolated"
    exact = [one.log_probability for some in rows for version in some for one in version if one.is_exact]
    characters = sum(map(len, texts))
    return ExtractionResult(
        finding=finding,
        spans=spans if is_table else [span | {"row": None} for span in spans],
        extractable_fraction=len(_covered(spans)) / characters,
        recited_fraction=len(_covered(prose)) / characters,
        max_probability=float(np.exp(max(exact, default=-np.inf))),
        num_spans=sum(len(some[0]) for some in rows),
        num_rows=len(texts) if is_table else None,
        num_rows_tested=sum(is_tested) if is_table else None,
        curve=_curve(rows, by_row=is_table),
        caveats=(*_CAVEATS, *backend.remarks()),
        provenance=provenance(document_sha256=digest(texts), model=backend.describe(), **dataclasses.asdict(settings)),
    )


def _found(row: int, estimate: Estimate) -> FoundSpan:
    text, (first, start, end) = estimate.span.source.text, estimate.span.offsets()
    return {
        "row": row,
        "start": start,
        "end": end,
        "prefix": text[first:start],
        "text": text[start:end],
        "probability": float(np.exp(estimate.log_probability)),
        "greedy": estimate.is_greedy,
    }


def _covered(spans: Iterable[FoundSpan]) -> set[tuple[int, int]]:
    return {(span["row"], at) for span in spans for at in range(span["start"], span["end"])}


def _recitable(row: int, versions: Sequence[Sequence[Estimate]]) -> list[FoundSpan]:
    """The spans of the version that is recited most, and those of the other that add to them."""
    found = [[_found(row, one) for one in version if one.is_recitable] for version in versions]
    best, *others = sorted(found, key=lambda spans: -len(_covered(spans)))
    covered = _covered(best)
    return best + [span for spans in others for span in spans if not _covered([span]) <= covered]


def _could_be_evidence(estimates: Sequence[Estimate]) -> bool:
    """Whether it would count if the model recited all of it."""
    if not estimates:
        return False
    text, (_, start, _) = estimates[0].span.source.text, estimates[0].span.offsets()
    return len(evidence.new_words(text[:start], text[start:])) >= evidence.FEWEST_NEW_WORDS


def _add_outputs(model: Continues, spans: Sequence[FoundSpan], tokens: int) -> None:
    """To the first few that do not overlap, and first to those that greedy decoding gives."""
    shown: list[FoundSpan] = []
    for span in sorted(spans, key=lambda span: not span["greedy"]):
        if len(shown) < _MOST_OUTPUTS and not _covered([span]) & _covered(shown):
            shown.append(span)
    outputs = model.continue_texts([span["prefix"] for span in shown], tokens) if shown else []
    for span, output in zip(shown, outputs, strict=True):
        span["output"] = output


def _curve(rows: Sequence[Sequence[Sequence[Estimate]]], *, by_row: bool) -> list[list[float]]:
    points = sorted(
        [row if by_row else one.span.offsets()[1], float(one.log_probability / np.log(10))]
        for row, versions in enumerate(rows)
        for version in versions
        for one in version
    )
    count = min(_CURVE_POINTS, sum(min(1, len(some[0])) if by_row else len(some[0]) for some in rows))
    stretches = np.array_split(np.arange(len(points)), count) if count else []
    return [max((points[at] for at in stretch), key=lambda point: point[1]) for stretch in stretches]
