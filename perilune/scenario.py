"""Options that several commands share. One model serves a command's flags, its help and its scenario files."""

import dataclasses
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, PrivateAttr

from perilune.settings import Count, Number, Settings, checked, parse_values

MAX_SCENARIO_BYTES, MAX_RUNS = 1_000_000, 100
_CHANNELS = (
    "awgn, rayleigh, rician, shadowed-rician, ntn-tdl-a to ntn-tdl-d, ntn-tdla100, ntn-tdlc5, or a file from `iq sound`"
)
lower_case = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_PATHS = "a path with backslashes needs 'single quotes'"


def option(description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


def load_beside(path: str | Path) -> Any:
    """A second recording of a command, which the flags for the first do not describe."""
    import hil

    try:
        return hil.load(path)
    except ValueError as error:
        raise ValueError(str(error).replace("; give --", "; make it SigMF with `iq convert` and --")) from None


class Scenario(Settings):
    _from_file: set[str] = PrivateAttr(default_factory=set)

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def _only(self, owner: str, applicable: tuple[str, ...], among: tuple[str, ...]) -> dict[str, Any]:
        """The `applicable` options that were given. Others are refused, unless a flag replaced their `owner`."""
        replaced = owner in self.model_fields_set and owner not in self._from_file
        for name in (name for name in among if name not in applicable and not (replaced and name in self._from_file)):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"{name} does not apply to {owner} {getattr(self, owner)}; leave it out")
        return self._given(*applicable)


class AmplifierOptions(Scenario):
    amplifier: Annotated[Literal["rapp", "saleh"] | None, lower_case] = option("rapp or saleh; none if left out.")
    backoff_db: Number | None = option("The amplifier's input back-off; 6 if left out.")

    def _amplifier(self) -> Any:
        import phy

        backoff = self._only("amplifier", ("backoff_db",) if self.amplifier else (), ("backoff_db",))
        return self.amplifier and {"rapp": phy.Rapp, "saleh": phy.Saleh}[self.amplifier](**backoff)


class ChannelOptions(Scenario):
    channel: str = option(f"{_CHANNELS}.", "awgn")
    fading: Annotated[str | None, lower_case] = option(
        "Flat channels: fast, or block (the default on OFDM and on samples)."
    )
    k_factor_db: Number | None = option("Rician: direct over scattered power; 10 if left out, and 7 for a lunar link.")
    shadowing: Annotated[Any, lower_case] = option(
        "Shadowed Rician: light, average (the default), heavy, or b0,m,omega."
    )
    delay_spread_s: Number | None = option("NTN-TDL-A to D: RMS delay spread; 100e-9 if left out.")
    carrier_hz: Number | None = option("NTN: the carrier; 2e9 if left out.", gt=0)
    speed_mps: Number | None = option("NTN: the terminal's speed; 10 if left out.")
    interferer: Path | None = option("An IQ recording to add at the receiver.")
    sir_db: Number | None = option("With --interferer: the signal's power over the interferer's mean power.")

    def _interferer(self) -> Any:
        import hil

        if (self.interferer is None) != (self.sir_db is None):
            raise ValueError("--interferer and --sir-db go together: give both or neither")
        return self.interferer and hil.interferer(load_beside(self.interferer), sir_db=self.sir_db or 0)

    def _channel(self, on_grid: bool, **common: Any) -> Any:
        from scipy.constants import speed_of_light

        import phy

        def options(*applicable: str) -> dict[str, Any]:
            among = ("fading", "k_factor_db", "shadowing", "delay_spread_s", "carrier_hz", "speed_mps")
            default = {"fading": "block"} if on_grid and "fading" in applicable else {}
            return common | default | self._only("channel", applicable, among)

        name = re.sub(r"[_ ]", "-", self.channel.lower())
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
            speed_mps = int(match[2]) * speed_of_light / given.get("carrier_hz", phy.NTNTDL.carrier_hz)
            return phy.NTNTDL(match[1], speed_mps=speed_mps, **given)
        if match := re.fullmatch(r"ntn-tdl-?([a-d]|a100|c5)", name):
            return phy.NTNTDL(match[1], **options("delay_spread_s", "carrier_hz", "speed_mps"))
        if Path(self.channel).suffix or Path(self.channel).is_file():
            return dataclasses.replace(phy.Recorded.load(self.channel), **options())
        raise ValueError(f"channel must be {_CHANNELS}; got {self.channel!r}")


