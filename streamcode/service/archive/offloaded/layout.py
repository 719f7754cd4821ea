"""An archive's files: its manifest, and each partition's segments and index.

The index says which segments exist. A change writes the next version of it, which only one writer can create,
so a writer may be killed or raced at any point. It is Delta Lake's commit protocol, with whole snapshots.
"""

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Annotated, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from streamcode.errors import DamagedError, OptionError
from streamcode.service.archive.decoding import Stored
from streamcode.service.archive.offloaded.stores import Store
from streamcode.service.frame_keys import Gap, NewGeneration

FORMAT = 1
MAX_NAMES = 2000  # of series in an index
MAX_COLUMNS = 256  # of a segment in an index
MANIFEST = "archive.json"
_MAGIC = b"\x89SCA\x01"
_INDEX_NAME = re.compile(r"([0-9]{12})\.json")
_VERSION = re.compile(r"\.?(?:[0-9]{20}-)?([0-9]{12})[-.]")  # in the name of any file, or of its draft

Kind = TypeVar("Kind")
Columns = tuple[tuple[str, Annotated[int, msgspec.Meta(ge=0, le=255)]], ...]  # of a table: names and sorts


class ConflictError(Exception):
    """Another writer has changed the index since it was read."""


class Manifest(Struct):
    format: int
    topic: str = ""
    id: str = ""  # tells the archives of topics with one name apart
    partitions: int = 0


class SegmentFile(Struct, frozen=True, omit_defaults=True):
    """A segment in the index. It holds the frames at offsets from `start` up to `end` of their topic."""

    name: str
    start: int
    end: int
    bytes: int
    records: int
    offsets: tuple[int, int] | None  # the least and the greatest in the input
    times: tuple[int, int] | None  # in ms; None if any cannot be known
    senders: bool = False
    rewritten: bool = False
    columns: Columns | UnsetType | None = UNSET  # in a file, unset if they are those of the segment before


class NotedGap(Struct, frozen=True):
    offset: int
    gap: Gap


class NotedGeneration(Struct, frozen=True):
    offset: int
    note: NewGeneration


class Fault(Struct, frozen=True):
    offset: int
    cause: str


class Erasure(Struct, frozen=True):
    series: tuple[str, ...]
    time: str
    records: int


class Index(Struct, frozen=True):
    """A partition's segments, up to the offset `end`, and all that a reader must be told without them."""

    end: int = 0
    last: tuple[int, str] | None = None  # the offset and the digest of the last record that was read
    segments: tuple[SegmentFile, ...] = ()
    series: tuple[str, ...] | None = ()  # all in the segments; None if they are many, or not known
    gaps: tuple[NotedGap, ...] = ()
    generations: tuple[NotedGeneration, ...] = ()
    lost: tuple[int, int] = (0, 0)  # a keyframe's offset, and its count of the offsets in gaps before it
    faults: tuple[Fault, ...] = ()
    erasures: tuple[Erasure, ...] = ()


class _IndexFile(Struct):
    digest: str
    index: msgspec.Raw


def digest(data: bytes | None) -> str:
    return xxh3_64_hexdigest(data or b"")


def _parse(data: bytes, kind: type[Kind], name: str) -> Kind:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedError(f"{name} is damaged: {error}") from None


def read_manifest(store: Store, location: str) -> Manifest:
    try:
        manifest = _parse(store.read(MANIFEST), Manifest, f"{MANIFEST} in {location}")
    except (FileNotFoundError, NotADirectoryError):
        raise OptionError(f"{location!r} is no archive that `offload` wrote: it has no {MANIFEST}") from None
    if manifest.format != FORMAT:
        raise DamagedError(f"{location} is in format {manifest.format}, which needs a later streamcode")
    return manifest


def prepare_archive(store: Store, location: str, topic: str, partitions: int) -> None:
    """Make an archive, or give it more partitions. Each has an index before the manifest counts it."""
    try:
        manifest = read_manifest(store, location)
    except OptionError:
        with suppress(FileExistsError):
            store.write(
                MANIFEST, msgspec.json.encode(Manifest(FORMAT, topic, secrets.token_hex(8))), replace=False
            )
        manifest = read_manifest(store, location)
    if manifest.topic != topic:
        raise OptionError(f"{location} holds the frames of {manifest.topic!r}; name another place")
    with suppress(FileExistsError):  # as it must be, or two writers could both commit one version
        store.write(MANIFEST, msgspec.json.encode(manifest), replace=False)
        raise OptionError(
            f"the server of {location} ignores conditional writes, so an archive is not safe there"
        )
    for number in range(manifest.partitions, partitions):
        with suppress(ConflictError):
            Partition(store, number).commit(Index())
    if partitions > manifest.partitions:
        store.write(MANIFEST, msgspec.json.encode(replace(manifest, partitions=partitions)))


