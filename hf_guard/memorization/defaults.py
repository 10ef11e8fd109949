"""What the commands must know of the scan before they import it."""

from typing import Any, TypeAlias

DEFAULT_DETECTOR = "default"

DetectorLike: TypeAlias = Any
"""A token-classification model (a Hub id, a folder or a pipeline), a function from texts to spans, or `None`."""
