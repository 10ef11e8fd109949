"""Atomic writes, and the versioned JSON envelope that every saved format uses."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]
FORMAT_VERSION = 1
MAX_FILE_BYTES = 500_000_000


@contextmanager
def atomic_path(path: PathLike, *, secret: bool = False) -> Iterator[Path]:
    """Yield a temporary file that becomes `path` once it is complete.

    A `secret` file has mode 0600 and never replaces an existing file.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    partial.touch(mode=0o600 if secret else 0o666, exist_ok=False)
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        if not secret:
            partial.replace(path)
            return
        try:
            os.link(partial, path)  # unlike a rename, fails where the name is taken
        except FileExistsError:
            raise FileExistsError(f"{path} exists and may hold the only copy of a secret. Use another name.") from None
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str, *, secret: bool = False) -> None:
    with atomic_path(path, secret=secret) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def envelope(kind: str, content: dict[str, Any]) -> dict[str, Any]:
    return {"format": f"hf_guard.{kind}", "version": FORMAT_VERSION, **content}


def check_size(path: Path) -> None:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size:,} bytes and the limit is {MAX_FILE_BYTES:,}. Split it.")


def read_envelope(path: PathLike, kind: str) -> dict[str, Any]:
    """Return a saved file's content. No error quotes the file, which may hold a secret."""
    check_size(Path(path))
    try:
        content = json.loads(Path(path).read_bytes())
    except ValueError:
        content = None
    if not isinstance(content, dict) or content.pop("format", None) != f"hf_guard.{kind}":
        raise ValueError(f"{path} is not an hf_guard {kind} file, or is cut short. Check the path or restore a backup.")
    version = content.pop("version", None)
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version!r}, and this hf_guard reads version {FORMAT_VERSION}. "
            "Upgrade hf_guard."
        )
    return content
