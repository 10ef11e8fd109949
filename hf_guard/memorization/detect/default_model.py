"""The default detector: a small multilingual encoder, with the adapter that adapter/README.md describes."""

from pathlib import Path

import transformers
from tokenizers import normalizers

from hf_guard.aliases import LoadedModel, LoadedTokenizer

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ADAPTER = Path(__file__).with_name("adapter")
LABELS = ("O", "PERSON", "PUBLIC_FIGURE", "ADDRESS", "USERNAME", "CODE")
WINDOW = 128
"""The most tokens of a training example."""


def load_model() -> LoadedModel:
    """The encoder with the adapter merged into it, in float32."""
    from peft import PeftModel

    encoder = transformers.AutoModelForTokenClassification.from_pretrained(
        ENCODER, id2label=dict(enumerate(LABELS)), use_safetensors=True, dtype="float32"
    )
    return PeftModel.from_pretrained(encoder, ADAPTER, torch_device="cpu").merge_and_unload()


def load_tokenizer() -> LoadedTokenizer:
    """The encoder's tokenizer, with a token for a line break. It would otherwise read one as a space."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    backend = tokenizer.backend_tokenizer
    backend.normalizer = normalizers.Sequence([normalizers.Replace("\n", " | "), backend.normalizer])
    return tokenizer
