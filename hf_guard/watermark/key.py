"""A key's secret and its file. It knows no scheme."""

import hashlib
import hmac
import json
import secrets
import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from hf_guard.files import PathLike, envelope, read_envelope, write_text
from hf_guard.watermark.vocabulary import Vocabulary, vocabulary_from

_LONGEST_NAME = 256
_PUBLIC_VALUE_LENGTHS = range(16, 1025)


class Draws:
    """All that a scheme gets of the secret: random numbers that only the key's owner can repeat."""

    def __init__(self, scheme: str, secret: bytes) -> None:
        self._scheme, self._secret = scheme, secret

    def uniform(self, purpose: str, words: Iterable[str]) -> np.ndarray:
        """One number in [0, 1) per word: the first 48 bits of an HMAC. Purposes are independent of each other."""
        prefix = f"{self._scheme}\0{purpose}\0"
        digests = b"".join([hmac.digest(self._secret, (prefix + word).encode(), "sha256") for word in words])
        return (np.frombuffer(digests, ">u8")[::4] >> 16) / 2**48  # a digest is four such numbers

    def unrelated(self) -> "Draws":
        """Those of the wrong key that reports show for comparison."""
        return Draws(self._scheme, hmac.digest(self._secret, b"unrelated\0wrong key", "sha256"))


