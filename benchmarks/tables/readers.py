"""Documents and tables."""

from collections import Counter

from cells import result

CLOSE = 0.9


def formats():
    for name, (share, verdict, p_value) in result("files/formats")["files"].items():
        writer = "LibreOffice" if "/" in name else "" if name.endswith(".txt") else "pandoc"
        yield {
            "Format": name.rpartition(".")[2],
            "Saved by": writer,
            "Words that equal the text's": f"{share:.3%}",
            "The audit": f"`{verdict}`, p = {p_value:g}",
        }


def saved_tables():
    outcomes = result("files/tables")
    refused = [f"`{name}`" for name, outcome in outcomes.items() if outcome != "same"]
    yield {
        "Ways of saving": str(len(outcomes)),
        "That give the same texts and labels": str(len(outcomes) - len(refused)),
        "Refused": ", ".join(refused),
    }


def typeset():
    for setting, share in result("files/typeset")["equal"].items():
        yield {
            "In two columns, under a slanted stamp": setting.capitalize(),
            "Words that equal the text's": f"{share:.2%}",
        }


def long_pdfs():
    for count, run in result("files/pages").items():
        ours, bare = run["hf_guard"], run["pypdf"]
        yield {
            "Pages": f"{int(count):,}",
            "CPU seconds": f"{ours['seconds']:.0f}",
            "Over pypdf's bare extraction": f"{ours['seconds'] / bare['seconds']:.1f}",
            "Peak MB": f"{ours['megabytes']:.0f}",
        }


def _outcome(file):
    if "refused" in file:
        return "Refused: " + file["refused"].replace("FILE", "it").partition(" (page")[0].replace("Much", "much")
    if file["warned"]:
        return "Read, with a warning"
    is_close = min(file["ours"], file["theirs"]) >= CLOSE
    return f"Read, with {'at least' if is_close else 'less than'} {CLOSE:.0%} of the words shared"


def public_files():
    for outcome, count in sorted(Counter(map(_outcome, result("files/libraries").values())).items()):
        yield {"Outcome": outcome, "Files": str(count)}


TABLES = (formats, saved_tables, typeset, long_pdfs, public_files)
