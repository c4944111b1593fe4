"""The options of `perilune train`, `eval` and `send`, and the link that they name."""

from pathlib import Path
from typing import Annotated, Any, Literal

from perilune.scenario import AirOptions, AmplifierOptions, Scenario, lower_case, option
from perilune.settings import Count, Machines, Number, names_in, parse_values

SCHEMES = (
    "semantic, a link's own scheme, jpeg+ldpc, avif+ldpc or avif+capacity; +ldpc may end in :best-fixed or a setting "
    "like :16qam:1/2"
)

Preset = Annotated[Literal["compact", "paper"], lower_case]
_RESIZE = "Scale every picture to this size first, as 512x512."


def default_of(model: type[Scenario], name: str, default: Any) -> Any:
    """The same option with another default."""
    return option(str(model.model_fields[name].description), default)


def first_learned(schemes: Any) -> dict[str, str]:
    """The `scheme` option of the link to build, from those to evaluate."""
    return next(({"scheme": name} for name in names_in(schemes) if "+" not in name and name != "semantic"), {})


class _Transmitter(Scenario):
    model: Path | None = option("A saved .keras link; the shipped weights if left out.")
    constellation: str | None = option(
        "Round the symbols to this modulation; analog, or as --model has it, if left out."
    )


class PictureOptions(AirOptions, AmplifierOptions, _Transmitter):
    def pictures(self, source: Path) -> Path:
        """Where the pictures of `source` are, as this kind of link takes them."""
        return source

    def link(self, **options: Any) -> Any:
        """The networks of `--model` or the shipped ones, on the channel that the options name."""
        own = self.air() | self._given("constellation") | {"amplifier": self._amplifier()}
        return self._built("Direct", {}, options | own)

    def _built(self, kind: str, recipe: dict[str, Any], options: dict[str, Any]) -> Any:
        """`recipe` chooses new networks, so `--model` has no use for it."""
        import links

        return getattr(links, kind)(**recipe | options) if self.model is None else links.load(self.model, **options)

    def _recipe(self) -> dict[str, Any]:
        return first_learned(self._given("scheme").get("scheme", ()))


class _Training(Scenario):
    images: Path = option("A folder of pictures to train on.", ...)
    validation: Path | None = option("A folder to validate on; a twentieth of --images is held out if left out.")
    resize: str | None = option(_RESIZE)
    minutes: Number = option("The time in training steps, counting earlier runs in the same folder.", 10.0, gt=0)
    preset: Annotated[Literal["compact", "deepjscc", "swinjscc"], lower_case] = option(
        "compact, deepjscc or swinjscc; for relay and lunar, compact or paper.", "compact"
    )
    skip_stage: str | None = option("A stage of training to leave out, as the run prints its name.")
    from_scratch: bool = option("Do not start from the shipped weights.", False)
    snr: Any = option("Each picture's SNR in dB is one of these; repeat a value to stress it.", "-10:20:1")
    ratio: Any = option("The same for the bandwidth ratio.", "1/48,1/32,1/24,1/16,1/12,1/8,1/6")
    loss: Annotated[Literal["psnr", "ms-ssim"], lower_case] = option("psnr or ms-ssim.", "psnr")
    crop: Count = option("The side of a training crop, in pixels.", 176, ge=16, le=1024)
    batch_size: Count = option("Crops in a step.", 6, ge=1, le=1024)
    learning_rate: Number | None = option(
        "The peak; if left out, up to 2e-3 from scratch, 6e-4 from another link's weights, and else 2e-4.", gt=0, le=1
    )
    seed: Count = option("The run's seed.", 0, ge=0, lt=2**31 - 1)
    label: str | None = option("The run's name; in a file of several runs, also its folder's.")
    out: Path = option("The run's folder.", Path("runs/train-direct"))


# These choose the networks or their first weights, which a saved model brings with it.
_OF_NEW_NETWORKS = (
    "preset from_scratch from_parents scheme estimator film transmission_weight quantisation_weight enhancement steps "
    "codewords codeword_size"
).split()


class TrainScenario(PictureOptions, _Training):
    def check_start(self) -> None:
        if self.model and (given := self.model_fields_set.intersection(_OF_NEW_NETWORKS)):
            raise ValueError(f"--model brings its own networks and weights; leave out --{min(given).replace('_', '-')}")

    def pretrained(self) -> bool | str:
        return not self.from_scratch

    def ratios(self) -> list[float]:
        return parse_values(self.ratio, "ratio")


class SchemeTraining(TrainScenario):
    """Of a link with several learned schemes."""

    scheme: Annotated[str | None, lower_case] = option("The scheme; the link's default if left out.")
    from_parents: bool = option("Start from the weights that the scheme's own were trained from.", False)

    def pretrained(self) -> bool | str:
        return "parents" if self.from_parents and not self.from_scratch else super().pretrained()


class _Baselines(Scenario):
    avif_speed: Count = option("libaom's speed; lower is slower and a little better.", 6, ge=0, le=10)


class _Evaluation(Scenario):
    images: Path = option("A folder of pictures, or one picture.", ...)
    resize: str | None = option(_RESIZE)
    label: str | None = option("The run's name in plots.")
    scheme: Any = option(f"One or more of {SCHEMES}.", "semantic")
    versus: str | None = option("A scheme or a run's label: write each point's paired gain over it to gains.csv.")
    snr: Any = option("Es/N0 in dB: START:STOP:STEP or a,b,c.", "-10:20:5")
    ratio: Any = option("Channel uses for each pixel value; one or more.", "1/12")
    draws: Count | None = option(
        "Transmissions of each picture at each point; 1 on AWGN and 8 otherwise if left out.", ge=1
    )
    seed: Count = option("The run's seed.", 0, ge=0)
    out: Path | None = option("The run's folder; one under runs/, named after the link, if left out.")


class EvalScenario(Machines, PictureOptions, _Baselines, _Evaluation):
    def axes(self) -> dict[str, Any]:
        return {"snr_db": self.snr}

    def chosen_ratio(self) -> Any:
        return self.ratio


class _Sending(Scenario):
    scheme: str = option(f"One of {SCHEMES}.", "semantic")
    snr: Number = option("Es/N0 in dB.", 10.0)
    ratio: str = option("Channel uses for each pixel value.", "1/12")
    seed: Count = option("Seeds the channel and the noise.", 0, ge=0)
    out: Path | None = option("The received picture; NAME-received.png if left out.")


class SendScenario(PictureOptions, _Baselines, _Sending):
    def chosen_ratio(self) -> Any:
        return self.ratio
