"""Mark a classifier's probabilities with DRW, and find the mark in what its pipeline returns."""

from pydoc_data.topics import topics

from transformers import pipeline

import hf_guard

# Pieces of Python's language reference stand in for your users' inputs.
words = topics["specialnames"].split()
inputs = [" ".join(words[start : start + 6]) for start in range(0, 3000, 6)]

classify = pipeline("text-classification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", batch_size=64)
key = hf_guard.WatermarkKey.for_drw(classify.model, tokenizer=classify.tokenizer, target_label="NEGATIVE", texts=inputs)
hf_guard.watermark_classifier(classify.model, key)

result = hf_guard.detect_watermark(classify(inputs), key, prompts=inputs)
print(result.verdict, result.p_value, result.summary)
