"""The records of a file, a folder, a Hub data set or a Python object, read as often as needed."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from hf_guard.checks import check_list
from hf_guard.files import check_file, looks_local
from hf_guard.logs import get_logger
from hf_guard.prose import without_licence
from hf_guard.readers.archives import TABLES, UNREADABLE, format_of, lines_of
from hf_guard.readers.documents import READERS, check_document, files_in, read_document
from hf_guard.readers.json_tables import open_json
from hf_guard.readers.records import Piece, Record, Records, piece_of_line
from hf_guard.readers.sheets import open_delimited, open_workbook

logger = get_logger(__name__)

_READABLE = (*TABLES, *READERS)
_TRAINING = re.compile(r"\btrain(?:ing)?\b")
_HELD_OUT = re.compile(r"\b(?:test|testing|validation|valid|val|dev|eval|evaluation)\b")
_SHARD = re.compile(r"-\d+-of-\d+[^.]*")


def open_records(data: Any, columns: Sequence[str] = (), *, split: str = "train", config: str | None = None) -> Records:
    """The records of a `Path` (also for a Hub id), a `datasets` or pandas object, or a list.

    `columns` are names that it should have, by which a header is found.
    """
    if isinstance(data, Records):
        return data
    if isinstance(data, os.PathLike):
        return _joined(os.fspath(data), open_parts(os.fspath(data), columns, split, config))
    if isinstance(data, Mapping):
        raise TypeError('data is a dictionary. Pass one split, as in data["train"], or a list of rows.')
    if hasattr(data, "with_format") and not hasattr(data, "__len__"):  # an `IterableDataset`
        return Records("data", None, partial(_numbered, data.with_format(None)))
    if hasattr(data, "with_format"):
        from hf_guard.readers.arrow import open_dataset

        return open_dataset(data, "data", first=0)
    if hasattr(data, "to_dict") and hasattr(data, "columns"):
        data = _without_arrays(data.astype(object).where(data.notna(), None).to_dict("records"))
    items = check_list(data, "data")
    return Records("data", len(items), partial(_numbered, items))


def _numbered(contents: Any, first: int = 0) -> Iterator[Piece]:
    return (Piece(None, [Record(number, content)]) for number, content in enumerate(contents, first))


def _without_arrays(cell: Any) -> Any:
    """pandas holds a list of messages as an array."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, dict):
        return {key: _without_arrays(inner) for key, inner in cell.items()}
    return list(map(_without_arrays, cell)) if isinstance(cell, list) else cell


def open_parts(name: str, columns: Sequence[str], split: str | None, config: str | None) -> list[Records]:
    """The records of each file or sheet that `name` stands for. With no `split`, a folder stands for all splits."""
    if not looks_local(name) and not name.lower().endswith((*_READABLE, *UNREADABLE)):
        return [_open_dataset(name, split or "train", config)]
    members = _members(Path(name), split, config) if Path(name).is_dir() else [Path(name)]
    return [part for member in members for part in _open_member(member, columns)]


def _open_dataset(name: str, split: str = "train", config: str | None = None) -> Records:
    """A folder from `Dataset.save_to_disk`, or a Hub data set."""
    import datasets

    from hf_guard.readers.arrow import open_dataset

    if Path(name).is_dir():
        try:
            return open_dataset(datasets.load_from_disk(name), name, first=1)
        except (OSError, ValueError, KeyError):
            raise ValueError(f"{name} is a saved data set with a damaged or missing file. Save it again.") from None
    try:
        # The usual cache would keep the rows. These files stay mapped once they are deleted, until the process ends.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            return open_dataset(datasets.load_dataset(name, config, split=split, cache_dir=cache), name, first=1)
    except datasets.exceptions.DatasetGenerationError:  # whose message may quote a cell
        raise ValueError(f"datasets cannot make one table of {name}. Download its files, and name those.") from None


