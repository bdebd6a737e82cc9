"""What the rules decided for an object, in the form that is stored with it."""

import json
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from pydantic import BaseModel

from scintra.config.model import Action, Config, Rule
from scintra.routing.matching import Arrival, matches

NO_RULE_MATCHES = "no rule matches it"


class Plan(BaseModel):
    actions: tuple[Action, ...]
    senders: tuple[str, ...]  # the peer entries that the object came from
    inherited: tuple[Action, ...] = ()  # from an earlier object, which this one replaces

    @property
    def all_actions(self) -> tuple[Action, ...]:
        return self.actions + self.inherited

    @property
    def derives(self) -> bool:
        return any(action.derives for action in self.all_actions)

    @property
    def originals_to(self) -> list[str]:
        return self.without_senders(
            name for action in self.all_actions for name in action.send_original_to
        )

    def without_senders(self, destinations: Iterable[str]) -> list[str]:
        """Nothing unchanged goes back to where it came from, so forwarding can't loop."""
        return [name for name in destinations if name not in self.senders]


def destinations_of_identified_data(config: Config) -> set[str]:
    """The destinations to which some rule sends objects that name their patient."""
    originals = {name for rule in config.rules for name in rule.send_original_to}
    return originals | {n for rule in config.rules if not rule.deidentify for n in rule.send_to}


def still_allowed(config: Config, actions: Iterable[Action]) -> tuple[Action, ...]:
    """Earlier actions, without each destination to which no rule now sends data of their kind."""
    identified, allowed = destinations_of_identified_data(config), []
    for action in actions:
        same_kind = (rule for rule in config.rules if rule.deidentify == action.deidentify)
        recipients = {name for rule in same_kind for name in rule.send_to}
        recipients |= set() if action.deidentify else identified
        send_to = tuple(name for name in action.send_to if name in recipients)
        originals_to = tuple(name for name in action.send_original_to if name in identified)
        if send_to or originals_to or (action.derives and not action.send_to):
            narrowed = {"send_to": send_to, "send_original_to": originals_to}
            allowed.append(action.model_copy(update=narrowed))
    return tuple(allowed)


def with_renamed_peers(stored: str, new_names: Mapping[str, str]) -> str:
    """A stored plan, with peers under their new names."""
    plan = json.loads(stored)
    lists = [plan["senders"]]
    for action in (*plan["actions"], *plan.get("inherited", ())):
        lists += action["send_to"], action["send_original_to"]
    for names in lists:
        names[:] = (new_names.get(name, name) for name in names)
    return stored if plan == json.loads(stored) else json.dumps(plan)


def matching_rules(config: Config, arrival: Arrival, fetching: Collection[str]) -> list[Rule]:
    """For a study that is being fetched, only the rules that fetch it apply, by any AE title."""
    if fetching:
        named = (rule for rule in config.rules if rule.name in fetching)
        return [rule for rule in named if matches(rule.when.without_ae_titles(), arrival)]
    return [rule for rule in config.rules if matches(rule.when, arrival)]


def write_plan(rules: Iterable[Rule], senders: Iterable[str]) -> str:
    return json.dumps({"actions": [rule.action() for rule in rules], "senders": list(senders)})


@lru_cache(maxsize=256)
def read_plan(stored: str | None) -> Plan:
    """A result has no stored plan, and gets an empty one."""
    return Plan.model_validate_json(stored) if stored else Plan(actions=(), senders=())
