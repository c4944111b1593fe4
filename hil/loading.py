"""Opening a recording, whatever its container."""

import dataclasses
import warnings
from pathlib import Path

from hil.capture import Capture, CaptureWarning, Segment
from hil.datatypes import BY_ALIAS, Datatype
from hil.formats import arrays, sigmf, wav
from hil.names import from_name, parse_hertz
from hil.stores import ByteRanges

VERIFY_ON_OPEN_BYTES = 2**27
WAV_SUFFIXES = (".wav", ".rf64")


def load(
    path: str | Path,
    *,
    format: str | None = None,
    sample_rate_hz: float | str | None = None,
    center_frequency_hz: float | str | None = None,
    channel: int | None = None,
    recording: str | None = None,
    verify: bool | None = None,
    zero_nan: bool = False,
) -> Capture:
    """Open SigMF, WAV, RF64, .npy, .mat or raw samples. Arguments override metadata, which overrides the file's name.

    `format` is the sample type of a raw file, such as "cs16". `recording` names one of an archive's recordings or a
    MATLAB variable. A stored checksum is verified now if `verify`, never if that is False, and by default if the
    data is under 128 MB. Whatever is odd about the file is a `CaptureWarning`, and is kept in `notes`.
    """
    path = Path(path)
    if not path.is_file() and path.with_name(path.name + sigmf.META).is_file():
        path = path.with_name(path.name + sigmf.META)
    if not path.is_file():
        raise ValueError(f"{path} is a folder, not a recording" if path.is_dir() else f"{path} does not exist")
    capture = _open(path, None if format is None else Datatype.parse(format), recording)
    store, notes, named = (
        capture.store,
        list(capture.notes),
        from_name(path.name.partition(".sigmf")[0] if ".sigmf" in path.name else path.stem),
    )
    if not store.samples:
        raise ValueError(f"{path} holds no samples")
    if left_over := getattr(store, "left_over", 0):
        notes.append(f"it is cut in the middle of a sample; the last {left_over} bytes are left out")
    if not 0 <= (channel or 0) < store.channels:
        raise ValueError(f"{path} has channels 0 to {store.channels - 1}, not {channel}")
    if channel is None and store.channels > 1:
        notes.append(f"it has {store.channels} channels, and this is channel 0; --input-channel chooses")

    rate_hz = capture.sample_rate_hz if sample_rate_hz is None else sample_rate_hz
    rate_hz = named.sample_rate_hz if rate_hz is None else parse_hertz("the sample rate", rate_hz)
    if rate_hz == 0:
        raise ValueError("the sample rate must be positive")
    segments = capture.segments or [Segment(0, store.samples)]
    if center_frequency_hz is not None or all(segment.center_frequency_hz is None for segment in segments):
        frequency_hz = (
            named.center_frequency_hz
            if center_frequency_hz is None
            else parse_hertz("the frequency", center_frequency_hz)
        )
        segments = [dataclasses.replace(segment, center_frequency_hz=frequency_hz) for segment in segments]

    if named.datetime and segments[0].datetime is None:
        segments = [dataclasses.replace(segments[0], datetime=named.datetime), *segments[1:]]

    small = store.samples * store.channels * store.datatype.sample_bytes <= VERIFY_ON_OPEN_BYTES
    if verify or (verify is None and small):
        capture.verify()
    for note in notes:
        warnings.warn(f"{path}: {note}", CaptureWarning, stacklevel=2)
    return dataclasses.replace(
        capture,
        sample_rate_hz=rate_hz,
        segments=segments,
        notes=notes,
        checksum_holds=capture.checksum_holds if verify is None and not small else None,
        channel=channel or 0,
        zero_nan=zero_nan,
    )


def _open(path: Path, given: Datatype | None, recording: str | None) -> Capture:
    name, suffix = path.name.lower(), path.suffix.lower()
    if suffix == ".mat":
        return arrays.read_mat(path, given, recording)
    orphaned = suffix == sigmf.DATA and given is not None and not path.with_suffix(sigmf.META).exists()
    if name.endswith((sigmf.META, sigmf.DATA, sigmf.COLLECTION, *sigmf.ARCHIVES)) and not orphaned:
        capture = sigmf.read(path, recording)
    elif recording is not None:
        raise ValueError(f"{path} holds one recording; leave out --recording")
    elif suffix == ".npy":
        return arrays.read_npy(path, given)
    elif suffix in WAV_SUFFIXES and (given is None or _is_wav(path)):
        capture = wav.read(path)
    elif given is None and path.with_suffix(sigmf.META).is_file() and suffix[1:] not in BY_ALIAS:
        raise ValueError(f"{path} has metadata beside it; open {path.with_suffix(sigmf.META)}")
    else:
        return _raw(path, given)
    if given not in (None, capture.store.datatype):
        raise ValueError(f"{path} says that it holds {capture.datatype}, not {given}; leave out --format")
    return capture


def _is_wav(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(12)[8:] == b"WAVE"


def _raw(path: Path, given: Datatype | None) -> Capture:
    if _is_wav(path):
        return wav.read(path)
    extension, recorder = path.suffix[1:].lower(), from_name(path.stem).datatype
    implied = BY_ALIAS.get(extension) or (
        recorder if (extension, recorder) in (("raw", "cf32"), ("data", "cu8")) else None
    )
    if given is None and implied is None:
        raise ValueError(
            f"the name of {path} does not say what its samples are; give --format, such as cf32, cs16, cs8 or cu8"
        )
    datatype = given or Datatype.parse(str(implied))
    return Capture(path, ByteRanges(lambda: path.open("rb"), [(0, path.stat().st_size)], datatype))
