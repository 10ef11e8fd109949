"""Mark finished text with CATER's synonyms, and find the mark again. Writes synonyms.html."""

from pathlib import Path
from pydoc_data.topics import topics

import hf_guard

paragraphs = [" ".join(text.split()) for topic in topics.values() for text in topic.split("\n\n")]
texts = list(dict.fromkeys(paragraphs))

key = hf_guard.WatermarkKey.for_cater("distilbert/distilgpt2", texts)
marked = [hf_guard.watermark_text(text, key) for text in texts]

result = hf_guard.detect_watermark(marked, key)
print(result.verdict, result.p_value, result.summary)
Path("synonyms.html").write_text(result.to_html(), encoding="utf-8")
