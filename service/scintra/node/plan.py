"""What the rules decided for an object, in the form that is stored with it."""

import json
from collections.abc import Collection, Iterable
from functools import lru_cache

from pydantic import BaseModel

from scintra.config.model import Action, Config, Rule
from scintra.rules.matching import Arrival, matches


class Plan(BaseModel):
    actions: tuple[Action, ...]
    senders: tuple[str, ...]  # the peer entries that the object came from

    @property
    def derives(self) -> bool:
        return any(action.derives for action in self.actions)

    @property
    def originals_to(self) -> list[str]:
        return self.not_back(name for action in self.actions for name in action.send_original_to)

    def not_back(self, destinations: Iterable[str]) -> list[str]:
        """Nothing unchanged goes back to where it came from, which is what ends loops."""
        return [name for name in destinations if name not in self.senders]


def matching_rules(config: Config, arrival: Arrival, fetching: Collection[str]) -> list[Rule]:
    """A study that is being fetched meets only the rules named for it, whatever the titles."""
    if fetching:
        named = (rule for rule in config.rules if rule.name in fetching)
        return [rule for rule in named if matches(rule.when.without_titles(), arrival)]
    return [rule for rule in config.rules if matches(rule.when, arrival)]


def write_plan(rules: Iterable[Rule], senders: Iterable[str]) -> str:
    return json.dumps({"actions": [rule.action() for rule in rules], "senders": list(senders)})


@lru_cache(maxsize=256)
def read_plan(stored: str) -> Plan:
    return Plan.model_validate_json(stored)
