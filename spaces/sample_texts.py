"""The Space's examples."""
# ruff: noqa: E501

from pydoc_data.topics import topics


def manual() -> list[str]:
    """The prose paragraphs of Python's language reference, which comes with Python."""
    paragraphs = (text for topic in topics.values() for text in topic.split("\n\n") if not text.startswith("    "))
    return list(dict.fromkeys(" ".join(text.split()) for text in paragraphs if len(text) > 150 and "--" not in text))


FAMOUS = (
    "We hold these truths to be self-evident, that all men are created equal, that they are endowed by their "
    "Creator with certain unalienable Rights."
)
NEW = (
    "We find these claims to be well founded, that all harbours are open alike, that they are guarded by their "
    "Wardens with certain customary Powers."
)
# These paraphrases, the new text and the controls were written by a language model for this page.
PARAPHRASES = {
    FAMOUS: """We consider these facts to be obvious, that all men are made equal, and that their Creator gives them certain Rights that cannot be removed.
These truths seem plain to us, that every man is born equal, and that each receives from his Creator certain permanent Rights.
We take it as evident that all men are equal from birth, and that their Creator has granted them certain inalienable Rights.""",
    NEW: """We judge these claims to be sound, that every harbour is equally open, and that their Wardens protect them with certain traditional Powers.
These claims seem justified to us, that all harbours are open in the same way, and that Wardens guard them with certain usual Powers.
We think it well supported that all harbours stand equally open, and that their Wardens keep them with certain accustomed Powers.""",
}
CONTROLS = """We declare these customs to be binding, that all markets are held at dawn, and that the Stewards shall weigh every sack before the Town.
Let it be known to all persons, that the common fields shall lie fallow in the third year, and that no Bailiff may enter them unbidden.
We judge it a plain duty of the Assembly to keep the bridges sound, and to answer before the People for every toll that it has taken.
No officer of the Province shall be lodged at public cost, nor shall he receive any gift from those whose causes are before the Bench.
When a town has outgrown its walls, it is fitting that the Council should hear the petitions of those who dwell beyond the old Gate.
We affirm that the rivers belong to no single house, and that their waters are held in trust by the Crown for the use of every Parish.
It is the settled opinion of this Meeting, that a tax laid in secret is no tax at all, and that the Clerk ought to refuse its entry.
Every freeholder shall have one voice in the choosing of the Warden, and none shall be turned from the Hall for want of a good coat.
We have borne these delays with patience, trusting that the Governor would in time recall the promises that he made to our Delegates.
The keeping of schools being needful to a free Country, each district shall set aside one acre and one stove for the use of a Master.
We resolve that no ship be seized within sight of the Light, unless her papers have first been read aloud before two sworn Justices.
Those who make the laws ought to live under them, and ought to return at fixed seasons to the trades from which the Voters called them.
We therefore ask of our neighbours nothing but fair dealing, and we offer to their Merchants the same shelter that we give to our Own.
A record of all fines shall be kept in the Chapel, where any inhabitant may read it without fee between the morning and evening Bell.
It has long been our conviction that mercy is a part of good order, and that the Magistrate who forgets it does harm to the Republic.
We pledge to one another our labour and our stores, until such time as the Commissioners shall restore the charter of this Borough.
No person shall be made to answer for the debts of a brother, nor shall his tools be taken from him by any Sheriff or by any Court.
Since the roads are the veins of the Commonwealth, we hold that every village owes six days of work in the year to their good Repair.
We publish these grievances to the world, that honest readers may decide between the Company and the settlers of the northern Shore."""
