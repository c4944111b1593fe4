"""SigMF recordings, archives and collections.

The `sigmf` package writes our metadata. It does not read here: it misplaces header bytes and offsets, pairs the wrong
files in an archive, and hashes all the data on opening.
"""

import functools
import gzip
import itertools
import json
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Annotated, Any, NamedTuple

from pydantic import AliasGenerator, BaseModel, ConfigDict, Field, ValidationError

from hil.capture import Annotation, Capture, Segment
from hil.datatypes import Datatype
from hil.stores import ByteRanges, Opener, sha512
from hil.stream import Stream

META, DATA, COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
ARCHIVES: dict[str, Any] = {".sigmf": open, ".sigmf.gz": gzip.open, ".sigmf.xz": lzma.open, ".sigmf.zip": None}
MAX_METADATA_BYTES = 100_000_000
MAX_ARCHIVE_MEMBERS = 10_000
_DESCRIPTIVE = ("author", "description", "extensions", "geolocation", "hw", "license")

Index = Annotated[int, Field(ge=0, lt=2**56)]


class _Entry(BaseModel):
    model_config = ConfigDict(
        alias_generator=AliasGenerator(lambda name: f"core:{name}"), extra="allow", allow_inf_nan=False
    )


class _Global(_Entry):
    datatype: str
    sample_rate: Annotated[float, Field(gt=0)] | None = None
    num_channels: Annotated[int, Field(ge=1, le=4096)] = 1
    offset: Index = 0
    trailing_bytes: Index = 0
    sha512: str | None = None
    dataset: str | None = None
    metadata_only: bool = False
    extensions: Any = None


class _Segment(_Entry):
    sample_start: Index = 0
    header_bytes: Index = 0
    frequency: float | None = None
    datetime: str | None = None
    global_index: Index | None = None


class _Annotation(_Entry):
    sample_start: Index
    sample_count: Index | None = None


class _Metadata(BaseModel):
    header: _Global = Field(alias="global")
    captures: list[_Segment] = []
    annotations: list[_Annotation] = []


class _Member(NamedTuple):
    """A file on disk or inside an archive."""

    opener: Opener
    offset: int
    size: int


def read(path: Path, recording: str | None) -> Capture:
    suffix = next((suffix for suffix in ARCHIVES if path.name.lower().endswith(suffix)), None)
    find: Callable[[str], _Member | None]
    if suffix:
        members = _archive_members(path, suffix)
        names, find = [name for name in members if name.endswith(META) and "/._" not in f"/{name}"], members.get
    else:
        names, find = (
            _listed(path) if path.suffix == COLLECTION else [path.stem + META],
            functools.partial(_on_disk, path.parent),
        )
    stems = {name: PurePosixPath(name).stem for name in names}
    chosen = [name for name in names if recording in (None, stems[name], name.removesuffix(META))]
    if len(chosen) != 1:
        listed = ", ".join(name.removesuffix(META) for name in names[:20]) or "none"
        raise ValueError(f"{path} holds these recordings: {listed}; choose one with --recording")
    if (meta := find(chosen[0])) is None:
        raise ValueError(f"{path.with_name(chosen[0])} is missing; without it, give the samples' type with --format")
    metadata = _parse(path, meta)

    dataset = metadata.header.dataset or stems[chosen[0]] + DATA
    if "/" in dataset or "\\" in dataset:
        raise ValueError(f"{path}: core:dataset must name a file in the same folder; got {dataset!r}")
    if (data := find(chosen[0].removesuffix(PurePosixPath(chosen[0]).name) + dataset)) is None:
        raise ValueError(
            f"{path} is metadata only"
            if metadata.header.metadata_only
            else f"{path}: its samples, {dataset}, are missing"
        )
    return _capture(path, metadata, data)


def _on_disk(folder: Path, name: str) -> _Member | None:
    path = folder / name
    return _Member(lambda: path.open("rb"), 0, path.stat().st_size) if path.is_file() else None


def _listed(collection: Path) -> list[str]:
    try:
        streams = json.loads(collection.read_text(encoding="utf-8-sig"))["collection"]["core:streams"]
        return [Path(stream["name"] if isinstance(stream, dict) else stream[0]).name + META for stream in streams]
    except (ValueError, KeyError, TypeError, IndexError):
        raise ValueError(f"{collection} is not a SigMF collection with a list of core:streams") from None


