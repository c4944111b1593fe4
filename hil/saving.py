"""Writing samples in the container that a file's extension names."""

import hashlib
import io
import tarfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from hil.capture import CaptureWarning
from hil.datatypes import BY_ALIAS, Datatype
from hil.formats import sigmf
from hil.loading import WAV_SUFFIXES
from hil.names import from_name
from hil.stream import Stream
from phy.atomic import check_free, replacing

_WAV_SUBTYPES = {"cf32_le": "FLOAT", "cf64_le": "DOUBLE", "ci16_le": "PCM_16", "ci32_le": "PCM_32"}
_MAX_RIFF_BYTES, _MAX_MAT_BYTES = 2**32 - 2**20, 2**31 - 2**10
_FLOATS = Datatype.parse("cf32")


def save(
    samples: Any,
    path: str | Path,
    *,
    format: str | None = None,
    sample_rate_hz: float | str | None = None,
    center_frequency_hz: float | str | None = None,
    gain_db: float = 0.0,
    overwrite: bool = False,
) -> int:
    """Write a `Capture`, a `Stream` or an array of complex samples, in chunks. The file appears whole or not at all.

    `format` is the sample type: by default the extension's, a capture's own in SigMF, and cf32 otherwise. Samples that
    would clip are an error. Metadata that the container cannot hold is named in a `CaptureWarning`. Returns how many
    samples were written.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    stream = Stream.of(samples, sample_rate_hz, center_frequency_hz)
    is_sigmf = suffix in (sigmf.META, sigmf.DATA, ".sigmf")
    datatype = _datatype(
        path,
        format,
        stream.capture.store.datatype if stream.capture is not None and is_sigmf and not gain_db else _FLOATS,
    )
    targets = (
        [path.with_suffix(sigmf.DATA), path.with_suffix(sigmf.META)] if suffix in (sigmf.META, sigmf.DATA) else [path]
    )
    for target in targets:
        check_free(target, overwrite)
    blocks = Encoded(stream, datatype, gain_db)
    if stream.capture is not None:
        stream.capture.verify()
        if (stored := stream.capture.store.datatype).bits > (
            32 if stored.kind == "f" else 24
        ) and datatype.bits >= stored.bits:
            stream.note(f"samples pass through single precision, so {stored} keeps 24 significant bits")

    if len(targets) == 2:
        with replacing(targets[1]) as meta, replacing(targets[0]) as data:
            meta.write(sigmf.metadata_bytes(stream, datatype, _write_raw(data, blocks)))
        return blocks.samples
    writer = {
        ".sigmf": _write_archive,
        ".npy": _write_npy,
        ".mat": _write_mat,
        **dict.fromkeys(WAV_SUFFIXES, _write_wav),
    }.get(suffix)
    with replacing(path) as file:
        writer(file, blocks, path) if writer else file.writelines(block.data for block in blocks)
    if not is_sigmf and (lost := list(_not_kept(stream, path))):
        warnings.warn(f"{path} does not keep the {', '.join(lost)}; SigMF would", CaptureWarning, stacklevel=2)
    return blocks.samples


class Encoded:
    """A stream's chunks as stored numbers, counted as they pass."""

    def __init__(self, stream: Stream, datatype: Datatype, gain_db: float = 0.0) -> None:
        if not -300 <= gain_db <= 300:
            raise ValueError(f"gain_db must lie within ±300; got {gain_db}")
        self.stream, self.datatype, self.samples, self._gain = stream, datatype, 0, np.float32(10 ** (gain_db / 20))

    def __iter__(self) -> Iterator[np.ndarray]:
        for chunk in filter(len, self.stream):
            self.samples += len(chunk)
            yield self.datatype.encode(chunk if self._gain == 1 else chunk * self._gain)
        if not self.samples:
            raise ValueError("the stream ended without a sample, so nothing was written")


def _datatype(path: Path, given: str | None, default: Datatype) -> Datatype:
    suffix = path.suffix.lower()
    implied = BY_ALIAS.get(suffix[1:])
    if ".sigmf" in path.suffixes[-2:-1] or suffix == sigmf.COLLECTION:
        raise ValueError(f"{path} cannot be written; write .sigmf or .sigmf-meta")
    if not (given or implied or suffix in (sigmf.META, sigmf.DATA, ".sigmf", ".npy", ".mat", *WAV_SUFFIXES)):
        raise ValueError(
            f"the name of {path} does not say what to write; use .sigmf-meta or .cf32, or give --out-format"
        )
    # WAV's 24 bits and NumPy's 16-bit floats have no name in SigMF.
    nameless = default.bits == 24 or (default.kind, default.bits) == ("f", 16)
    datatype = Datatype.parse(given or implied or str(_FLOATS if nameless else default))
    allowed: dict[str, tuple[str, ...]] = {
        ".npy": ("cf32_le", "cf64_le"),
        ".mat": ("cf32_le", "cf64_le"),
        **dict.fromkeys(WAV_SUFFIXES, tuple(_WAV_SUBTYPES)),
    }
    if str(datatype) not in (choices := (implied,) if implied else allowed.get(suffix, (str(datatype),))):
        raise ValueError(f"a {suffix} file holds {' or '.join(choices)}, not {datatype}")
    return datatype


