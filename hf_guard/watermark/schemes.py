"""Every watermark scheme. An import here is all that detection, the commands and the reports need."""

# ruff: noqa: F401
from inspect import isabstract

from hf_guard.watermark.cater.scheme import Cater
from hf_guard.watermark.drw.scheme import Drw
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.key import Draws, Key, check_key
from hf_guard.watermark.scheme import Scheme, TextScheme

SCHEMES: dict[str, type[Scheme]] = {
    kind.name: kind for kind in (*TextScheme.__subclasses__(), *Scheme.__subclasses__()) if not isabstract(kind)
}


def scheme_of(key: Key) -> tuple[Scheme, Draws]:
    check_key(key)
    if key.scheme not in SCHEMES:
        raise ValueError(f"The key is for the scheme {key.scheme!r}, which this hf_guard does not have. Upgrade it.")
    return SCHEMES[key.scheme].of(key)
