"""JPEG and AVIF, cut to a byte budget as a link engineer would: downscaled if that helps, and without containers.

The receiver knows the picture's size. A payload is a byte for the variant, a byte for the quality, and the part of the
file that depends on the picture. It needs no length: anything after its end is ignored.
"""

import functools
import io
import math
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, final

import numpy as np
from PIL import Image, ImageChops, ImageStat

from semantic.pictures import from_image, to_image

MAX_PSNR_DB = 100.0  # what identical pictures score, so that means stay finite
_SCALES = (1, 3 / 4, 1 / 2, 3 / 8, 1 / 4, 3 / 16, 1 / 8, 1 / 16, 1 / 32)
_COARSE_QUALITIES = (0, 20, 45, 70, 90, 100)
_FRAME_UNIT = 6  # AV1's OBU_FRAME
_RIVAL_DB = 0.2  # variants predicted to be this near the best are tried too
_HOPELESS_DB = 0.5  # nor is one measured whose scaling alone leaves it this far behind


def stored_psnr(original: np.ndarray, received: np.ndarray) -> float:
    """PSNR of two uint8 pictures, exactly, and without a floating-point copy of either."""
    squares = sum(ImageStat.Stat(ImageChops.difference(to_image(original), to_image(received))).sum2)
    return min(MAX_PSNR_DB, 10 * math.log10(255**2 * original.size / squares)) if squares else MAX_PSNR_DB


