"""Time every feature on a small, a usual and a tenfold input: in a warm Python process, and as a new command.

Prints a Markdown table. Arguments choose the features whose names contain them.
"""

import contextlib
import io
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import hil
import links
import perilune
import phy
import semantic
from perilune import pass_table

PHOTOGRAPH = semantic.load_picture(Path(perilune.__file__).with_name("data") / "astronaut.webp")
PIXELS, BYTES = (96 * 72, 700 * 500, 7000 * 500), (1000, 400_000, 4_000_000)


class Feature(NamedTuple):
    name: str
    unit: str
    sizes: tuple[int, int, int]
    command: str  # `{}` stands for what `prepare` makes of a size
    in_python: Callable
    prepare: Callable = lambda size: size


def picture(pixels, name="picture.png"):
    height = round((pixels / 1.4) ** 0.5)
    semantic.save_picture(np.tile(PHOTOGRAPH, (4, 5, 1))[:height, : pixels // height], name)
    return name


def folder(count):
    """No two pictures have one size, so that tracing for each size would show."""
    Path(name := f"pictures{count}").mkdir(exist_ok=True)
    for index in range(count):
        picture((240 + 4 * index) ** 2, f"{name}/{index}.png")
    return name


def payload(size):
    Path("payload.bin").write_bytes(np.random.default_rng(0).bytes(size))
    return "payload.bin"


def capture(size):
    if not Path(name := f"capture{size}.sigmf-meta").exists():
        hil.save(hil.emulate(hil.transmit(Path(payload(size)).read_bytes()), snr_db=10, cfo_hz=2e4), name)
    return name


def error_rates(name, blocks, flags, link):
    def sweep(size):
        perilune.sweep(link, snr_db=3, min_errors=10**9, max_blocks=size, progress=False)

    command = f"ber {flags} --snr 3 --min-errors 1000000000 --max-blocks {{}} --out out"
    return Feature(name, "blocks", (100, blocks, 10 * blocks), command, sweep)


def sending(name, link):
    def send(file):
        sent = semantic.load_picture(file)
        received = link.send([sent] * link.users, snr_db=10)[0] if link.users > 1 else link.send(sent, snr_db=10)
        semantic.save_picture(received, "received.png")

    return Feature(f"send {name}", "pixels", PIXELS, f"send {{}} --link {name} --snr 10", send, picture)


def evaluating(scheme, link):
    def evaluate(images):
        perilune.evaluate(link, images, scheme=scheme, snr_db=5, ratio=1 / 12, progress=False)

    command = f"eval direct --images {{}} --scheme {scheme} --snr 5 --out out"
    return Feature(f"eval {scheme}", "pictures", (1, 4, 40), command, evaluate, folder)


def training():
    model = links.Direct(snr_db=(-10, 10))
    model.compile()

    def fit(images):
        model.fit(semantic.image_dataset(images, steps=25), verbose=0)

    command = "train direct --images {} --minutes 0.05 --out out"
    return Feature("train for 3 s", "pictures", (2, 10, 100), command, fit, folder)


def runs(count):
    for index in range(count):
        link, out = links.Coded(phy.LDPC(100 + index, 300)), f"runs{count}/{index}"
        perilune.sweep(link, ebn0_db="0:2:0.2", min_errors=10, out=out, progress=False)
    return f"runs{count}"


def overlay(folder):
    perilune.plot(list(map(perilune.load, Path(folder).iterdir())), "out/plot.png")


def tabulate_pass(step_s):
    table = pass_table.tabulate(
        phy.CircularPass(800), 600, step_s, eirp_dbw=49, g_over_t_db_per_k=-32, bandwidth_hz=3e7
    )
    Path("out/pass.csv").write_text(pass_table.to_csv(table))
    pass_table.draw(table, "").savefig("out/pass.png")


def on_a_capture(verb, arguments, work):
    command = f"iq {verb} {{}} {arguments}"
    return Feature(f"iq {verb}", "bytes", BYTES, command, lambda file: work(hil.load(file)), capture)


def features():
    code, direct, lunar = phy.LDPC(1000, 3000), links.Direct(), links.Lunar()
    return [
        error_rates("ber LDPC", 100_000, "--code ldpc:1000,3000", links.Coded(code, "qpsk")),
        error_rates("ber short blocks", 500_000, "--code ldpc:40,120", links.Coded(phy.LDPC(40, 120), "qpsk")),
        error_rates(
            "ber fading",
            20_000,
            "--code ldpc:1000,3000 --channel ntn-tdl-b --csi ls",
            links.Coded(code, "qpsk", phy.NTNTDL("B"), csi="ls"),
        ),
        error_rates("ber FA-IM", 20_000, "--scheme fa-im --modulation 16qam", links.IndexModulated(None, "16qam")),
        sending("direct", direct),
        sending("relay", links.Relay()),
        sending("downlink", links.Downlink()),
        sending("spatial", links.Spatial()),
        sending("lunar", lunar),
        evaluating("semantic", direct),
        evaluating("avif+ldpc", direct),
        training(),
        Feature(
            "land",
            "episodes",
            (1, 10, 100),
            "land --episodes {} --out out",
            lambda size: perilune.land(lunar, episodes=size, progress=False),
        ),
        Feature(
            "sites",
            "queries",
            (30, 300, 3000),
            "sites --scheme dynasc --snr 0 --keep 0.7 --queries {} --out out",
            lambda size: perilune.find_sites(lunar, scheme="dynasc", snr_db=0, queries=size, progress=False),
        ),
        Feature("plot", "runs", (1, 4, 40), "plot {} --out out", overlay, runs),
        Feature(
            "orbit",
            "rows",
            (60, 6000, 60_000),
            "orbit --altitude-km 800 --duration-s 600 --step-s {} --out out",
            tabulate_pass,
            lambda rows: 600 / rows,
        ),
        Feature(
            "iq transmit",
            "bytes",
            BYTES,
            "iq transmit {} out/sent.sigmf-meta",
            lambda file: hil.save(hil.transmit(Path(file).read_bytes()), "out/sent.sigmf-meta"),
            payload,
        ),
        on_a_capture(
            "emulate",
            "out/heard.sigmf-meta --channel ntn-tdl-d --snr 10",
            lambda samples: hil.save(hil.emulate(samples, phy.NTNTDL("D"), snr_db=10), "out/heard.sigmf-meta"),
        ),
        on_a_capture("receive", "out/payload.bin", hil.receive),
        on_a_capture("sound", "out/channel.npz", hil.sound),
        on_a_capture("convert", "out/copy.wav", lambda samples: hil.save(samples, "out/copy.wav")),
        on_a_capture("info", "", hil.summarise),
        on_a_capture("plot", "out/plot.png", lambda samples: hil.plot(samples).savefig("out/plot.png")),
    ]


def seconds(work, *arguments, **options):
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        work(*arguments, **options)
    return time.perf_counter() - began


def row(feature):
    seconds(feature.in_python, feature.prepare(feature.sizes[0]))
    warm, new = [], []
    for size in feature.sizes:
        given = feature.prepare(size)
        command = [sys.executable, "-m", "perilune", *shlex.split(feature.command.format(given))]
        warm.append(f"{seconds(feature.in_python, given):.2f}")
        new.append(f"{seconds(subprocess.run, command, check=True, capture_output=True):.1f}")
    sizes = " / ".join(f"{size:,}" for size in feature.sizes)
    return f"| {feature.name} | {sizes} {feature.unit} | {' / '.join(warm)} | {' / '.join(new)} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore", hil.CaptureWarning)
    print("| Feature | Sizes | Python, s | Command line, s |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for feature in features():
            if any(name in feature.name for name in sys.argv[1:] or [""]):
                print(row(feature), flush=True)
