"""The reports' plots. They hold no user text, and never touch pyplot's global state."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hf_guard.report.page import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAIN, _OTHER = "#c2410c", "#7b8794"
_WIDTH = 7
_CHANCE_BITS = 1 / np.log(2)


def _panels(count: int, height: float, **options: Any) -> tuple[Figure, Any]:
    from matplotlib.figure import Figure  # slow to import, and most results are never plotted

    figure = Figure(figsize=(_WIDTH, height), layout="constrained", facecolor="white")
    panels = figure.subplots(1, count, squeeze=False, **options)[0]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _jitter(count: int) -> np.ndarray:
    """Heights from 0 to 1, spread evenly by steps of the golden ratio."""
    return np.arange(count) * 0.618 % 1


def stack_for_a_phone(figure: Figure) -> None:
    """Half as wide, with the panels one above the other, so that the labels stay large enough to read."""
    panels = [axes for axes in figure.axes if axes.get_subplotspec() is not None]
    figure.set_size_inches(_WIDTH / 2, 0.9 * figure.get_figheight() * len(panels))
    for axes, place in zip(panels, figure.add_gridspec(len(panels), 1), strict=True):  # type: ignore[call-overload]
        axes.set_subplotspec(place)
        axes.tick_params(labelleft=True)
    for legend in figure.legends:
        for text in legend.get_texts():
            text.set_fontsize("small")


def rank_figure(score: float, others: Sequence[float]) -> Figure:
    figure, (axes,) = _panels(1, 2)
    axes.scatter(others, _jitter(len(others)), color=_OTHER, alpha=0.7, label="Unseen documents")
    axes.axvline(score, color=_MAIN, linewidth=2.5, label="This document")
    axes.set(xlabel="Score", yticks=[], ylim=(-0.2, 1.2))
    axes.spines["left"].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False, columnspacing=1, handletextpad=0.3)
    return figure


def groups_plot(caption: str, groups: dict[str, Sequence[float]]) -> Plot:
    return Plot(caption, partial(_groups_figure, groups))


def _groups_figure(groups: dict[str, Sequence[float]]) -> Figure:
    """A row of dots for each of two groups, with a bar at its median."""
    figure, (axes,) = _panels(1, 2.4)
    for row, (scores, colour) in enumerate(zip(groups.values(), (_MAIN, _OTHER), strict=True)):
        heights = row + 0.6 * _jitter(len(scores)) - 0.3
        axes.scatter(scores, heights, color=colour, alpha=0.7, s=30 if len(scores) < 100 else 10, linewidths=0)
        axes.vlines(np.median(scores), row - 0.4, row + 0.4, color="black")
    axes.set_yticks(range(len(groups)), [name.replace(" ", "\n") for name in groups])
    axes.set(xlabel="Score (the bars are medians)", ylim=(1.5, -0.5))
    return figure


def word_use_figure(counts: dict[str, list[int]]) -> Figure:
    """For each key, how many words no layer favours, how many one does, and so on."""
    figure, panels = _panels(len(counts), 2.6, sharey=True)
    for axes, (name, words), colour in zip(panels, counts.items(), (_MAIN, _OTHER), strict=False):
        layers, places = len(words) - 1, np.arange(len(words))
        by_chance = [sum(words) * math.comb(layers, place) / 2**layers for place in places]
        axes.bar(places, words, color=colour)
        axes.hlines(by_chance, places - 0.45, places + 0.45, color="black")
        axes.set(title=name, xlabel="Lists that hold the word", xticks=places)
    panels[0].set_ylabel("Words")
    return figure


def periodogram_figure(spectra: dict[str, dict[str, Any]]) -> Figure:
    figure, panels = _panels(len(spectra), 2.6, sharey=True)
    for axes, (name, spectrum), colour in zip(panels, spectra.items(), (_MAIN, _OTHER), strict=False):
        axes.fill_between(spectrum["frequencies"], spectrum["power"], color=colour, alpha=0.8, linewidth=0)
        axes.axvline(spectrum["frequency"], color="black", linestyle="--", linewidth=0.8)
        axes.set(title=name, xlabel="Angular frequency")
    panels[0].set_ylabel("Power")
    panels[0].set_ylim(bottom=0)
    return figure


def extraction_figure(curve: Sequence[Sequence[float]], threshold: float, across: str) -> Figure:
    figure, (axes,) = _panels(1, 2.6)
    axes.plot(*np.transpose(curve), color=_MAIN, marker=".", linewidth=1)
    axes.axhline(np.log10(threshold), color="black", linestyle="--", linewidth=0.8)
    axes.set(xlabel=across, ylabel="log10 probability")
    return figure


def memorization_figure(models: dict[str, list[dict[str, Any]]], max_exposure: float) -> Figure:
    figure, (left, right) = _panels(2, 2.9)
    for shift, ((name, rows), colour) in enumerate(zip(models.items(), (_MAIN, _OTHER), strict=False)):
        places = np.arange(len(rows)) + 0.2 * shift - 0.1 * (len(models) - 1)
        for axes, value, interval in (
            (left, "extraction_rate", "extraction_interval"),
            (right, "exposure", "exposure_interval"),
        ):
            low, high = np.transpose([row[interval] or [np.nan, np.nan] for row in rows])
            axes.vlines(places, low, high, color=colour)
            axes.plot(places, [row[value] for row in rows], "o", color=colour, label=name if axes is left else None)
            axes.set_xticks(range(len(rows)), [str(row["repeats"]) for row in rows])
            axes.set(xlabel="Repeats", xlim=(-0.5, len(rows) - 0.5))
    left.set(ylabel="Recited", ylim=(-0.05, 1.05))
    left.yaxis.set_major_formatter("{x:.0%}")
    right.set(ylabel="Exposure (bits)", ylim=(-0.3, max_exposure + 0.4))
    right.axhline(_CHANCE_BITS, color="black", linestyle="--", linewidth=0.8)
    if len(models) > 1:
        figure.legend(loc="outside upper center", ncols=2, frameon=False, columnspacing=1, handletextpad=0.3)
    return figure


def head_figure(history: Sequence[dict[str, Any]]) -> Figure:
    figure, (left, right) = _panels(2, 3.2)
    last = history[-1]
    entropy = np.full((len(last["scores"]), max(map(len, last["scores"]))), np.nan)
    for row, scores in enumerate(last["scores"]):
        entropy[row, : len(scores)] = 1 / np.array(scores)
    figure.colorbar(left.imshow(entropy, cmap="Blues_r", aspect="auto"), ax=left, label="Entropy (nats)")
    masks = [
        {(row, head) for row, heads in enumerate(entry["mask"]) for head, kept in enumerate(heads) if not kept}
        for entry in history
    ]
    left.scatter([head for _, head in masks[-1]], [row for row, _ in masks[-1]], marker="x", color="#ff9d42", s=60)
    left.set(title="Heads (x: masked)", xlabel="Head", ylabel="Attention module")
    ever = sorted(set.union(*masks))
    for entry, masked in zip(history, masks, strict=True):
        right.scatter([entry["step"]] * len(masked), [ever.index(head) for head in masked], color=_MAIN, marker="s")
    every = len(ever) // 16 + 1
    right.set_yticks(range(0, len(ever), every), [f"{row}.{head}" for row, head in ever[::every]])
    right.set(title="Masked at each measurement", xlabel="Step", ylabel="Module.head")
    right.invert_yaxis()
    left.locator_params(nbins=6, integer=True, min_n_ticks=1)
    right.locator_params("x", nbins=6, integer=True, min_n_ticks=1)
    return figure
