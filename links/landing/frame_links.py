"""The ways in which the camera's frames can reach the controller."""

import bisect
import re
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import phy
import semantic
from links.conventional import MID_GREY, Coding, Setting
from links.lunar import Lunar, cost_of
from semantic.codecs import Ladder

JPEG_BITS = 32 * 1024
_PLAIN_JPEG = 2  # the codec's variant at full size, with the standard Huffman tables


class Arrivals(NamedTuple):
    frames: np.ndarray  # uint8; mid-grey where lost
    arrived: np.ndarray
    uses: np.ndarray


class FrameLink(ABC):
    has_keep = False

    @abstractmethod
    def send(self, frames: np.ndarray, keep: np.ndarray, rng: np.random.Generator) -> Arrivals:
        """Frames are uint8 (count, height, width)."""


class _AtOneSNR(FrameLink):
    def __init__(self, link: Lunar, snr_db: float, ratio: float | None = None) -> None:
        (self._snr_db,), self._ratio = link.nominal(snr_db, ratio)
        self._link = link

    def _through_hop(self, symbols: np.ndarray, rng: np.random.Generator) -> tuple[Any, Any]:
        return self._link.hop.send_symbols(symbols.astype(np.complex64), snr_db=self._snr_db, seed=rng)


class SemanticFrames(_AtOneSNR):
    has_keep = True

    def send(self, frames: np.ndarray, keep: np.ndarray, rng: np.random.Generator) -> Arrivals:
        inputs = {"pictures": frames[..., None], "snr_db": self._snr_db, "ratio": self._ratio, "keep": keep}
        pictures, uses, _ = map(np.asarray, self._link.run(inputs, [rng]))
        received = np.rint(255 * pictures[:, : frames.shape[1], : frames.shape[2], 0]).astype(np.uint8)
        return Arrivals(received, np.ones(len(frames), bool), uses)


class _EachFrame(_AtOneSNR):
    @abstractmethod
    def one(self, frame: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray | None, int]:
        """A frame (height, width, 1) to what arrives, if anything, and its channel uses."""

    def send(self, frames: np.ndarray, keep: np.ndarray, rng: np.random.Generator) -> Arrivals:
        received, uses = zip(*(self.one(x[..., None], rng) for x in frames), strict=True)
        shown = [np.full(frames.shape[1:], MID_GREY, np.uint8) if x is None else x[..., 0] for x in received]
        return Arrivals(np.array(shown), np.array([x is not None for x in received]), np.array(uses))


class UncodedJPEG(_EachFrame):
    """The paper's baseline: 32 Kb for 256×256 pixels on QPSK without a code, shown with its errors.

    Its header arrives intact, and no error can pass for a marker.
    """

    def one(self, frame: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray | None, int]:
        codec, qpsk, budget = semantic.JPEG(), phy.Modulation("qpsk"), JPEG_BITS // 8 * frame.size // 256**2
        quality = bisect.bisect(
            range(1, 101), budget, key=lambda quality: len(codec.encode(frame, _PLAIN_JPEG, quality))
        )
        payload = codec.encode(frame, _PLAIN_JPEG, max(1, quality))
        bits = np.unpackbits(np.frombuffer(payload[2:].replace(b"\xff\0", b"\xff"), np.uint8))
        scan = np.packbits(qpsk.demap(*self._through_hop(qpsk.map(bits), rng), dtype=np.uint8)).tobytes()
        return codec.decode(payload[:2] + re.sub(b"\xff", b"\xff\0", scan), frame.shape), len(bits) // 2


