"""A model behind an OpenAI-compatible API."""

import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from json import JSONDecodeError
from typing import Any
from urllib.parse import urlsplit

from hf_guard.backends.cache import Cache
from hf_guard.checks import check_count, check_text
from hf_guard.files import DEFAULT_CACHE_DIR, PathLike, digest
from hf_guard.progress import progress

ATTEMPTS_FOR_EMPTY = 2
_SENT_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}


class OpenAIEndpoint:
    """Pass this as `model` wherever text alone is enough.

    Args:
        model: The name that the server knows the model by.
        base_url: Such as `"http://localhost:8000/v1"`.
        api_key: The only credential ever sent. None is taken from the environment.
        chat: `False` uses `/completions`, for base models.
        max_concurrency: Requests in flight at once.
        timeout: Seconds per request.
        max_retries: Retries after a time-out, 429 or 5xx, with exponential back-off and `Retry-After`.
        cache_dir: Where answers are kept. `None` keeps them in memory. If the model behind the name has changed,
            use a new folder.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str,
        api_key: str | None = None,
        chat: bool = True,
        max_concurrency: int = 4,
        timeout: float = 60.0,
        max_retries: int = 5,
        cache_dir: PathLike | None = DEFAULT_CACHE_DIR,
    ) -> None:
        url = urlsplit(check_text(base_url, "base_url"))
        if url.scheme not in ("http", "https") or not url.hostname or url.username or url.query:
            raise ValueError("base_url must look like http://localhost:8000/v1. Pass any credential as api_key.")
        check_count(max_concurrency, "max_concurrency")
        check_count(max_retries, "max_retries", minimum=0)
        api_key = (api_key or "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise ValueError("api_key holds a character that a header cannot carry. Copy the key again.")
        self._backend = RemoteModel(
            check_text(model, "model"), base_url, api_key, chat, max_concurrency, timeout, max_retries, Cache(cache_dir)
        )

    def __repr__(self) -> str:
        return f"OpenAIEndpoint({self._backend.name!r}, base_url={self._backend.base_url!r})"


class RemoteModel:
    cacheable = False  # it keeps each answer itself

    def __init__(
        self,
        name: str,
        base_url: str,
        api_key: str,
        chat: bool,
        max_concurrency: int,
        timeout: float,
        max_retries: int,
        cache: Cache,
    ) -> None:
        self.name, self.base_url, self.follows_instructions = name, base_url, chat
        self._api_key, self._cache = api_key, cache
        self._max_concurrency, self._timeout, self._max_retries = max_concurrency, timeout, max_retries
        self._fetched: set[str] = set()
        self._reused: set[str] = set()

    def _identity(self) -> dict[str, Any]:
        return {"name": self.name, "base_url": self.base_url, "chat": self.follows_instructions}

    def describe(self) -> dict[str, Any]:
        """Reused answers show the model as it was when they were given, not on the report's date."""
        return self._identity() | {"answers_reused_from_earlier_runs": len(self._reused - self._fetched)}

    def announce(self, requests: int) -> None:
        print(f"Up to {requests:,} requests to {self.base_url}, less cached answers, plus retries.", file=sys.stderr)

    @cached_property
    def _client(self) -> Any:
        import openai

        def only_our_headers(request: Any) -> None:
            # The client adds an organisation, a project and any OPENAI_CUSTOM_HEADERS from the environment.
            for name in set(request.headers) - _SENT_HEADERS:
                del request.headers[name]
            if self._api_key:
                request.headers["authorization"] = f"Bearer {self._api_key}"

        transport = openai.DefaultHttpxClient(event_hooks={"request": [only_our_headers]}, follow_redirects=False)
        return openai.OpenAI(
            base_url=self.base_url,
            api_key="set per request",
            timeout=self._timeout,
            max_retries=self._max_retries,
            http_client=transport,
        )

    def generate(self, prompts: Sequence[str], max_new_tokens: int, *, seed: int | None = None) -> list[str]:
        client = self._client
        occurrences: Counter[str] = Counter()
        names = []
        for prompt in prompts:
            occurrences[prompt] += seed is not None  # a prompt sampled twice gets two answers
            names.append(digest([self._identity(), prompt, max_new_tokens, seed, occurrences[prompt]]))
        unique = dict(zip(names, prompts, strict=True))

        def answer(name: str) -> str:
            if (text := self._cache.get(name)) is None:
                text = self._request(client, unique[name], max_new_tokens, 0.0 if seed is None else 1.0)
                self._fetched.add(name)
                if text:
                    self._cache.put(name, text)
            else:
                self._reused.add(name)
            bar.update()
            return text

        with progress("Asking", len(unique)) as bar, ThreadPoolExecutor(self._max_concurrency) as pool:
            answers = dict(zip(unique, pool.map(answer, unique), strict=True))
        return [answers[name] for name in names]

    def _request(self, client: Any, prompt: str, max_tokens: int, temperature: float) -> str:
        import openai

        options = {"model": self.name, "max_tokens": max_tokens, "temperature": temperature}
        for _ in range(ATTEMPTS_FOR_EMPTY):
            try:
                with suppress(JSONDecodeError, AttributeError, IndexError, TypeError):  # cut off, or no choices
                    if self.follows_instructions:
                        reply = client.chat.completions.create(
                            messages=[{"role": "user", "content": prompt}], **options
                        )
                        text = reply.choices[0].message.content
                    else:
                        text = client.completions.create(prompt=prompt, **options).choices[0].text
                    if text.strip():
                        return text
            except openai.APIError as error:
                cause = str(error).replace(self._api_key, "[api_key]") if self._api_key else str(error)
                raise ConnectionError(
                    f"{self.base_url} failed: {cause[:300]} Check the URL, model name and key, then run again; "
                    "answers so far are cached."
                ) from None
        return ""
