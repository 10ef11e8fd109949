"""GINSEW and scoring in a real vLLM server, on SmolLM2-135M-Instruct in float32.

Three servers are started on the loopback interface: unmarked, marked, and with vLLM's own watermark. Keys 4 to 6 are
three customers of one key, and tuned nothing. The greedy answers are customer 1's.
"""

import json
import os
import random
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from urllib.request import urlopen

import chat_tasks
import numpy as np
import openai
from common import RESULTS, parser, saved
from scipy.stats import binomtest

from hf_guard import OpenAIEndpoint, WatermarkKey, detect_watermark, measure_extraction, score_membership

MODEL, KEYS, TOKENS, AT_ONCE = "HuggingFaceTB/SmolLM2-135M-Instruct", ("4", "5", "6"), 48, 64
USUAL = {"temperature": 0.7, "top_p": 0.9}
OTHERS = [{"temperature": 0}, {"temperature": 1, "top_k": 40}, {"temperature": 1, "min_p": 0.1}, {"top_p": 0.5}]
KEY = WatermarkKey.for_ginsew(MODEL, secret="benchmark", variant="layered")
SERVERS = {
    "unmarked": [],
    "marked": ["--logits-processors", "hf_guard.vllm:GINSEWLogitsProcessor"],
    "vllm-watermark": ["--watermark-config", '{"key": 42}'],
}


