"""A model behind an OpenAI-compatible API."""

from hf_guard.backends.cache import Cache
from hf_guard.backends.remote.address import check_base_url
from hf_guard.backends.remote.client import AnswerClient
from hf_guard.backends.remote.connection import Connection
from hf_guard.backends.remote.model import RemoteModel
from hf_guard.checks import check_count, check_text
from hf_guard.files import DEFAULT_CACHE_DIR, PathLike


class OpenAIEndpoint:
    """A model behind an OpenAI-compatible API, to pass as `model`.

    It serves wherever text is enough and, if the server returns a prompt's log-probabilities, for scores too. Your
    texts go to whoever runs the server: unlike the commands, Python does not ask first.

    Args:
        model: The name that the server knows the model by.
        base_url: Such as `"http://localhost:8000/v1"`.
        api_key: The only credential ever sent. None is taken from the environment.
        chat: `False` uses `/completions`, for base models.
        max_concurrency: Requests in flight at once.
        timeout: Seconds per request. A model that needs room to reason gets longer.
        max_retries: Retries after a time-out, 429 or 5xx, with exponential back-off and `Retry-After`. Unless it is
            0, a quota per minute is waited for too.
        cache_dir: Where answers are kept. `None` keeps them in memory. Those of a finished run are reused for a day,
            unless the server reports another model.

    Example:
        >>> hf_guard.OpenAIEndpoint("my-model", base_url="http://localhost:8000/v1", api_key="secret")
        OpenAIEndpoint('my-model', base_url='http://localhost:8000/v1')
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
        check_base_url(base_url)
        check_count(max_concurrency, "max_concurrency")
        check_count(max_retries, "max_retries", minimum=0)
        api_key = (api_key or "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise ValueError("api_key holds a character that a header cannot carry. Copy the key again.")
        connection = Connection(base_url, api_key, max_concurrency, timeout, max_retries)
        self._client, self._cache = AnswerClient(connection, check_text(model, "model"), chat), Cache(cache_dir)

    def __repr__(self) -> str:
        return f"OpenAIEndpoint({self._client.model!r}, base_url={self._client.connection.base_url!r})"


def open_endpoint(endpoint: OpenAIEndpoint) -> RemoteModel:
    """A new one for each run, so that a result counts only its own questions."""
    return RemoteModel(endpoint._client, endpoint._cache)