def _open_member(path: Path, columns: Sequence[str]) -> list[Records]:
    if path.is_dir():
        return [_open_dataset(str(path))]
    check_file(path)
    match format_of(path):
        case "csv" | "tsv":
            return [open_delimited(path, columns)]
        case "json" | "jsonl":
            return [open_json(path, columns)]
        case "xlsx":
            return open_workbook(path, columns)
        case "txt":
            return [_open_lines(path)]
        case "parquet":
            from hf_guard.readers.arrow import open_parquet  # pyarrow would slow the start of every command

            return [open_parquet(path)]
    return [Records(str(path), 1, partial(_numbered, [read_document(path)], first=1))]


def _open_lines(path: Path) -> Records:
    check_document(path)
    lines = list(lines_of(path))
    book = set(map(str.strip, re.split(r"[\r\n]", without_licence("".join(lines)))))

    def pieces() -> Iterator[Piece]:
        return (piece_of_line(number, line, line.strip() in book) for number, line in enumerate(lines, 1))

    return Records(str(path), len(lines), pieces, "txt")


def _members(folder: Path, split: str | None, config: str | None) -> list[Path]:
    """The files and saved data sets in a folder. `datasets` may name them, but would leave their rows in its cache."""
    saved = {file.parent for file in folder.rglob("state.json") if file.with_name("dataset_info.json").is_file()}
    is_a_dictionary = (folder / "dataset_dict.json").is_file()
    if folder in saved or (is_a_dictionary and split is None):
        return sorted(saved)
    if is_a_dictionary or config or split not in (None, "train"):
        import datasets

        splits = {path.name: [path] for path in sorted(saved)}
        splits = splits if is_a_dictionary else datasets.load_dataset_builder(str(folder), config).config.data_files
        if (split := split or "train") not in splits:
            raise ValueError(f"{folder} has no split {split!r}. Name one of {list(map(str, splits))}.")
        return list(map(Path, splits[split]))

    files = [file for file in files_in(folder, _READABLE) if file.parent not in saved]
    members = sorted([*saved, *(file for file in files if file.name != "dataset_dict.json")])
    if (card := folder / "README.md") in members and any(member.suffix != ".md" for member in members):
        logger.info("Skipping %s, which describes the data.", card)
        members.remove(card)
    if not members:
        raise ValueError(f"{folder} holds no table and no document.")
    others = _other_splits(folder.rglob("*")) if split else set()
    kept = [member for member in members if others.isdisjoint([member, *member.parents])]
    if skipped := [str(member.relative_to(folder)) for member in sorted({*members} - {*kept})]:
        listed = ", ".join(skipped[:10]) + (" and more" if skipped[10:] else "")
        logger.warning("Skipping the splits other than train in %s: %s. To read one, name it.", folder, listed)
    return kept


def _other_splits(paths: Iterable[Path]) -> set[Path]:
    """The files and folders that are named as one beside them is, with a word such as "test" for its "train".

    The word alone would not do: test_results.csv and train_delays.csv are no splits.
    """

    words = {path: " ".join(re.findall(r"[^\W\d_]+", _SHARD.sub("", path.name.lower()))) for path in paths}
    training = {(path.parent, _TRAINING.sub("*", name)) for path, name in words.items() if _TRAINING.search(name)}
    return {path for path, name in words.items() if (path.parent, _HELD_OUT.sub("*", name)) in training}


def _joined(name: str, parts: Sequence[Records]) -> Records:
    """The parts as one, with their records numbered through."""
    if len(parts) == 1:
        return parts[0]

    def pieces() -> Iterator[Piece]:
        numbers = count(1)
        for part in parts:
            piece = Piece("\n")
            for piece in part.pieces():
                records = [record._replace(number=record.number and next(numbers)) for record in piece.records]
                yield piece._replace(records=records)
            if isinstance(piece.stored, str) and not piece.stored.endswith("\n"):
                yield Piece("\n")

    total = None if any(part.total is None for part in parts) else sum(part.total or 0 for part in parts)
    formats = {part.format or "mixed" for part in parts}
    # Written under one file's schema, the other files would lose the columns that it lacks.
    schema = parts[0].schema if parts and all(part.schema == parts[0].schema for part in parts) else None
    has_header = all(part.has_header for part in parts)
    return Records(name, total, pieces, formats.pop() if len(formats) == 1 else "mixed", has_header, schema)
