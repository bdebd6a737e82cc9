"""Serve C-STORE: give each object to intake, and answer with the matching DIMSE status."""

from scintra.config.callers import Caller
from scintra.dimse.exchange import CANNOT_UNDERSTAND, OUT_OF_RESOURCES, SUCCESS, Exchange
from scintra.dimse.tuning import take_spool
from scintra.intake.errors import TryAgainLaterError, UnacceptableObjectError
from scintra.intake.origin import Origin
from scintra.intake.receive import Intake
from scintra.store.files.new_file import NewFile


def origin_of(caller: Caller) -> Origin:
    return Origin(caller.calling_ae, caller.called_ae, caller.address, caller.peers)


def serve_store(intake: Intake, caller: Caller, exchange: Exchange) -> None:
    file = take_spool(exchange.assoc)
    if not isinstance(file, NewFile):
        exchange.answer(CANNOT_UNDERSTAND, comment="the request had no dataset")
        return
    try:
        receipt = intake.receive(file, origin_of(caller))
    except UnacceptableObjectError as error:
        exchange.answer(CANNOT_UNDERSTAND, comment=str(error))
    except TryAgainLaterError as error:
        exchange.answer(OUT_OF_RESOURCES, comment=str(error))
    else:
        exchange.answer(SUCCESS)
        intake.announce(receipt)
