"""A request that the node is serving, and the way to send its responses."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

from pydicom import Dataset
from pydicom.filereader import read_dataset
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from scintra.dicom.io import syntaxes
from scintra.dicom.io.encoding import encode
from scintra.dicom.io.parse_limits import within_limits
from scintra.dimse import tuning

SUCCESS = 0x0000
PROCESSING_FAILURE = 0x0110
INVALID_ARGUMENT = 0x0115
NOT_AUTHORISED = 0x0124
OUT_OF_RESOURCES = 0xA700
IDENTIFIER_MISMATCH = 0xA900
SOME_FAILED = 0xB000
CANNOT_UNDERSTAND = 0xC000
CANCELLED = 0xFE00
PENDING = 0xFF00


class Exchange:
    def __init__(self, assoc: Association, request: Any, context: PresentationContext) -> None:
        self.assoc, self.request = assoc, request
        self.sop_class = str(context.abstract_syntax)
        self.syntax = str(context.transfer_syntax[0])
        self._context_id = context.context_id or 0
        self._response = response = type(request)()
        response.MessageIDBeingRespondedTo = request.MessageID
        for part in ("SOPClassUID", "SOPInstanceUID"):
            named = getattr(request, f"Requested{part}", None)
            if uid := named or getattr(request, f"Affected{part}", None):
                setattr(response, f"Affected{part}", uid)

    @property
    def is_disconnected(self) -> bool:
        """A peer that has only asked for a release is still connected, and gets every response."""
        return not tuning.can_answer(self.assoc)

    @property
    def is_cancelled(self) -> bool:
        return self.request.MessageID in self.assoc.dimse.cancel_req

    def read(self, encoded: BytesIO | None) -> Dataset:
        with within_limits(BytesIO(encoded.getvalue() if encoded else b"")) as data:
            return read_dataset(data, self.syntax == syntaxes.IMPLICIT, True)

    def answer(
        self,
        status: int,
        dataset: Dataset | None = None,
        comment: str = "",
        fields: Mapping[str, int | None] | None = None,
    ) -> None:
        self._response.Status = status
        for keyword, value in (fields or {}).items():
            setattr(self._response, keyword, value)
        if comment:
            plain = comment.encode("ascii", "replace").decode().replace("\\", "/")
            self._response.ErrorComment = plain[:64]
        data = None if dataset is None else encoded_for(self.syntax, dataset)
        tuning.send_response(self.assoc, self._context_id, self._response, data)


def encoded_for(syntax: str, dataset: Dataset) -> bytes:
    return b"".join(encode(dataset, implicit=syntax == syntaxes.IMPLICIT))
