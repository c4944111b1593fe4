"""`perilune train`: training under a time budget, with validation, checkpoints and resuming."""

import csv
import io
import json
import tempfile
import time
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
from llvmlite.binding import get_host_cpu_features

import semantic
from links.layers.channel import RefreshChannels, skip_draws
from perilune import folder, training_data
from perilune.engine import keep_freed_memory
from perilune.picture_scenarios import TrainScenario
from perilune.record import Record, environment, files_fingerprint
from perilune.settings import parse_values
from phy.checks import check_choice
from semantic.metrics import MS_SSIM_MIN_SIZE
from semantic.optimizer import Muon

MODEL, HISTORY, CHECKPOINT = "model.keras", "history.csv", "checkpoint.npz"
CHECKPOINT_VERSION = 1
_CHECKPOINT_SECONDS = 10.0
_WARM_UP_STEPS = 100
_VALIDATIONS, _VALIDATION_SECONDS = 20, 120.0  # at most this many in a run, and at least this far apart
_ADAPTING_RATE, _FINE_TUNING_RATE = 6e-4, 2e-4


@dataclass
class _State:
    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)


def train(scenario: TrainScenario) -> list[dict[str, float]]:
    """Returns the history. `model.keras` is the link at its best validation loss, which may be the starting one."""
    scenario.check_start()
    snr_db, ratio = parse_values(scenario.snr, "snr"), scenario.ratios()
    files, held_out = training_data.files_of(
        scenario.pictures(scenario.images), scenario.validation and scenario.pictures(scenario.validation)
    )
    if scenario.loss == "ms-ssim" and scenario.crop < MS_SSIM_MIN_SIZE:
        raise ValueError(f"MS-SSIM needs a --crop of at least {MS_SSIM_MIN_SIZE}")
    crops = semantic.image_dataset(
        files, crop=scenario.crop, batch_size=scenario.batch_size, seed=scenario.seed, resize=scenario.resize
    )
    validation = training_data.validation_inputs(held_out, snr_db, ratio, scenario.resize)

    keep_freed_memory()
    keras.utils.set_random_seed(scenario.seed)
    options = {"snr_db": (min(snr_db), max(snr_db)), "ratio": (min(ratio), max(ratio))}
    if scenario.model is None:
        options |= {"preset": scenario.preset, "pretrained": scenario.pretrained()}  # type: ignore[dict-item]
    model = _compiled(scenario, options)
    record = Record(
        label=scenario.label or f"{model.name} link, {model.path_label}",
        link=scenario.model_dump(mode="json", exclude={"images", "validation", "minutes", "label", "out", "model"})
        | {"type": "Training", "snr": snr_db, "ratio": ratio}
        | {
            name: files_fingerprint(paths)
            for name, paths in (
                ("images", files),
                ("validation", held_out),
                ("model", [scenario.model] if scenario.model else []),
            )
        },
        seed=scenario.seed,
        batch_size=scenario.batch_size,
        scenario=scenario.model_dump(mode="json") | {"validation_pictures": [file.name for file in held_out]},
        axis="minutes",
        versions=[environment()],
    )
    with folder.claim(scenario.out):
        folder.earlier_run(scenario.out, record)
        folder.write_atomically(scenario.out / folder.RECORD, record.model_dump_json(indent=1).encode())
        run = _Run(scenario, model, validation)
        warnings.filterwarnings("ignore", "Gradients do not exist")  # a stage may leave a network out
        run.train(training_data.training_batches(crops, snr_db, ratio, run.state.step, len(model.hop_names)))
    return run.state.history


def _compiled(scenario: TrainScenario, options: dict[str, Any]) -> Any:
    """bfloat16 is half as fast again where the processor has it, and far slower where it does not."""
    features = get_host_cpu_features()
    half = features.get("avx512bf16") or features.get("amx-bf16")
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16" if half else "float32")
    try:
        model = scenario.link(**options)
    finally:
        keras.config.set_dtype_policy(policy)
    structural = scenario.loss == "ms-ssim"
    model.compile(
        Muon("bfloat16" if half else "float32"),
        semantic.MSSSIMLoss() if structural else semantic.PSNRLoss(),
        metrics=[semantic.PSNR(), *[semantic.MSSSIM()] * structural],
    )
    model.optimizer.build(model.trainable_variables)
    return model


