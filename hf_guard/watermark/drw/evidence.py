"""DRW's evidence: the target class's probability on each input, beside the word that the mark would hash."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch

from hf_guard.backends.loading import evaluating, is_name, load_config, load_model, load_tokenizer
from hf_guard.checks import check_list, check_same_length
from hf_guard.progress import progress
from hf_guard.watermark.vocabulary import Vocabulary

Outputs = dict[tuple[str, int], tuple[str, np.ndarray]]
"""`(input, character where the token starts)` -> `(hashed word, class probabilities)`. Repeats collapse."""

_BATCH = 32


class MarkingHook:
    """The kind of forward hook that marks a model."""


def is_marked(model: Any) -> bool:
    return any(isinstance(hook, MarkingHook) for hook in getattr(model, "_forward_hooks", {}).values())


class Responses(NamedTuple):
    words: list[str]
    values: np.ndarray


def read_outputs(vocabulary: Vocabulary, labels: Sequence[str], outputs: Any, inputs: Sequence[str]) -> Outputs:
    """From labels, lists of probabilities, or what a classification `pipeline` returns."""
    rows = check_list(outputs, "outputs")
    check_same_length(outputs=rows, prompts=inputs)
    labels = [label.casefold() for label in labels]
    return {
        (text, 0): (_first_word(vocabulary, text), _probabilities(output, labels, row))
        for row, (text, output) in enumerate(zip(inputs, rows, strict=True))
    }


def _first_word(vocabulary: Vocabulary, text: str) -> str:
    words = vocabulary.words
    return next((words[token] for token in vocabulary.encode(text).ids if words[token]), "")


def _probabilities(output: Any, labels: list[str], row: int) -> np.ndarray:
    def index(label: Any) -> int:
        name = str(label).strip().casefold()
        return labels.index(name) if name in labels else range(len(labels)).index(int(name.removeprefix("label_")))

    try:
        if isinstance(output, str | Integral):
            return np.eye(len(labels))[index(output)]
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


def open_classifier(model: Any) -> Any:
    if not is_name(model):
        return model
    tagger = any("Token" in name for name in load_config(model).architectures or ())
    return load_model(model, "AutoModelForTokenClassification" if tagger else "AutoModelForSequenceClassification")


def _class_order(labels: Sequence[str], model: Any) -> list[int]:
    """The model's index of each of the key's classes: by name where it has the same names."""
    indices = {label.casefold(): index for index, label in model.config.id2label.items()}
    names = [label.casefold() for label in labels]
    return [indices[name] for name in names] if sorted(indices) == sorted(names) else list(range(len(names)))


def classify(
    vocabulary: Vocabulary, labels: Sequence[str], model: Any, tokenizer: Any, inputs: Sequence[str]
) -> Outputs:
    """A local classifier's or tagger's outputs, or a function's."""
    if not isinstance(model, torch.nn.Module):
        if not isinstance(model, Callable):  # type: ignore[arg-type]
            raise TypeError(
                "A DRW suspect is a local classifier, or a function from inputs to labels or probabilities."
            )
        return read_outputs(vocabulary, labels, model(list(inputs)), inputs)
    tokenizer, words = load_tokenizer(model, tokenizer), vocabulary.words
    device, size = next(model.parameters()).device, _BATCH if tokenizer.pad_token else 1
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
                outputs |= read_outputs(vocabulary, labels, probabilities, texts)
            else:
                for text, row, tags in zip(texts, spans, probabilities, strict=True):
                    own = vocabulary.encode(text)
                    word_at = {span: words[token] for span, token in zip(own.offsets, own.ids, strict=True)}
                    shared = ((tuple(span), tag) for span, tag in zip(row, tags, strict=True) if tuple(span) in word_at)
                    outputs |= {(text, span[0]): (word_at[span], tag) for span, tag in shared}
            bar.update(len(texts))
    return outputs


def outputs_to_json(outputs: Outputs, inputs: Sequence[str]) -> list[list[Any]]:
    """Rows of the input's number, the token's start, the hashed word and the probabilities."""
    rows = {text: row for row, text in enumerate(inputs)}
    return [[rows[text], start, word, values.tolist()] for (text, start), (word, values) in outputs.items()]


def outputs_from_json(vocabulary: Vocabulary, rows: Sequence[Sequence[Any]], inputs: Sequence[str]) -> Outputs:
    possible = set()
    for row, text in enumerate(inputs):
        own = vocabulary.encode(text)
        possible |= {
            (row, start, vocabulary.words[token]) for token, (start, _) in zip(own.ids, own.offsets, strict=True)
        }
        possible.add((row, 0, _first_word(vocabulary, text)))
    if any(tuple(saved[:3]) not in possible for saved in rows):
        raise ValueError("A hashed word does not stand in its input.")
    return {(inputs[row], start): (word, np.array(values, dtype=float)) for row, start, word, values in rows}


def responses(target: int, outputs: Outputs, reference: Outputs | None) -> Responses:
    """The target class's probability, less the reference's, on inputs where that class was on top."""
    hard = all(probabilities.max() == 1 for _, probabilities in outputs.values())
    words, values = [], []
    for place, (word, probabilities) in outputs.items():
        if not word:
            continue
        if reference is None:
            if hard or probabilities.argmax() == target:
                words.append(word)
                values.append(probabilities[target])
        elif place in reference and reference[place][1].argmax() == target:
            words.append(word)
            values.append(probabilities[target] - reference[place][1][target])
    return Responses(words, np.array(values, dtype=float))
