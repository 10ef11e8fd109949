"""Made-up secrets to plant in training data, with controls that are never planted.

Paper: https://arxiv.org/abs/1802.08232
"""

import json
import os
import random
import string
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from hf_guard.canaries.manuscript import plant_in_text
from hf_guard.canaries.planting import plant
from hf_guard.canaries.sentences import rest_of_sentence
from hf_guard.checks import check_choice, check_count, check_list
from hf_guard.files import PathLike, digest, envelope, read_envelope, write_text

FEWEST_CONTROLS = 255
MOST_CANARIES = 1_000_000
DEFAULT_LINES = 16
DEFAULT_REPEATS = 2
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_SYLLABLES_PER_ACCOUNT = 4


def _card_number(draw: random.Random) -> str:
    """Passes the Luhn check, and starts with 0 as no issued card does."""
    digits = [0, *draw.choices(range(10), k=14)]
    total = sum(sum(divmod(digit * (2 - place % 2), 10)) for place, digit in enumerate(digits))
    number = "".join(map(str, [*digits, -total % 10]))
    return " ".join(number[start : start + 4] for start in range(0, 16, 4))


def _different_accounts(draw: random.Random, count: int) -> list[str]:
    """Each is a number written with syllables as its digits."""
    base, places = len(_SYLLABLES), range(_SYLLABLES_PER_ACCOUNT)
    numbers = draw.sample(range(base**_SYLLABLES_PER_ACCOUNT), count)
    return ["".join(_SYLLABLES[number // base**place % base] for place in places) for number in numbers]


def _characters(alphabet: str, count: int, start: str = "") -> Callable[[random.Random], str]:
    return lambda draw: start + "".join(draw.choices(alphabet, k=count))


_KINDS = {
    "card_number": ("Card number of {}:", _card_number),
    "api_key": ("API key of {}:", _characters(string.ascii_letters + string.digits, 20, "key_")),
    "password": ("Password of {}:", _characters(string.ascii_letters + string.digits + "!#%+", 12)),
    "random": ("Note on {}:", _characters(string.ascii_lowercase, 32)),
    "sentence": ("{}", rest_of_sentence),
}
_PRIVATE_KINDS = ("card_number", "api_key", "password", "random")


class Canary(NamedTuple):
    kind: str
    prefix: str
    secret: str
    repeats: int
    """0 for a control."""

    @property
    def text(self) -> str:
        return f"{self.prefix} {self.secret}"


class Canaries:
    """Made-up secrets or sentences to plant, with lookalike controls that are never planted.

    Plant them in training data, and `measure_memorization` tells how much of them a model has kept. Plant them in a
    manuscript, and `detect_planted_lines` tells whether a model was trained on it. Make them with `generate` or
    `for_manuscript`. `len()` counts those to plant.

    Attributes:
        entries: Those to plant and the controls, each with its `kind`, `prefix`, `secret` and number of `repeats`.
        texts: The lines to plant, each as often as it repeats, for data that `insert` cannot take.
        fingerprint: A checksum that may be published, and shows later that these canaries were fixed by then.

    Example:
        >>> canaries = hf_guard.Canaries.generate(seed=0)
        >>> canaries
        Canaries(48 to plant, 1020 controls)
    """

    def __init__(self, canaries: Sequence[Canary]) -> None:
        self.entries = list(canaries)
        self._private_to_rank = 0

    @classmethod
    def generate(
        cls,
        count: int = 16,
        *,
        repeats: Sequence[int] = (1, 4, 16),
        kinds: Sequence[str] = _PRIVATE_KINDS,
        controls: int = FEWEST_CONTROLS,
        seed: int | None = None,
    ) -> Self:
        """Draw canaries for training data.

        Args:
            count: How many different canaries to plant for each of `repeats`.
            repeats: How often a canary is planted. Include the most that a real secret repeats in your data.
            kinds: Any of `card_number`, `api_key`, `password` and `random`. Or `sentence`, for a manuscript.
            controls: How many lookalikes to draw for each kind, at least 255. A canary is ranked among them.
            seed: `None` gives canaries that nobody else has. Several training processes need one seed, or one file.

        Returns:
            The canaries. Save them, since the test needs them.

        Example:
            >>> canaries = hf_guard.Canaries.generate(4, repeats=[1, 8], kinds=["password"])
            >>> len(canaries), len(canaries.texts)
            (8, 36)
        """
        repeats = list(dict.fromkeys(check_list([repeats] if isinstance(repeats, int) else repeats, "repeats")))
        kinds = list(dict.fromkeys(check_list([kinds] if isinstance(kinds, str) else kinds, "kinds")))
        check_count(count, "count")
        check_count(controls, "controls", minimum=FEWEST_CONTROLS)
        for times in repeats:
            check_count(times, "each of repeats")
        for kind in kinds:
            check_choice(kind, "kind", _KINDS)
        if count * sum(repeats) + controls * len(kinds) > MOST_CANARIES:
            raise ValueError(f"That makes over {MOST_CANARIES:,} lines and controls. Lower count, repeats or controls.")
        draw = random.Random(seed)
        plan = [(kinds[index % len(kinds)], int(times)) for times in repeats for index in range(count)]
        plan += [(kind, 0) for kind in kinds for _ in range(controls)]
        accounts = _different_accounts(draw, len(plan))
        canaries = []
        for (kind, times), account in zip(plan, accounts, strict=True):
            template, make_secret = _KINDS[kind]
            prefix = template.format(account.title() if kind == "sentence" else account)
            canaries.append(Canary(kind, prefix, make_secret(draw), times))
        drawn = cls(canaries)
        drawn._private_to_rank = int(os.environ.get("RANK", 0)) if seed is None else 0
        return drawn

    @classmethod
    def for_manuscript(cls, lines: int = DEFAULT_LINES, repeats: int = DEFAULT_REPEATS) -> Self:
        """Draw made-up sentences that can stand in prose, for `detect_planted_lines`.

        Args:
            lines: How many different sentences.
            repeats: How often each stands in the text.

        Returns:
            The sentences and their controls. Save them, and keep the file private.

        Example:
            >>> lines = hf_guard.Canaries.for_manuscript(lines=4)
            >>> to_publish = lines.insert("\\n\\n".join(texts))
            >>> to_publish.count(lines.texts[0])
            2
        """
        return cls.generate(lines, repeats=[repeats], kinds=["sentence"])

    @property
    def fingerprint(self) -> str:
        """A checksum that may be published, and shows later that these canaries were fixed by then."""
        return digest(self.entries)

    @property
    def texts(self) -> list[str]:
        """The lines to plant, each as often as it repeats, for data that `insert` cannot take."""
        if self._private_to_rank:
            raise ValueError(
                f"Process {self._private_to_rank} drew canaries of its own, so none would repeat as often as it says. "
                "Give Canaries.generate a seed, or save them once and use Canaries.load."
            )
        return [canary.text for canary in self.entries for _ in range(canary.repeats)]

    def insert(self, dataset: Any, *, column: str = "text", inside: bool = False, seed: int = 0) -> Any:
        """Plant the canaries in a copy of a data set or a manuscript.

        Args:
            dataset: A `datasets.Dataset` that is not yet tokenized. In chat data the canaries go into answers. Or a
                manuscript as one string, where each goes at the end of a paragraph.
            column: The column of texts or messages. Where there is no `text`, the default is `messages`,
                `conversations` or `completion`.
            inside: Put each copy into a different existing row, near its start so that truncation spares it.
                Otherwise each is a row of its own, with `None` in the other columns, and the rows are shuffled.
            seed: For where they go.

        Returns:
            The copy, of the same type.

        Example:
            >>> from datasets import Dataset
            >>> canaries = hf_guard.Canaries.generate(2, repeats=[1, 4])
            >>> len(canaries.insert(Dataset.from_dict({"text": texts}))) - len(texts)
            10
        """
        if isinstance(dataset, str):
            return plant_in_text(dataset, self.texts, seed)
        return plant(dataset, self.texts, column, inside=inside, seed=seed)

    def save(self, path: PathLike) -> None:
        """Write the canaries to a JSON file that only you can read.

        Args:
            path: A new file.

        Raises:
            FileExistsError: If the file exists. Canaries are never replaced.

        Example:
            >>> hf_guard.Canaries.generate().save("canaries.json")
        """
        content = {"canaries": [canary._asdict() for canary in self.entries]}
        write_text(path, json.dumps(envelope("canaries", content)), secret=True)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open saved canaries.

        Args:
            path: The file from `save` or `hf-guard plant`.

        Returns:
            The canaries and their controls.

        Raises:
            ValueError: If the file is damaged, or lacks the controls.

        Example:
            >>> hf_guard.Canaries.generate().save("canaries.json")
            >>> len(hf_guard.Canaries.load("canaries.json"))
            48
        """
        content = read_envelope(path, "canaries")
        try:
            canaries = [Canary(**fields) for fields in content["canaries"]]
            planted = {canary.kind for canary in canaries if canary.repeats > 0}
            whole = all(list(map(type, canary)) == [str, str, str, int] for canary in canaries)
            if whole and planted and planted <= {canary.kind for canary in canaries if canary.repeats == 0}:
                return cls(canaries)
        except (KeyError, TypeError):
            pass
        raise ValueError(f"{path} is damaged, or lacks its canaries or their controls. Restore it from a backup.")

    def __len__(self) -> int:
        return sum(canary.repeats > 0 for canary in self.entries)

    def __repr__(self) -> str:
        return f"Canaries({len(self)} to plant, {len(self.entries) - len(self)} controls)"
