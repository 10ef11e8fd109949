"""Ask before a command sends the user's texts, or paid requests, to another machine."""

import sys
from urllib.parse import urlsplit

from hf_guard.backends.remote.address import is_on_this_machine
from hf_guard.prose import counted


def ask_before_sending(base_url: str | None, what: str, requests: int, *, yes: bool) -> None:
    """Returns only if the command may go on. Call it once the inputs are checked, and before the first request.

    Args:
        what: The texts that leave, such as "passages of 1 document and of 19 unseen ones".
        requests: The most that the run makes, retries aside.
    """
    if base_url is None or is_on_this_machine(base_url):
        return
    url = urlsplit(base_url)
    route = " with no encryption" if url.scheme == "http" else ""
    print(
        f"This sends {what} to {url.hostname}{route}, in up to about {counted(requests, 'request')}.\n"
        "Whoever runs that server may charge for each, and may keep the texts or train on them.",
        file=sys.stderr,
    )
    if yes:
        return
    if sys.stdin is None or not sys.stdin.isatty():
        raise ValueError("Nothing was sent, since there is no terminal to ask at. Add --yes to send it.")
    print("Send? [y/N] ", end="", file=sys.stderr, flush=True)  # stdout may go to a file
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise ValueError("Nothing was sent.")
