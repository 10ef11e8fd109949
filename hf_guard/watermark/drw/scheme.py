"""A DRW key's parameters, and the variant that they name."""

from collections.abc import Sequence
from typing import Any

from hf_guard.aliases import LocalModelLike
from hf_guard.backends.local.loading import load_config
from hf_guard.checks import check_choice, check_fraction
from hf_guard.watermark.drw.base import Drw
from hf_guard.watermark.drw.common_words import CommonWords, common_words
from hf_guard.watermark.drw.published import FREQUENCY, Published
from hf_guard.watermark.key import Draws, Key, unlock
from hf_guard.watermark.vocabulary import Vocabulary


def drw_of(key: Key) -> tuple[Drw, Draws]:
    return (CommonWords if unlock(key).parameters.get("variant") == "common_words" else Published).of(key)


def fit_drw(
    model: LocalModelLike,
    vocabulary: Vocabulary,
    target_label: int | str,
    epsilon: float,
    variant: str,
    texts: Sequence[str] | None,
) -> dict[str, Any]:
    check_fraction(epsilon, "epsilon")
    check_choice(variant, "variant", ["common_words", "published"])
    labels = [label for _, label in sorted(load_config(model).id2label.items())]
    if len(labels) < 2:
        raise ValueError("DRW needs a model with at least two classes, and this one has a single output.")
    check_choice(target_label, "target_label", [*range(len(labels)), *labels])
    target = labels.index(target_label) if isinstance(target_label, str) else int(target_label)
    shared = {"epsilon": epsilon, "labels": labels, "target_label": target}
    if variant == "common_words":
        # With no frequency, a release that lacks this variant fails on the key, and cannot mark with the other.
        return {"variant": variant, "words": common_words(vocabulary, texts), **shared}
    if texts is not None:
        raise ValueError("DRW's published variant takes no texts. Leave them out.")
    return {"frequency": FREQUENCY, **shared}
