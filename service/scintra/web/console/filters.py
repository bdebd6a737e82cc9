"""The filter in an address. It names a study or a series by an object's number, never a patient."""

from dataclasses import dataclass
from urllib.parse import urlencode

from scintra.store.catalog import history
from scintra.store.catalog.selection import Filter, read_day
from scintra.web.console.visit import Visit

# `fate` is an object's state, and `state` a delivery's.
FIELDS = ("study", "series", "from", "called", "since", "until", "to", "fate", "state")


@dataclass(frozen=True)
class PageFilter:
    fields: dict[str, str]
    wanted: Filter

    @classmethod
    def of(cls, visit: Visit) -> PageFilter:
        fields = {name: visit.text(name) for name in FIELDS}
        member = None
        if key := next((name for name in ("series", "study") if fields[name]), None):
            member = history.source_or_itself(visit.store, visit.named_object(key))
        wanted = Filter(
            study_of=member,
            series_uid=member.series_uid if member and key == "series" else None,
            sender=fields["from"],
            called_ae=fields["called"],
            since=read_day(fields["since"]),
            until=read_day(fields["until"]),
            destination=fields["to"],
        )
        return cls(fields, wanted)

    @property
    def is_empty(self) -> bool:
        return not any(self.fields.values())

    def address(self, path: str = "/problems", **changes: object) -> str:
        query = urlencode({key: value for key, value in (self.fields | changes).items() if value})
        return f"{path}?{query}".rstrip("?")
