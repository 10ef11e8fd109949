# The public names. Type checkers read this file, and so does __init__.py.

from hf_guard.backends.remote.endpoint import OpenAIEndpoint as OpenAIEndpoint
from hf_guard.canaries.canaries import Canaries as Canaries
from hf_guard.membership.detect import detect_training_data as detect_training_data
from hf_guard.membership.detect import detect_training_set as detect_training_set
from hf_guard.membership.evaluation import evaluate_membership as evaluate_membership
from hf_guard.membership.extraction.search import measure_extraction as measure_extraction
from hf_guard.membership.methods.de_cop.paraphrases import paraphrase as paraphrase
from hf_guard.membership.methods.de_cop.questions import score_decop as score_decop
from hf_guard.membership.passages import split_passages as split_passages
from hf_guard.membership.planted_lines import detect_planted_lines as detect_planted_lines
from hf_guard.membership.scores import score_membership as score_membership
from hf_guard.membership.scores import score_tokens as score_tokens
from hf_guard.membership.verdict.order import detect_training_order as detect_training_order
from hf_guard.memorization.answers import record_answers as record_answers
from hf_guard.memorization.debap.callback import DEBAPCallback as DEBAPCallback
from hf_guard.memorization.gate.measure import measure_memorization as measure_memorization
from hf_guard.memorization.guard.callback import MemorizationGuardCallback as MemorizationGuardCallback
from hf_guard.memorization.scan import find_secrets as find_secrets
from hf_guard.memorization.secrets import Secrets as Secrets
from hf_guard.readers.documents import read_document as read_document
from hf_guard.results import DecopResult as DecopResult
from hf_guard.results import DetectionResult as DetectionResult
from hf_guard.results import ExtractionResult as ExtractionResult
from hf_guard.results import MemorizationResult as MemorizationResult
from hf_guard.results import TokenScores as TokenScores
from hf_guard.results import load_result as load_result
from hf_guard.watermark.cater.processor import CATERLogitsProcessor as CATERLogitsProcessor
from hf_guard.watermark.cater.rewrite import watermark_text as watermark_text
from hf_guard.watermark.cater.wordnet import wordnet_synonyms as wordnet_synonyms
from hf_guard.watermark.detect import detect_distillation as detect_distillation
from hf_guard.watermark.detect import detect_watermark as detect_watermark
from hf_guard.watermark.drw.mark import watermark_classifier as watermark_classifier
from hf_guard.watermark.ginsew.model import watermark_model as watermark_model
from hf_guard.watermark.ginsew.processor import GINSEWLogitsProcessor as GINSEWLogitsProcessor
from hf_guard.watermark.making import WatermarkKey as WatermarkKey

__version__: str
