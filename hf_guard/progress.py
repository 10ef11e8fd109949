"""Progress bars."""

from collections.abc import Collection, Iterable
from typing import Any, TypeVar

from tqdm.auto import tqdm

T = TypeVar("T")


def progress(description: str, total: int | None) -> Any:
    """A bar that appears only for work that takes a while. `TQDM_DISABLE=1` turns it off."""
    return tqdm(desc=description, total=total, delay=2, leave=False)


def with_progress(description: str, items: Collection[T]) -> Iterable[T]:
    """The items, with such a bar."""
    return tqdm(items, desc=description, delay=2, leave=False)
