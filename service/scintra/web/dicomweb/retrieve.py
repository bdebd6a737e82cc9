"""Serve WADO-RS (PS3.18 10.4): objects, their metadata, their frames and their bulk data."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from scintra.dicom.io import syntaxes
from scintra.dicom.io.conversion import can_be_sent_as_stored, file_chunks
from scintra.dicom.io.json_model import JsonObject, JsonOfSeries, json_of_values
from scintra.dicom.io.multipart import DICOM, MultipartWriter
from scintra.dicom.io.reading import DicomObject
from scintra.dicom.io.spool import in_pieces
from scintra.errors import DamagedFileError, RefusedError
from scintra.node import Node
from scintra.query.keys import STUDY_ROOT_LEVELS, Query
from scintra.query.retrieval import Retrieval, RetrievalProgress
from scintra.query.selection import select_objects
from scintra.store.catalog.rows import ObjectRow
from scintra.store.files.digests import StoredFile
from scintra.system.logs import describe_fault
from scintra.web.dicomweb.answers import Answers
from scintra.web.dicomweb.bulk import (
    BulkParts,
    OutgoingPart,
    Parts,
    bulk_data_url,
    frame_indexes,
    instance_url,
)
from scintra.web.dicomweb.call import Call, HttpError
from scintra.web.dicomweb.negotiation import object_syntaxes, prefers_single_part
from scintra.web.dicomweb.opening import Decompressor, read_checked
from scintra.web.dicomweb.parameters import read_parameters

_NO_SYNTAX = f'accept multipart/related; type="{DICOM}"; transfer-syntax=* to get what is stored'


class RetrieveService:
    def __init__(self, node: Node) -> None:
        self._node, self._decompressor = node, Decompressor(node.store)

    def close(self) -> None:
        self._decompressor.close()

    def instances(self, call: Call) -> None:
        peer = self._node.config.peers[call.caller.name]
        with self._retrieving(call) as progress:
            rows, accepted = progress.objects, call.accepted
            is_one = "SOPInstanceUID" in call.uids and len(rows) == 1
            is_single = is_one and prefers_single_part(accepted, rows[0].syntax, peer)
            stored = {row.syntax for row in rows}
            choices = {s: object_syntaxes(accepted, s, peer, is_single=is_single) for s in stored}
            if not all(choices.values()):
                raise HttpError(406, f"an object has no form that the caller accepts; {_NO_SYNTAX}")
            if is_single:
                _send_single_part(
                    call, progress, self._file(call, rows[0], choices[rows[0].syntax])
                )
                return
            is_as_stored = all(choices[syntax][0] == syntax for syntax in stored) and all(
                can_be_sent_as_stored(row.size) for row in rows
            )
            size = _size_as_stored(call, rows) if is_as_stored else None
            _send_parts(call, progress, lambda r: self._file(call, r, choices[r.syntax]), size)

    def metadata(self, call: Call) -> None:
        with self._retrieving(call) as progress:
            Answers(call).send_each({}, self._each_metadata(call, progress))

    def frames(self, call: Call) -> None:
        with self._retrieving(call) as progress:
            indexes = frame_indexes(call.values["frames"])
            _send_parts(call, progress, lambda row: self._bulk(call, row).frames(indexes))

    def bulk_data(self, call: Call) -> None:
        wanted = call.values.get("attribute")
        with self._retrieving(call) as progress:
            _send_parts(call, progress, lambda row: self._bulk(call, row).attributes(wanted))

    @contextmanager
    def _retrieving(self, call: Call) -> Iterator[RetrievalProgress]:
        """Select the objects, and record in the audit trail what becomes of them."""
        retrieval, query = Retrieval(self._node.store, call.caller, "WADO-RS"), Query()
        try:
            query = _query(call)
            selection = select_objects(self._node.config, self._node.store, call.caller, query)
        except RefusedError as error:
            retrieval.record_refusal(query, str(error))
            raise HttpError(409 if query.level else 400, str(error)) from None
        if not selection.objects:
            reason = "the node has no such object that this peer may see"
            retrieval.record_refusal(query, reason)
            raise HttpError(404, reason)
        with retrieval.sending(selection) as progress:
            try:
                yield progress
            except Exception as error:
                if not call.connection.has_started:
                    progress.sent.clear()
                progress.add_failed(progress.still_to_send(), describe_fault(error))
                if isinstance(error, RefusedError):
                    raise HttpError(406, f"an object can't be sent in this form: {error}") from None
                raise

    def _read(self, row: ObjectRow) -> DicomObject:
        return read_checked(self._node.store.files, StoredFile.of(row))

    def _each_metadata(self, call: Call, progress: RetrievalProgress) -> Iterator[JsonObject]:
        series = JsonOfSeries()
        for row in progress.objects:
            call.check_right()
            bulk_uri = partial(bulk_data_url, instance_url(call, row))
            found = series.convert(self._read(row).dataset, bulk_uri)
            found |= json_of_values({"AvailableTransferSyntaxUID": row.syntax})
            yield dict(sorted(found.items()))
            progress.add_sent(row)

    def _bulk(self, call: Call, row: ObjectRow) -> BulkParts:
        return BulkParts(call, row, self._read(row), self._decompressor)

    def _file(self, call: Call, row: ObjectRow, choices: Sequence[str]) -> Parts:
        """In the first syntax that it can be converted to."""
        url = instance_url(call, row)
        for syntax in choices:
            try:
                if (row.syntax, syntax) == (syntaxes.IMPLICIT, syntaxes.EXPLICIT):
                    chunks = file_chunks(self._read(row), syntax)  # no codec, so no worker
                    yield OutgoingPart(DICOM, syntax, sum(map(len, chunks)), url, in_pieces(chunks))
                else:
                    with self._node.content.file(row, syntax, call.caller.name) as file:
                        yield OutgoingPart(DICOM, syntax, file.size, url, file.chunks())
            except RefusedError:
                if syntax == choices[-1]:
                    raise
            else:
                return


def _query(call: Call) -> Query:
    """A patient's ID, name and birth date can choose between patients who share a study UID."""
    asked = read_parameters(call.parameters).keys
    keys = {keyword: values for keyword, values in asked.items() if keyword.startswith("Patient")}
    keys |= {keyword: [uid] for keyword, uid in call.uids.items()}
    return Query.of(STUDY_ROOT_LEVELS[len(call.uids) - 1], keys, keys.__getitem__)


