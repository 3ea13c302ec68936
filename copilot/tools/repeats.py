"""What makes two writes the same one.

Any write tool is understood by its fields' names: `title`, `severity` and `idempotency_key` mean
what they do for a ticket. Without a title, writes are the same if the user and all fields are.
"""

from hashlib import sha256

from copilot.records import Json, to_json
from copilot.store.ledger import Key, Proposal

KEY_FIELD = "idempotency_key"


def visible_fields(args: Json) -> Json:
    return {name: value for name, value in args.items() if name != KEY_FIELD}


def title_of(args: Json) -> str:
    if "title" in args:
        return str(args["title"])
    return " ".join(", ".join(map(str, visible_fields(args).values())).split())[:100]


def keys_of(proposal: Proposal) -> list[Key]:
    keys = [Key(f"title:{title_marker(proposal)}")]
    keys += [Key(f"incident:{marker}") for marker in incident_markers(proposal)]
    if key := proposal.args.get(KEY_FIELD):
        # Models reuse keys across incidents, so one counts only within its session.
        content = _digest(to_json(visible_fields(proposal.args)))
        keys.append(Key(f"key:{proposal.session}:{_digest(str(key))}", content))
    return keys


def title_marker(proposal: Proposal) -> str:
    titled = "title" in proposal.args
    own = (proposal.asked_by, visible_fields(proposal.args))
    text = f"{proposal.severity} {proposal.title}" if titled else own
    return f"copilot-title-{_digest(' '.join(str(text).casefold().split()))}"


def incident_markers(proposal: Proposal) -> list[str]:
    return [f"copilot-incident-{digest}" for digest in (proposal.incident or "").split()]


def incident_of(*keys: str | None) -> str | None:
    """Only a digest of each key is kept, as a key may hold anything."""
    return " ".join(_digest(key) for key in keys if key) or None


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:24]
