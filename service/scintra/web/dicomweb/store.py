"""Serve STOW-RS (PS3.18 10.5): write each part to a file, give it to intake, and list outcomes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from scintra import limits
from scintra.dicom.io import syntaxes
from scintra.dicom.io.attributes import text
from scintra.dicom.io.file_meta import IncomingFile, declares_too_much, read_file_meta
from scintra.dicom.io.json_model import JsonObject, json_of_values
from scintra.dicom.io.multipart import DICOM, MULTIPART, MediaType, MultipartError, Part, read_parts
from scintra.dimse.contexts import is_storage
from scintra.dimse.scp.storage import origin_of
from scintra.errors import UnreadableError
from scintra.intake.errors import TryAgainLaterError, UnacceptableObjectError
from scintra.intake.receive import Intake, Receipt
from scintra.store.files.new_file import NewFile
from scintra.web.dicomweb.answers import Answers
from scintra.web.dicomweb.call import TRY_LATER, Call, HttpError
from scintra.web.dicomweb.connection import CallerGoneError

# Failure Reasons (PS3.18 I.2.2).
_PROCESSING_FAILURE, _CLASS_NOT_SUPPORTED, _SYNTAX_NOT_SUPPORTED = 0x0110, 0x0122, 0xC122
_OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0xA700, 0xC000

# Objects wait for the end of the message, so that a damaged message stores nothing. A long message
# is stored in groups, or its sender would wait too long for the answer.
_MOST_WAITING = 200
_MOST_WAITING_BYTES = 2 * 1024**3
_MOST_PARTS = 100_000
_MOST_FAILURES = 1000
_MOST_REQUEST_BYTES = 16 * 1024**3

_SYNCING = ThreadPoolExecutor(8, "syncing uploads")  # if all are busy, an upload syncs by itself


@dataclass(frozen=True)
class _Failure:
    code: int
    reason: str
    sop_class: str = ""
    sop_uid: str = ""

    def as_item(self) -> JsonObject:
        values = {"FailureReason": str(self.code), "ErrorComment": self.reason[:64]}
        if self.sop_uid:
            values["ReferencedSOPClassUID"] = self.sop_class
            values["ReferencedSOPInstanceUID"] = self.sop_uid
        return json_of_values(values)


def serve_store(intake: Intake, call: Call) -> None:
    upload = _Upload(intake, call)
    try:
        upload.receive()
    finally:
        upload.discard_waiting()
    upload.answer()


class _Upload:
    def __init__(self, intake: Intake, call: Call) -> None:
        self._intake, self._call, self._origin = intake, call, origin_of(call.caller)
        self._answers = Answers(call)
        self._waiting: list[tuple[IncomingFile, NewFile]] = []
        self._waiting_bytes = 0
        self._size = _size(call.connection.request.headers.get("content-length"))
        self._stored: list[JsonObject] = []
        self._studies: set[str] = set()
        self._failures: list[_Failure] = []

    def receive(self) -> None:
        try:
            self._receive_parts()
        except (MultipartError, CallerGoneError, HttpError) as error:
            reason = f"the upload was refused: {error}"
            status = 408 if isinstance(error, CallerGoneError) else getattr(error, "status", 400)
            lost = [(incoming.sop_class, incoming.sop_uid) for incoming, _ in self._waiting]
            self.discard_waiting()
            self._intake.audit_refusal(self._origin, reason)
            if not self._stored:
                raise HttpError(status, f"{reason}; nothing was stored") from None
            self._failures.append(_Failure(_CANNOT_UNDERSTAND, str(error)))
            advice = "the upload broke off before it was stored; send it again"
            self._failures += (_Failure(_PROCESSING_FAILURE, advice, *uids) for uids in lost)

    def discard_waiting(self) -> None:
        while self._waiting:
            self._waiting.pop()[1].discard()

    def answer(self) -> None:
        """The Store Instances Response Module (PS3.18 I.1)."""
        sequences = {
            "ReferencedSOPSequence": self._stored,
            "FailedSOPSequence": [one.as_item() for one in self._failures if one.sop_uid],
            "OtherFailuresSequence": [one.as_item() for one in self._failures if not one.sop_uid],
        }
        study = self._call.url(*self._studies) if len(self._studies) == 1 else ""
        body = json_of_values({"RetrieveURL": study, **{k: v for k, v in sequences.items() if v}})
        status = self._status()
        self._answers.send_one(status, TRY_LATER if status == 503 else {}, body)

    def _status(self) -> int:
        if self._stored:
            return 202 if self._failures else 200
        codes = {failure.code for failure in self._failures}
        if codes == {_OUT_OF_RESOURCES}:
            return 503
        return 400 if codes == {_CANNOT_UNDERSTAND} else 409

    def _receive_parts(self) -> None:
        connection, count = self._call.connection, 0
        content_type = connection.request.headers.get("content-type", "")
        self._check_request(MediaType.parse(content_type))
        for count, part in enumerate(read_parts(content_type, connection.body()), 1):
            if count > _MOST_PARTS or len(self._failures) >= _MOST_FAILURES:
                limit = f"{_MOST_PARTS:,} parts, or {_MOST_FAILURES:,} that fail"
                raise HttpError(413, f"it is over the limit of {limit}")
            if len(self._waiting) >= _MOST_WAITING or self._waiting_bytes >= _MOST_WAITING_BYTES:
                self._store_waiting()
            self._write(part)
        if not count:
            raise HttpError(400, "it holds no object")
        self._store_waiting()

    def _check_request(self, media_type: MediaType) -> None:
        headers = self._call.connection.request.headers
        if (
            media_type.name != MULTIPART
            or media_type.parameters.get("type", DICOM).lower() != DICOM
        ):
            raise HttpError(415, f'its Content-Type must be {MULTIPART}; type="{DICOM}"')
        if headers.get("content-encoding", "identity").lower() != "identity":
            raise HttpError(415, "it must be sent without a Content-Encoding")
        if self._size > _MOST_REQUEST_BYTES:
            advice = "send fewer objects in each request, or use chunked transfer"
            raise HttpError(413, f"it is {_over(_MOST_REQUEST_BYTES)}; {advice}")

    def _write(self, part: Part) -> None:
        too_large = HttpError(413, f"an object is {_over(limits.OBJECT_BYTES)}")
        if _size(part.headers.get("content-length")) > limits.OBJECT_BYTES:
            raise too_large
        try:
            incoming = read_file_meta(part.chunks)
        except UnreadableError as error:
            self._refuse(_Failure(_CANNOT_UNDERSTAND, str(error)))
            return
        if self._size > limits.OBJECT_BYTES and declares_too_much(incoming):
            raise too_large
        uids, size = (incoming.sop_class, incoming.sop_uid), 0
        if incoming.syntax not in (*syntaxes.LOSSLESS, *syntaxes.LOSSY):
            self._refuse(_Failure(_SYNTAX_NOT_SUPPORTED, "its transfer syntax is unknown", *uids))
            return
        if not is_storage(incoming.sop_class):
            self._refuse(_Failure(_CLASS_NOT_SUPPORTED, "its SOP Class is not for storage", *uids))
            return
        file = self._intake.new_file()
        self._waiting.append((replace(incoming, start=b"", rest=iter(())), file))  # no buffers
        for chunk in incoming.chunks():
            if (size := size + len(chunk)) > limits.OBJECT_BYTES:
                raise too_large
            file.write(chunk)
        self._waiting_bytes += size
        _SYNCING.submit(file.sync)
        with suppress(OSError):  # intake meets the same fault, and records it
            file.end()
        if len(self._waiting) > 1:  # the one before, so that few files are open
            with suppress(OSError):
                self._waiting[-2][1].finish()

    def _store_waiting(self) -> None:
        self._call.check_right()
        self._waiting_bytes = 0
        while self._waiting:
            incoming, file = self._waiting[0]
            uids, is_of_another_study = (incoming.sop_class, incoming.sop_uid), self._is_stray(file)
            del self._waiting[0]  # from here on, it is not discarded with the others
            if is_of_another_study:
                file.discard()
                reason = "it is not of the study that the address names"
                self._refuse(_Failure(_PROCESSING_FAILURE, reason, *uids))
                continue
            try:
                self._accept(self._intake.receive(file, self._origin))
            except UnacceptableObjectError as error:
                self._failures.append(_Failure(_CANNOT_UNDERSTAND, str(error), *uids))
            except TryAgainLaterError as error:
                self._failures.append(_Failure(_OUT_OF_RESOURCES, str(error), *uids))

    def _is_stray(self, file: NewFile) -> bool:
        """Whether it is of another study than the one in the address."""
        if study := self._call.uids.get("StudyInstanceUID"):
            with suppress(UnreadableError, OSError):  # intake refuses it, and says why
                return text(file.read_back().dataset, "StudyInstanceUID") != study
        return False

    def _accept(self, receipt: Receipt) -> None:
        self._intake.announce(receipt)
        stored = receipt.description
        self._studies.add(stored.study_uid)
        values = {
            "ReferencedSOPClassUID": stored.sop_class,
            "ReferencedSOPInstanceUID": stored.sop_uid,
            "RetrieveURL": self._call.url(stored.study_uid, stored.series_uid, stored.sop_uid),
        }
        self._stored.append(json_of_values(values))

    def _refuse(self, failure: _Failure) -> None:
        self._failures.append(failure)
        self._intake.audit_refusal(self._origin, f"an object was refused: {failure.reason}")


def _size(header: str | None) -> float:
    return float(header) if header and header.isdecimal() else 0


def _over(limit: int) -> str:
    return f"over the limit of {limit >> 30} GiB"