class Partition:
    """One partition of an archive, as of one `version` of its `index`."""

    def __init__(self, store: Store, number: int) -> None:
        self._store, self.number = store, number
        self._segments, self._indexes = f"{number}/segments", f"{number}/index"
        self.version, self.index = 0, Index()

    def load(self) -> "Partition":
        """Catch up with the latest version."""
        missing = None
        while (version := self._latest()) and version != missing:
            path = f"{self._indexes}/{version:012}.json"
            try:
                file = _parse(self._store.read(path), _IndexFile, path)
            except FileNotFoundError:  # a later one has just replaced it
                missing = version
                continue
            if digest(bytes(file.index)) != file.digest:
                raise DamagedError(f"{path} is damaged: it fails its check")
            self.version, self.index = version, _expanded(_parse(bytes(file.index), Index, path))
            return self
        raise DamagedError(f"the index of partition {self.number} is missing")

    def commit(self, index: Index) -> None:
        """Make `index` the next version, and delete the segments that it drops. Raises ConflictError."""
        version, text = self.version + 1, msgspec.json.encode(_abridged(index))
        data = msgspec.json.encode(_IndexFile(digest(text), msgspec.Raw(text)))
        try:
            self._store.write(f"{self._indexes}/{version:012}.json", data, replace=False)
        except (FileExistsError, FileNotFoundError):  # the second if another writer has swept up the draft
            raise ConflictError from None
        if self._latest() != version:  # its name was free only because that version is long gone
            raise ConflictError
        dropped = {each.name for each in self.index.segments} - {each.name for each in index.segments}
        self.version, self.index = version, index
        for name in dropped:
            self._store.delete(f"{self._segments}/{name}")
        self._store.delete(f"{self._indexes}/{version - 1:012}.json")

    def sweep(self) -> None:
        """Delete what killed or beaten writers left. A file made for a later version may yet be committed."""
        kept = {f"{self.version:012}.json", *(each.name for each in self.index.segments)}
        for folder in (self._segments, self._indexes):
            for name in self._store.names(folder):
                if name not in kept and (found := _VERSION.match(name)) and int(found[1]) <= self.version:
                    self._store.delete(f"{folder}/{name}")

    def put(self, frames: Sequence[Stored]) -> tuple[str, int]:
        """Write a segment for the next version, and return its name and size."""
        steps = _steps([frame.offset for frame in frames])
        entries = [
            (step, *frame[1:3], frame.erased and _steps(frame.erased))
            for step, frame in zip(steps, frames, strict=True)
        ]
        data = _MAGIC + msgspec.msgpack.encode(entries)
        name = f"{frames[0].offset:020}-{self.version + 1:012}-{digest(data)}.segment"
        try:
            self._store.write(f"{self._segments}/{name}", data)
        except FileNotFoundError:
            raise ConflictError from None
        return name, len(data)

    def get(self, segment: SegmentFile) -> list[Stored]:
        """Read a segment, or the one that has replaced it since the index was read."""
        path = f"{self._segments}/{segment.name}"
        try:
            data = self._store.read(path)
        except FileNotFoundError:
            for later in Partition(self._store, self.number).load().index.segments:
                if later.start == segment.start and later != segment:
                    return [frame for frame in self.get(later) if frame.offset < segment.end]
            raise DamagedError(f"{path} is missing") from None
        if not (data.startswith(_MAGIC) and segment.name.endswith(f"-{digest(data)}.segment")):
            raise DamagedError(f"{path} is damaged: it fails its check")
        try:
            entries = msgspec.msgpack.decode(data[len(_MAGIC) :], type=_ENTRIES)
        except msgspec.DecodeError as error:
            raise DamagedError(f"{path} is damaged: {error}") from None
        offsets = accumulate(entry[0] for entry in entries)
        return [
            Stored(offset, key, value, erased and list(accumulate(erased)))
            for offset, (_, key, value, erased) in zip(offsets, entries, strict=True)
        ]

    def _latest(self) -> int:
        found = map(_INDEX_NAME.fullmatch, self._store.names(self._indexes))
        return max((int(each[1]) for each in found if each), default=0)


_ENTRIES = list[tuple[int, bytes | None, bytes | None, list[int] | None]]


def _abridged(index: Index) -> Index:
    before = [None, *(each.columns for each in index.segments)]
    segments = (
        replace(each, columns=UNSET) if each.columns == columns else each
        for each, columns in zip(index.segments, before, strict=False)
    )
    return replace(index, segments=tuple(segments))


def _expanded(index: Index) -> Index:
    segments: list[SegmentFile] = []
    for each in index.segments:
        before = segments[-1].columns if segments else None
        segments.append(replace(each, columns=before) if each.columns is UNSET else each)
    return replace(index, segments=tuple(segments))


def _steps(numbers: Sequence[int]) -> list[int]:
    return [number - before for before, number in pairwise([0, *numbers])]
