"""How often is one answer detected by itself, under GINSEW and under transformers' two watermarks?

SmolLM2-135M-Instruct writes long answers, sampled as in chat_distillation.py, and may not end them. Each is cut to
each length and tested alone. Name arms as MARK:KEY.
"""

import re
from collections import defaultdict
from functools import partial

import chat_distillation as chat
from chat_prompts import chat_prompts
from common import parser, saved
from transformers import AutoTokenizer

from hf_guard import detect_watermark

ANSWERS, TOKENS, LENGTHS, ALPHA = 30, 540, (50, 150, 400), 0.01
LONG_FORMS = ("Write a short story", "Write a blog post", "What is the history", "Give advice", "Write a diary")
ARMS = "ginsew:10 synthid:10 green-list:10 ginsew:11 synthid:11 green-list:11"


def requests(number):
    """Of one length in tokens, so that they make one batch. Odd and even keys get different ones."""
    tokenizer, by_length = AutoTokenizer.from_pretrained(chat.TEACHER), defaultdict(list)
    for request in chat_prompts():
        if request.startswith(LONG_FORMS):
            by_length[len(tokenizer(request).input_ids)].append(request)
    return max(by_length.values(), key=len)[number % 2 :: 2][:ANSWERS]


def first_words(text, count):
    """Or None, if it has fewer."""
    ends = [word.end() for word in re.finditer(r"\S+", text)]
    return text[: ends[count - 1]] if len(ends) >= count else None


def run(mark, number):
    asked = requests(number)
    write = partial(chat.answer, asked, mark, number, TOKENS, may_end=False)
    written = saved(f"answers/long-{mark}-{number}", write, show=False)
    tester, result = chat.key_for(number) if mark == "ginsew" else chat.rival(mark, number), chat.perplexity(written)
    for length in LENGTHS:
        cut = [text for answer in written["answers"] if (text := first_words(answer, length))]
        if mark == "ginsew":
            found = [detect_watermark([text], tester, alpha=ALPHA) for text in cut]
            p_values = [own.p_value or 1 for own in found]
            verdicts = {"detected": sum(own.verdict == "detected" for own in found)}
        else:
            p_values, verdicts = [tester.test([text])["exact"]["p"] for text in cut], {}
        result[length] = {"of": len(cut), "within_alpha": sum(p <= ALPHA for p in p_values)} | verdicts
    return result


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("arms", nargs="*", default=ARMS.split())
    for mark, number in (arm.split(":") for arm in arguments.parse_args().arms):
        saved(f"one-answer/{mark}-{number}", partial(run, mark, int(number)))