@contextmanager
def server(command, name):
    """Yields its URL, or `None` if it does not start. Its log is kept beside the results."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    if not (path := RESULTS / "vllm" / "api.key").exists():
        KEY.save(path)
    usual = ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32", "--max-model-len", "1024"]
    usual += ["--max-num-batched-tokens", "8192"]  # the CPU build fails where it splits a seeded request's prompt
    environment = os.environ | {"HF_GUARD_KEY": str(path), "HF_GUARD_CUSTOMERS": "1", "VLLM_NO_USAGE_STATS": "1"}
    with path.with_name(f"{name}.log").open("w") as log:
        arguments = [command, "serve", MODEL, *usual, "--enforce-eager", *SERVERS[name]]
        process = subprocess.Popen(arguments, env=environment, stdout=log, stderr=log)
    try:
        while process.poll() is None and not is_up(f"http://127.0.0.1:{port}/health"):
            time.sleep(1)
        yield f"http://127.0.0.1:{port}/v1" if process.poll() is None else None
    finally:
        process.terminate()
        process.wait()


def is_up(url):
    with suppress(OSError), urlopen(url):
        return True


def ask(url, requests):
    """Each request is a prompt, a customer or `None`, and further fields. Returns the answers and their tokens."""
    client = openai.OpenAI(base_url=url, api_key="none", timeout=900, max_retries=0)

    def one(request):
        prompt, customer, fields = request
        named = {"vllm_xargs": {"hf_guard_customer": customer}} if customer else {}
        messages, body = [{"role": "user", "content": prompt}], {"max_tokens": TOKENS} | fields | named
        return client.chat.completions.create(model=MODEL, messages=messages, extra_body=body)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        replies = list(pool.map(one, requests))
    return [r.choices[0].message.content for r in replies], sum(r.usage.completion_tokens for r in replies)


def among_others(url, customer, settings, count=64, start=0):
    """Answers to `count` prompts. A fifth of the server's requests have other settings and another customer."""
    prompts = chat_tasks.questions(start + count + count // 4)[start:]
    requests = [(prompt, customer, settings | {"seed": at}) for at, prompt in enumerate(prompts[:count], start)]
    requests += [(prompt, "other", OTHERS[at % 4]) for at, prompt in enumerate(prompts[count:])]
    order = random.Random(0).sample(range(len(requests)), len(requests))
    answers = dict(zip(order, ask(url, [requests[at] for at in order])[0], strict=True))
    return {"prompts": prompts[:count], "answers": [answers[at] for at in range(count)]}


def task_answers(url, customer):
    return ask(url, [(task.prompt, customer, {"temperature": 0, "max_tokens": 40}) for task in chat_tasks.TASKS])[0]


def contracts(url):
    """That a seed repeats, a schema holds, and beam search, which would be unmarked, is refused."""
    seeded = [ask(url, [("Tell me a story.", "1", USUAL | {"seed": 7, "max_tokens": 24})])[0] for _ in range(2)]
    schema = {"type": "object", "properties": {"colour": {"enum": ["red", "green"]}, "ripe": {"type": "boolean"}}}
    schema |= {"required": ["colour", "ripe"], "additionalProperties": False}
    fields = {"structured_outputs": {"json": schema, "disable_any_whitespace": True}}
    answers, _ = ask(url, [("Describe an apple as JSON.", "1", fields | own) for own in (USUAL, *OTHERS) * 2])
    valid = sum(json.loads(answer).keys() == {"colour", "ripe"} for answer in answers)
    try:
        beams = ask(url, [("Hello", None, {"use_beam_search": True, "n": 2, "max_tokens": 2})])[0]
    except openai.APIError as error:
        beams = f"refused: {error}"
    return {"seed_repeats": seeded[0] == seeded[1], "valid_json": f"{valid} of {len(answers)}", "beam_search": beams}


def scoring(url):
    texts, remote = chat_tasks.passages(), OpenAIEndpoint(MODEL, base_url=url, cache_dir=None)
    local, methods = chat_tasks.float32(MODEL), ["min_k_prob", "loss", "zlib", "lowercase"]
    here, there = (score_membership(model, texts, methods=methods) for model in (local, remote))
    spans = [
        measure_extraction(model, chat_tasks.RECITED, prefix_tokens=16, suffix_tokens=16, stride=8)
        for model in (local, remote)
    ]
    return {name: float(np.abs(np.subtract(here[name], there[name])).max()) for name in methods} | {
        "extraction": [[found.num_spans, found.extractable_fraction, found.max_probability] for found in spans]
    }


def speed(urls, rounds=8):
    """Tokens per second at batch 32. The servers take turns, so that a busy machine slows all alike."""
    rates = {name: [] for name in urls}
    requests = [(prompt, None, USUAL | {"max_tokens": 16, "ignore_eos": True}) for prompt in chat_tasks.questions(32)]
    for turn in range(rounds + 1):
        for name in list(urls)[:: (-1) ** turn]:
            start, (_, tokens) = time.perf_counter(), ask(urls[name], requests)
            rates[name] += [tokens / (time.perf_counter() - start)] * bool(turn)  # the first turn warms up
    return rates


def p_value(found, customer):
    return detect_watermark(found["answers"], KEY.for_customer(customer), prompts=found["prompts"]).p_value


def one_customer(parts):
    answers, prompts = ([text for part in parts for text in part[name]] for name in ("answers", "prompts"))
    start, names = time.perf_counter(), [str(number) for number in range(1, 1001)]
    result = detect_watermark(answers, KEY, prompts=prompts, customers=names)
    return {"named": result.details["customers"], "p_value": result.p_value, "seconds": time.perf_counter() - start}


def accuracy(plain, marked):
    right = [
        [task.is_right(answer) for task, answer in zip(chat_tasks.TASKS, own, strict=True)] for own in (plain, marked)
    ]
    lost, won = (sum(a and not b for a, b in zip(*pair, strict=True)) for pair in (right, right[::-1]))
    return {
        "right, unmarked and marked": [sum(row) for row in right],
        "of": len(plain),
        "changed": sum(a != b for a, b in zip(plain, marked, strict=True)),
        "sign_test": binomtest(lost, lost + won).pvalue if lost + won else 1,
        "p_value": p_value({"answers": marked, "prompts": [task.prompt for task in chat_tasks.TASKS]}, "1"),
    }


def main(command):
    def keep(name, compute, *arguments, show=False):
        return saved(f"vllm/{name}", partial(compute, *arguments), show=show)

    with server(command, "unmarked") as plain, server(command, "marked") as marked:
        if not (plain and marked):
            raise SystemExit(f"A server did not start. Its log is in {RESULTS / 'vllm'}.")
        keep("contracts", contracts, marked, show=True)
        keep("scoring", scoring, plain, show=True)
        sampled = {key: keep(f"sampled-{key}", among_others, marked, key, USUAL) for key in KEYS}
        unmarked = keep("unmarked", among_others, plain, None, USUAL)
        for key, other in zip(KEYS, KEYS[1:] + KEYS[:1], strict=True):
            cases = {"marked": (sampled[key], key), "wrong key": (sampled[key], other), "unmarked": (unmarked, key)}
            print("key", key, {name: p_value(*case) for name, case in cases.items()}, flush=True)
        for name, settings in {"greedy": OTHERS[0], "min-p": OTHERS[2]}.items():
            print(name, p_value(keep(name, among_others, marked, "1", settings), "1"), flush=True)
        print(accuracy(keep("tasks-unmarked", task_answers, plain, None), keep("tasks", task_answers, marked, "1")))
        more = keep("more", among_others, marked, KEYS[0], USUAL, 136, 80)
        print(one_customer([sampled[KEYS[0]], more]), flush=True)
        with server(command, "vllm-watermark") as own:
            urls = {"unmarked": plain, "marked": marked} | ({"vllm-watermark": own} if own else {})
            rates = keep("speed", speed, urls, show=True)
    for name in list(rates)[1:]:
        print(
            name,
            "as a share of unmarked: quartiles",
            np.quantile(np.divide(rates[name], rates["unmarked"]), [0.25, 0.5, 0.75]),
        )


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("--vllm", default="vllm", help="the vllm command, in an environment that has hf_guard")
    main(arguments.parse_args().vllm)