def _size_as_stored(call: Call, rows: Sequence[ObjectRow]) -> int:
    """Of the whole answer. With it, neither side has to copy the bytes into or out of chunks."""
    writer = MultipartWriter(DICOM)
    starts = [writer.start_part(row.syntax, row.size, instance_url(call, row)) for row in rows]
    return sum(map(len, starts)) + sum(row.size for row in rows) + len(writer.end())


def _send_single_part(call: Call, progress: RetrievalProgress, parts: Parts) -> None:
    with closing(parts):
        for part in parts:
            media_type = f"{part.media_type}; transfer-syntax={part.syntax}"
            headers = {"Content-Type": media_type, "Content-Location": part.location}
            call.connection.begin(200, headers, part.size)
            _write_content(call, part)
    progress.add_sent(progress.objects[0])
    call.connection.end()


def _send_parts(
    call: Call,
    progress: RetrievalProgress,
    parts_of: Callable[[ObjectRow], Parts],
    size: int | None = None,
) -> None:
    connection, writer = call.connection, None
    for row in progress.objects:
        call.check_right()
        with closing(parts_of(row)) as parts:
            for part in parts:
                if not writer:
                    writer = MultipartWriter(part.media_type)
                    connection.begin(200, {"Content-Type": writer.content_type}, size)
                start = writer.start_part(part.syntax, part.size, part.location, part.media_type)
                connection.write(start)
                _write_content(call, part)
        progress.add_sent(row)
    if not writer:
        raise HttpError(404, "there is no such bulk data; its addresses are in the metadata")
    connection.write(writer.end())
    connection.end()


def _write_content(call: Call, part: OutgoingPart) -> None:
    room = part.size
    for chunk in part.chunks:
        if (room := room - len(chunk)) < 0:  # or it could fill the answer's length
            raise DamagedFileError("its file has changed since it was stored")
        call.connection.write(chunk)