def _not_kept(stream: Stream, path: Path) -> Iterator[str]:
    suffix, named = path.suffix.lower(), from_name(path.stem)
    if stream.sample_rate_hz not in (None, named.sample_rate_hz) and suffix not in (".mat", *WAV_SUFFIXES):
        yield f"sample rate ({stream.sample_rate_hz:.10g} Hz)"
    if stream.center_frequency_hz not in (None, named.center_frequency_hz) and suffix != ".mat":
        yield f"centre frequency ({stream.center_frequency_hz:.12g} Hz)"
    if stream.segments[0].datetime not in (None, named.datetime):
        yield "start time"
    if stream.fields:
        yield "description"
    if len(stream.segments) > 1:
        yield "segments"
    if stream.annotations:
        yield "annotations"


def _write_raw(file: IO[bytes], blocks: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha512()
    for block in blocks:
        file.write(block.data)
        digest.update(block.data)
    return digest.hexdigest()


def _write_archive(file: IO[bytes], blocks: Encoded, path: Path) -> None:
    def member(suffix: str, size: int) -> tarfile.TarInfo:
        info = tarfile.TarInfo(f"{path.stem}/{path.stem}{suffix}")
        info.size = size
        info.pax_headers = {"size": f"{size:020}"}  # of one length for any size, so that it can be filled in later
        return info

    file.write(member(sigmf.DATA, 0).tobuf(tarfile.PAX_FORMAT))
    metadata = sigmf.metadata_bytes(blocks.stream, blocks.datatype, _write_raw(file, blocks))
    size = blocks.samples * blocks.datatype.sample_bytes
    file.write(bytes(-size % tarfile.BLOCKSIZE))
    with tarfile.open(fileobj=file, mode="w", format=tarfile.PAX_FORMAT) as archive:
        archive.addfile(member(sigmf.META, len(metadata)), io.BytesIO(metadata))
    file.seek(0)
    file.write(member(sigmf.DATA, size).tobuf(tarfile.PAX_FORMAT))


def _write_npy(file: IO[bytes], blocks: Encoded, path: Path) -> None:
    def write_header() -> None:  # NumPy pads it so that the length can grow
        header = {"descr": f"<c{blocks.datatype.sample_bytes}", "fortran_order": False, "shape": (blocks.samples,)}
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header)

    write_header()
    file.writelines(block.data for block in blocks)
    write_header()


def _write_mat(file: IO[bytes], blocks: Encoded, path: Path) -> None:
    from scipy.io import savemat

    stream, sample_bytes, parts = blocks.stream, blocks.datatype.sample_bytes, []
    for block in blocks:
        if max(blocks.samples, stream.length or 0) * sample_bytes > _MAX_MAT_BYTES:
            raise ValueError(f"a .mat file holds at most 2 GB; write {path.stem}.sigmf-meta")
        parts.append(block)
    variables = {
        "iq": np.concatenate(parts).view(f"c{sample_bytes}"),
        "fs": stream.sample_rate_hz,
        "fc": stream.center_frequency_hz,
    }
    savemat(file, {name: value for name, value in variables.items() if value is not None}, oned_as="column")


def _write_wav(file: IO[bytes], blocks: Encoded, path: Path) -> None:
    import soundfile

    stream, rate_hz = blocks.stream, blocks.stream.sample_rate_hz or 0
    if not (0 < rate_hz < 2**31 and float(rate_hz).is_integer()):
        raise ValueError(f"WAV needs a whole sample rate, and has {stream.sample_rate_hz}; give --rate")
    small = stream.length is not None and stream.length * blocks.datatype.sample_bytes <= _MAX_RIFF_BYTES
    container = "WAV" if small and path.suffix.lower() != ".rf64" else "RF64"
    options = {"subtype": _WAV_SUBTYPES[str(blocks.datatype)], "format": container, "closefd": False}
    try:
        with soundfile.SoundFile(file.fileno(), "w", int(rate_hz), 2, **options) as sound:
            for block in blocks:
                sound.write(block.reshape(-1, 2))
    except soundfile.LibsndfileError as error:
        raise OSError(f"{path} could not be written: {error.error_string}") from None
