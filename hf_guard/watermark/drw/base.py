"""What DRW's two variants share: their parameters, and the asking of a suspect."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from hf_guard.backends.local.loading import name_of
from hf_guard.watermark.drw.evidence import Outputs, classify, is_marked, open_classifier, read_outputs
from hf_guard.watermark.key import Draws
from hf_guard.watermark.processor import Tables
from hf_guard.watermark.scheme import Probe, ProbeResult, Scheme
from hf_guard.watermark.vocabulary import Vocabulary


class Drw(Scheme):
    name = "drw"
    unit = "distinct inputs"
    keeps_top_label: bool
    """True: every soft output is marked, unless its top label would change. False: only the target class's are."""

    def __init__(self, parameters: Mapping[str, Any], vocabulary: Vocabulary) -> None:
        super().__init__(parameters, vocabulary)
        self.parameters, self.labels, self.target = parameters, parameters["labels"], parameters["target_label"]

    @abstractmethod
    def tables(self, draws: Draws) -> Tables:
        """What `signal` needs of the secret."""

    @abstractmethod
    def signal(self, tables: Tables, ids: Tensor) -> tuple[Tensor, Tensor]:
        """From token ids `[..., tokens]`, a row for each output, to its `z` and whether it is marked, both `[...]`."""

    @abstractmethod
    def compare(self, outputs: Outputs, reference: Outputs | None) -> Any:
        """The evidence in the outputs, less what the reference gives anyway."""

    def read(self, outputs: Sequence[Any], prompts: Sequence[str] | None) -> Any:
        if prompts is None:
            raise ValueError("DRW hashes each input. Pass the inputs as prompts=.")
        return self.compare(read_outputs(self.labels, outputs, prompts), None)

    def probe(self, probe: Probe) -> ProbeResult:
        """A row of the record is the input's number, the token's number or null, and the probabilities."""
        inside_a_pipeline = getattr(probe.reference_model, "model", None)
        if is_marked(probe.reference_model) or is_marked(inside_a_pipeline):
            raise ValueError("reference_model is marked, which would cancel the evidence. Call remove() on its handle.")
        suspect, reference = open_classifier(probe.model), open_classifier(probe.reference_model)
        rows = {text: row for row, text in enumerate(probe.prompts)}

        def ask(model: Any, tokenizer: Any) -> list[list[Any]]:
            outputs = classify(self.vocabulary, self.labels, model, tokenizer, probe.prompts)
            return [[rows[text], token, values.tolist()] for (text, token), values in outputs.items()]

        record, facts = {"answers": ask(suspect, probe.tokenizer)}, {"model": name_of(probe.model)}
        if reference is not None:
            record["reference"] = ask(reference, None if getattr(reference, "name_or_path", "") else probe.tokenizer)
            facts["reference_model"] = name_of(reference)
        return record, facts, []

    def gather(self, record: Mapping[str, Any], prompts: Sequence[str]) -> Any:
        found = {
            role: {(prompts[row], token): np.array(values, dtype=float) for row, token, values in rows}
            for role, rows in record.items()
        }
        return self.compare(found["answers"], found.get("reference"))
