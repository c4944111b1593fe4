"""Writing samples in the container that a file's extension names."""

import dataclasses
import hashlib
import io
import tarfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from hil.atomic import replacing
from hil.capture import Capture, CaptureWarning, Segment
from hil.datatypes import BY_ALIAS, Datatype
from hil.formats import arrays, sigmf
from hil.loading import WAV_SUFFIXES
from hil.names import from_name, parse_hertz

_WAV_SUBTYPES = {"cf32_le": "FLOAT", "cf64_le": "DOUBLE", "ci16_le": "PCM_16", "ci32_le": "PCM_32"}
_MAX_RIFF_BYTES, _MAX_MAT_BYTES = 2**32 - 2**10, 2**31 - 2**10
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
) -> None:
    """Write a `Capture`, in chunks, or an array of complex samples. The file appears whole or not at all.

    `format` is the sample type: by default the extension's, a capture's own in SigMF, and cf32 otherwise. Samples that
    would clip are an error. Metadata that the container cannot hold is named in a `CaptureWarning`.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    capture = _as_capture(samples, sample_rate_hz, center_frequency_hz)
    is_sigmf = suffix in (sigmf.META, sigmf.DATA, ".sigmf")
    datatype = _datatype(path, format, capture.store.datatype if is_sigmf and not gain_db else _FLOATS)
    if not -300 <= gain_db <= 300:
        raise ValueError(f"gain_db must lie within ±300; got {gain_db}")
    targets = (
        [path.with_suffix(sigmf.DATA), path.with_suffix(sigmf.META)] if suffix in (sigmf.META, sigmf.DATA) else [path]
    )
    for target in targets:
        if target.exists() and not overwrite:
            raise ValueError(f"{target} exists; give --overwrite to replace it")
    capture.verify()
    blocks = (
        datatype.encode(chunk * np.float32(10 ** (gain_db / 20)) if gain_db else chunk) for chunk in capture.chunks()
    )

    path.parent.mkdir(parents=True, exist_ok=True)
    if len(targets) == 2:
        with replacing(targets[1]) as meta, replacing(targets[0]) as data:
            meta.write(sigmf.metadata_bytes(capture, datatype, _write_raw(data, blocks)))
        return
    writer = {
        ".sigmf": _write_archive,
        ".npy": _write_npy,
        ".mat": _write_mat,
        **dict.fromkeys(WAV_SUFFIXES, _write_wav),
    }.get(suffix)
    with replacing(path) as file:
        writer(file, blocks, capture, datatype, path) if writer else _write_raw(file, blocks)
    if not is_sigmf and (lost := list(_not_kept(capture, path))):
        warnings.warn(f"{path} does not keep the {', '.join(lost)}; SigMF would", CaptureWarning, stacklevel=2)


def _as_capture(samples: Any, rate_hz: Any, frequency_hz: Any) -> Capture:
    if not isinstance(samples, Capture):
        array = np.asarray(samples)
        if array.ndim != 1 or not array.size or array.dtype.kind not in "cf":
            raise ValueError(f"samples are a row of complex numbers; got {array.dtype} of shape {array.shape}")
        array = array.astype(np.complex64, copy=False)
        store = arrays.store_of("samples", array.__getitem__, array.shape, array.dtype, None)
        samples = Capture(Path("the array"), store, segments=[Segment(0, len(array))])
    if rate_hz is not None:
        samples = dataclasses.replace(samples, sample_rate_hz=parse_hertz("the sample rate", rate_hz) or None)
    if frequency_hz is not None:
        changed = {"center_frequency_hz": parse_hertz("the frequency", frequency_hz)}
        samples = dataclasses.replace(samples, segments=[dataclasses.replace(s, **changed) for s in samples.segments])
    return samples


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


def _not_kept(capture: Capture, path: Path) -> Iterator[str]:
    suffix, named = path.suffix.lower(), from_name(path.stem)
    if capture.sample_rate_hz not in (None, named.sample_rate_hz) and suffix not in (".mat", *WAV_SUFFIXES):
        yield f"sample rate ({capture.sample_rate_hz:.10g} Hz)"
    if capture.center_frequency_hz not in (None, named.center_frequency_hz) and suffix != ".mat":
        yield f"centre frequency ({capture.center_frequency_hz:.12g} Hz)"
    if len(capture.segments) > 1:
        yield "segments"
    if capture.annotations:
        yield "annotations"


def _write_raw(file: IO[bytes], blocks: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha512()
    for block in blocks:
        file.write(block.data)
        digest.update(block.data)
    return digest.hexdigest()


def _write_archive(
    file: IO[bytes], blocks: Iterable[np.ndarray], capture: Capture, datatype: Datatype, path: Path
) -> None:
    def member(suffix: str, size: int) -> tarfile.TarInfo:
        info = tarfile.TarInfo(f"{path.stem}/{path.stem}{suffix}")
        info.size = size
        return info

    # The samples stream in behind their header; the metadata, which needs their checksum, follows.
    size = len(capture) * datatype.sample_bytes
    file.write(member(sigmf.DATA, size).tobuf(tarfile.PAX_FORMAT))
    metadata = sigmf.metadata_bytes(capture, datatype, _write_raw(file, blocks))
    file.write(bytes(-size % tarfile.BLOCKSIZE))
    with tarfile.open(fileobj=file, mode="w", format=tarfile.PAX_FORMAT) as archive:
        archive.addfile(member(sigmf.META, len(metadata)), io.BytesIO(metadata))


def _write_npy(file: IO[bytes], blocks: Iterable[np.ndarray], capture: Capture, datatype: Datatype, path: Path) -> None:
    header = {"descr": f"<c{datatype.sample_bytes}", "fortran_order": False, "shape": (len(capture),)}
    np.lib.format.write_array_header_1_0(file, header)
    _write_raw(file, blocks)


def _write_mat(file: IO[bytes], blocks: Iterable[np.ndarray], capture: Capture, datatype: Datatype, path: Path) -> None:
    from scipy.io import savemat

    if len(capture) * datatype.sample_bytes > _MAX_MAT_BYTES:
        raise ValueError(f"a .mat file holds at most 2 GB; write {path.stem}.sigmf-meta")
    variables = {
        "iq": np.concatenate(list(blocks)).view(f"c{datatype.sample_bytes}"),
        "fs": capture.sample_rate_hz,
        "fc": capture.center_frequency_hz,
    }
    savemat(file, {name: value for name, value in variables.items() if value is not None}, oned_as="column")


def _write_wav(file: IO[bytes], blocks: Iterable[np.ndarray], capture: Capture, datatype: Datatype, path: Path) -> None:
    import soundfile

    rate_hz = capture.sample_rate_hz or 0
    if not (0 < rate_hz < 2**31 and float(rate_hz).is_integer()):
        raise ValueError(f"WAV needs a whole sample rate, and has {capture.sample_rate_hz}; give --rate")
    large = path.suffix.lower() == ".rf64" or len(capture) * datatype.sample_bytes > _MAX_RIFF_BYTES
    options = {"subtype": _WAV_SUBTYPES[str(datatype)], "format": "RF64" if large else "WAV", "closefd": False}
    try:
        with soundfile.SoundFile(file.fileno(), "w", int(rate_hz), 2, **options) as sound:
            for block in blocks:
                sound.write(block.reshape(-1, 2))
    except soundfile.LibsndfileError as error:
        raise OSError(f"{path} could not be written: {error.error_string}") from None