def _archive_members(path: Path, suffix: str) -> dict[str, _Member]:
    """Nothing is unpacked: members are read where they lie."""

    @contextmanager
    def named_errors() -> Iterator[None]:
        try:
            yield
        except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError) as error:
            raise ValueError(f"{path} is not a whole SigMF archive: {error}") from None

    @contextmanager
    def zipped(name: str) -> Iterator[IO[bytes]]:
        with named_errors(), zipfile.ZipFile(path) as archive, archive.open(name) as member:
            yield member

    with named_errors():
        if ARCHIVES[suffix] is None:
            with zipfile.ZipFile(path) as archive:
                members = [
                    (info.filename, _Member(functools.partial(zipped, info.filename), 0, info.file_size))
                    for info in archive.infolist()
                ]
        else:
            opener = functools.partial(ARCHIVES[suffix], path, "rb")
            with opener() as file, tarfile.open(fileobj=file, mode="r:") as tar:
                entries = list(itertools.islice(tar, MAX_ARCHIVE_MEMBERS + 1))
                file.read(2**20)  # to the end, where a compressed stream's checksum is
            if any(entry.issparse() for entry in entries):
                raise ValueError(f"{path} stores sparse files; unpack it with tar first")
            members = [(entry.name, _Member(opener, entry.offset_data, entry.size)) for entry in entries]
    if len(members) > MAX_ARCHIVE_MEMBERS:
        raise ValueError(f"{path} has more than {MAX_ARCHIVE_MEMBERS} members")
    return dict(members)


def _parse(path: Path, meta: _Member) -> _Metadata:
    if meta.size > MAX_METADATA_BYTES:
        raise ValueError(f"{path} has more than {MAX_METADATA_BYTES // 10**6} MB of metadata")
    with meta.opener() as file:
        file.seek(meta.offset)
        text = file.read(meta.size).decode("utf-8-sig", errors="replace")
    try:
        return _Metadata.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"{path}: {' '.join(map(str, problem['loc'])) or 'metadata'}: {problem['msg']}") from None


def _capture(path: Path, metadata: _Metadata, data: _Member) -> Capture:
    header, datatype = metadata.header, Datatype.parse(metadata.header.datatype)
    entries = sorted(metadata.captures, key=lambda entry: entry.sample_start) or [_Segment()]
    # Annotations count from core:offset. The specification lets captures count from either it or the file's start.
    origin = header.offset if entries[0].sample_start >= header.offset else 0
    if entries[0].sample_start > origin:
        entries.insert(0, _Segment.model_validate({"core:sample_start": origin}))

    frame_bytes, end = datatype.sample_bytes * header.num_channels, data.size - header.trailing_bytes
    ranges, segments, skipped = [], [], 0
    for entry, following in itertools.zip_longest(entries, entries[1:]):
        skipped += entry.header_bytes
        first = (entry.sample_start - origin) * frame_bytes + skipped
        last = end if following is None else min(end, (following.sample_start - origin) * frame_bytes + skipped)
        if last > first:
            ranges.append((data.offset + first, last - first))
            count = (last - first) // frame_bytes
            segments.append(
                Segment(
                    entry.sample_start - origin,
                    count,
                    entry.frequency,
                    entry.datetime,
                    entry.global_index,
                    entry.model_extra or {},
                )
            )
    store = ByteRanges(data.opener, ranges, datatype, header.num_channels)

    def placed(entry: _Annotation) -> Annotation:
        start = entry.sample_start - header.offset
        to_end = next((s.start + s.count - start for s in segments if s.start <= start < s.start + s.count), 0)
        return Annotation(start, to_end if entry.sample_count is None else entry.sample_count, entry.model_extra or {})

    extensions = header.extensions if isinstance(header.extensions, list) else []
    required = [entry.get("name") for entry in extensions if isinstance(entry, dict) and entry.get("optional") is False]
    notes = [f"it requires the extension {name}, which is not interpreted" for name in required]
    if len(segments) < len({e.sample_start for e in entries}) or any(
        placed(a).start >= store.samples for a in metadata.annotations
    ):
        notes.append("its metadata points past the end of its samples, so it may be cut short")
    stored, extra = (
        (header.sha512 or "").lower(),
        (header.model_extra or {}) | ({"core:extensions": extensions} if extensions else {}),
    )
    return Capture(
        path,
        store,
        header.sample_rate,
        segments,
        sorted(map(placed, metadata.annotations), key=lambda annotation: annotation.start),
        {
            key: value
            for key, value in extra.items()
            if key.removeprefix("core:") in _DESCRIPTIVE or not key.startswith("core:")
        },
        notes,
        (lambda: sha512(*data) == stored) if stored else None,
    )


def metadata_bytes(stream: Stream, datatype: Datatype, checksum: str) -> bytes:
    from sigmf import SigMFFile

    def core(**fields: Any) -> dict[str, Any]:
        return {f"core:{name}": value for name, value in fields.items() if value is not None}

    header = {
        **stream.fields,
        **core(datatype=str(datatype), sample_rate=stream.sample_rate_hz, sha512=checksum, recorder="Perilune"),
    }
    segments = [
        core(sample_start=s.start, frequency=s.center_frequency_hz, datetime=s.datetime, global_index=s.global_index)
        | dict(s.fields)
        for s in stream.segments
    ]
    annotations = [
        {**note.fields, **core(sample_start=note.start, sample_count=note.count)}
        for note in stream.annotations
        if note.start >= 0
    ]
    return SigMFFile({"global": header, "captures": segments, "annotations": annotations}).dumps().encode()
