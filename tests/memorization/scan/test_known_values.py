import random
import re

import pytest

from hf_guard.memorization.detect.known import KnownValues, telling_parts


def search(text, values):
    known = KnownValues()
    for value, kind in values.items():
        for part, _ in [(value, kind), *telling_parts(value, kind)]:
            known.add(part)
    return {span.of(text) for span, _ in known.find(text)}


@pytest.mark.parametrize(
    ("value", "kind", "text", "expected"),
    [
        ("Jane Miller", "name", "JANE  MILLER wrote", {"JANE", "MILLER", "JANE  MILLER"}),
        ("Jane Miller", "name", "Ms Miller, not Millerton", {"Miller"}),
        ("Jane Miller", "name", "janemiller", {"janemiller"}),
        ("Will Grace", "name", "I will grace it. Will you? Ask Will Grace", {"Will Grace"}),
        ("Grace Young", "name", "tell grace young", {"grace young"}),
        ("Alice Goldberg", "name", "Ms Goldberg", {"Goldberg"}),
        ("4821", "code", "**4821**", {"4821"}),
        ("4821", "code", "- 4821 works", {"4821"}),
        ("4821", "code", "2 + 4821", set()),
        ("404", "code", "HTTP 404", set()),
        ("Will", "name", "Will you?", set()),
        ("Goodman", "name", "a good man", set()),
        ("42 Maple Street", "address", "at 42 Maple St. or maple street", {"42 Maple", "maple street"}),
        ("212-318-4410", "phone", "2123184410, (212) 318 4410, 12123184410", {"2123184410", "212) 318 4410"}),
        ("48213", "code", "door 48213, $48213, 148213, 48,213", {"48213"}),
        ("jmiller@mail.example", "email", "as jmiller", {"jmiller"}),
        (
            "Dear all .........\n\n\nso long",
            "own",
            "Dear all .........\n\n\nso long",
            {"Dear all .........\n\n\nso long"},
        ),
        ("Jane Okafor", "name", "Jane\n\n\nOkafor", {"Jane", "Okafor"}),
    ],
)
def test_a_value_and_its_telling_parts(value, kind, text, expected):
    assert search(text, {value: kind}) == expected


def test_the_search_for_many_values_agrees_with_a_search_for_each():
    draw = random.Random(0)
    for _ in range(200):
        words = ["".join(draw.choices("12", k=draw.randint(1, 4))) for _ in range(14)]
        text = "".join(word + draw.choice(["-", " ", ". "]) for word in words)
        values = {"".join(draw.choices("12", k=draw.randint(7, 8))) for _ in range(30)}
        known = KnownValues()
        for value in values:
            known.add_exactly(value)
        patterns = [re.compile(r"(?<!\d)(?=(" + r"\D*".join(value) + r")(?!\d))") for value in values]
        expected = {match.span(1) for pattern in patterns for match in pattern.finditer(text)}
        assert {span[:2] for span, _ in known.find(text)} == expected
