"""Stored sample types, named as in SigMF, and the one scale that they all map to.

Signed integers are divided by 2^(bits − 1). Unsigned ones are centred between their two middle codes, where an
RTL-SDR's zero lies, and reach ±1: (v − 127.5) / 127.5 for bytes. Floats are taken as they are.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

# Other programs' names, which are also file extensions.
ALIASES = {
    "cf32_le": ("cf32", "fc32", "cfile", "complex"),
    "cf64_le": ("cf64", "fc64"),
    "ci32_le": ("cs32", "sc32", "c32"),
    "ci16_le": ("cs16", "sc16", "c16", "complex32s"),
    "cu16_le": ("cu16", "complex32u"),
    "ci8": ("cs8", "sc8", "c8", "complex16s"),
    "cu8": ("cu8", "uc8", "complex16u"),
    "rf32_le": ("f32",),
    "rf64_le": ("f64",),
    "ri16_le": ("s16",),
    "ri8": ("s8",),
    "ru8": ("u8",),
}
BY_ALIAS = {alias: name for name, aliases in ALIASES.items() for alias in aliases}


@dataclass(frozen=True)
class Datatype:
    is_complex: bool
    kind: str  # f, i or u
    bits: int  # of one component; 24 occurs in WAV alone
    big_endian: bool = False

    @classmethod
    def parse(cls, text: str) -> Datatype:
        """
        >>> str(Datatype.parse("CS16")), str(Datatype.parse("cu8_le"))
        ('ci16_le', 'cu8')
        """
        name = str(text).strip().lower()
        match = re.fullmatch(r"([rc])(f32|f64|[iu](?:8|16|32))(?:_([lb])e)?", BY_ALIAS.get(name, name))
        if not match:
            raise ValueError(f"{text!r} is not a sample type; use cf32, cs16, cs8, cu8 or a SigMF name such as ci16_be")
        bits = int(match[2][1:])
        return cls(match[1] == "c", match[2][0], bits, match[3] == "b" and bits > 8)

    def __str__(self) -> str:
        order = "" if self.bits == 8 else "_be" if self.big_endian else "_le"
        return f"{'c' if self.is_complex else 'r'}{self.kind}{self.bits}{order}"

    @property
    def parts(self) -> int:
        return 2 if self.is_complex else 1

    @property
    def sample_bytes(self) -> int:
        return self.parts * self.bits // 8

    @property
    def component(self) -> np.dtype:
        return np.dtype(f"{'>' if self.big_endian else '<'}{self.kind}{4 if self.bits == 24 else self.bits // 8}")

    @property
    def _zero_and_scale(self) -> tuple[float, float]:
        half = 2.0 ** (8 * self.component.itemsize - 1)
        return {"f": (0, 1), "i": (0, half), "u": (half - 0.5, half - 0.5)}[self.kind]

    def components(self, stored: np.ndarray) -> np.ndarray:
        """Bytes to the stored numbers."""
        if self.bits == 24:
            stored = np.pad(stored.reshape(-1, 3), ((0, 0), (1, 0))).ravel()
        return stored.view(self.component)

    def decode(self, components: np.ndarray, out: np.ndarray) -> None:
        """Stored numbers (samples, parts) into complex64 `out`."""
        zero, scale = self._zero_and_scale
        pairs = out.view(np.float32).reshape(-1, 2)
        pairs[:, self.parts :] = 0
        centred = (
            np.subtract(components, zero, dtype=np.float64 if self.bits > 16 else np.float32) if zero else components
        )
        with np.errstate(over="ignore"):  # a double too large for single precision is then named as infinite
            np.multiply(centred, np.float32(1 / scale), out=pairs[:, : self.parts], casting="unsafe")

    def encode(self, samples: np.ndarray) -> np.ndarray:
        """complex64 to stored numbers. Integers hold −1 to 1, and anything beyond is refused."""
        if not self.is_complex and samples.imag.any():
            raise ValueError(f"{self} is real, and would drop Q; choose a complex type")
        values = np.ascontiguousarray(samples).view(np.float32) if self.is_complex else samples.real
        if self.kind == "f":
            return np.ascontiguousarray(values, self.component)
        peak = max(values.max(initial=0), -values.min(initial=0))
        if peak > 1:
            raise ValueError(
                f"samples reach {peak:.4g} and would clip in {self}; lower the gain by at least "
                f"{np.ceil(200 * np.log10(peak)) / 10:g} dB, or write floats"
            )
        (zero, scale), limits = self._zero_and_scale, np.iinfo(self.component)
        scaled = np.multiply(values, scale, dtype=np.float64 if self.bits > 16 else np.float32) + zero
        return np.clip(np.rint(scaled), limits.min, limits.max).astype(self.component)