class AirOptions(ChannelOptions):
    residual_doppler_hz: Number = option("Satellite Doppler shift left after compensation.", 0.0)
    rx: Count = option("Receive antennas.", 1, ge=1)
    csi: Annotated[Literal["perfect", "ls", "noisy"], lower_case] = option("perfect, ls or noisy.", "perfect")
    csi_error_db: Number | None = option("With --csi noisy: the power of the error in each gain.")
    ofdm: bool = option("Use an OFDM grid even where the channel needs none.", False)
    resource_blocks: Count | None = option("OFDM: width, in units of 12 subcarriers; 52 if left out.", ge=1, le=2000)
    spacing_hz: Number | None = option("OFDM: subcarrier spacing; 30e3 if left out.")
    pilot_symbols: Any = option("OFDM: which of a slot's 14 symbols are pilots; 2,11 if left out.")
    domain: Annotated[str | None, lower_case] = option("OFDM: auto (the default), frequency or time.")

    def air(self) -> dict[str, Any]:
        """A link's `channel`, `ofdm`, `csi`, `csi_error_db` and `interferer`."""
        import phy

        grid = self._given("spacing_hz", "domain")
        if self.resource_blocks is not None:
            grid["subcarriers"] = 12 * self.resource_blocks
        if self.pilot_symbols is not None:
            grid["pilot_symbols"] = (
                [] if self.pilot_symbols in ("none", []) else parse_values(self.pilot_symbols, "pilot_symbols")
            )
        on_grid = bool(grid or self.ofdm or self.csi == "ls" or self.residual_doppler_hz or self.interferer)
        channel = self._channel(on_grid, doppler_hz=self.residual_doppler_hz, rx_antennas=self.rx)
        ofdm = phy.OFDM.within(channel.band_hz, **grid) if grid or self.ofdm else None
        csi = {"csi": self.csi, "csi_error_db": self.csi_error_db}
        return {"channel": channel, "ofdm": ofdm, **csi, "interferer": self._interferer()}


Kind = TypeVar("Kind", bound=Scenario)


def resolve(kind: type[Kind], path: Path | None, flags: dict[str, Any]) -> Kind:
    """The scenario in the file at `path`, if any, with `flags` laid over it."""
    return _overlaid(kind, {} if path is None else _read(path), flags)


def resolve_runs(kind: type[Kind], path: Path | None, flags: dict[str, Any]) -> list[Kind]:
    """The same for a file that may have `[[runs]]`: tables that each add a label and change some options."""
    stored = {} if path is None else _read(path)
    runs = stored.pop("runs", None)
    if runs is None:
        return [_overlaid(kind, stored, flags)]
    if not (isinstance(runs, list) and 2 <= len(runs) <= MAX_RUNS and all(isinstance(run, dict) for run in runs)):
        raise ValueError(f"{path}: runs must be 2 to {MAX_RUNS} tables, each headed [[runs]]")
    runs = [_spelt(path, run) for run in runs]
    slugs = [slug(run.get("label", "")) for run in runs]
    for run, name in zip(runs, slugs, strict=True):
        if not name or slugs.count(name) > 1 or "out" in run:
            raise ValueError(f"{path}: a run needs a label that gives it a folder of its own; got {run.get('label')!r}")
        if varied := run.keys() & flags.keys():
            raise ValueError(
                f"{path}: the [[runs]] set {min(varied)}, and their labels would not hold; leave the flag out"
            )
    return [_overlaid(kind, stored, _laid_over(run, flags)) for run in runs]


def slug(label: object) -> str:
    signed = re.sub(r"(?<!\w)[-−](?=\d)", "minus ", str(label).lower())
    return re.sub(r"[\W_]+", "-", signed).strip("-")[:60]


def _laid_over(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    axes = {"ebn0", "snr"} if above.keys() & {"ebn0", "snr"} else set()
    return {name: value for name, value in below.items() if name not in axes} | above


def _overlaid(kind: type[Kind], stored: dict[str, Any], flags: dict[str, Any]) -> Kind:
    options = _laid_over(stored, flags)
    scenario = checked(kind, **options)
    scenario._from_file = options.keys() - flags.keys()
    return scenario


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_SCENARIO_BYTES:
        raise ValueError(f"{path} is over {MAX_SCENARIO_BYTES // 10**6} MB, too large for a scenario file")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not in UTF-8; save it in that encoding") from None
    except ValueError as error:
        raise ValueError(f'{path} is not TOML: {error}; text such as "0:3:1" needs quotes, and {_PATHS}') from None
    return _spelt(path, table)


def _spelt(path: Path | None, table: dict[str, Any]) -> dict[str, Any]:
    options = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(options) < len(table):
        raise ValueError(f"{path} sets one option twice, under different spellings")
    for name, value in options.items():
        if isinstance(value, str) and name != "label" and re.search(r"[\x00-\x1f]", value.strip("\n")):
            raise ValueError(f"{path} gives {name} as {value!r:.60}, with a control character; {_PATHS}")
    if "scheduler" in options:  # Dask runs the code that a scheduler sends, and files get passed around
        raise ValueError(f"{path} names a scheduler; give it as --scheduler, and only one that you trust")
    return options
