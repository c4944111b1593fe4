"""The options of `perilune train`, `eval` and `send` for a spatial link."""

from pathlib import Path
from typing import Annotated, Any, Literal

from _perilune_imports import start_tensorflow
from perilune.index_options import IndexOptions
from perilune.picture_scenarios import (
    EvalScenario,
    PictureOptions,
    SchemeTraining,
    SendScenario,
    TrainScenario,
    default_of,
)
from perilune.scenario import lower_case, option
from perilune.settings import Count, parse_values

_SIZES = ("steps", "codewords", "codeword_size")


class _Slots(IndexOptions, PictureOptions):
    index_modulation: Annotated[Literal["fa-im", "sm", "ofdm-im"], lower_case] = option(
        "spatial: fa-im, sm or ofdm-im.", "fa-im"
    )
    modulation: str = option("spatial: of the symbols.", "64qam")
    bpp: Any = option("spatial: bits sent for each colour pixel, in place of --ratio; 2, and in training 2,4,6.")
    safer: Annotated[str | None, lower_case] = option("spatial: the index or the symbol stream; simulated if left out.")
    corrupt_step: Count | None = option("spatial: make every index of this quantiser step arrive wrong.")

    def link(self, **options: Any) -> Any:
        if self.constellation or self._amplifier():
            raise ValueError("a spatial link takes --modulation, and no --constellation or --amplifier")
        air = self.index_air(self.index_modulation, baseline=False)
        options |= {"air": air, "modulation": self.modulation, **self._given("safer", "corrupt_step")}
        return self._built("Spatial", self._recipe(), options)

    def _ratios(self, ratio: Any, default_bpp: Any) -> Any:
        if ratio is not None and self.bpp is not None:
            raise ValueError("give --bpp or --ratio, not both")
        if ratio is not None or not (self.bpp or default_bpp):
            return ratio
        start_tensorflow()
        from links.spatial import ratio_of

        air = self.index_air(self.index_modulation, baseline=False)
        return ratio_of(parse_values(self.bpp or default_bpp, "bpp"), air, self.modulation)


class SpatialTraining(_Slots, SchemeTraining):
    snr: Any = default_of(TrainScenario, "snr", "0:24:1")
    ratio: Any = default_of(TrainScenario, "ratio", None)
    out: Path = default_of(TrainScenario, "out", Path("runs/train-spatial"))
    steps: Count | None = option("spatial: the quantiser's steps, Nq; 4 if left out.")
    codewords: Count | None = option("spatial: in the codebook, Ne; 16 if left out.")
    codeword_size: Count | None = option("spatial: a codeword's values, de; 4 if left out.")

    def _recipe(self) -> dict[str, Any]:
        return self._given("scheme", *_SIZES)

    def ratios(self) -> list[float]:
        return parse_values(self._ratios(self.ratio, "2,4,6"), "ratio")


class SpatialEvaluation(_Slots, EvalScenario):
    snr: Any = default_of(EvalScenario, "snr", "0:24:4")
    ratio: Any = default_of(EvalScenario, "ratio", None)

    def chosen_ratio(self) -> Any:
        return self._ratios(self.ratio, 2)


class SpatialSending(_Slots, SendScenario):
    ratio: Any = default_of(SendScenario, "ratio", None)

    def chosen_ratio(self) -> Any:
        return self._ratios(self.ratio, 2)
