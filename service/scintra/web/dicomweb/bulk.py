"""The parts of an answer that holds frames or bulk data."""

import re
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scintra.dicom.io import syntaxes
from scintra.dicom.io.attributes import element
from scintra.dicom.io.encoding import Chunk
from scintra.dicom.io.frame_bytes import NativeFrames
from scintra.dicom.io.frame_reader import CompressedFrames
from scintra.dicom.io.json_model import PIXEL_TAGS, AttributePath, bulk_data
from scintra.dicom.io.reading import DicomObject
from scintra.dicom.io.spool import in_pieces
from scintra.store.catalog.rows import ObjectRow
from scintra.system.files import read_chunks
from scintra.web.dicomweb.call import Call, HttpError
from scintra.web.dicomweb.negotiation import FRAME_TYPES, OCTET_STREAM, pixel_syntax
from scintra.web.dicomweb.opening import Decompressor

_PIXEL_DATA = PIXEL_TAGS[0]
_ITEM_START = b"\xfe\xff\x00\xe0"


class OutgoingPart(NamedTuple):
    media_type: str
    syntax: str
    size: int
    location: str
    chunks: Iterable[Chunk]


Parts = Generator[OutgoingPart]


def instance_url(call: Call, row: ObjectRow) -> str:
    return call.url(row.study_uid, row.series_uid, row.sop_uid)


def bulk_data_url(instance: str, path: AttributePath) -> str:
    steps = (str(step) if at % 2 else f"{step:08X}" for at, step in enumerate(path))
    return f"{instance}/bulkdata/{'/'.join(steps)}"


def frame_indexes(numbers: str) -> list[int]:
    """From a list of frame numbers, which count from 1."""
    written = [number.strip() for number in numbers.split(",")]
    if not all(re.fullmatch("0*[1-9][0-9]{0,8}", number) for number in written):
        raise HttpError(400, "frames are a list of numbers from 1, such as 1,2,5")
    indexes = [int(number) - 1 for number in written]
    if len(set(indexes)) < len(indexes):
        raise HttpError(400, "a frame's number may be in the list only once")
    return indexes


@dataclass(frozen=True)
class BulkParts:
    """Of one object. Read each part's chunks before asking for the next part."""

    call: Call
    row: ObjectRow
    source: DicomObject
    decompressor: Decompressor

    def frames(self, indexes: Sequence[int]) -> Parts:
        source, url = self.source, f"{instance_url(self.call, self.row)}/frames"
        is_compressed = _is_compressed(source)
        syntax = self._syntax(is_compressed)
        frames = CompressedFrames(source) if is_compressed else NativeFrames(source)
        if max(indexes) >= frames.count:
            raise HttpError(404, f"there is no such frame; the object has {frames.count}")
        if is_compressed and syntax == syntaxes.EXPLICIT:
            peer = self.call.caller.name
            with self.decompressor.frames(peer, self.row, (_PIXEL_DATA,), indexes) as (file, size):
                for index in indexes:
                    yield _part(syntax, f"{url}/{index + 1}", file.read(size))
        else:
            for index in indexes:
                yield _part(syntax, f"{url}/{index + 1}", frames.encoded(index))

    def attributes(self, wanted: str | None) -> Parts:
        """The bulk data that `wanted`, the end of its address, names; or else all of it."""
        instance = instance_url(self.call, self.row)
        for path, dataset in bulk_data(self.source.dataset):
            url, holder = bulk_data_url(instance, path), DicomObject(dataset, self.source.syntax)
            if wanted and url != f"{instance}/bulkdata/{wanted.upper()}":
                continue
            if path[-1] == _PIXEL_DATA and _is_compressed(holder):
                yield from self._compressed_pixels(holder, path, url)
            elif found := element(dataset, path[-1]):
                yield _part(self._syntax(is_compressed=False), url, found.value or b"")

    def _compressed_pixels(self, holder: DicomObject, path: AttributePath, url: str) -> Parts:
        """A part for each compressed frame, or one part with all frames decompressed."""
        syntax, frames = self._syntax(is_compressed=True), CompressedFrames(holder)
        indexes = range(frames.count)
        if syntax != syntaxes.EXPLICIT:
            yield from (_part(syntax, url, frames.encoded(index)) for index in indexes)
            return
        with self.decompressor.frames(self.call.caller.name, self.row, path, indexes) as (
            file,
            size,
        ):
            yield OutgoingPart(OCTET_STREAM, syntax, size * len(indexes), url, read_chunks(file))

    def _syntax(self, is_compressed: bool) -> str:
        stored = self.source.syntax if is_compressed else syntaxes.EXPLICIT
        if syntax := pixel_syntax(self.call.accepted, stored):
            return syntax
        offered = " or ".join(filter(None, (OCTET_STREAM, FRAME_TYPES.get(stored))))
        raise HttpError(406, f"this can only be sent as multipart/related, with the type {offered}")


def _is_compressed(holder: DicomObject) -> bool:
    """An icon may be uncompressed in an object that is compressed."""
    found = element(holder.dataset, _PIXEL_DATA)
    value = found.value if found else None
    return holder.syntax not in syntaxes.NATIVE and (value or b"")[:4] == _ITEM_START


def _part(syntax: str, url: str, data: Chunk) -> OutgoingPart:
    media_type = FRAME_TYPES.get(syntax, OCTET_STREAM)
    return OutgoingPart(media_type, syntax, len(data), url, in_pieces([data]))