class _Run:
    """Lowers the learning rate to zero as the time runs out, and validates and saves along the way."""

    def __init__(self, scenario: TrainScenario, model: Any, validation: dict[str, np.ndarray]) -> None:
        self.model, self._out, self._validation, self._budget_s = model, scenario.out, validation, 60 * scenario.minutes
        fresh = scenario.from_scratch or (scenario.preset != "compact" and scenario.model is None)
        default_rate = model.from_scratch_rate if fresh else _FINE_TUNING_RATE if model.trained else _ADAPTING_RATE
        self._peak_rate, self._stage = scenario.learning_rate or default_rate, ""
        self._stages = (
            model.stages() if scenario.model is None and (fresh or not model.trained) else model.stages()[-1:]
        )
        if scenario.skip_stage:
            check_choice("skip_stage", scenario.skip_stage, [name for name, _ in self._stages[:-1]] or ["left out"])
            self._stages = [stage for stage in self._stages if stage[0] != scenario.skip_stage]
        self._variables = [*model.learned_weights(), *model.optimizer.variables]
        self.state = self._load_checkpoint() if (self._out / CHECKPOINT).exists() else _State()
        self._saved_at_s = self.state.seconds
        skip_draws(model, self.state.step)

    def train(self, batches: Iterator[Any]) -> None:
        """Ctrl-C may land in the middle of an update, so it leaves the last checkpoint as it is."""
        state, refresh, recent, clock = self.state, RefreshChannels(), [], None
        refresh.set_model(self.model)
        print(f"{'minutes':>8} {'step':>8} {'psnr':>8} {'val_psnr':>9}")
        if not state.history:
            self._validate([])
        while state.seconds < self._budget_s:
            refresh.on_train_batch_begin(state.step)
            if self._enter_stage():
                clock = None
            share = min(1, (state.step + 1) / _WARM_UP_STEPS) * (1 - state.seconds / self._budget_s)
            self.model.optimizer.learning_rate = self._peak_rate * share
            self.model.reset_metrics()
            recent.append(self.model.train_on_batch(*next(batches), return_dict=True))
            if not np.isfinite(recent[-1]["loss"]):
                raise ValueError("training diverged; use a new --out and a lower --learning-rate")
            now = time.monotonic()  # the first step traces the graph, which is not training
            state.step, state.seconds, clock = state.step + 1, state.seconds + now - (clock or now), now
            due_s = 60 * state.history[-1]["minutes"] + max(_VALIDATION_SECONDS, self._budget_s / _VALIDATIONS)
            if state.seconds >= min(due_s, self._budget_s):
                self._validate(recent)
                recent, clock = [], time.monotonic()  # costlier links must not lose more of their time to it
            elif state.seconds - self._saved_at_s > _CHECKPOINT_SECONDS:
                self._save_checkpoint()

    def _enter_stage(self) -> bool:
        """Returns whether the stage is a new one."""
        ends = np.cumsum([share for _, share in self._stages])
        stage = self._stages[int(np.searchsorted(ends / ends[-1], self.state.seconds / self._budget_s, "right"))][0]
        if stage == self._stage:
            return False
        self._stage = stage
        self.model.enter_stage(stage)
        self.model.make_train_function(force=True)
        if len(self._stages) > 1:
            print(f"Stage: {stage}", flush=True)
        return True

    def _validate(self, recent: list[dict[str, float]]) -> None:
        users = self.model.users
        pictures = self._validation["pictures"][: len(self._validation["pictures"]) // users * users]
        received = [  # the same noise and fades every time, so that the scores compare
            self.model.seeded({name: values[index : index + users] for name, values in self._validation.items()}, index)
            for index in range(0, len(pictures), users)
        ]
        decoded = keras.ops.concatenate(received)
        row = {"minutes": self.state.seconds / 60, "step": self.state.step}
        row |= {name: float(np.mean([logs[name] for logs in recent] or np.nan)) for name in ("loss", "psnr")}
        row |= {
            "val_loss": float(self.model.loss(pictures, decoded)),
            "val_psnr": float(np.mean(semantic.psnr(pictures, decoded))),
        }
        terms = [metric.name for metric in self.model.metrics if metric.name.endswith(("_loss", "_usage"))]
        row |= {name: float(np.mean([logs[name] for logs in recent] or np.nan)) for name in terms}
        if all(row["val_loss"] < earlier["val_loss"] for earlier in self.state.history):
            self._save_model()
        self.state.history.append(row)
        self._save_checkpoint()
        print(
            f"{row['minutes']:8.1f} {row['step']:8d} {row['psnr']:8.2f} {row['val_psnr']:9.2f}".replace("nan", "   "),
            flush=True,
        )

    def _save_model(self) -> None:
        # Without the optimiser, which only the checkpoint needs.
        with tempfile.TemporaryDirectory() as scratch:
            self.model.replace().save(Path(scratch) / MODEL)
            folder.write_atomically(self._out / MODEL, (Path(scratch) / MODEL).read_bytes())

    def _save_checkpoint(self) -> None:
        content, state = io.BytesIO(), json.dumps(asdict(self.state))
        np.savez(content, *(variable.numpy() for variable in self._variables), version=CHECKPOINT_VERSION, state=state)
        folder.write_atomically(self._out / CHECKPOINT, content.getvalue())
        self._saved_at_s = self.state.seconds
        if self.state.history:
            table = io.StringIO()
            writer = csv.writer(table, lineterminator="\n")
            writer.writerow(self.state.history[0])
            writer.writerows(
                ["" if np.isnan(value) else f"{value:.7g}" for value in row.values()] for row in self.state.history
            )
            folder.write_atomically(self._out / HISTORY, table.getvalue().encode())

    def _load_checkpoint(self) -> _State:
        if not zipfile.is_zipfile(self._out / CHECKPOINT):
            raise ValueError(
                f"{self._out / CHECKPOINT} is damaged; train on in a new --out, from --model {self._out / MODEL}"
            )
        if not (self._out / MODEL).exists():
            raise ValueError(f"{self._out / MODEL} is missing; put it back, or give it as --model with a new --out")
        with np.load(self._out / CHECKPOINT) as stored:
            if stored["version"] > CHECKPOINT_VERSION:
                raise ValueError(f"{self._out / CHECKPOINT} is from a newer Perilune; upgrade to resume it")
            for index, variable in enumerate(self._variables):
                variable.assign(stored[f"arr_{index}"])
            return _State(**json.loads(str(stored["state"])))
