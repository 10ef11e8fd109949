"""The records of a file, a folder, a Hub data set or a Python object, read as often as needed."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from hf_guard.checks import check_list
from hf_guard.files import check_file, check_size, looks_local
from hf_guard.logs import get_logger
from hf_guard.prose import without_licence
from hf_guard.readers.archives import lines_of
from hf_guard.readers.delimited import open_delimited, rewritten_line
from hf_guard.readers.documents import READERS, check_not_secret, files_in, read_document
from hf_guard.readers.formats import TABLES, UNREADABLE, format_of
from hf_guard.readers.json_tables import open_json
from hf_guard.readers.records import Piece, Record, Records
from hf_guard.readers.workbooks import open_workbook

logger = get_logger(__name__)

_READABLE = (*TABLES, *READERS)
_TRAINING = ("train", "training")
_HELD_OUT = ("test", "testing", "validation", "valid", "val", "dev", "eval", "evaluation")
_SHARD = re.compile(r"-\d+-of-\d+[^.]*")
_MOST_LISTED = 10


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
    if hasattr(data, "with_format"):
        return _open_dataset(data, "data", first=0)
    is_frame = hasattr(data, "to_dict") and hasattr(data, "columns")
    if is_frame:
        data = _without_arrays(data.astype(object).where(data.notna(), None).to_dict("records"))
    items = check_list(data, "data")
    return Records("data", len(items), partial(_numbered, items), has_header=is_frame)


def _numbered(contents: Any) -> Iterator[Piece]:
    return (Piece(None, [Record(number, content)]) for number, content in enumerate(contents))


def _without_arrays(cell: Any) -> Any:
    """pandas holds a list of messages as an array."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, dict):
        return {key: _without_arrays(inner) for key, inner in cell.items()}
    return list(map(_without_arrays, cell)) if isinstance(cell, list) else cell


def _open_dataset(dataset: Any, source: str, first: int) -> Records:
    from hf_guard.readers.arrow import open_dataset

    if hasattr(dataset, "__len__"):
        return open_dataset(dataset, source, first)
    return Records(source, None, partial(_numbered, dataset.with_format(None)))


def open_parts(name: str, columns: Sequence[str], split: str | None, config: str | None) -> list[Records]:
    """The records of each file or sheet that `name` stands for. With no `split`, a folder stands for all splits."""
    path = Path(name)
    if path.is_dir():
        return [part for file in _members(path, split, config) for part in _open_member(file, columns)]
    if looks_local(name) or path.name.lower().endswith((*_READABLE, *UNREADABLE)):
        return _open_member(path, columns)
    import datasets

    try:
        return [_open_dataset(datasets.load_dataset(name, config, split=split or "train"), name, first=1)]
    except datasets.exceptions.DatasetGenerationError:  # whose message may quote a cell
        raise ValueError(f"datasets cannot make one table of {name}. Download its files, and name those.") from None


def _open_member(path: Path, columns: Sequence[str]) -> list[Records]:
    """A file, or a folder from `Dataset.save_to_disk`."""
    if path.is_dir():
        import datasets

        try:
            return [_open_dataset(datasets.load_from_disk(str(path)), str(path), first=1)]
        except (OSError, ValueError, KeyError):
            raise ValueError(f"{path} is a saved data set with a damaged or missing file. Save it again.") from None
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
    if path.suffix.lower() in UNREADABLE:
        raise ValueError(f"{path} is not a csv, tsv, xlsx, json, jsonl, parquet or txt file. Save it as one.")
    document = Piece(None, [Record(1, read_document(path))])
    return [Records(str(path), 1, lambda: [document])]


def _open_lines(path: Path) -> Records:
    check_size(path)
    check_not_secret(path)
    lines = list(lines_of(path))
    book = set(map(str.strip, re.split(r"[\r\n]", without_licence("".join(lines)))))

    def pieces() -> Iterator[Piece]:
        for number, line in enumerate(lines, 1):
            records = [Record(number, line.rstrip("\r\n"), is_row=line.strip() in book)] if line.strip() else []
            yield Piece(line, records, partial(rewritten_line, line))

    return Records(str(path), len(lines), pieces, ["txt"])


def _members(folder: Path, split: str | None, config: str | None) -> list[Path]:
    """The files and saved data sets in a folder. `datasets` may name them, but would leave their rows in its cache."""
    saved = {file.parent for file in folder.rglob("state.json") if file.with_name("dataset_info.json").is_file()}
    if folder in saved:
        return [folder]
    if (folder / "dataset_dict.json").is_file():
        splits = {path.name: [path] for path in sorted(saved)}
        return sorted(saved) if split is None else _split_of(folder, splits, split)
    if config or split not in (None, "train"):
        import datasets

        splits = datasets.load_dataset_builder(str(folder), config).config.data_files
        return list(map(Path, _split_of(folder, splits, split or "train")))

    files = [file for file in files_in(folder, _READABLE) if file.parent not in saved]
    members = sorted([*saved, *(file for file in files if file.name != "dataset_dict.json")])
    if (card := folder / "README.md") in members and any(member.suffix != ".md" for member in members):
        logger.info("Skipping %s, which describes the data.", card)
        members.remove(card)
    if not members:
        raise ValueError(f"{folder} holds no table and no document.")
    others = _other_splits(list(folder.rglob("*"))) if split else set()
    kept = [member for member in members if others.isdisjoint([member, *member.parents])]
    if skipped := [str(member.relative_to(folder)) for member in sorted({*members} - {*kept})]:
        listed = ", ".join(skipped[:_MOST_LISTED]) + (" and more" if len(skipped) > _MOST_LISTED else "")
        logger.warning("Skipping the splits other than train in %s: %s. To read one, name it.", folder, listed)
    return kept


def _split_of(folder: Path, splits: Mapping[Any, list[Any]], split: str) -> list[Any]:
    if split not in splits:
        raise ValueError(f"{folder} has no split {split!r}. Name one of {list(map(str, splits))}.")
    return splits[split]


def _other_splits(paths: Sequence[Path]) -> set[Path]:
    """The files and folders that are named as one beside them is, with a word such as "test" for its "train".

    The word alone would not do: test_results.csv and train_delays.csv are no splits.
    """

    def words(path: Path) -> list[str]:
        return re.findall(r"[^\W\d_]+", _SHARD.sub("", path.name.lower()))

    def with_gap(path: Path, splits: Sequence[str]) -> tuple[Path, tuple[str, ...]]:
        return path.parent, tuple("" if word in splits else word for word in words(path))

    training = {with_gap(path, _TRAINING) for path in paths if not set(words(path)).isdisjoint(_TRAINING)}
    return {path for path in paths if with_gap(path, _HELD_OUT) in training}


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
    formats = [kind for part in parts for kind in part.formats or ["document"]]
    # Written under one file's schema, the other files would lose the columns that it lacks.
    schema = parts[0].schema if parts and all(part.schema == parts[0].schema for part in parts) else None
    return Records(name, total, pieces, formats, all(part.has_header for part in parts), schema)
