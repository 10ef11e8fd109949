"""What a key draws, as its scheme sees it."""

from hf_guard.watermark.schemes import scheme_of


def words(key):
    return scheme_of(key)[0].vocabulary.words


def _asking(method):
    def ask(key, *arguments):
        scheme, draws = scheme_of(key)
        return getattr(scheme, method)(draws, *arguments)

    return ask


groups, signal, selected, dictionaries = map(_asking, ("groups", "signal", "selected", "dictionaries"))
