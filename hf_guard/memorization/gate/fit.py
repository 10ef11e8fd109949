"""Which format the model was trained in, and whether it was trained on these rows at all."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hf_guard.backends.abilities import GivesLogits
from hf_guard.memorization.gate.rendering import TEMPLATE, TRAINING_TEMPLATE, Renderer, Rendering
from hf_guard.memorization.gate.tokens import Tokens, read
from hf_guard.memorization.rows import shown_columns
from hf_guard.readers.streams import Record

_SAMPLE = 16  # rows
_LONGEST = 4000  # characters of each
_SMALLEST_GAIN = 0.02
_STANDARD_ERRORS = 2


def check_columns(renderer: Renderer, records: Sequence[Record]) -> None:
    sample = records[:: max(1, len(records) // _SAMPLE)]
    unread = Counter(name for record in sample for name in renderer.unread_columns(record))
    if names := [name for name, rows in unread.items() if 4 * rows > len(sample)]:
        raise ValueError(
            f"The columns {shown_columns(names)} hold text that a trainer does not usually read, and that would not be "
            "tested. Name the columns that were trained on, in order: --column for each, or columns=[...] in Python."
        )


def choose_format(
    model: GivesLogits, baseline: GivesLogits | None, renderer: Renderer, records: Sequence[Record]
) -> str:
    """The format in which the model best predicts the rows' own text.

    Raises:
        ValueError: If it predicts that no better than the baseline does. A secret after a context that the model never
            saw is not recited, so a pass would then mean nothing.
    """
    by_format = _sample(renderer, records)
    if not by_format:
        raise ValueError("The rows hold no text that a trainer would read. Name its columns with --column.")
    tokens = {name: read(model, renderings, cache=model) for name, renderings in by_format.items()}
    if TEMPLATE in tokens and TRAINING_TEMPLATE in tokens:  # they differ in what they write around the messages
        del tokens[max(TRAINING_TEMPLATE, TEMPLATE, key=lambda name: sum(one.bits.sum() for one in tokens[name]))]
    costs = {name: _own_bits(own, by_format[name]) for name, own in tokens.items()}
    best = min(costs, key=lambda name: costs[name].sum())
    if baseline is not None:
        # A template that is new to the baseline confuses it, which would flatter the model on any text.
        formats = dict.fromkeys([best, "lines" if "lines" in by_format else best])
        expected = min(
            (_own_bits(read(baseline, by_format[name], cache=model), by_format[name]) for name in formats), key=np.sum
        )
        _check_gain(costs[best], expected, list(by_format))
    return best


def _sample(renderer: Renderer, records: Sequence[Record]) -> dict[str, list[Rendering]]:
    """Evenly spaced rows that are like the first, in each of its formats that gives another text."""
    rows = [
        formats
        for record in records[:: max(1, len(records) // _SAMPLE)]
        if (formats := renderer.in_every_format(record))
    ]
    rows = [formats for formats in rows if formats.keys() == rows[0].keys()][:_SAMPLE]
    by_format: dict[str, list[Rendering]] = {}
    for name in rows[0] if rows else ():
        renderings = [_shortened(formats[name]) for formats in rows]
        if renderings not in by_format.values():
            by_format[name] = renderings
    return by_format


def _shortened(rendering: Rendering) -> Rendering:
    """Cut after the same amount of the row's own text in every format."""
    own, room = [], _LONGEST
    for start, end in rendering.own:
        if room > 0:
            own.append((start, min(end, start + room)))
            room -= end - start
    return rendering if room > 0 else Rendering(rendering.text[: own[-1][1]], rendering.is_templated, own)


def _own_bits(tokens: Sequence[Tokens], renderings: Sequence[Rendering]) -> np.ndarray:
    return np.array([own.bits_at(rendering.own).sum() for own, rendering in zip(tokens, renderings, strict=True)])


def _check_gain(costs: np.ndarray, expected: np.ndarray, formats: Sequence[str]) -> None:
    gains = 1 - (costs + 1) / (expected + 1)
    error = gains.std(ddof=1) / np.sqrt(len(gains)) if len(gains) > 1 else 0
    if gains.mean() <= max(_SMALLEST_GAIN, _STANDARD_ERRORS * error):
        raise ValueError(
            f"The model predicts these rows no better than its baseline does ({costs.mean():.0f} bits a row, against "
            f"{expected.mean():.0f}), in any format: {', '.join(formats)}. So nothing was tested. Check that these are "
            "its training rows, and that it is the trained model. If you put the rows into a format of your own, give "
            "the formatted rows, in a column named text."
        )
