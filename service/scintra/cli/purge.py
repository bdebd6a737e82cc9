"""`scintra purge`"""

from collections import Counter
from typing import Annotated

import typer

from scintra.cli.opening import administrator
from scintra.cli.options import ConfigFile
from scintra.cli.output import print_table, say
from scintra.errors import UsageError
from scintra.system.words import counted


def purge(
    config_file: ConfigFile = None,
    patient: Annotated[str, typer.Option(metavar="ID", help="A whole patient ID.")] = "",
    study: Annotated[str, typer.Option(metavar="UID", help="A Study Instance UID.")] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask for confirmation.")] = False,
) -> None:
    """Erase a patient or a study that was sent by mistake, and all that was made from it."""
    patient, study = patient.strip(), study.strip()
    if not (patient or study):
        raise UsageError("give --patient or --study")
    with administrator(config_file) as admin:
        rows, delivered_to = admin.preview_purge(patient, study)
        studies = Counter(
            (r.patient_name, r.patient_id, r.study_date, r.study_description, r.study_uid)
            for r in rows
        )
        headings = ("Patient", "ID", "Date", "Study", "UID", "Objects")
        print_table(headings, ((*key, count) for key, count in studies.items()))
        say()
        if committed := sum(row.committed for row in rows):
            say(f"The node has committed to {committed} of them, so the sender may have no copy.")
        if not yes:
            typer.confirm(f"Erase {counted(len(rows), 'object')} permanently?", abort=True)
        say(f"Erased {counted(admin.purge(patient, study), 'object')}.")
    say("The audit trail keeps its records of them, with the patient's name and ID.")
    if delivered_to:
        say(f"What was delivered to {', '.join(delivered_to)} must be removed there.")