class CodedAVIF(_EachFrame):
    """`avif+ldpc` at `setting`. The first frame of a batch chooses the scale, and each one's quality is fitted."""

    def __init__(self, link: Lunar, snr_db: float, ratio: float | None, setting: str, speed: int = 6) -> None:
        super().__init__(link, snr_db, ratio)
        self._coding, self._setting, self._codec = Coding(link), Setting.parse(setting), semantic.AVIF(speed)
        self._last: bytes | None = None

    def send(self, frames: np.ndarray, keep: np.ndarray, rng: np.random.Generator) -> Arrivals:
        self._last = None
        return super().send(frames, keep, rng)

    def _fitted(self, frame: np.ndarray, budget: int) -> bytes | None:
        fitting, (variant, quality) = None, (self._last or b"\0\0")[:2]
        for _ in range(4 if self._last else 0):
            payload = self._codec.encode(frame, variant, quality)
            fitting = payload if len(fitting or b"") < len(payload) <= budget else fitting
            step = int(np.floor(16 * np.log(0.97 * budget / len(payload)) + 0.5)) or -(len(payload) > budget)
            if not step or quality == (quality := int(np.clip(quality + step, 0, 100))):
                break
        return fitting or Ladder(self._codec).best(frame, budget)

    def one(self, frame: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray | None, int]:
        uses = self._link.uses(frame.shape, self._ratio or 0)
        payload = self._last = self._fitted(frame, self._coding.budget(self._setting, uses))
        symbols = None if payload is None else self._coding.modulate(payload, self._setting, uses)
        delivered = self._coding.deliver(symbols, self._setting, snrs_db=[self._snr_db], seed=rng)
        return None if delivered is None else self._codec.decode(delivered, frame.shape), uses


class Thumbnail(_AtOneSNR):
    """The frame scaled down to two pixels for each channel use, as analog symbols. Its mean and power come free.

    A batch crosses the hop at once, as the learned schemes' does, and so meets the same block fades.
    """

    has_keep = True

    def _small(self, frame: np.ndarray, keep: float) -> np.ndarray:
        scale, (height, width) = (2 * (self._ratio or 0) * cost_of(keep)) ** 0.5, frame.shape
        size = max(2, int(width * scale) // 2 * 2), max(1, int(height * scale))
        return np.asarray(Image.fromarray(frame.astype(np.float32)).resize(size, Image.Resampling.BOX))

    def send(self, frames: np.ndarray, keep: np.ndarray, rng: np.random.Generator) -> Arrivals:
        smalls = list(map(self._small, frames, keep))
        uses, scales = np.array([x.size // 2 for x in smalls]), [2**0.5 * x.std() + 1e-6 for x in smalls]
        rows = [np.resize((x - x.mean()) / scale, 2 * uses.max()) for x, scale in zip(smalls, scales, strict=True)]
        heard, variance = self._through_hop(np.array(rows, np.float32).view(np.complex64), rng)
        estimates, received = (heard / (1 + variance)).astype(np.complex64).view(np.float32), np.empty_like(frames)
        for index, (small, scale) in enumerate(zip(smalls, scales, strict=True)):
            values = estimates[index, : small.size].reshape(small.shape) * scale + small.mean()
            large = Image.fromarray(values.astype(np.float32)).resize(frames.shape[:0:-1], Image.Resampling.BICUBIC)
            received[index] = np.clip(np.rint(np.asarray(large)), 0, 255)
        return Arrivals(received, np.ones(len(frames), bool), uses)


def frame_link(link: Lunar, scheme: str, snr_db: float, ratio: float | None = None, setting: str = "") -> FrameLink:
    """A scheme's name to its link. `setting` is the modulation and code rate of avif+ldpc."""
    if scheme == "avif+ldpc":
        if not setting:
            raise ValueError('avif+ldpc needs a setting such as "qpsk:1/2" here; `perilune.land` finds the best one')
        return CodedAVIF(link, snr_db, ratio, setting)
    if scheme in ("jpeg", "thumbnail"):
        return (UncodedJPEG if scheme == "jpeg" else Thumbnail)(link, snr_db, ratio)
    if scheme not in ("semantic", *link.schemes):
        raise ValueError(f"a scheme is {link.scheme_names}, jpeg, thumbnail or avif+ldpc; got {scheme!r}")
    return SemanticFrames(link.trained_for(scheme), snr_db, ratio)
