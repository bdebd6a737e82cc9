"""`scintra purge`"""

from collections import Counter
from typing import Annotated

import typer

from scintra.cli.opening import opened
from scintra.cli.options import ConfigFile
from scintra.cli.output import print_table, say
from scintra.errors import ScintraError, UsageError
from scintra.system.user import user_name
from scintra.system.words import counted


def purge(
    config_file: ConfigFile = None,
    patient: Annotated[str, typer.Option(metavar="ID", help="A whole patient ID.")] = "",
    study: Annotated[str, typer.Option(metavar="UID", help="A Study Instance UID.")] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask for confirmation.")] = False,
) -> None:
    """Erase a patient or a study that was sent by mistake, and all that was made from it."""
    from scintra.store.catalog import deliveries
    from scintra.store.maintenance import purging

    patient, study = patient.strip(), study.strip()
    if not (patient or study):
        raise UsageError("give --patient or --study")
    with opened(config_file) as (_, store):
        with store.engine.connect() as connection:
            rows = purging.concerned(connection, patient, study)
            sent_to = {
                delivery.destination
                for row in rows
                for delivery in deliveries.of_objects(connection, [row.id])
                if delivery.state == "delivered"
            }
        if not rows:
            raise ScintraError("the node holds no such patient or study")
        studies = Counter(
            (r.patient_name, r.patient_id, r.study_date, r.study_description, r.study_uid)
            for r in rows
        )
        headings = ("Patient", "ID", "Date", "Study", "UID", "Objects")
        print_table(headings, ((*key, count) for key, count in studies.items()))
        say()
        if promised := sum(row.committed for row in rows):
            say(f"The node has committed to {promised} of them, so their sender may have no copy.")
        if not yes:
            typer.confirm(f"Erase {counted(len(rows), 'object')} for good?", abort=True)
        say(f"Erased {counted(purging.purge(store, user_name(), patient, study), 'object')}.")
    say("The audit trail keeps its records of them, with the patient's name and ID.")
    if sent_to:
        say(f"What was delivered to {', '.join(sorted(sent_to))} must be removed there.")
