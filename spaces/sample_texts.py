"""The Space's examples."""
# ruff: noqa: E501, RUF001

from pydoc_data.topics import topics


def python_reference() -> list[str]:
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
# These paraphrases and the new text were written by a language model for this page.
PARAPHRASES = {
    FAMOUS: """We consider these facts to be obvious, that all men are made equal, and that their Creator gives them certain Rights that cannot be removed.
These truths seem plain to us, that every man is born equal, and that each receives from his Creator certain permanent Rights.
We take it as evident that all men are equal from birth, and that their Creator has granted them certain inalienable Rights.""",
    NEW: """We judge these claims to be sound, that every harbour is equally open, and that their Wardens protect them with certain traditional Powers.
These claims seem justified to us, that all harbours are open in the same way, and that Wardens guard them with certain usual Powers.
We think it well supported that all harbours stand equally open, and that their Wardens keep them with certain accustomed Powers.""",
}

# The notice from this project's own licence.
APACHE = """Licensed under the Apache License, Version 2.0 (the "License"); you may not use this file except in compliance with the License. You may obtain a copy of the License at http://www.apache.org/licenses/LICENSE-2.0 Unless required by applicable law or agreed to in writing, software distributed under the License is distributed on an "AS IS" BASIS, WITHOUT WARRANTIES OR CONDITIONS OF ANY KIND, either express or implied. See the License for the specific language governing permissions and limitations under the License."""
# A language model wrote the clauses for this page, so no older model has seen them.
(
    NEW_CLAUSE,
    *CLAUSES,
) = """Unless the parties have settled otherwise in a signed letter, the Publisher supplies the Materials (and each Author supplies the Additions) in their PRESENT STATE, with NO PROMISE AS TO ACCURACY OR COMPLETENESS, whether spoken or written, and with no undertaking that they will suit Your equipment. You alone must judge whether the Materials are safe for the task that You have in mind, and You bear the cost of any mistake in that judgement.
The Maintainer may at any time withdraw a Release from its own servers, but such withdrawal does not end the rights of a Recipient who obtained that Release beforehand. A Recipient who continues to share a withdrawn Release must say, in a place where an ordinary reader would look, that it is NO LONGER SUPPORTED, and must not suggest that the Maintainer has approved its continued use in any product or service.
Where You combine the Library with other programs to form a single Package, these Terms govern only the files that came from the Library, together with any changes made inside those files. You may offer the remainder of the Package on conditions of Your own choosing, provided that those conditions do not prevent a Customer from extracting the Library, replacing it with a later edition, and running the result.
Nothing in this Agreement gives You a right to the names, badges or colours of the Foundation, except so far as is needed to state truthfully where the Software came from. If the Foundation writes to tell You that a particular use is likely to confuse the public, You shall stop that use within thirty days, and shall take reasonable steps to recall any printed matter that has not yet been sold.
If a court finds that one part of this Permission cannot be enforced against You, that part shall be read as narrowly as is necessary to save it, and the other parts shall stand unchanged. Should no such reading be possible, the Owner and the User will meet in good faith to agree upon a replacement, which shall come as near as the law allows to the commercial purpose of the original wording.
Your rights under this Grant are suspended as soon as You fail to observe any of its Requirements (whether or not You were aware of the failure). They are restored without further formality if You put the matter right within six weeks of first learning of it. After a second failure of the same kind, they can be restored ONLY BY WRITTEN CONSENT of every Holder whose work was affected by Your conduct.
Each Donor confirms that, to the best of its knowledge, it wrote the Submission itself or has been allowed by the true owner to offer it on these Terms. A Donor who is employed confirms also that the employer has given up any competing claim. The Project is entitled to rely upon these statements without making inquiries, and may remove a Submission whenever a credible doubt is raised about its origin.
THE DATA MAY CONTAIN ERRORS, GAPS OR OUTDATED ENTRIES, and the Compiler does not undertake to correct them or to warn You when they are discovered. You must not rely on the Data alone in any decision that concerns navigation, medical treatment or the safety of a building. Any person to whom You pass the Data shall be given a copy of this paragraph, in a language that the person can be expected to understand.
When You let members of the public operate a Changed Edition over a network, You must show each of them, on the first screen or in the accompanying help, how to obtain the instructions from which that edition was built. You may not charge more for those instructions than the actual expense of delivering them, and You must keep them available for two years after the service has been closed to new users.
The Steward may publish further editions of this Licence in order to answer new questions of law or of technology, and will give each edition its own number. You may continue to follow the edition under which You first received the Program, or may move to a later one at Your discretion. No later edition can place an additional duty upon an Author who has not chosen to adopt it for the work.
A Reseller may offer its own guarantees, training or insurance to those who buy copies of the Product, and may ask whatever price it sees fit for them. In doing so the Reseller speaks FOR ITSELF AND FOR NOBODY ELSE, and it shall repay to the Developers every sum (including the reasonable fees of their lawyers) that they are made to pay because a buyer believed that the offer came from them.
You may embed the Typeface in a document, a film or a sign without giving credit, and the thing so made is not subject to these Conditions. You may not sell the Typeface by itself, nor distribute an altered form of it under the Protected Name. An altered form must carry a short note that describes the alteration, identifies the person who made it, and gives the month in which it was completed.
Any dispute that arises from this Arrangement shall first be put before a mediator who is acceptable to both sides, and neither side shall begin proceedings until sixty days have passed from that reference. Proceedings may be brought only in the place where the defending party ordinarily carries on its business. This section does not prevent an urgent application for an order to preserve evidence or to stop the disclosure of a secret.
For the purposes of this Deed, an Adaptation is any work in which a substantial part of the Original can be recognised, including a translation, an abridgement or a recording. Merely moving the Original from one format to another does not create an Adaptation, nor does placing it beside independent works in a Collection, so long as a reader can still tell where the Original begins and where it comes to an end.
The Provider shall not be answerable for LOST EARNINGS, SPOILED RECORDS OR WASTED TIME that follow from installing or removing the Tool, even where a member of its staff had been told that such harm was likely. In a country that forbids so wide an exclusion, the whole liability of the Provider is limited to the amount that You paid for the Tool during the twelve months before the harm was first noticed.
Before You ship a device that holds the Firmware, You must make sure that its purchaser is able to load a version of the purchaser's own making, and You must hand over any code or key that is needed for that purpose. This duty does not apply where a public authority requires the device to be sealed, provided that the packaging says so plainly and names the rule on which You are relying.
An educational Institution may make as many copies of the Course as its enrolled students need, and may store them on a system to which only those students and their teachers have access. The Institution shall not remove the list of Writers from any copy. When the term of study has ended, each student may keep one copy for private reference, but may not lend it, hire it out or offer it for sale.
By accepting the Design You promise not to assert, against any other person who has accepted it, a patent that would be infringed by building the Design exactly as it was published. The promise binds anyone to whom You later assign the patent, and You must tell the assignee about it before the assignment takes effect. It does not extend to improvements that You have kept separate from the Design and have never released.
No delay by the Association in complaining of a breach shall be taken to mean that the breach has been forgiven, and forgiveness on one occasion creates no expectation for the future. A notice under these Rules is effective when it is delivered to the most recent address that the Member has supplied (including an electronic address), whether or not the Member has read it or still makes regular use of that address.
You may run the Evaluation Copy on no more than three machines, and only in order to decide whether to purchase a full subscription. It MUST NOT BE USED IN PRODUCTION, and the results of any speed trial may not be published without first allowing the Vendor ten working days in which to comment. At the end of the trial You shall erase every copy, and shall confirm on request that You have done so.""".splitlines()
EVERYDAY = "I went to the store yesterday to buy some milk and eggs, but when I got there it was already closed."

CHAT = """Customer: Hi, this is Jane Miller. My parcel never came, and I moved last week.
Agent: Sorry to hear that, Ms Miller. What is the new address?
Customer: 42 Maple Street, Springfield, IL 62704. You can call me on 212-555-0142 or write to jane.miller@example.org.
Agent: Thanks, Jane. Order 58213-KD will reach 42 Maple Street in 3 days, and we refunded $12.50 to card 4111 1111 1111 1111."""
CHATS = {
    "In English": CHAT,
    "In German": """Kunde: Guten Tag, hier ist Katrin Wohlgemuth. Mein Paket ist nie angekommen.
Service: Das tut uns leid, Frau Wohlgemuth. Wie erreichen wir Sie?
Kunde: Unter +49 30 23125014 oder k.wohlgemuth@example.org. Ich wohne in der Lindenstraße 14, 10969 Berlin.""",
    "In Chinese": """顾客：你好，我叫王小明，我的包裹一直没有到。
客服：很抱歉。请问怎么联系您？
顾客：我的电话是+86 138 0013 8000，邮箱是xiaoming@example.org。""",
}