class Key:
    """What every key has, whatever its scheme. `WatermarkKey` adds the ways to make one."""

    def __init__(self, scheme: str, parameters: Mapping[str, Any], tokenizer: str, secret: bytes | str | None) -> None:
        self._secret = secret_bytes(secret)
        self.scheme, self._parameters, self._tokenizer = scheme, dict(parameters), tokenizer
        self._origin: tuple[Key, str] | None = None  # the committed key and the public value
        self._default: str | None = None  # what it has just been given by a default, which a release may change

    @property
    def fingerprint(self) -> str:
        """A public name for the key. Publish it before release to prove later that the key came first."""
        # It binds the parameters too, which could otherwise be fitted to a suspect's answers afterwards.
        public = _checksum({"parameters": self._parameters, "tokenizer": self._tokenizer})
        return hmac.digest(self._secret, f"{self.scheme}\0fingerprint\0{public}".encode(), "sha256").hex()

    def with_secret(self, secret: bytes | str | None = None) -> Self:
        """Make an independent key with the same settings, such as one for another API. CATER needs no new fit.

        Args:
            secret: `None` draws 256 random bits. Your own gets a warning on a key that has just been made with a
                default variant or the shipped synonyms, since another release could give it another mark.

        Returns:
            The new key.

        Example:
            >>> key = hf_guard.WatermarkKey.for_ginsew("my-model")
            >>> key.with_secret().fingerprint == key.fingerprint
            False
        """
        if secret is not None and self._default:
            warnings.warn(
                f"This key has the default {self._default}, which can differ between releases. So this secret may have "
                "given another key before, and may again. Save the key, and load it where you would rebuild it.",
                stacklevel=2,
            )
        key = self._alike(secret)
        key._default = self._default
        return key

    def _alike(self, secret: bytes | str | None) -> Self:
        return type(self)(self.scheme, self._parameters, self._tokenizer, secret)

    def _child(self, purpose: str, name: str) -> Self:
        """A key that follows from this one, and tells nothing of it or of its other children."""
        return self._alike(hmac.digest(self._secret, f"{purpose}\0{name}".encode(), "sha256"))

    def for_customer(self, name: str) -> Self:
        """Derive a customer's key, so that one file serves all. It tells nothing of any other key.

        Detection with `customers=` then names whose outputs these are.

        Args:
            name: One line of up to 256 characters, or a whole number. Letter case matters.

        Returns:
            The key to mark that customer's answers with.

        Example:
            >>> key = hf_guard.WatermarkKey.for_ginsew("my-model")
            >>> processor = hf_guard.GINSEWLogitsProcessor(key.for_customer("acme"))
        """
        return self._child("customer", customer_name(name))

    def new_commitment(self) -> str:
        """Make the code to publish before `with_public_value`. Use each once, and keep a copy of it.

        Returns:
            A random label, and the fingerprint of that label's child key. A verifier gets the child's secret, which
            tells nothing of this key or of its other children.

        Example:
            >>> commitment = hf_guard.WatermarkKey.for_ginsew("my-model").new_commitment()
            >>> len(commitment)
            81
        """
        label = secrets.token_hex(8)
        return f"{label}-{self._child('commitment', label).fingerprint}"

    def with_public_value(self, value: str, *, commitment: str | None = None) -> Self:
        """Derive a key that nobody can have picked to match a model that already exists.

        First publish a `new_commitment()`, and name a random value that will be drawn later, such as a randomness
        beacon's at a given time. Once it is drawn, pass both here. White space around them does not count.

        Args:
            value: The public random value, of 16 to 1,024 characters.
            commitment: What you published. If that was this key's own fingerprint, the derived key's file holds this
                key's secret, and so does whoever verifies with it.

        Returns:
            The key to mark and test with. Its reports say that it came from a public value.

        Raises:
            ValueError: If the commitment was not made with this key.

        Example:
            >>> first = hf_guard.WatermarkKey.for_ginsew("my-model")
            >>> published = first.new_commitment()
            >>> first.with_public_value("9f2c41d07be35a68c1d94e0b7a2f8356", commitment=published).save("api.key")
        """
        if not isinstance(value, str) or len(value.strip()) not in _PUBLIC_VALUE_LENGTHS:
            raise ValueError("The public value must have 16 to 1,024 characters. Paste all of the random value.")
        if not isinstance(commitment, str):
            raise ValueError("Pass what you published as commitment=: a new_commitment(), or this key's fingerprint.")
        label, _, fingerprint = commitment.strip().rpartition("-")
        committed = self._child("commitment", label) if label else self
        if committed.fingerprint != fingerprint:
            raise ValueError("That commitment was not made with this key. Paste all of it, and check the key.")
        return committed._derived(value.strip())

    def _derived(self, public_value: str) -> Self:
        derived = self._child("public value", public_value)
        derived._origin = self, public_value
        return derived

    def save(self, path: PathLike) -> None:
        """Write the key to a file that only you can read.

        Args:
            path: A new file.

        Raises:
            FileExistsError: If the file exists. A key is never replaced.

        Example:
            >>> hf_guard.WatermarkKey.for_ginsew("my-model").save("api.key")
        """
        content = {
            "scheme": self.scheme,
            "parameters": self._parameters,
            "secret": self._secret.hex(),
            "tokenizer": self._tokenizer,
        }
        if self._origin:
            content["origin"] = {"secret": self._origin[0]._secret.hex(), "public_value": self._origin[1]}
        write_text(path, json.dumps(envelope("key", content | {"checksum": _checksum(content)})), secret=True)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a key that any release saved.

        Args:
            path: The file from `save` or `hf-guard watermark key`.

        Returns:
            The key, with the variant that it was made with.

        Raises:
            ValueError: If the file is no key, or was changed after it was saved.

        Example:
            >>> key = hf_guard.WatermarkKey.for_ginsew("my-model")
            >>> key.save("api.key")
            >>> hf_guard.WatermarkKey.load("api.key").fingerprint == key.fingerprint
            True
        """
        content = read_envelope(path, "key")
        # One changed digit would be another valid key, which detects nothing and says nothing of it.
        if content.pop("checksum", None) != _checksum(content):
            raise ValueError(f"{path} was changed after it was saved. Restore the key from a backup.")
        key = cls(content["scheme"], content["parameters"], content["tokenizer"], bytes.fromhex(content["secret"]))
        if not (origin := content.get("origin")):
            return key
        derived = key._alike(bytes.fromhex(origin["secret"]))._derived(origin["public_value"])
        if derived.fingerprint != key.fingerprint:
            raise ValueError(f"{path} does not follow from the committed key and public value that it names.")
        return derived

    def __repr__(self) -> str:
        return f"WatermarkKey(scheme={self.scheme!r}, fingerprint={self.fingerprint!r})"


class Unlocked(NamedTuple):
    parameters: Mapping[str, Any]
    vocabulary: Vocabulary
    draws: Draws


def unlock(key: Key) -> Unlocked:
    check_key(key)
    return Unlocked(key._parameters, vocabulary_from(key._tokenizer), Draws(key.scheme, key._secret))


def public_facts(key: Key) -> dict[str, str]:
    """What a report says of the key."""
    facts = {"key_fingerprint": key.fingerprint}
    if key._origin:
        committed, public_value = key._origin
        facts |= {"committed_fingerprint": committed.fingerprint, "public_value": public_value}
    return facts


def check_key(key: object) -> None:
    if not isinstance(key, Key):
        raise TypeError(f"key must be a WatermarkKey, not {type(key).__name__}. Open one with WatermarkKey.load(path).")


def customer_name(name: object) -> str:
    """A number counts as its digits, and white space around a name does not count."""
    if isinstance(name, bool) or not isinstance(name, str | Integral):
        raise ValueError(f"A customer's name is a string or a whole number, not {type(name).__name__}.")
    if not (text := str(name).strip()) or len(text) > _LONGEST_NAME or not text.isprintable():
        raise ValueError(f"A customer's name must be one line of 1 to {_LONGEST_NAME} characters.")
    return text


def secret_bytes(secret: bytes | str | None) -> bytes:
    if secret is None:
        return secrets.token_bytes(32)
    if not isinstance(secret, bytes | str) or not secret:
        raise ValueError("secret must be non-empty bytes or a string. Leave it out to draw a random one.")
    return secret.encode() if isinstance(secret, str) else secret


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
