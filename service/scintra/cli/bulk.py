"""The options with which an action takes a series, a study or all that match a filter."""

import inspect
from collections.abc import Callable
from datetime import date
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scintra.cli.opening import administrator
from scintra.cli.output import print_error, print_table, say
from scintra.errors import UsageError
from scintra.system.words import counted

if TYPE_CHECKING:
    from scintra.routing.bulk import Preview

_MOST_LISTED = 20


def _text(metavar: str, meaning: str) -> Any:
    return Annotated[str | None, typer.Option(metavar=metavar, help=meaning)], None


def _flag(name: str, meaning: str) -> Any:
    return Annotated[bool, typer.Option(name, help=meaning)], False


_FILTERS = {
    "series": _text("UID", "All of this series."),
    "study": _text("UID", "All of this study."),
    "patient": _text("ID", "All with this whole patient ID."),
    "state": _text("STATE", "All in this state, such as failed or refused."),
    "sender": _text("NAME", "All from this peer, or this calling AE title."),
    "called_ae": _text("TITLE", "All that were sent to this AE title."),
    "since": _text("YYYY-MM-DD", "All that arrived on this day or later."),
    "until": _text("YYYY-MM-DD", "All that arrived on this day or earlier."),
    "all_": _flag("--all", "All that this command can act on."),
}
_OPTIONS = _FILTERS | {
    "yes": _flag("--yes", "With a filter: don't ask for confirmation."),
    "dry_run": _flag("--dry-run", "With a filter: only say what would happen."),
}


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command. With a filter, the command's own function is not called."""

    @wraps(command)
    def run(**given: Any) -> None:
        options = {name: given.pop(name) for name in _OPTIONS}
        if any(options[name] not in (None, False) for name in _FILTERS):
            _act(command.__name__, given | options)
        elif options["dry_run"]:
            raise UsageError("--dry-run needs a filter, such as --study or --all")
        else:
            command(**given)

    own = inspect.signature(command)
    added = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in _OPTIONS.items()
    )
    run.__signature__ = own.replace(parameters=[*own.parameters.values(), *added])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {n: o[0] for n, o in _OPTIONS.items()}
    return run


def _act(verb: str, given: dict[str, Any]) -> None:
    from scintra.routing.bulk import Request, Verb
    from scintra.store.catalog.selection import Filter, read_day

    if given.get("objects") or given.get("number") or given.get("replace"):
        raise UsageError("a filter can't be used with objects' numbers, or with --replace")
    words = {name: value.strip() for name, value in given.items() if isinstance(value, str)}
    if blank := [name for name, value in words.items() if not value]:
        raise UsageError(f"--{blank[0].replace('_', '-')} is empty, so nothing was changed")

    def day(name: str) -> date | None:
        return read_day(words.get(name, ""))

    wanted = Filter(
        study_uid=words.get("study", ""),
        series_uid=words.get("series"),
        patient_id=words.get("patient", ""),
        sender=words.get("sender", ""),
        called_ae=words.get("called_ae", ""),
        since=day("since"),
        until=day("until"),
        destination=words.get("destination", ""),
    )
    states = tuple(words.get("state", "").lower().replace(",", " ").split())
    if given.get("cancelled"):
        states = (*(states or ["failed"]), "cancelled")
    request = Request(Verb(verb), wanted, states, keep=given.get("keep"))
    with administrator(given["config_file"]) as admin:
        preview, ticket = admin.preview(request)
        if not any(preview.counts):
            say(f"Nothing that `{verb}` can act on matches, so nothing was changed.")
            return
        _show(preview)
        if given["dry_run"]:
            return
        if not given["yes"]:
            typer.confirm("Go ahead?", abort=True)
        outcome, _ = admin.confirm(request, preview.consent, ticket)
        say(f"Done for {outcome.counts}.")
        if verb not in (Verb.CANCEL, Verb.DISMISS) and not admin.store.node_is_running():
            say("The node is not running; it will work on them when it starts.")
    for line in outcome.skipped:
        print_error(f"skipped {line}")
    raise typer.Exit(bool(outcome.skipped))


def _show(preview: Preview) -> None:
    studies = preview.studies
    rows = (
        (match.patient_name, match.patient_id, match.study_date, match.study_uid, count)
        for match, count in studies[:_MOST_LISTED]
    )
    print_table(("Patient", "ID", "Date", "Study", "Matches"), rows)
    if more := len(studies[_MOST_LISTED:]):
        say(f"And {counted(more, 'other study', 'other studies')}.")
    say()
    for found in preview.replacements.values():
        for new, old, destination in found:
            say(
                f"At {destination}, object {new.id} ({new.patient_name}, ID {new.patient_id}) will "
                f"replace object {old.id} ({old.patient_name}, ID {old.patient_id})."
            )
    say(preview.effect)
