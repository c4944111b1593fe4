"""NumPy's .npy and MATLAB's .mat. Neither ever runs code from the file."""

import zlib
from collections.abc import Callable
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from hil.capture import Capture, Segment
from hil.datatypes import Datatype
from hil.stores import Array

_RATE_NAMES = ("fs", "samp_rate", "sample_rate", "samplerate", "sample_rate_hz")
_FREQUENCY_NAMES = ("fc", "center_freq", "center_frequency", "centerfrequency", "center_frequency_hz")


def store_of(
    source: object,
    fetch: Callable[[tuple[Any, ...]], np.ndarray],
    shape: tuple[int, ...],
    dtype: np.dtype,
    given: Datatype | None,
) -> Array:
    """Time runs along the longest axis. Beside it lie channels if the numbers are complex, and I and Q if not."""
    is_complex = dtype.kind == "c" or dtype.names == ("real", "imag")
    part = dtype[0] if dtype.names else np.empty(0, dtype).real.dtype
    long = [axis for axis, size in enumerate(shape) if size != 1] or [0]
    if not shape or len(long) > 2 or part.kind not in "fiu" or (part.kind != "f" and part.itemsize > 4):
        raise ValueError(f"{source} is {dtype} of shape {shape}, not a row of samples")
    time = max(long, key=lambda axis: shape[axis])
    across = next((axis for axis in long if axis != time), None)
    width = 1 if across is None else shape[across]
    if not is_complex and (width > 2 or (width == 1 and given is None)):
        raise ValueError(f"{source} is real, of shape {shape}; give --format cf32 if I and Q alternate, or f32 if not")
    alternating = not is_complex and width == 1 and given is not None and given.is_complex
    datatype = Datatype(is_complex or width == 2 or alternating, part.kind, 8 * part.itemsize)

    def columns(start: int, stop: int, channel: int) -> np.ndarray:
        index: list[Any] = [0] * len(shape)
        index[time] = slice(2 * start, 2 * stop) if alternating else slice(start, stop)
        if across is not None:
            index[across] = channel if is_complex else slice(None)
        values = fetch(tuple(index))
        values = np.ascontiguousarray(values.T if across is not None and across < time else values)
        return values.view(part).reshape(-1, datatype.parts)

    return Array(columns, datatype, shape[time] // (2 if alternating else 1), width if is_complex else 1)


def read_npy(path: Path, given: Datatype | None) -> Capture:
    def mapped() -> np.ndarray:
        # Mapped anew for each read, so that pages which have been read do not stay resident.
        return np.lib.format.open_memmap(path, "r")

    try:
        array = mapped()
    except (ValueError, EOFError, SyntaxError, TypeError, OverflowError, TokenError) as error:
        raise ValueError(f"{path} is not a whole .npy file of numbers: {error}") from None
    return Capture(path, store_of(path, lambda index: mapped()[index], array.shape, array.dtype, given))


def read_mat(path: Path, given: Datatype | None, variable: str | None) -> Capture:
    variables, fetch = _mat_variables(path)
    numeric = {
        name: value
        for name, value in variables.items()
        if value[1].kind in "cfiu" or value[1].names == ("real", "imag")
    }
    parts = sorted(name for name in numeric if name.lower() in ("i", "q") and numeric[name][1].kind in "fiu")
    if (
        variable is None
        and len(parts) == 2
        and numeric[parts[0]] == numeric[parts[1]]
        and np.prod(numeric[parts[0]][0]) > 2
    ):
        pairs = np.column_stack([np.ravel(fetch(name, ())) for name in sorted(parts, key=str.lower)])
        return _with_scalars(path, store_of(path, pairs.__getitem__, pairs.shape, pairs.dtype, given), numeric, fetch)
    signals = [name for name, (shape, _) in numeric.items() if np.prod(shape) > 1]
    candidates = [name for name in signals if numeric[name][1].kind in "cV"] or signals
    if variable not in (numeric if variable else [None]) or (variable is None and len(candidates) != 1):
        raise ValueError(f"{path} holds these arrays: {', '.join(signals) or 'none'}; choose one with --recording")
    name = variable or candidates[0]
    store = store_of(f"{path}: {name}", lambda index: fetch(name, index), *numeric[name], given)
    return _with_scalars(path, store, numeric, fetch)


def _with_scalars(path: Path, store: Array, numeric: dict[str, Any], fetch: Callable[..., np.ndarray]) -> Capture:
    scalars = {
        key.lower(): key
        for key, (shape, dtype) in numeric.items()
        if np.prod(shape) == 1 and dtype.kind in "fiu" and np.isfinite(fetch(key, ())).all()
    }
    rate_hz, frequency_hz = (
        next((float(np.ravel(fetch(scalars[key], ()))[0]) for key in names if key in scalars), None)
        for names in (_RATE_NAMES, _FREQUENCY_NAMES)
    )
    return Capture(path, store, rate_hz, [Segment(0, store.samples, frequency_hz)])


def _mat_variables(path: Path) -> tuple[dict[str, tuple[tuple[int, ...], np.dtype]], Callable[..., np.ndarray]]:
    """Each variable's shape and type, and a function from its name and an index to values."""
    with path.open("rb") as file:
        is_hdf5 = file.read(128)[124:] == b"\0\2IM"  # the text before it may claim any version
    if is_hdf5:
        import h5py

        def fetch(name: str, index: tuple[Any, ...]) -> np.ndarray:
            with h5py.File(path) as file:
                return file[name][index]

        with h5py.File(path) as file:
            own = (name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink))
            return {
                name: (file[name].shape, file[name].dtype) for name in own if isinstance(file[name], h5py.Dataset)
            }, fetch

    from scipy.io import loadmat, matlab

    try:
        arrays = {name: value for name, value in loadmat(path).items() if isinstance(value, np.ndarray)}
    except (matlab.MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole MATLAB file: {error}") from None
    return {name: (value.shape, value.dtype) for name, value in arrays.items()}, lambda name, index: arrays[name][index]
