"""Copyright and privacy guards for language models, inside ordinary Hugging Face workflows.

Names load on first use, so importing this package imports neither torch nor evaluate.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hf_guard.hub.registration import register as _register
from hf_guard.report.reporter import PageReporter as _PageReporter
from hf_guard.results import Result as _Result
from hf_guard.version import __version__

if TYPE_CHECKING:
    from hf_guard.backends.remote.endpoint import OpenAIEndpoint
    from hf_guard.canaries.canaries import Canaries
    from hf_guard.membership.detect import detect_training_data, detect_training_set
    from hf_guard.membership.evaluation import evaluate_membership
    from hf_guard.membership.extraction.search import measure_extraction
    from hf_guard.membership.methods.de_cop.paraphrases import paraphrase
    from hf_guard.membership.methods.de_cop.questions import score_decop
    from hf_guard.membership.passages import split_passages
    from hf_guard.membership.planted_lines import detect_planted_lines
    from hf_guard.membership.scores import score_membership, score_tokens
    from hf_guard.membership.verdict.order import detect_training_order
    from hf_guard.memorization.answers import record_answers
    from hf_guard.memorization.debap.callback import DEBAPCallback
    from hf_guard.memorization.gate.measure import measure_memorization
    from hf_guard.memorization.guard.callback import MemorizationGuardCallback
    from hf_guard.memorization.scan import find_secrets
    from hf_guard.memorization.secrets import Secrets
    from hf_guard.readers.documents import read_document
    from hf_guard.results import (
        DecopResult,
        DetectionResult,
        ExtractionResult,
        MemorizationResult,
        TokenScores,
        load_result,
    )
    from hf_guard.watermark.cater.processor import CATERLogitsProcessor
    from hf_guard.watermark.cater.rewrite import watermark_text
    from hf_guard.watermark.cater.wordnet import wordnet_synonyms
    from hf_guard.watermark.detect import detect_distillation, detect_watermark
    from hf_guard.watermark.drw.mark import watermark_classifier
    from hf_guard.watermark.ginsew.model import watermark_model
    from hf_guard.watermark.ginsew.processor import GINSEWLogitsProcessor
    from hf_guard.watermark.making import WatermarkKey

_MODULES = {
    "CATERLogitsProcessor": "watermark.cater.processor",
    "Canaries": "canaries.canaries",
    "DEBAPCallback": "memorization.debap.callback",
    "DecopResult": "results",
    "DetectionResult": "results",
    "ExtractionResult": "results",
    "GINSEWLogitsProcessor": "watermark.ginsew.processor",
    "MemorizationGuardCallback": "memorization.guard.callback",
    "MemorizationResult": "results",
    "OpenAIEndpoint": "backends.remote.endpoint",
    "Secrets": "memorization.secrets",
    "TokenScores": "results",
    "WatermarkKey": "watermark.making",
    "detect_distillation": "watermark.detect",
    "detect_planted_lines": "membership.planted_lines",
    "detect_training_data": "membership.detect",
    "detect_training_order": "membership.verdict.order",
    "detect_training_set": "membership.detect",
    "detect_watermark": "watermark.detect",
    "evaluate_membership": "membership.evaluation",
    "find_secrets": "memorization.scan",
    "load_result": "results",
    "measure_extraction": "membership.extraction.search",
    "measure_memorization": "memorization.gate.measure",
    "paraphrase": "membership.methods.de_cop.paraphrases",
    "read_document": "readers.documents",
    "record_answers": "memorization.answers",
    "score_decop": "membership.methods.de_cop.questions",
    "score_membership": "membership.scores",
    "score_tokens": "membership.scores",
    "split_passages": "membership.passages",
    "watermark_classifier": "watermark.drw.mark",
    "watermark_model": "watermark.ginsew.model",
    "watermark_text": "watermark.cater.rewrite",
    "wordnet_synonyms": "watermark.cater.wordnet",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hf_guard' has no attribute {name!r}")
    return getattr(import_module(f"hf_guard.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


_Result.report_with(_PageReporter())
_register()
