"""Reading, atomic writes, and the versioned JSON envelope that every saved format uses."""

import hashlib
import json
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]
FORMAT_VERSION = 1
MAX_FILE_BYTES = 500_000_000
DEFAULT_CACHE_DIR = Path(os.environ.get("HF_GUARD_CACHE", "~/.cache/hf_guard"))


def digest(texts: Iterable[Any]) -> str:
    """SHA-256 of the items as a JSON list. It names an input without holding it."""
    return hashlib.sha256(json.dumps(list(texts), default=str).encode()).hexdigest()


def read_text(path: Path, *, exact: bool = False, opener: Callable[..., Any] = open) -> str:
    """UTF-8. Unless `exact`, a byte-order mark is dropped and every line ends in a line feed."""
    check_size(path)
    try:
        with opener(path, "rt", encoding="utf-8" if exact else "utf-8-sig", newline="" if exact else None) as file:
            text = file.read()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text, or holds NUL characters. Save it again with the encoding UTF-8.")
    return text


def check_writable(path: Path, *suffixes: str, new: bool = False) -> None:
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"{path} must end in {' or '.join(suffixes)}.")
    if path.is_dir() or (new and path.exists()):
        raise FileExistsError(f"{path} exists and will not be replaced. Use another name.")
    try:
        tempfile.TemporaryFile(dir=next(folder for folder in path.absolute().parents if folder.exists())).close()
    except OSError as error:
        raise OSError(f"{path} cannot be written ({error.strerror}). Choose another folder.") from None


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
        try:
            if secret:
                path.touch(mode=0o600, exist_ok=False)
        except FileExistsError:
            raise FileExistsError(f"{path} exists and may hold the only copy of a secret. Use another name.") from None
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str, *, secret: bool = False) -> None:
    with atomic_path(path, secret=secret) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def envelope(kind: str, content: dict[str, Any]) -> dict[str, Any]:
    return {"format": f"hf_guard.{kind}", "version": FORMAT_VERSION, **content}


def looks_local(name: PathLike) -> bool:
    """Whether it exists here, or could not be a Hub id."""
    text = os.fspath(name)
    return Path(text).exists() or text.count("/") > 1 or bool(re.search(r"^[./~]|/$|[\\ :]", text))


def check_model_name(name: PathLike) -> None:
    """transformers takes a missing folder for a Hub id, and takes seconds to say so."""
    if looks_local(name) and not Path(name).is_dir():
        raise FileNotFoundError(f"There is no folder {name}. Give a model's folder or its Hub id.")


def check_size(path: Path) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, and a file is needed here. Check the order of the arguments.")
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Check the path.")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size:,} bytes and the limit is {MAX_FILE_BYTES:,}. Split it.")


def _read_json(path: PathLike) -> dict[str, Any]:
    """Empty where the file holds no JSON object."""
    check_size(Path(path))
    try:
        content = json.loads(Path(path).read_bytes())
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def kind_of(path: PathLike) -> str:
    """Which of our formats a file says that it is."""
    return str(_read_json(path).get("format")).removeprefix("hf_guard.")


def read_envelope(path: PathLike, kind: str) -> dict[str, Any]:
    """Return a saved file's content. No error quotes the file, which may hold a secret."""
    content = _read_json(path)
    if content.pop("format", None) != f"hf_guard.{kind}":
        raise ValueError(f"{path} is not an hf_guard {kind} file, or is cut short. Check the path or restore a backup.")
    version = content.pop("version", None)
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version!r}, and this hf_guard reads version {FORMAT_VERSION}. "
            "Upgrade hf_guard."
        )
    return content
