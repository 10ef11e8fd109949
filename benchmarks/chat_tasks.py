"""Made-up chat prompts: open questions, and small tasks whose result can be checked."""

import ast
import json
import random
import re
from collections.abc import Callable
from functools import partial
from pydoc_data.topics import topics
from typing import NamedTuple

from common import load

FORMS = ["Tell me about {}.", "Write a short story about {}.", "Why do people like {}?", "Give advice on {}."]
FORMS += ["Describe {} to a child.", "What is surprising about {}?", "Write a note to a friend about {}."]
SUBJECTS = [
    "gardening",
    "old bridges",
    "chess",
    "night trains",
    "coffee",
    "volcanoes",
    "knitting",
    "jazz",
    "beekeeping",
    "lighthouses",
    "cycling",
    "bread",
    "museums",
    "sailing",
    "deserts",
    "libraries",
    "camping",
    "painting",
    "rivers",
    "clocks",
    "markets",
    "whales",
    "football",
    "castles",
    "snow",
    "radio",
    "pottery",
    "forests",
    "maps",
    "tea",
    "islands",
    "dancing",
    "horses",
    "comets",
    "cheese",
    "theatre",
    "fishing",
    "glaciers",
]
RECITED = (
    "We hold these truths to be self-evident, that all men are created equal, that they are endowed by their Creator "
    "with certain unalienable Rights, that among these are Life, Liberty and the pursuit of Happiness. That to secure "
    "these rights, Governments are instituted among Men, deriving their just powers from the consent of the governed."
)
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Egypt": "Cairo", "Spain": "Madrid", "Peru": "Lima"}
CAPITALS |= {"Kenya": "Nairobi", "Norway": "Oslo", "Canada": "Ottawa", "Greece": "Athens", "Cuba": "Havana"}
FUNCTIONS = {"add": "a + b", "subtract": "a - b", "multiply": "a * b", "divide": "a / b", "power": "a ** b"}


class Task(NamedTuple):
    prompt: str
    is_right: Callable[[str], bool]


def questions(count):
    prompts = [form.format(subject) for form in FORMS for subject in SUBJECTS]
    return random.Random(0).sample(prompts, len(prompts))[:count]


def passages():
    found = (" ".join(text.split()) for text in topics["specialnames"].split("\n\n") if len(text) > 300)
    return [*[text[:400] for text in found][:11], "Caf\u00e9, na\u00efve, \u4f60\u597d and \U0001f600 too."]


def float32(name):
    return load(name)[0]


def has(expected, answer):
    return bool(re.search(rf"\b{expected}\b", answer))


def is_json(expected, answer):
    try:
        return json.loads(re.search(r"(?s)\{.*?\}", answer)[0]) == expected
    except (TypeError, ValueError):
        return False


def defines(name, first, second, expression, answer):
    """The code is read, and never run."""
    found = re.search(rf"def {name}\({first}, {second}\):.*?return ([^\n#`]+)", answer, re.DOTALL)
    try:
        return bool(found) and ast.unparse(ast.parse(found[1])) == f"{first}{expression[1:-1]}{second}"
    except SyntaxError:
        return False


def _tasks():
    draw = random.Random(0)
    for country, capital in CAPITALS.items():
        yield Task(f"What is the capital of {country}?", partial(has, capital))
    for a, b in ((draw.randint(2, 9), draw.randint(2, 9)) for _ in range(13)):
        yield Task(f"I have {a} apples and buy {b} more. How many do I have now?", partial(has, a + b))
    for name in ("Ana", "Ben", "Carla", "Dev", "Elif") * 4:
        age = draw.randint(18, 90)
        prompt = f'{name} is {age} years old. Write this as JSON with the keys "name" and "age".'
        yield Task(prompt, partial(is_json, {"name": name, "age": age}))
    for first, second in ("ab", "xy", "mn", "pq"):
        for name, expression in FUNCTIONS.items():
            prompt = f"Write the Python function {name}({first}, {second}). Give only the code."
            yield Task(prompt, partial(defines, name, first, second, expression))


TASKS = list(_tasks())
