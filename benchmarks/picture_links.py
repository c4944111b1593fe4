"""Time `fit` over each kind of channel, and sending one picture with each preset. Prints Markdown tables."""

import time

import keras
import numpy as np

import links
import phy

CHANNELS = {
    "AWGN": {},
    "NTN-TDL-D": {"channel": phy.NTNTDL()},
    "NTN-TDL-D, LS CSI": {"channel": phy.NTNTDL(), "csi": "ls"},
}
ROUNDS = 3  # the channels take turns, since the machine drifts
BATCH, CROP, STEPS = 8, 128, 33  # long enough to include a redraw of the fades


class StepTimes(keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        self.ends = []

    def on_train_batch_end(self, batch, logs=None):
        self.ends.append(time.perf_counter())


def crops_per_second(model):
    times = StepTimes()
    crops = np.random.default_rng(0).random(((STEPS + 2) * BATCH, CROP, CROP, 3), np.float32)
    model.fit(crops, batch_size=BATCH, callbacks=[times], verbose=0)
    return BATCH * STEPS / (times.ends[-1] - times.ends[1])


def seconds_to_send(model, shape):
    picture = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    model.send(picture[:32, :32])
    began = time.perf_counter()
    model.send(picture)
    return time.perf_counter() - began


if __name__ == "__main__":
    print("| `fit` over | Crops/s | Of AWGN |\n|---|---|---|")
    models = [links.Direct(**options, snr_db=(-10, 20)) for options in CHANNELS.values()]
    for model in models:
        model.compile()
    rounds = [[crops_per_second(model) for model in models] for _ in range(ROUNDS)]
    speeds = dict(zip(CHANNELS, np.max(rounds, axis=0), strict=True))
    for name, speed in speeds.items():
        print(f"| {name} | {speed:.1f} | {speed / speeds['AWGN']:.0%} |", flush=True)
    print("\n| Preset | Parameters | GFLOPs | `send`, s |\n|---|---|---|---|")
    for preset in ("compact", "deepjscc", "swinjscc"):
        model = links.Direct(phy.NTNTDL(), preset=preset, pretrained=False)
        seconds = seconds_to_send(model, (512, 768, 3))
        print(
            f"| {preset} | {model.parameters / 1e6:.2f} M | {model.flops(512, 768) / 1e9:.1f} | {seconds:.2f} |",
            flush=True,
        )
