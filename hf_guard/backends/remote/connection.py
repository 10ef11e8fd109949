"""HTTP to an OpenAI-compatible server: credentials, retries, and requests side by side."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from multiprocessing.pool import ThreadPool
from time import sleep
from typing import Any, TypeVar
from urllib.parse import urlsplit

from hf_guard.backends.remote.address import is_on_this_machine
from hf_guard.backends.remote.masking import without_key
from hf_guard.backends.remote.replies import Response, error_status, lasting_quota
from hf_guard.logs import get_logger
from hf_guard.progress import progress

logger = get_logger(__name__)

T = TypeVar("T")
_QUOTA_WAITS = (20, 45, 60)  # seconds. With no Retry-After, the client's own retries end before a minute's quota does
_LONGEST_WAIT = 300
_SENT_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}


class Connection:
    def __init__(self, base_url: str, api_key: str, max_concurrency: int, timeout: float, max_retries: int) -> None:
        self.base_url, self.timeout = base_url, timeout
        self._api_key, self._max_concurrency, self._max_retries = api_key, max_concurrency, max_retries
        self._served, self._has_waited = 0, False

    @cached_property
    def _client(self) -> Any:
        import openai

        def only_our_headers(request: Any) -> None:
            # The client adds an organisation, a project and any OPENAI_CUSTOM_HEADERS from the environment.
            for name in set(request.headers) - _SENT_HEADERS:
                del request.headers[name]
            if self._api_key:
                request.headers["authorization"] = f"Bearer {self._api_key}"

        # Nobody is asked before a text goes to this machine, so a proxy from the environment must not get it.
        direct = {f"all://{urlsplit(self.base_url).netloc}": None} if is_on_this_machine(self.base_url) else None
        transport = openai.DefaultHttpxClient(
            event_hooks={"request": [only_our_headers]}, follow_redirects=False, mounts=direct
        )
        return openai.OpenAI(
            base_url=self.base_url, api_key="set per request", max_retries=self._max_retries, http_client=transport
        )

    def post(self, path: str, body: dict[str, Any], timeout: float | None = None) -> Response:
        """Whatever its status, once the retries on time-outs and 5xx are spent. It waits for a quota, or raises."""
        waits = 0
        while True:
            served_before = self._served
            response = self._post_with_retries(path, body, timeout or self.timeout)
            if cause := lasting_quota(response):
                raise self.failure(response, cause)
            if error_status(response) != 429:
                self._served += 1
                return response
            if waits == len(_QUOTA_WAITS) or not self._max_retries or response.retry_after > _LONGEST_WAIT:
                when = f" It asks for {response.retry_after:,.0f} seconds." if response.retry_after >= 1 else ""
                raise self.failure(response, f"Its rate limit has not lifted.{when} Wait, or have it raised")
            if not self._has_waited:
                self._has_waited = True
                logger.info(f"{self.base_url} limits the rate of requests, so this run waits whenever it must.")
            sleep(max(_QUOTA_WAITS[waits], response.retry_after))
            waits = waits + 1 if self._served == served_before else 0  # other requests got through, so it does lift

    def _post_with_retries(self, path: str, body: dict[str, Any], timeout: float) -> Response:
        import openai

        try:
            return Response(200, self._client.post(path, body=body, cast_to=str, options={"timeout": timeout}))
        except openai.APIStatusError as error:
            seconds = error.response.headers.get("retry-after", "")
            return Response(error.status_code, error.response.text, float(seconds) if seconds.isdecimal() else 0.0)
        except openai.APIError as error:
            raise self.failure(without_key(str(error), self._api_key)) from None

    def shown(self, response: Response) -> str:
        """Its start, on one line and without the key, which servers like to quote."""
        text = without_key(" ".join(response.text.split())[:4000], self._api_key)
        return f"HTTP {response.status}, {text[:400]!r}"

    def failure(self, cause: str | Response, advice: str = "Check the URL, model name and key") -> ConnectionError:
        cause = cause if isinstance(cause, str) else self.shown(cause)
        return ConnectionError(
            f"{self.base_url} failed: {cause.rstrip('.')}. {advice}, then run again; answers so far are cached."
        )

    def each(self, description: str, work: Callable[[T], None], items: Sequence[T]) -> None:
        """Do `work` on the items side by side, and raise its first error.

        After an error, the requests in flight finish, as they are paid for. Ctrl-C waits for none, which rules out a
        ThreadPoolExecutor: Python joins its threads before it exits.
        """
        self._client  # noqa: B018 - made once, before the threads
        failed = threading.Event()

        def work_until_failure(item: T) -> None:
            if failed.is_set():
                return
            try:
                work(item)
            except Exception:
                failed.set()
                raise
            bar.update()

        with progress(description, len(items)) as bar, ThreadPool(min(self._max_concurrency, len(items))) as pool:
            outcome = pool.map_async(work_until_failure, items, chunksize=1)
            while not outcome.ready():
                outcome.wait(0.2)  # on Windows, a wait with no end would not hear Ctrl-C
            outcome.get()
