"""Commands must be written and read as pynetdicom writes and reads them."""

import random
from io import BytesIO

import pytest
from pynetdicom import dimse_messages, dimse_primitives
from pynetdicom.dsutils import encode
from pynetdicom.pdu_primitives import P_DATA

from scintra.dimse.commands import encode_command, read_store_command

NM = "1.2.840.10008.5.1.4.1.1.20"
REQUEST = {"MessageID": 7, "AffectedSOPClassUID": NM}
RESPONSE = REQUEST | {"MessageIDBeingRespondedTo": 7, "Status": 0}
INSTANCE = {"AffectedSOPInstanceUID": "1.2.3"}
MOVED = {"MoveOriginatorApplicationEntityTitle": "VIEWER1", "MoveOriginatorMessageID": 0}
COUNTS = {"NumberOfRemainingSuboperations": 0, "NumberOfFailedSuboperations": 2}
REQUESTED = {"MessageID": 1, "RequestedSOPClassUID": NM, "RequestedSOPInstanceUID": "1.2"}
MESSAGES = [
    ("C_STORE_RQ", REQUEST | INSTANCE),
    ("C_STORE_RQ", REQUEST | INSTANCE | MOVED),
    ("C_STORE_RSP", RESPONSE | INSTANCE),
    ("C_STORE_RSP", RESPONSE | INSTANCE | {"Status": 0xA700, "ErrorComment": "no room"}),
    *((f"{name}_RQ", REQUEST) for name in ("C_ECHO", "C_FIND", "C_GET", "N_CREATE")),
    ("C_MOVE_RQ", REQUEST | {"MoveDestination": "SCINTRA"}),
    *((f"{name}_RSP", RESPONSE) for name in ("C_ECHO", "C_FIND", "N_GET", "N_SET", "N_DELETE")),
    *((f"{name}_RSP", RESPONSE | COUNTS) for name in ("C_GET", "C_MOVE")),
    ("C_CANCEL_RQ", {"MessageIDBeingRespondedTo": 7}),
    ("N_ACTION_RQ", REQUESTED | {"ActionTypeID": 1}),
    ("N_ACTION_RSP", RESPONSE | INSTANCE),
    ("N_EVENT_REPORT_RQ", REQUEST | INSTANCE | {"EventTypeID": 2}),
    ("N_EVENT_REPORT_RSP", RESPONSE | INSTANCE | {"EventTypeID": 2}),
]


def primitive_of(name, parameters):
    primitive = getattr(dimse_primitives, name.rpartition("_")[0])()
    for keyword, value in parameters.items():
        setattr(primitive, keyword, value)
    if name == "C_STORE_RQ":
        primitive.DataSet = BytesIO(bytes(2))
    return primitive


def parameters_of(primitive):
    return {name: value for name, value in vars(primitive).items() if "dataset" not in name}


def read_by_pynetdicom(data):
    message, part = dimse_messages.DIMSEMessage(), P_DATA()
    part.presentation_data_value_list.append((None, b"\3" + data))
    is_whole = message.decode_msg(part)
    primitive = message.message_to_primitive()
    del primitive._context_id
    return type(primitive), parameters_of(primitive), is_whole


@pytest.mark.parametrize(("name", "parameters"), MESSAGES)
def test_a_command_has_the_bytes_that_pynetdicom_gives_it(name, parameters):
    primitive, message = primitive_of(name, parameters), getattr(dimse_messages, name)()
    message.primitive_to_message(primitive)
    written = encode_command(primitive, has_dataset=name == "C_STORE_RQ")
    assert written == encode(message.command_set, True, True)


@pytest.mark.parametrize(("name", "parameters"), MESSAGES[:3])
def test_a_store_command_is_read_as_pynetdicom_reads_it_or_is_left_to_it(name, parameters):
    usual = encode_command(primitive_of(name, parameters), has_dataset=name == "C_STORE_RQ")
    assert read_store_command(usual)
    rng, commands = random.Random(0), [usual]
    for _ in range(500):
        at = rng.randrange(len(usual))
        new = bytes(rng.choices(b"\0\1\2\x80 .9A\\", k=rng.randrange(3)))
        commands.append(usual[:at] + new + usual[at + 1 :])
    for data in commands:
        try:
            primitive = read_store_command(data)
        except ValueError as error:
            with pytest.raises(ValueError, match=str(error)):
                read_by_pynetdicom(data)
        else:
            found = primitive and (type(primitive), parameters_of(primitive), not primitive.DataSet)
            assert not found or found == read_by_pynetdicom(data)
