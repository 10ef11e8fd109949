"""Every watermark scheme, by the name that its keys carry."""

from hf_guard.watermark.cater.scheme import Cater
from hf_guard.watermark.drw.scheme import drw_of
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.key import Draws, Key, check_key
from hf_guard.watermark.scheme import Scheme

SCHEMES = {"ginsew": Ginsew.of, "cater": Cater.of, "drw": drw_of}


def scheme_of(key: Key) -> tuple[Scheme, Draws]:
    check_key(key)
    if key.scheme not in SCHEMES:
        raise ValueError(f"The key is for the scheme {key.scheme!r}, which this hf_guard does not have. Upgrade it.")
    return SCHEMES[key.scheme](key)
