"""Reading a home's names and sentence triggers, as Home Assistant's default conversation agent collects them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .client import Client

ASSISTANT = "conversation"
CONTEXT_ATTRIBUTES = ("device_class",)
MAX_NAME_LENGTH = 255
ENTRY_BATCH_SIZE = 2000  # keeps a request well under the server's limit on a message

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Name:
    """The literal `text` that is spoken, the slot's `value`, and the `context` for a template's `requires_context`."""

    text: str
    value: str
    context: dict[str, str]


@dataclass(frozen=True)
class Home:
    """`lists` has the keys `name`, `area` and `floor`. `triggers` are templates, and None if they cannot be read."""

    lists: dict[str, list[Name]]
    triggers: list[str] | None


def fetch_home(client: Client) -> Home:
    lists = {
        "name": _fetch_entity_names(client),
        "area": [
            Name(text, text, {})
            for area in client.call("config/area_registry/list")
            for text in _clean_names([area["name"], *area.get("aliases", ())])
        ],
        "floor": [
            Name(text, floor["name"], {})
            for floor in client.call("config/floor_registry/list")
            for text in _clean_names([floor["name"], *floor.get("aliases", ())])
        ],
    }
    sentences = client.call_if_authorized("conversation/sentences/list")
    sorted_lists = {key: sorted(names, key=repr) for key, names in lists.items()}  # The server's order is arbitrary.
    return Home(sorted_lists, sentences and sorted(set(sentences["trigger_sentences"])))


def _fetch_entity_names(client: Client) -> list[Name]:
    """Only an administrator may list the exposed entities. Any user may read the registry's own copy of that flag."""
    exposure = client.call_if_authorized("homeassistant/expose_entity/list")
    states = {state["entity_id"]: state for state in client.call("get_states")}
    entity_ids = [key for key in states if not exposure or exposure["exposed_entities"].get(key, {}).get(ASSISTANT)]
    entries: dict[str, Record | None] = {}
    for start in range(0, len(entity_ids), ENTRY_BATCH_SIZE):
        entries |= client.call(
            "config/entity_registry/get_entries", entity_ids=entity_ids[start : start + ENTRY_BATCH_SIZE]
        )
    devices = {device["id"]: device for device in client.call("config/device_registry/list")}

    names = []
    for entity_id in entity_ids:
        entry, attributes = entries.get(entity_id), states[entity_id]["attributes"]
        if exposure or (entry and entry["options"].get(ASSISTANT, {}).get("should_expose")):
            domain, _, object_id = entity_id.partition(".")
            context = {"domain": domain} | {
                key: str(attributes[key]) for key in CONTEXT_ATTRIBUTES if key in attributes
            }
            state_name = str(attributes.get("friendly_name") or object_id.replace("_", " "))
            names += [Name(text, text, context) for text in _clean_names(_get_aliases(entry, state_name, devices))]
    return names


def _get_aliases(entry: Record | None, state_name: str, devices: Mapping[str, Record]) -> Sequence[str | None]:
    """A null alias stands for the entity's full name, which the user may remove from the aliases."""
    if not entry or "next_name_part" not in entry:  # An older Home Assistant has no name parts.
        return [state_name, *(entry or {}).get("aliases", ())]
    return [_get_full_name(entry, devices) if alias is None else alias for alias in entry["aliases"]]


def _get_full_name(entry: Record, devices: Mapping[str, Record]) -> str:
    """Join the names of the parent device, the device and the entity, as far as `next_name_part` links them."""
    parts = [entry["original_name"] if entry["name"] is None else entry["name"]]
    owner = entry
    for part in ("device", "parent_device"):
        if owner["next_name_part"] != part or owner[f"{part}_id"] not in devices:
            break
        owner = devices[owner[f"{part}_id"]]
        parts.insert(0, owner["name_by_user"] or owner["name"])
    return " ".join(filter(None, parts))


def _clean_names(names: Iterable[str | None]) -> list[str]:
    """Strip `names`, and omit those that cannot be spoken."""
    return [name.strip() for name in names if name and len(name) <= MAX_NAME_LENGTH and any(map(str.isalnum, name))]
