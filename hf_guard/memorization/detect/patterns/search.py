"""All the patterns on one text.

The default detector has no label for passwords, keys, birth dates, e-mail addresses or IP addresses, so only these find
them. It finds most usernames, codes and streets by itself. A usual detector of names finds none, and so they stay.
"""

from collections.abc import Sequence

from hf_guard.memorization.detect.patterns.addresses import addresses
from hf_guard.memorization.detect.patterns.codes import codes
from hf_guard.memorization.detect.patterns.contacts import emails, usernames
from hf_guard.memorization.detect.patterns.credentials import keys, passwords
from hf_guard.memorization.detect.patterns.numbers import birth_dates, numbers
from hf_guard.memorization.spans import Span, blanked, outside, plain, without_overlaps


def find_in(text: str, detected: Sequence[Span] = ()) -> list[Span]:
    """The spans of the patterns and of the detector, in order. An earlier pattern has the first say."""
    text = plain(text)
    found = [*passwords(text), *birth_dates(text)]
    for pattern in (emails, numbers, keys, usernames, codes, addresses):
        found += pattern(blanked(text, found) if found else text)
    return without_overlaps([*found, *outside(list(detected), found)])
