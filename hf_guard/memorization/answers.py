"""A reviewer's answers, recorded so that the next run asks only about what is new."""

from collections.abc import Sequence
from typing import Any

from hf_guard.files import PathLike
from hf_guard.memorization.policy_file import PolicyFile
from hf_guard.memorization.review import read_review


def record_answers(
    review: PathLike,
    policy: PathLike,
    *,
    allow: Sequence[str] = (),
    private: Sequence[str] = (),
    secrets: PathLike | None = None,
) -> dict[str, int]:
    """Write answers to a review page into a policy file. A new file also gets the options of the page's run.

    Args:
        review: The page, from `Secrets.save_review` or from the gate's `review=`.
        policy: The policy file, which is made if it does not exist.
        allow: The ids of the items and groups that are not private. Their text goes into the policy file.
        private: The ids of those that are. Their text goes into the file of secrets. An item's answer outranks its
            group's.
        secrets: The file of secrets that the policy is to name. By default, the one that it names already, or a new
            one in a folder that git ignores.

    Returns:
        The number of items that were `"allowed"`, and of those that were called `"private"`.

    Example:
        >>> hf_guard.find_secrets(["Our hotline is 800-555-0199."], detector=None).save_review("review.html")
        >>> hf_guard.record_answers("review.html", "policy.toml", allow=["a4bcbde7"])  # the id that the page shows
        {'allowed': 1, 'private': 0}
        >>> hf_guard.find_secrets(["Our hotline is 800-555-0199."], policy="policy.toml").values
        []
    """
    page, file = read_review(review), PolicyFile(policy, may_be_new=True)
    allow, private = ([ids] if isinstance(ids, str) else ids for ids in (allow, private))
    if both := set(allow) & set(private):
        raise ValueError(f"{sorted(both)} cannot be both allowed and private.")
    is_private = _answers(page["groups"], dict.fromkeys(allow, False) | dict.fromkeys(private, True), review)
    items = {item["id"]: item for group in page["groups"] for item in group["items"]}
    allowed = [items[id_] for id_, answer in is_private.items() if not answer and items[id_]["decision"] != "ignored"]
    if listed := [item["id"] for item in allowed if item["decision"] == "listed"]:
        raise ValueError(f"You have listed {listed} as private, which no answer overrules. Remove it from your list.")

    file.add_settings(page["settings"])
    file.add_settings(
        {
            "allowed": [item["text"] for item in allowed if item["without_values"] is None],
            "allowed_passages": [item["without_values"] for item in allowed if item["without_values"] is not None],
        }
    )
    private_texts = [items[id_]["text"] for id_, answer in is_private.items() if answer]
    file.save([*page["listed"], *private_texts], secrets)
    return {"allowed": len(allowed), "private": len(private_texts)}


def _answers(groups: Sequence[dict[str, Any]], given: dict[str, bool], review: PathLike) -> dict[str, bool]:
    """By item, whether it is private."""
    item_ids = {item["id"] for group in groups for item in group["items"]}
    if unknown := given.keys() - item_ids - {group["id"] for group in groups}:
        raise ValueError(
            f"{review} shows no {sorted(unknown)}. If it was written again since you read it, read it anew."
        )
    answers: dict[str, bool] = {}
    for group in groups:
        if group["id"] in given:
            if group["verdict"] == "private" and not given[group["id"]]:
                raise ValueError(
                    f"The group {group['id']} is private, and the policy file would show all its text. Allow its "
                    "items one by one, or put its kind into the file's allowed_kinds."
                )
            answers |= dict.fromkeys((item["id"] for item in group["items"]), given[group["id"]])
    return answers | {id_: answer for id_, answer in given.items() if id_ in item_ids}