class PictureCodec(ABC):
    format: ClassVar[str]

    @property
    @abstractmethod
    def styles(self) -> tuple[dict[str, Any], ...]:
        """Pillow's options for each way of coding that is worth trying."""

    @abstractmethod
    def _strip(self, file: bytes, style: dict[str, Any]) -> bytes: ...

    @abstractmethod
    def _restore(self, payload: bytes, template: bytes, style: dict[str, Any]) -> bytes:
        """The file, given one of a blank picture made with the same settings."""

    @property
    def variants(self) -> int:
        return len(_SCALES) * len(self.styles)

    def _variant(self, variant: int, shape: tuple[int, ...]) -> tuple[tuple[int, int], dict[str, Any]]:
        scale, style = _SCALES[variant // len(self.styles)], self.styles[variant % len(self.styles)]
        return (math.ceil(shape[1] * scale), math.ceil(shape[0] * scale)), style

    def _save(self, image: Image.Image, quality: int, style: dict[str, Any]) -> bytes:
        file = io.BytesIO()
        image.save(file, self.format, quality=quality, **style)
        return file.getvalue()

    def encode(self, picture: np.ndarray, variant: int, quality: int) -> bytes:
        size, style = self._variant(variant, picture.shape)
        image = to_image(picture).resize(size, Image.Resampling.LANCZOS)
        return bytes([variant, quality]) + self._strip(self._save(image, quality, style), style)

    def lossless_psnr(self, picture: np.ndarray, variant: int) -> float:
        """What is left after the variant's scaling alone."""
        image = to_image(picture)
        small = image.resize(self._variant(variant, picture.shape)[0], Image.Resampling.LANCZOS)
        return stored_psnr(picture, from_image(small.resize(image.size, Image.Resampling.LANCZOS)))

    def decode(self, payload: bytes, shape: tuple[int, ...]) -> np.ndarray:
        """uint8 of `shape`, (H, W, 1 or 3)."""
        (size, style), mode = self._variant(payload[0], shape), "L" if shape[2] == 1 else "RGB"
        file = self._restore(payload[2:], self._template(mode, size, payload[0], payload[1]), style)
        image = Image.open(io.BytesIO(file), formats=[self.format]).convert(mode)
        return from_image(image.resize((shape[1], shape[0]), Image.Resampling.LANCZOS))

    @functools.lru_cache(maxsize=256)  # noqa: B019  (codecs are few and frozen)
    def _template(self, mode: str, size: tuple[int, int], variant: int, quality: int) -> bytes:
        return self._save(Image.new(mode, size), quality, self.styles[variant % len(self.styles)])


@final
@dataclass(frozen=True)
class JPEG(PictureCodec):
    """Baseline JPEG with the standard quantisation tables. Huffman tables are fitted and sent, or standard and not."""

    format = "JPEG"
    styles = ({"subsampling": 2, "optimize": True}, {"subsampling": 0, "optimize": True}, {"subsampling": 2})

    @staticmethod
    def _varying_part(file: bytes, style: dict[str, Any]) -> int:
        """Where the fitted Huffman tables begin, or else the scan's data."""
        at = 2
        while not (file[at + 1] == 0xC4 and style.get("optimize")):
            marker, at = file[at + 1], at + 2 + int.from_bytes(file[at + 2 : at + 4])
            if marker == 0xDA:
                break
        return at

    def _strip(self, file: bytes, style: dict[str, Any]) -> bytes:
        return file[self._varying_part(file, style) : -2]

    def _restore(self, payload: bytes, template: bytes, style: dict[str, Any]) -> bytes:
        return template[: self._varying_part(template, style)] + payload + template[-2:]


@final
@dataclass(frozen=True)
class AVIF(PictureCodec):
    """AV1 intra coding by libaom, in 4:4:4 and tuned for PSNR. A lower `speed`, down to 0, is slower and better."""

    speed: int = 6
    format = "AVIF"

    @property
    def styles(self) -> tuple[dict[str, Any], ...]:
        advanced = {"tune": "psnr", "enable-restoration": "1", "enable-cdef": "1"}
        return (
            {"subsampling": "4:4:4", "speed": self.speed, "advanced": advanced, "autotiling": False, "max_threads": 1},
        )

    @staticmethod
    def _units(file: bytes, at: int) -> Iterator[tuple[int, int, int]]:
        """(type, start, end) of each of AV1's open bitstream units from `at` on."""
        while at < len(file):
            start, size, at = at, 0, at + 1
            for shift in range(0, 56, 7):
                size, at = size | (file[at] & 0x7F) << shift, at + 1
                if file[at - 1] < 0x80:
                    break
            at += size
            yield file[start] >> 3 & 0xF, start, at

    def _frame_start(self, file: bytes) -> int:
        return next(start for kind, start, _ in self._units(file, file.index(b"mdat") + 4) if kind == _FRAME_UNIT)

    def _strip(self, file: bytes, style: dict[str, Any]) -> bytes:
        return file[self._frame_start(file) :]

    def _restore(self, payload: bytes, template: bytes, style: dict[str, Any]) -> bytes:
        file = bytearray(template[: self._frame_start(template)] + payload[: next(self._units(payload, 0))[2]])
        data = file.index(b"mdat") + 4
        extent = file.index(struct.pack(">II", data, len(template) - data), file.index(b"iloc"))
        struct.pack_into(">I", file, extent + 4, len(file) - data)
        struct.pack_into(">I", file, data - 8, len(file) - data + 8)
        return bytes(file)


class Ladder:
    """One picture's sizes and PSNRs under a codec, measured as they are needed and remembered."""

    def __init__(self, codec: PictureCodec) -> None:
        self.codec = codec
        self._rungs: dict[tuple[int, int], tuple[int, float]] = {}
        self._ceilings_db: dict[int, float] = {}  # for each scale

    def _rung(self, picture: np.ndarray, variant: int, quality: int) -> tuple[int, float]:
        if (variant, quality) not in self._rungs:
            payload = self.codec.encode(picture, variant, quality)
            self._rungs[variant, quality] = (
                len(payload),
                stored_psnr(picture, self.codec.decode(payload, picture.shape)),
            )
        return self._rungs[variant, quality]

    def _coarse(self, picture: np.ndarray, variant: int, budget: float) -> np.ndarray:
        """Rows (log size, PSNR, quality), up to the first that is over `budget`."""
        rows = []
        for quality in _COARSE_QUALITIES:
            size, psnr = self._rung(picture, variant, quality)
            rows.append((math.log(size), psnr, quality))
            if size > budget:
                break
        return np.array(rows)

    def predicted_psnr(self, picture: np.ndarray, budgets: np.ndarray) -> np.ndarray:
        """Interpolated, (variants, budgets); −inf where nothing fits, or where a larger scale is surely better."""
        predicted = np.full((self.codec.variants, len(budgets)), -np.inf)
        for variant, row in enumerate(predicted):
            if (scale := variant // len(self.codec.styles)) not in self._ceilings_db:
                self._ceilings_db[scale] = self.codec.lossless_psnr(picture, variant)
            if (open_ := predicted.max(axis=0) < self._ceilings_db[scale] + _HOPELESS_DB).any():
                sizes, psnrs, _ = self._coarse(picture, variant, budgets[open_].max()).T
                row[open_] = np.interp(np.log(np.maximum(budgets[open_], 1)), sizes, psnrs, left=-np.inf)
        return predicted

    def best(self, picture: np.ndarray, budget: int) -> bytes | None:
        """The payload of at most `budget` bytes with the highest PSNR, if any is that small."""
        predicted = self.predicted_psnr(picture, np.array([budget]))[:, 0]
        rivals = [
            int(v) for v in np.argsort(-predicted)[:3] if predicted[v] > max(-np.inf, predicted.max() - _RIVAL_DB)
        ]
        fitted = [(variant, self._highest_quality(picture, variant, budget)) for variant in rivals]
        return self.codec.encode(picture, *max(fitted, key=lambda key: self._rungs[key][1])) if fitted else None

    def _highest_quality(self, picture: np.ndarray, variant: int, budget: int) -> int:
        coarse = self._coarse(picture, variant, budget)
        if coarse[-1, 0] <= math.log(budget):
            return int(coarse[-1, 2])
        fits, too_large = int(coarse[-2, 2]), int(coarse[-1, 2])
        while too_large - fits > 1:
            log_sizes = [math.log(self._rungs[variant, quality][0]) for quality in (fits, too_large)]
            guess = int(np.clip(np.interp(math.log(budget), log_sizes, (fits, too_large)), fits + 1, too_large - 1))
            fits, too_large = (guess, too_large) if self._rung(picture, variant, guess)[0] <= budget else (fits, guess)
        return fits
