"""Time the lunar encoder at each keep ratio, and 200 landings. Prints Markdown tables."""

import time

import numpy as np

import links
import perilune
from links.lunar import FRAME

BATCH, ROUNDS = 64, 7
CASES = (("deit-sc", 0.7), ("dynasc", 1), ("dynasc", 0.7), ("dynasc", 0.3))


def seconds_to_transmit(link, frames):
    began = time.perf_counter()
    np.asarray(link.transmit(frames)[0].symbols)
    return (time.perf_counter() - began) / len(frames)


if __name__ == "__main__":
    frames = np.random.default_rng(0).random((BATCH, FRAME, FRAME, 1), np.float32)
    models = [links.Lunar(scheme=scheme, keep=keep) for scheme, keep in CASES]
    seconds = np.min([[seconds_to_transmit(model, frames) for model in models] for _ in range(ROUNDS)], axis=0)
    print("| Scheme | δ | Encoder, ms a frame | Of the dense one | GFLOPs, both ends |\n|---|---|---|---|---|")
    for (scheme, keep), model, each in zip(CASES, models, seconds, strict=True):
        gflops = model.flops(FRAME, FRAME) / 1e9
        print(f"| {scheme} | {keep} | {1000 * each:.2f} | {each / seconds[0]:.0%} | {gflops:.2f} |")
    began = time.perf_counter()
    perilune.land(episodes=200, progress=False)
    print(f"\n200 landings at 10 dB take {time.perf_counter() - began:.0f} s.")
