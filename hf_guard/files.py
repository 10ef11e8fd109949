"""Reading, saving without destroying anything, and the versioned JSON envelope of the saved formats."""

import hashlib
import json
import os
import re
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

PathLike = str | os.PathLike[str]
FORMAT_VERSIONS = {
    "cache": 1,
    "canaries": 1,
    "card": 1,
    "debap": 1,
    "evidence": 1,
    "guard_note": 1,
    "key": 1,
    "policy": 1,
    "result": 1,
    "review_items": 1,
    "secrets": 3,
}
"""The version in which each format is written. Every earlier one still opens."""
MAX_FILE_BYTES = 500_000_000
DEFAULT_CACHE_DIR = Path(os.environ.get("HF_GUARD_CACHE", "~/.cache/hf_guard"))

_NEVER_REPLACED = ("canaries", "evidence", "key", "secrets")
_ENVELOPE_START = re.compile(rb'\s*\{\s*"format":\s*"hf_guard\.(\w+)"')
_SECONDS_TO_LOCK = 60


class _Terms(NamedTuple):
    """On which a file may be written. See `check_writable`."""

    kind: str | None
    inputs: list[PathLike | None]
    replace: bool | None
    new: bool


_checked: dict[Path, _Terms] = {}
"""The outputs that a command checked before its work, and has yet to save."""


def digest(texts: Iterable[Any]) -> str:
    """SHA-256 of the items as a JSON list. It names an input without holding it."""
    return hashlib.sha256(json.dumps(list(texts), default=str).encode()).hexdigest()


def read_text(path: Path, *, exact: bool = False) -> str:
    """UTF-8. Unless `exact`, a byte-order mark is dropped and every line ends in a line feed."""
    check_size(path)
    encoding, newline = ("utf-8", "") if exact else ("utf-8-sig", None)
    with suppress(UnicodeDecodeError), path.open(encoding=encoding, newline=newline) as file:
        if "\0" not in (text := file.read()):
            return text
    raise not_utf_8(path)


def start_of(path: Path) -> bytes:
    """Enough of a file to tell what it is."""
    with path.open("rb") as file:
        return file.read(1000)


def not_utf_8(path: Path) -> ValueError:
    return ValueError(f"{path} is binary, holds NUL characters or is not UTF-8 text. Save it as text, in UTF-8.")


def check_writable(
    path: PathLike,
    *suffixes: str,
    kind: str | None = None,
    inputs: Iterable[PathLike | None] = (),
    replace: bool | None = None,
    new: bool = False,
) -> None:
    """Decide whether a save may write `path`. A command asks before its work, and its save is held to the same terms.

    An existing file is replaced only if it is an earlier output of the same `kind`, or with `replace`. An input, a key,
    secrets, canaries and evidence never are.

    Args:
        suffixes: Those that the name may end in. By default, any.
        kind: What is saved: "result" for JSON, "report" for a page, or a word of the caller's, such as "scores".
        inputs: The files and folders that the run reads. `None` and Hub ids are passed over.
        replace: The user's `--replace`, or `None` where the user has no such option.
        new: Replace nothing at all.
    """
    path = Path(path)
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"{path} must end in {' or '.join(suffixes)}.")
    terms = _Terms(kind, list(inputs), replace, new)
    _check_terms(path, terms)
    _checked[path.absolute()] = terms


def _check_terms(path: Path, terms: _Terms) -> None:
    kind, inputs, replace, new = terms
    if path.exists():
        if new or not path.is_file():
            raise FileExistsError(f"{path} exists and will not be replaced. Use another name.")
        if _is_among(path, inputs):
            raise FileExistsError(f"{path} is an input of this run, and will not be replaced. Use another name.")
        found = _kind_of_output(path)
        if found in _NEVER_REPLACED:
            raise FileExistsError(f"{path} is an hf_guard {found} file, and will not be replaced. Use another name.")
        if not replace and (found is None or found != kind):
            fix = f"Use another name, or {'delete it first' if replace is None else 'add --replace'}."
            raise FileExistsError(f"{path} exists, and is not a {kind or 'saved'} file as hf_guard wrote it. {fix}")
    nearest_folder = next(folder for folder in path.absolute().parents if folder.exists())
    try:
        tempfile.TemporaryFile(dir=nearest_folder).close()
    except OSError as error:
        raise OSError(f"{path} cannot be written ({error.strerror}). Choose another folder.") from None


def _is_among(path: Path, inputs: Iterable[PathLike | None]) -> bool:
    """Whether it is one of them or lies in one, under any name."""
    places = [path, *Path(os.path.abspath(path)).parents, *path.resolve().parents]  # noqa: PTH100
    sources = [Path(source) for source in inputs if source is not None and Path(source).exists()]
    return any(place.samefile(source) for source in sources for place in places if place.exists())


def _kind_of_output(path: Path) -> str | None:
    """What hf_guard saved here, or `None` for anybody else's file."""
    if kind := kind_of(path):
        return kind
    with suppress(OSError):
        return _receipt(path).read_text(encoding="utf-8")
    return "report" if re.match(rb"(?s)<!doctype html>.*\.hf-guard", start_of(path)) else None


def _receipt(path: Path) -> Path:
    """Where the kind is noted of an output that cannot say who wrote it, such as a table. An edit changes the place."""
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    return DEFAULT_CACHE_DIR.expanduser() / "outputs" / digest([path.resolve(), checksum])


