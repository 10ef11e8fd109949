"""Escapes, against the standard library's own encoders and decoders."""

import base64
import json
import random
import re
from urllib.parse import parse_qs, quote, unquote

import pytest
import support
from support import chat

from hf_guard.memorization.decoding import Decoded
from hf_guard.memorization.spans import Span

WRAPPERS = [
    (lambda text: json.dumps({"a": text}), lambda text: json.loads(text)["a"]),
    (lambda text: json.dumps([text], ensure_ascii=False), lambda text: json.loads(text)[0]),
    (lambda text: f"/?q={quote(text, safe='')}", lambda text: unquote(text.removeprefix("/?q="))),
]


def test_an_edit_to_the_decoded_text_decodes_as_that_edit():
    draw, letters = random.Random(0), ["a", "Z", " ", '"', "\n", "\u00e9", "\u738b", "\U0001f600", "/", "@"]
    for _ in range(500):
        before, after = ("".join(draw.choices(letters, k=draw.randrange(6))) for _ in range(2))
        source, wrappers = f"{before}Zo\u00eb{after}", draw.choices(WRAPPERS, k=draw.randint(1, 3))
        for wrap, _ in wrappers:
            source = wrap(source)
        decoded = Decoded(source)
        assert decoded.rewritten([]) == source
        start = decoded.text.index("Zo\u00eb")
        changed = decoded.rewritten([(Span(start, start + 3), "\u00c5sa")])
        for _, unwrap in reversed(wrappers):
            changed = unwrap(changed)
        assert changed == f"{before}\u00c5sa{after}"


@pytest.mark.parametrize("text", ["CORP\\tunderh", 'Say "C:\\new" twice', "100%25 or 5%20", "%02d=%s", "=?x?B?!?="])
def test_what_only_looks_like_an_escape_is_left(text):
    assert Decoded(text).text == text


@pytest.mark.parametrize("depth", [1, 2])
def test_a_password_in_a_tools_arguments_goes_and_they_still_parse(depth):
    arguments = {"cmd": 'export DB_PASSWORD="Winter2031!x"'}
    for _ in range(depth):
        arguments = {"inner": json.dumps(arguments)}
    call = {"role": "assistant", "tool_calls": [{"function": {"arguments": arguments["inner"]}}]}
    [[copy]] = support.cleaned([[call]], detector=None)
    arguments = {"inner": copy["tool_calls"][0]["function"]["arguments"]}
    for _ in range(depth):
        arguments = json.loads(arguments["inner"])
    assert re.fullmatch(r'export DB_PASSWORD="(?!Winter)\w{12}"', arguments["cmd"])


def test_a_url_stays_a_url():
    [url] = support.cleaned(["https://a.example/?email=jane.miller%40example.org&tel=%2B14155550142"], detector=None)
    query = parse_qs(url.partition("?")[2])
    assert re.fullmatch(r"[\w:/.?=&%]+", url, re.ASCII) and not re.search("jane|miller|4155550142", url)
    assert "@" in query["email"][0] and re.fullmatch(r"\+\d{11}", query["tel"][0])


def test_pictures_and_their_names_are_left_alone():
    picture = base64.b64encode(random.Random(0).randbytes(900)).decode()
    rows = [
        chat(f"See data:image/png;base64,{picture[:120]}", picture),
        {"id": "000000033471", "image": "coco/train2017/000000033471.jpg", "text": "Hi"},
        {"id": "123e4567-e89b-12d3-a456-426614174000", "text": "Hi"},
    ]
    assert support.cleaned(rows, detector=None) == rows
