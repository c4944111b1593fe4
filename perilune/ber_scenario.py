"""The options of `perilune ber`, and the link that they name."""

import re
from pathlib import Path
from typing import Annotated, Any

from perilune.index_options import OPTIONS, IndexOptions, Scheme
from perilune.scenario import Scenario, lower_case, option
from perilune.settings import Count, Effort, parse_values

_CODES = "none, none:K, ldpc:K,N, payload:K,N, ccsds:K, ccsds:K,RATE or conv:K,G1,G2 with octal generators"


class _CodingOptions(Scenario):
    code: Annotated[str, lower_case] = option(f"{_CODES}.", "none")
    decoder: Annotated[str | None, lower_case] = option("LDPC: layered (the default), flooding or layered-float.")
    iterations: Count | None = option("LDPC: the most iterations; 20 if left out.")
    modulation: str = option("bpsk, qpsk, 8psk, 8qam to 4096qam, 16apsk, 32apsk, or points: 1,1j,-1j,-1.", "qpsk")
    demapping: Annotated[str | None, lower_case] = option("exact (the default with a code) or max-log.")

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
        self._only("code", (), decoding)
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


class _Scheme(Scenario):
    scheme: Scheme = option("plain; noma; or index modulation: fa-im, sm or ofdm-im.", "plain")
    powers: Any = option(
        "noma: each user's share of the power; if left out, 0.9,0.1 on QPSK, and less for the second on larger QAM."
    )
    gains_db: Any = option("noma: how far each user's SNR lies above the point's; 0 if left out.")
    index: bool = option("--no-index runs the scheme's baseline, with the index bits moved into the symbols.", True)
    slots: Count | None = option(
        "Index modulation without a code: slots for each draw of the channel; 500 if left out."
    )


class _Points(Scenario):
    ebn0: Any = option("Eb/N0 in dB: START:STOP:STEP or a,b,c.")
    snr: Any = option("Es/N0 in dB, in place of --ebn0.")


class _Output(Scenario):
    out: Path | None = option("The run's folder; one under runs/, named after the link, if left out.")
    label: str | None = option("The curve's name in plots.")
    theory: bool = option("Draw closed forms and capacity limits on the plot.", True)


class BerScenario(_Output, Effort, _Points, IndexOptions, _Scheme, _CodingOptions):
    def axes(self) -> dict[str, list[float]]:
        given = self._given("ebn0", "snr")
        if len(given) != 1:
            raise ValueError("give the points with either --ebn0 or --snr, for example --ebn0 0:10:1")
        users = (
            {"user": [1.0 + user for user in range(2 if self.powers is None else len(self._powers() or ()))]}
            if self.scheme == "noma"
            else {}
        )
        return {f"{name}_db": parse_values(values, name) for name, values in given.items()} | users

    def _powers(self) -> list[float] | None:
        return None if self.powers is None else parse_values(self.powers, "powers")

    def link(self) -> Any:
        import links

        if self.scheme != "noma":
            self._refuse("scheme", "powers", "gains_db")
        if self.scheme in ("plain", "noma"):
            self._refuse("scheme", "index", "slots", *OPTIONS)
            each = links.Coded(self._code(), self._modulation(), demapping=self.demapping, **self.air())
            gains_db = None if self.gains_db is None else parse_values(self.gains_db, "gains_db")
            return each if self.scheme == "plain" else links.Superposed(each, self._powers(), gains_db=gains_db)
        self._refuse("scheme", "demapping")
        if self.code.replace(" ", "").startswith("none:"):
            raise ValueError("with index modulation, --slots sets the length of an uncoded block; use --code none")
        code = self._code()
        link = links.IndexModulated(
            None if self.code == "none" else code,
            self._modulation(),
            self.index_air(self.scheme, baseline=not self.index),
            slots=self.slots,
        )
        return link if self.index else link.without_index()
