"""Mark a model's answers with GINSEW, and find the mark again. Writes api.key and watermark.html."""

from pathlib import Path

from transformers import pipeline

import hf_guard

write = pipeline("text-generation", "distilbert/distilgpt2")
if not Path("api.key").exists():
    hf_guard.WatermarkKey.for_ginsew(write.model, tokenizer=write.tokenizer).save("api.key")
key = hf_guard.WatermarkKey.load("api.key")

prompt, options = "The history of the bicycle", {"max_new_tokens": 48, "return_full_text": False}
sampling = {"temperature": 0.7, "top_k": 50, "top_p": 0.9}  # the same for both, or sampling is biased
processor = hf_guard.GINSEWLogitsProcessor(key, **sampling)
outputs = write(prompt, do_sample=True, logits_processor=processor, num_return_sequences=24, **sampling, **options)
answers = [output["generated_text"] for output in outputs]

result = hf_guard.detect_watermark(answers, key, prompts=[prompt] * len(answers))
print(result.verdict, result.p_value, result.summary)
Path("watermark.html").write_text(result.to_html(), encoding="utf-8")
