"""What a server's reply holds: an answer, or the reason for none.

Providers agree on little, so errors are told apart by their words.
"""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

CAUSES = {
    "recitation": "stopped by the provider's recitation filter",
    "filtered": "stopped by a content filter",
    "refused": "refused by the model",
    "unfinished": "still reasoning at the token limit",
    "too_long": "longer than the model's context",
    "failed": "broken off by an error of the provider's",
    "empty": "came back empty",
    "unreadable": "came back unreadable",
}
REJECTED = "rejected"
"""An error that the client must mend, or else end the run on."""
_FINISHED_BY = {
    "recitation": re.compile(r"(?i)recitation"),
    "filtered": re.compile(r"(?i)filter|safety|blocklist|prohibited|spii|sensitive|guardrail"),
    "refused": re.compile(r"(?i)refusal"),
    "failed": re.compile(r"(?i)error|abort|cancel|time.?out|insufficient|malformed|\bother\b"),
}
_FILTER = re.compile(
    r"(?i)content.?(?:filter|policy|management)|invalid_prompt|moderation|data_inspection|recitation"
    r"|(?:prompt|input|output|content|request) (?:\w+ ){0,2}flagged"  # and not a whole account
)
_NO_CREDIT = re.compile(r"(?i)insufficient.(?:quota|credit|balance|funds)|billing.(?:not.active|hard)|credit balance")
_PER_DAY, _PER_MINUTE = re.compile(r"(?i)per.?day|daily"), re.compile(r"(?i)per.?min")
_TOO_LONG = re.compile(
    r"(?i)context.(?:length|size|window|limit)|model.len|(?:prompt|input) is too (?:long|large)|reduce the length"
    r"|input token count|`inputs` (?:tokens|must have less)|must be at least 1, got -"
)
_LIMIT = r"max_(?:completion_|output_|new_)?tokens"
_LIMIT_TOO_LOW = re.compile(rf"(?i){_LIMIT}.{{0,80}}?(?:>=|\\u003e=|at least|minimum of) ?(\d{{1,3}})\b")
_LIMIT_REACHED = re.compile(rf"(?i){_LIMIT}.{{0,40}}\breached|higher {_LIMIT}")
_THINKING_STARTS = re.compile(r"\s*(?:<think>|<thinking>|\[THINK\])")
_THINKING_ENDS = re.compile(r"</think>|</thinking>|\[/THINK\]")


class Response(NamedTuple):
    status: int
    text: str
    retry_after: float = 0.0
    """Seconds, where the server names them."""

    @property
    def body(self) -> dict[str, Any]:
        """Empty where the text is no JSON object. Gemini puts an error in a list."""
        try:
            body = json.loads(self.text)
        except ValueError:
            return {}
        if isinstance(body, list) and len(body) == 1:
            body = body[0]
        return body if isinstance(body, dict) else {}

    @property
    def model(self) -> str | None:
        """The server's name for the model that answered, often with its date."""
        name = self.body.get("model")
        return "".join(filter(str.isprintable, name[:200])) if isinstance(name, str) else None


def error_status(response: Response) -> int | None:
    """`None` for no error. A router has sent 200 by the time its provider fails, and puts the status in the body."""
    if response.status != 200:
        return response.status
    if not (error := response.body.get("error")):
        return None
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else 200


def complaint(response: Response) -> str:
    """The text of an error about the request itself, or else nothing."""
    return response.text if error_status(response) in (400, 413, 422) else ""


def is_too_long(response: Response) -> bool:
    return error_status(response) == 413 or bool(_TOO_LONG.search(complaint(response)))


def names_token_limit(response: Response) -> bool:
    return bool(re.search(_LIMIT, complaint(response)))


def fewest_tokens_allowed(response: Response) -> int:
    """0 unless the error is that the limit on the answer was too low."""
    found = _LIMIT_TOO_LOW.search(complaint(response))
    return int(found[1]) if found else 0


