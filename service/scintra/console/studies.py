"""Find a study, and follow each of its objects from arrival to delivery."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

from starlette.responses import Response

from scintra.console import frames, searches
from scintra.console.visit import PAGE, Visit
from scintra.node.plan import read_plan
from scintra.store import browsing, catalog
from scintra.store.audit import Event, Subject

_MOST_PICTURES = 9


def search(visit: Visit) -> Response:
    if moved := searches.redirect(visit, "q"):
        return moved
    words = searches.words_of(visit)
    with visit.reading() as connection:
        rows = browsing.studies(connection, words, visit.number("before"), PAGE)
        fates = browsing.fates_in(connection, {row.study_uid for row in rows})
    return visit.page("studies", None, words, rows=rows, fates=fates, words=words, most=PAGE)


def study(visit: Visit) -> Response:
    member = visit.named_object()
    with visit.reading() as connection:
        rows = browsing.study_of(connection, member)
        results = browsing.related(connection, "source_id", [row.id for row in rows])
        owner = {row.id: row.source_id or row.id for row in (*rows, *results)}
        deliveries = browsing.deliveries_of(connection, list(owner)[:30_000])
    made: defaultdict[int, list[str]] = defaultdict(list)
    for result in results:
        made[result.source_id].append(result.label)
    sent: defaultdict[int, dict[tuple[str, str], None]] = defaultdict(dict)
    for delivery in deliveries:
        sent[owner[delivery.object_id]][delivery.destination, delivery.state] = None
    subject = Subject.of(member)._replace(sop_uid="")
    most = browsing.MOST_IN_A_STUDY
    return visit.page("study", subject, row=member, rows=rows, made=made, sent=sent, most=most)


def story(visit: Visit) -> Response:
    """A result's story is its source's, for as long as that is kept."""
    row = visit.named_object()
    with visit.reading() as connection:
        row = catalog.source_or_itself(connection, row)
        results = browsing.related(connection, "source_id", [row.id])
        twins = browsing.related(connection, "twin_id", [row.id])
        deliveries = browsing.deliveries_of(connection, [r.id for r in (row, *results)])
    values: dict[str, Any] = {"row": row, "results": results, "twins": twins}
    values["actions"] = read_plan(row.plan).actions if row.plan else ()
    values["labels"] = {result.id: result.label for result in results}
    values["pictures"] = [row, *results][:_MOST_PICTURES]
    values["frames"] = max(int(row.frames or 1), 1)
    return visit.page("object", Subject.of(row), deliveries=deliveries, **values)


def frame(visit: Visit) -> Response:
    row = visit.named_object()
    if not (seen := _seen(visit.token, row.id)):  # once for each object, and not for each frame
        visit.audit(Event.VIEWED, Subject.of(row), page="image", object=row.id)
        seen.append(True)
    with visit.reading() as connection:
        source = catalog.source_or_itself(connection, row)
    index = (visit.number("frame") or 1) - 1
    picture = visit.site.apart(frames.picture, visit.store.files, row.file, source.file, index)
    return Response(picture, media_type="image/png")


@lru_cache(maxsize=256)
def _seen(token: str, object_id: int) -> list[bool]:
    return []
