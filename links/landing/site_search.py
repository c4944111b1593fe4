"""Finding a received frame among known crops."""

import numpy as np
from scipy import fft

from links.landing.terrain import FRAME, halved

MAX_SHIFT = 16
_COARSER = 4
_SIZE, _SHIFTS = FRAME // _COARSER, 2 * MAX_SHIFT // _COARSER + 1
_WINDOWS = [np.s_[:, y : y + _SIZE, x : x + _SIZE] for y, x in np.ndindex(_SHIFTS, _SHIFTS)]
# Half-octave rings of spatial frequency, from a first one wide enough to measure.
_BANDS = np.rint(2 * np.log2(np.maximum(np.hypot(*np.indices((_SIZE, _SIZE))).ravel() / 3, 1))).astype(int)
_NOISE_FLOOR = 0.01  # of the noisiest band, since a shift within a coarse pixel disturbs the quiet ones too


def coarse(frames: np.ndarray) -> np.ndarray:
    """At a quarter of the size, and without the mean."""
    small = np.array([halved(halved(frame.astype(np.float32))) for frame in frames])
    return small - small.mean(axis=(1, 2), keepdims=True)


def _spectra(small: np.ndarray) -> np.ndarray:
    spectra = fft.dctn(small, axes=(1, 2), norm="ortho").reshape(len(small), -1)
    spectra[:, 0] = 0  # the mean says nothing of the place
    return spectra


def _band_means(values: np.ndarray) -> np.ndarray:
    return (np.bincount(_BANDS, values.mean(axis=0)) / np.bincount(_BANDS))[_BANDS].astype(np.float32)


class Searcher:
    """Knows `coarse` crops, which reach `MAX_SHIFT` pixels past a frame, and some frames sent and received.

    From those it learns the link's gain and noise at each spatial frequency, and is their matched filter. Plain
    correlation would favour smooth crops, since a decoder smooths what it is unsure of.
    """

    def __init__(self, crops: np.ndarray, sent: np.ndarray, received: np.ndarray) -> None:
        before, after = (_spectra(coarse(frames)) for frames in (sent, received))
        gain = _band_means(after * before) / (_band_means(before**2) + 1e-6)
        noise = _band_means((after - gain * before) ** 2)
        self._filter = gain / (noise + _NOISE_FLOOR * noise.max() + 1e-3)
        self._crops = crops
        norms = np.sqrt([_spectra(crops[at]) ** 2 @ (gain * self._filter) for at in _WINDOWS])
        self._norms = np.maximum(norms, 1e-3 * np.median(norms) + 1e-9)  # or rounding would make a flat crop match all

    def search(self, frames: np.ndarray) -> np.ndarray:
        """For each frame, the crop that it most likely shows, at any shift and contrast."""
        filtered = (_spectra(coarse(frames)) * self._filter).reshape(-1, _SIZE, _SIZE)
        queries = fft.idctn(filtered, axes=(1, 2), norm="ortho")
        placed = np.zeros((len(_WINDOWS), len(frames), *self._crops.shape[1:]), np.float32)
        for shifted, at in zip(placed, _WINDOWS, strict=True):
            shifted[at] = queries
        scores = np.tensordot(placed, self._crops, ((2, 3), (1, 2))) / self._norms[:, None]
        return scores.max(axis=0).argmax(axis=1)
