"""The options of index modulation, and the air that they name."""

import re
from typing import Annotated, Any, Literal

from perilune.scenario import AirOptions, Scenario, lower_case, option
from perilune.settings import Count, Number, parse_values

_FLUID = ("geometric", "jakes")
_OF_PORTS = ("selection", "csi_error_tx", "pilots")
_OF_FLUID = ("width", "paths", "scattering")
OPTIONS = ("ports", "active", *_OF_FLUID, *_OF_PORTS, "csi_error_rx")


class _Index(Scenario):
    ports: Any = option(
        "fa-im: ports on a line, or 4x4 on a plane; 16 if left out. sm: transmit antennas. ofdm-im: subcarriers in a "
        "group. Both 4 if left out."
    )
    active: Count | None = option(
        "fa-im, sm: the ports that are selected; 4, and all antennas, if left out. ofdm-im: those that are on; half."
    )
    width: Any = option("fa-im: the antenna's length in wavelengths, or 2x1 on a plane; 2 if left out.")
    paths: Count | None = option("fa-im on --channel geometric, its default: 10 if left out.")
    scattering: Annotated[str | None, lower_case] = option("fa-im on --channel jakes: 2d or 3d.")
    selection: Annotated[str | None, lower_case] = option(
        "Of ports: exhaustive (the default), greedy, strongest or fixed."
    )
    csi_error_tx: Number | None = option("Index modulation: the share ε of the transmitter's CSI that is error.")
    csi_error_rx: Number | None = option("The same at the receiver.")
    pilots: Count | None = option("fa-im, sm with --csi ls: pilots for each port; 1 if left out.", ge=1)


Scheme = Annotated[Literal["plain", "noma", "fa-im", "sm", "ofdm-im"], lower_case]


class IndexOptions(_Index, AirOptions):
    def index_air(self, scheme: str, *, baseline: bool) -> Any:
        import phy
        from phy.channels.flat import FlatFading

        channel = (
            self.channel.lower()
            if "channel" in self.model_fields_set
            else "geometric"
            if scheme == "fa-im"
            else "rayleigh"
        )
        if (channel in _FLUID) != (scheme == "fa-im"):
            raise ValueError(
                f"fa-im, and no other scheme, takes --channel {' or '.join(_FLUID)}; got {scheme} on {channel}"
            )
        plain = self.model_copy(update={"channel": self.channel if "channel" in self.model_fields_set else channel})
        if scheme == "ofdm-im":
            self._refuse("scheme", *_OF_FLUID, *_OF_PORTS)
            count = self._sizes("ports", 4, planar=False)
            active = max(1, count // 2) if self.active is None else self.active
            if (air := phy.Air(**plain.air())).ofdm and isinstance(air.channel, FlatFading) and self.fading is None:
                raise ValueError(
                    f"on a grid, {channel} would give all subcarriers one gain; use a channel such as ntn-tdl-a, or "
                    "--csi-error-rx, or say --fading block"
                )
            return phy.SubcarrierAir(air, subcarriers=count, active=active, **self._given("csi_error_rx"))

        of_grid = ("resource_blocks", "spacing_hz", "pilot_symbols", "domain", "interferer", "sir_db", "csi_error_db")
        self._refuse(
            scheme, *of_grid, "fading", "delay_spread_s", "carrier_hz", "speed_mps", "ofdm", "residual_doppler_hz"
        )
        if self.csi == "noisy" or (self.pilots and "csi" in self.model_fields_set and self.csi != "ls"):
            raise ValueError(
                f"{scheme} takes --csi perfect, with --csi-error-tx and --csi-error-rx; or --csi ls, with --pilots"
            )
        options: dict[str, Any] = self._given(*_OF_PORTS, "csi_error_rx") | {
            "pilots": self.pilots or int(self.csi == "ls")
        }
        rx = self.rx if "rx" in self.model_fields_set else 8 if scheme == "fa-im" else 4
        ports: Any
        if scheme == "sm":
            self._refuse("scheme", *_OF_FLUID)
            count = self._sizes("ports", self.active or 4, planar=False)
            if self.selection and self.active in (None, count):
                raise ValueError("selection needs fewer --active antennas than --ports")
            ports, active = phy.IndependentPorts(count, plain._channel(on_grid=True, rx_antennas=rx)), count
        else:
            plain._refuse("channel", "k_factor_db", "shadowing", "paths" if channel == "jakes" else "scattering")
            aperture, active = phy.Aperture.grid(self._sizes("ports", 16), width=self._sizes("width", 2)), 4
            ports = (
                phy.JakesPorts(aperture, rx_antennas=rx, scattering=self.scattering)
                if channel == "jakes"
                else phy.GeometricPorts(aperture, receiver=rx, **self._given("paths"))
            )
        if baseline and options.get("selection") != "fixed":
            options["selection"] = "strongest"  # which is all that it will need
        return phy.PortAir(ports, active=active if self.active is None else self.active, **options)

    def _refuse(self, owner: str, *names: str) -> None:
        self._only(owner, (), names)

    def _sizes(self, name: str, default: float, *, planar: bool = True) -> Any:
        """One number, or two joined by x."""
        given = default if getattr(self, name) is None else getattr(self, name)
        sizes = parse_values(re.sub("[xX×]", ",", given) if isinstance(given, str) else given, name)
        if len(sizes) > 1 + planar or re.search("[,:]", given if isinstance(given, str) else ""):
            raise ValueError(f"{name} is one number{', or two such as 4x4' * planar}; got {given!r}")
        return sizes[0] if len(sizes) == 1 else sizes
