"""What the commands must know of the scan before they import it."""

from typing import Any, TypeAlias

DEFAULT_DETECTOR, NO_DETECTOR = "default", "none"

DetectorLike: TypeAlias = Any
"""A token-classification model (a Hub id, a folder or a pipeline), a function from texts to spans, or `None`."""


def detector_named(name: str) -> str | None:
    """The detector that an option or a policy file names. `None` is for patterns alone."""
    return None if name.lower() == NO_DETECTOR else name
