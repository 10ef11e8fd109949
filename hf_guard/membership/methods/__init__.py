"""Every membership method. An import here is all that the audit, the metric, the commands and the tests need."""

# ruff: noqa: F401
from hf_guard.membership.methods.base import Method, Quiz, TokenScore
from hf_guard.membership.methods.completion import Completion
from hf_guard.membership.methods.de_cop.method import DeCop
from hf_guard.membership.methods.ez_mia import EzMia
from hf_guard.membership.methods.loss import Loss
from hf_guard.membership.methods.lowercase import Lowercase
from hf_guard.membership.methods.min_k_plus_plus import MinKPlusPlus
from hf_guard.membership.methods.min_k_prob import MinKProb
from hf_guard.membership.methods.name_cloze import NameCloze
from hf_guard.membership.methods.reference import Reference
from hf_guard.membership.methods.trimmed_reference import TrimmedReference
from hf_guard.membership.methods.zlib_ratio import ZlibRatio


def _below(base: type[Method]) -> dict[str, type[Method]]:
    """Its subclasses at any depth, by name."""
    found = {}
    for method in base.__subclasses__():
        found[method.name] = method
        found |= _below(method)
    return found


TOKEN_SCORES, QUIZZES = _below(TokenScore), _below(Quiz)
METHODS = TOKEN_SCORES | QUIZZES