def lasting_quota(response: Response) -> str | None:
    """The cause and its fix, where a short wait would not help.

    Gemini words every quota as OpenAI words an empty account, and lists a day's limit beside a minute's.
    """
    status = error_status(response)
    if status == 402 or (status and _NO_CREDIT.search(response.text)):
        return "The account has no credit left. Add some, or raise its spending limit"
    if status == 429 and _PER_DAY.search(response.text) and not _PER_MINUTE.search(response.text):
        return "The account's quota for the day is used up. Wait until it is renewed, or have it raised"
    return None


class Reply(NamedTuple):
    text: str = ""
    cause: str | None = None
    """Of having no answer: one of `CAUSES`, or `REJECTED`."""
    cut_off: bool = False
    reasoned: bool = False


def without_thinking(text: str) -> str:
    """Empty where it never stopped thinking. A chat template may have written the opening tag."""
    *thoughts, answer = _THINKING_ENDS.split(text)
    if thoughts:
        return answer.lstrip()
    return "" if _THINKING_STARTS.match(text) else text


def read_reply(response: Response) -> Reply:
    """From either /chat/completions or /completions."""
    if error_status(response):
        return _read_error(response)
    try:
        choice = response.body["choices"][0]
        if cause := _why_stopped(choice):  # there may be part of a text, or no message at all
            return Reply(cause=cause)
        message = choice.get("message") or {"content": choice.get("text")}
        parts = content if isinstance(content := message.get("content"), list) else [{"text": content or ""}]
        written = "".join(part["text"] for part in parts if part.get("type", "text") in ("text", "output_text"))
        hidden = ((response.body.get("usage") or {}).get("completion_tokens_details") or {}).get("reasoning_tokens")
    except (AttributeError, IndexError, KeyError, TypeError):
        return Reply(cause="unreadable")
    written = written.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # a token limit can halve an emoji
    text = without_thinking(written)
    if message.get("refusal") or any(part.get("type") == "refusal" for part in parts):
        return Reply(cause="refused")
    reasoned = bool(hidden or message.get("reasoning") or message.get("reasoning_content") or text != written)
    cut_off = choice.get("finish_reason") == "length"
    if text.strip():
        return Reply(text, None, cut_off, reasoned)
    was_still_reasoning = cut_off and (reasoned or not written)
    return Reply("", "unfinished" if was_still_reasoning else "empty", cut_off, reasoned)


def _read_error(response: Response) -> Reply:
    if response.status in (200, 400, 403, 422, 451) and response.body and _FILTER.search(response.text):
        return Reply(cause="recitation" if _FINISHED_BY["recitation"].search(response.text) else "filtered")
    if is_too_long(response):
        return Reply(cause="too_long")
    if _LIMIT_REACHED.search(complaint(response)):  # a reasoning model used them all before it wrote a word
        return Reply(cause="unfinished", cut_off=True, reasoned=True)
    status = error_status(response) or 200
    provider_failed = response.status == 200 and (status in (200, 408) or status >= 500)
    return Reply(cause="failed" if provider_failed else REJECTED)


def _why_stopped(choice: dict[str, Any]) -> str | None:
    """A router gives the provider's own reason beside the common one. Azure names which of its filters it was."""
    if ((choice.get("content_filter_results") or {}).get("protected_material_text") or {}).get("filtered"):
        return "recitation"
    reasons = f"{choice.get('finish_reason')} {choice.get('native_finish_reason')}"
    cause = next((cause for cause, words in _FINISHED_BY.items() if words.search(reasons)), None)
    return cause or ("failed" if choice.get("error") else None)


def unanswered_in_words(causes: Counter[str], asked: int) -> list[str]:
    if not causes:
        return []
    reasons = "; ".join(f"{count:,} {CAUSES[cause]}" for cause, count in causes.most_common())
    remarks = [f"{causes.total():,} of {asked:,} questions went unanswered: {reasons}."]
    if causes["recitation"]:
        remarks.append(
            "A recitation stop is itself a finding: the provider matched what the model was writing to an existing "
            "text. It does not say which text, and the p-value does not count it as evidence."
        )
    return remarks
