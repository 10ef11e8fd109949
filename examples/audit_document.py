"""Was this text in the model's training data? Writes audit.html.

Parts of Python's language reference stand in for a manuscript and its controls. For a real audit, the controls must be
texts like yours that the model cannot have seen.
"""

from pydoc_data.topics import topics

import hf_guard

passages = hf_guard.split_passages(" ".join(topics["specialnames"].split()), length=128)
document, controls = passages[0], passages[1:20]

result = hf_guard.detect_training_data("distilbert/distilgpt2", document, unseen_documents=controls)
print(result.verdict, result.p_value, result.summary)
result.save("audit.html")
