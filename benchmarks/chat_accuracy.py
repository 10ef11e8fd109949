"""Does one key change what the answers say? SmolLM2-135M-Instruct does small tasks, with the mark and without.

The tasks are facts, sums, JSON and code, questions with a yes or a no, choices, and facts whose answer is a plain word,
which a key may move. Sampling is as in chat_distillation.py. Name keys, where 0 is no mark.
"""

from functools import partial

from chat_distillation import answer
from chat_tasks import TASKS, WORD_TASKS
from common import parser, saved

EVERY_TASK, TOKENS = 2 * (TASKS + WORD_TASKS), 32


def run(number):
    answers = answer([task.prompt for task in EVERY_TASK], "ginsew" if number else "none", number, TOKENS)["answers"]
    return {"right": sum(task.is_right(own) for task, own in zip(EVERY_TASK, answers, strict=True)), "of": len(answers)}


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("keys", nargs="*", type=int, default=[0, 2, 3, 4, 5, 6])
    for number in arguments.parse_args().keys:
        saved(f"chat/accuracy-{number}", partial(run, number))
