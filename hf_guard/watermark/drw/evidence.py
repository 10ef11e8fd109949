"""DRW's evidence: the class probabilities that a classifier or a tagger gave."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch

from hf_guard.aliases import LoadedModel, ModelLike, TokenizerLike
from hf_guard.backends.local.loading import evaluating, is_name, load_config, load_model, load_tokenizer
from hf_guard.checks import check_list, check_same_length
from hf_guard.progress import progress
from hf_guard.watermark.vocabulary import Vocabulary

Place = tuple[str, int | None]
"""An input and, for a tagger, the number of a token in it, as the key's tokenizer cuts it."""
Outputs = dict[Place, np.ndarray]
"""Class probabilities. Repeats collapse."""

_BATCH = 32


class MarkingHook:
    """The kind of forward hook that marks a model."""


def is_marked(model: ModelLike) -> bool:
    return any(isinstance(hook, MarkingHook) for hook in getattr(model, "_forward_hooks", {}).values())


def read_outputs(labels: Sequence[str], outputs: Any, inputs: Sequence[str]) -> Outputs:
    """From labels, lists of probabilities, or what a classification `pipeline` returns."""
    rows = check_list(outputs, "outputs")
    check_same_length(outputs=rows, prompts=inputs)
    labels = [label.casefold() for label in labels]
    return {
        (text, None): _probabilities(output, labels, row)
        for row, (text, output) in enumerate(zip(inputs, rows, strict=True))
    }


def _probabilities(output: Any, labels: list[str], row: int) -> np.ndarray:
    def index(label: Any) -> int:
        name = str(label).strip().casefold()
        return labels.index(name) if name in labels else range(len(labels)).index(int(name.removeprefix("label_")))

    try:
        if isinstance(output, str | Integral):
            return np.eye(1, len(labels), index(output))[0]
        entries = [output] if isinstance(output, Mapping) else list(output)
        if isinstance(entries[0], Mapping):
            scores = {index(entry["label"]): entry["score"] for entry in entries}
            rest = max(0, 1 - sum(scores.values())) / max(1, len(labels) - len(scores))
            entries = [scores.get(place, rest) for place in range(len(labels))]
        values = np.array(entries, dtype=float)
        if values.shape == (len(labels),) and values.min() >= 0 and abs(values.sum() - 1) < 0.05:
            return values
    except (ValueError, TypeError, KeyError, IndexError):
        pass
    raise ValueError(
        f"outputs[{row}] is not one of the labels {labels}, nor {len(labels)} probabilities that sum to 1."
    )


def open_classifier(model: ModelLike) -> ModelLike:
    if not is_name(model):
        return model
    tagger = any("Token" in name for name in load_config(model).architectures or ())
    return load_model(model, "AutoModelForTokenClassification" if tagger else "AutoModelForSequenceClassification")


def _class_order(labels: Sequence[str], model: LoadedModel) -> list[int]:
    """The model's index of each of the key's classes: by name where it has the same names."""
    indices = {label.casefold(): index for index, label in model.config.id2label.items()}
    names = [label.casefold() for label in labels]
    return [indices[name] for name in names] if sorted(indices) == sorted(names) else list(range(len(names)))


def classify(
    vocabulary: Vocabulary, labels: Sequence[str], model: ModelLike, tokenizer: TokenizerLike, inputs: Sequence[str]
) -> Outputs:
    """A local classifier's or tagger's outputs, or a function's."""
    if not isinstance(model, torch.nn.Module):
        if not callable(model):
            raise TypeError(
                "A DRW suspect is a local classifier, or a function from inputs to labels or probabilities."
            )
        return read_outputs(labels, model(list(inputs)), inputs)
    tokenizer = load_tokenizer(model, tokenizer)
    device = next(model.parameters()).device
    size = _BATCH if tokenizer.pad_token else 1
    outputs: Outputs = {}
    with evaluating(model), progress("Classifying", len(inputs)) as bar:
        for first in range(0, len(inputs), size):
            texts = inputs[first : first + size]
            batch = tokenizer(
                texts, padding=size > 1, truncation=True, return_tensors="pt", return_offsets_mapping=True
            )
            spans = batch.pop("offset_mapping").tolist()
            probabilities = model(**batch.to(device)).logits.float().softmax(-1).cpu().double().numpy()
            if probabilities.shape[-1] != len(labels):
                raise ValueError("The model's classes are not the key's. Wrap it in a function that maps them.")
            probabilities = probabilities[..., _class_order(labels, model)]
            if probabilities.ndim == 2:
                outputs |= read_outputs(labels, probabilities, texts)
            else:
                for text, row, tags in zip(texts, spans, probabilities, strict=True):
                    own = {span: token for token, span in enumerate(vocabulary.encode(text).offsets)}
                    shared = ((tuple(span), tag) for span, tag in zip(row, tags, strict=True) if tuple(span) in own)
                    outputs |= {(text, own[span]): tag for span, tag in shared}
            bar.update(len(texts))
    return outputs


def words_at(vocabulary: Vocabulary, places: Collection[Place]) -> list[list[str]]:
    """What each output is for: a classifier's whole input, or a tagger's one token. Special tokens are left out."""
    words = vocabulary.words
    cut = {text: [words[token] for token in vocabulary.encode(text).ids] for text in {text for text, _ in places}}
    return [list(filter(None, cut[text] if token is None else [cut[text][token]])) for text, token in places]


def are_labels(outputs: Outputs) -> bool:
    return all(probabilities.max() == 1 for probabilities in outputs.values())
