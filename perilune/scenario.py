"""The options of `perilune ber`, shared by its flags, its help and its scenario files, and the link that they name."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from perilune.settings import Count, Effort, Number, Settings, checked, parse_values

MAX_SCENARIO_BYTES = 1_000_000
_CODES = "none, none:K, ldpc:K,N, payload:K,N, ccsds:K, ccsds:K,RATE or conv:K,G1,G2"
_CHANNELS = "awgn, rayleigh, rician, shadowed-rician, ntn-tdl-a to ntn-tdl-d, ntn-tdla100 or ntn-tdlc5"
_SPEED_OF_LIGHT_MPS = 299_792_458
_lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def _option(description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class LinkOptions(Settings):
    code: Annotated[str, _lower] = _option(f"{_CODES} (octal generators).", "none")
    decoder: Annotated[str | None, _lower] = _option("LDPC: layered (the default), flooding or layered-float.")
    iterations: Count | None = _option("LDPC: the most iterations; 20 if left out.")
    modulation: str = _option("bpsk, qpsk, 8psk, 16qam to 1024qam, 16apsk, 32apsk, or points: 1,1j,-1j,-1.", "qpsk")
    demapping: Annotated[str | None, _lower] = _option("exact (the default with a code) or max-log.")
    channel: Annotated[str, _lower] = _option(f"{_CHANNELS}.", "awgn")
    fading: Annotated[str | None, _lower] = _option("Flat channels: fast, or block (the default on OFDM).")
    k_factor_db: Number | None = _option("Rician: direct over scattered power; 10 if left out.")
    shadowing: Annotated[Any, _lower] = _option("Shadowed Rician: light, average (the default), heavy, or b0,m,omega.")
    delay_spread_s: Number | None = _option("NTN-TDL-A to D: RMS delay spread; 100e-9 if left out.")
    carrier_hz: Number | None = _option("NTN: the carrier; 2e9 if left out.", gt=0)
    speed_mps: Number | None = _option("NTN: the terminal's speed; 10 if left out.")
    residual_doppler_hz: Number = _option("Satellite Doppler shift left after compensation.", 0.0)
    rx: Count = _option("Receive antennas.", 1, ge=1)
    csi: Annotated[Literal["perfect", "ls", "noisy"], _lower] = _option("perfect, ls or noisy.", "perfect")
    csi_error_db: Number | None = _option("With --csi noisy: the power of the error in each gain.")
    ofdm: bool = _option("Use an OFDM grid even where the channel needs none.", False)
    resource_blocks: Count | None = _option("OFDM: width, in units of 12 subcarriers; 52 if left out.", ge=1, le=2000)
    spacing_hz: Number | None = _option("OFDM: subcarrier spacing; 30e3 if left out.")
    pilot_symbols: Any = _option("OFDM: which of a slot's 14 symbols are pilots; 2,11 if left out.")
    domain: Annotated[str | None, _lower] = _option("OFDM: auto (the default), frequency or time.")

    def link(self) -> Any:
        import links
        import phy

        grid = self._given("spacing_hz", "domain")
        if self.resource_blocks is not None:
            grid["subcarriers"] = 12 * self.resource_blocks
        if self.pilot_symbols is not None:
            grid["pilot_symbols"] = (
                [] if self.pilot_symbols in ("none", []) else parse_values(self.pilot_symbols, "pilot_symbols")
            )
        on_grid = bool(grid or self.ofdm or self.csi == "ls" or self.residual_doppler_hz)
        return links.Coded(
            self._code(),
            self._modulation(),
            self._channel(on_grid),
            ofdm=phy.OFDM(**grid) if on_grid else None,
            **self._given("csi", "csi_error_db", "demapping"),
        )

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def _only(self, subject: str, applicable: tuple[str, ...], among: tuple[str, ...]) -> dict[str, Any]:
        for name in self._given(*among).keys() - set(applicable):
            raise ValueError(f"{name} does not apply to {subject}; leave it out")
        return self._given(*applicable)

    def _code(self) -> Any:
        import phy
        from phy.codes.base_graph import MAX_K
        from phy.codes.ldpc import MIN_K

        text, decoding = self.code.replace(" ", ""), ("decoder", "iterations")
        if match := re.fullmatch(r"(ldpc|payload):(\d{1,12}),(\d{1,12})", text):
            k, n = int(match[2]), int(match[3])
            one_block = match[1] == "ldpc" and MIN_K <= k <= MAX_K[1]
            return (phy.LDPC if one_block else phy.Payload)(k, n, **self._given(*decoding))
        if match := re.fullmatch(r"none(?::(\d{1,12}))?", text):
            code: Any = phy.Uncoded(int(match[1])) if match[1] else phy.Uncoded()
        elif match := re.fullmatch(r"ccsds(?::(\d{1,12})(?:,(.+))?)?", text):
            code = phy.Convolutional.ccsds(int(match[1]), match[2] or "1/2") if match[1] else phy.Convolutional.ccsds()
        elif match := re.fullmatch(r"conv:(\d{1,12})((?:,[0-7]{1,12})+)", text):
            code = phy.Convolutional.from_generators(int(match[1]), [int(taps, 8) for taps in match[2][1:].split(",")])
        else:
            raise ValueError(f"code must be {_CODES}; got {self.code!r}")
        self._only(f"code {self.code}", (), decoding)
        return code

    def _modulation(self) -> Any:
        if "," not in self.modulation:
            return self.modulation
        try:
            return [complex(point.replace(" ", "")) for point in self.modulation.split(",")]
        except ValueError:
            raise ValueError(
                f"modulation points must be complex numbers such as 1-1j; got {self.modulation!r:.60}"
            ) from None

    def _channel(self, on_grid: bool) -> Any:
        import phy

        def options(*applicable: str) -> dict[str, Any]:
            among = ("fading", "k_factor_db", "shadowing", "delay_spread_s", "carrier_hz", "speed_mps")
            common = {"doppler_hz": self.residual_doppler_hz, "rx_antennas": self.rx}
            default = {"fading": "block"} if on_grid and "fading" in applicable else {}
            return common | default | self._only(f"channel {self.channel}", applicable, among)

        name = re.sub(r"[_ ]", "-", self.channel)
        if name == "awgn":
            return phy.AWGN(**options())
        if name == "rayleigh":
            return phy.Rayleigh(**options("fading"))
        if name == "rician":
            return phy.Rician(**options("fading", "k_factor_db"))
        if name == "shadowed-rician":
            given = options("fading", "shadowing")
            if isinstance(self.shadowing, str) and "," in self.shadowing:
                given["shadowing"] = parse_values(self.shadowing, "shadowing")
            return phy.ShadowedRician(**given)
        if match := re.fullmatch(r"ntn-tdl-?(a100|c5)-(\d{1,9})", name):  # the suffix is the maximum Doppler in Hz
            given = options("carrier_hz")
            speed_mps = int(match[2]) * _SPEED_OF_LIGHT_MPS / given.get("carrier_hz", phy.NTNTDL.carrier_hz)
            return phy.NTNTDL(match[1], speed_mps=speed_mps, **given)
        if match := re.fullmatch(r"ntn-tdl-?([a-d]|a100|c5)", name):
            return phy.NTNTDL(match[1], **options("delay_spread_s", "carrier_hz", "speed_mps"))
        raise ValueError(f"channel must be {_CHANNELS}; got {self.channel!r}")


class _Points(Settings):
    ebn0: Any = _option("Eb/N0 in dB: START:STOP:STEP or a,b,c.")
    snr: Any = _option("Es/N0 in dB, in place of --ebn0.")


class _Output(Settings):
    out: Path | None = _option("The run's folder; one under runs/, named after the link, if left out.")
    label: str | None = _option("The curve's name in plots.")
    theory: bool = _option("Draw closed forms and capacity limits on the plot.", True)


class BerScenario(_Output, Effort, _Points, LinkOptions):
    """pydantic lists the fields of the last base first, and the help follows that order."""

    def axes(self) -> dict[str, list[float]]:
        given = self._given("ebn0", "snr")
        if len(given) != 1:
            raise ValueError("give the points with either --ebn0 or --snr, for example --ebn0 0:10:1")
        return {f"{name}_db": parse_values(values, name) for name, values in given.items()}


def resolve(path: Path | None, flags: dict[str, Any]) -> BerScenario:
    """The scenario in the file at `path`, if any, with `flags` laid over it."""
    stored = {} if path is None else _read(path)
    if flags.keys() & {"ebn0", "snr"}:
        stored = {name: value for name, value in stored.items() if name not in ("ebn0", "snr")}
    return checked(BerScenario, **(stored | flags))


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_SCENARIO_BYTES:
        raise ValueError(f"{path} is over {MAX_SCENARIO_BYTES // 10**6} MB, too large for a scenario file")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from None
    options = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(options) < len(table):
        raise ValueError(f"{path} sets one option twice, under different spellings")
    return options
