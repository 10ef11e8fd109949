"""Mark a classifier's probabilities with DRW, and find the mark in what its pipeline returns."""

from pydoc_data.topics import topics

from transformers import pipeline

import hf_guard

classify = pipeline("text-classification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", batch_size=64)
key = hf_guard.WatermarkKey.for_drw(classify.model, tokenizer=classify.tokenizer, target_label="NEGATIVE")
hf_guard.watermark_classifier(classify.model, key)

# The mark depends on an input's first word, so the inputs must start with many different ones.
words = dict.fromkeys(word for word in " ".join(topics.values()).split() if word.isalpha())
inputs = [f"{word} was dull." for word in words][:600]
result = hf_guard.detect_watermark(classify(inputs), key, prompts=inputs)
print(result.verdict, result.p_value, result.summary)