@contextmanager
def atomic_path(path: PathLike, *, kind: str | None = None, secret: bool = False) -> Iterator[Path]:
    """Yield a temporary file that becomes `path` once it is complete.

    Args:
        kind: As for `check_writable`. Without one, the terms are those that `check_writable` was given. If it was not
            asked, the caller is updating a file on purpose, such as a card.
        secret: The file has mode 0600. Without a `kind`, it replaces nothing. Any other keeps the mode of the file that
            it replaces.
    """
    checked = _checked.pop((path := Path(path)).absolute(), None)
    own = _Terms(kind, [], replace=None if kind else True, new=secret and not kind)
    terms = checked if checked and not kind and not secret else own
    _check_terms(path, terms)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_files(path.parent)
        partial.touch(mode=0o600 if secret or path.exists() else 0o666, exist_ok=False)
        with partial.open("r+b") as held:
            with suppress(OSError):  # some network file systems have no locks
                _lock(held)
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            if sys.platform == "win32":  # where an open file cannot be renamed
                held.close()
            _check_terms(path, terms)  # a file may have taken the name during the work
            if terms.new:
                path.touch(mode=0o600, exist_ok=False)
            elif path.exists() and not secret:
                shutil.copymode(path, partial)
            partial.replace(path)
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(f"{path} could not be saved: {error.strerror}. Any earlier file is unchanged.") from error
    finally:
        partial.unlink(missing_ok=True)
    if terms.kind is not None and terms.kind not in FORMAT_VERSIONS:
        with suppress(OSError):  # without a receipt, the file is merely safe from the next run
            (receipt := _receipt(path)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            receipt.write_text(terms.kind, encoding="utf-8")


def _lock(file: IO[bytes]) -> None:
    """Raises `OSError` if another save holds the file. On Windows, being open is what keeps a file from deletion."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_abandoned_files(folder: Path) -> None:
    """A save that was killed leaves its temporary file, which may hold secrets. Its lock ended with it."""
    for partial in folder.glob(f".*.{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError):
            status = partial.stat()
            if status.st_size or time.time() - status.st_mtime >= _SECONDS_TO_LOCK:  # or else it may be starting
                with partial.open("r+b") as file:
                    _lock(file)
                partial.unlink()


def write_text(path: PathLike, text: str, *, kind: str | None = None, secret: bool = False) -> None:
    """Write UTF-8, whole or not at all. The options are those of `atomic_path`."""
    with atomic_path(path, kind=kind, secret=secret) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def envelope(kind: str, content: dict[str, Any]) -> dict[str, Any]:
    return {"format": f"hf_guard.{kind}", "version": FORMAT_VERSIONS[kind], **content}


def looks_local(name: PathLike) -> bool:
    """Whether it exists here, or could not be a Hub id."""
    text = os.fspath(name)
    return Path(text).exists() or text.count("/") > 1 or bool(re.search(r"^[./~]|/$|[\\ :]", text))


def check_model_name(name: PathLike) -> None:
    """transformers takes a missing folder for a Hub id, and takes seconds to say so."""
    if looks_local(name) and not Path(name).is_dir():
        raise FileNotFoundError(f"There is no folder {name}. Give a model's folder or its Hub id.")


def check_file(path: Path) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, and a file is needed here. Check the order of the arguments.")
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Check the path.")


def check_size(path: Path) -> None:
    check_file(path)
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size:,} bytes and the limit is {MAX_FILE_BYTES:,}. Split it.")


def _read_json(path: PathLike) -> dict[str, Any]:
    """Empty where the file holds no JSON object."""
    check_size(Path(path))
    with suppress(ValueError, RecursionError):
        if isinstance(content := json.loads(Path(path).read_bytes()), dict):
            return content
    return {}


def kind_of(path: PathLike) -> str | None:
    """Which of our formats a file says that it is. A key or secrets are told even when they are cut short."""
    check_file(path := Path(path))
    start = start_of(path).lstrip(b"\xef\xbb\xbf \t\r\n")
    if (named := _ENVELOPE_START.match(start)) and named[1].decode() in _NEVER_REPLACED:
        return named[1].decode()
    if not start.startswith(b"{") or path.stat().st_size > MAX_FILE_BYTES:
        return None
    name = str(_read_json(path).get("format"))
    return name.removeprefix("hf_guard.") if name.startswith("hf_guard.") else None


def check_version(version: object, kind: str, source: object) -> int:
    """`version`, if this release can read it. `source` names the file."""
    newest = FORMAT_VERSIONS[kind]
    if not isinstance(version, int) or not 1 <= version <= newest:
        raise ValueError(
            f"{source} has format version {version!r}, and this hf_guard reads up to version {newest}. "
            "Upgrade hf_guard."
        )
    return version


def read_envelope(path: PathLike, kind: str) -> dict[str, Any]:
    """Return a saved file's content, without its format and version. No error quotes it, as it may hold a secret."""
    content = _read_json(path)
    if content.pop("format", None) != f"hf_guard.{kind}":
        raise ValueError(f"{path} is not an hf_guard {kind} file, or is cut short. Check the path or restore a backup.")
    check_version(content.pop("version", None), kind, path)
    return content
