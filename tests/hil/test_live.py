"""Live streams, against real GNU Radio where it is installed, and against stand-ins on loopback."""

import os
import re
import shlex
import signal
import socket
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import zmq

import hil
import phy
import semantic
from hil.live import sources, tags
from hil.live.address import SINKS, Address
from semantic.codecs import stored_psnr

SAMPLES = phy.complex_normal(100_001, 0.02, seed=1)
PERILUNE = f"{shlex.quote(sys.executable)} -m perilune iq"
PAIRS = {"push": "pull", "pub": "sub", "rep": "req"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


@pytest.fixture
def pusher():
    with zmq.Context() as context, context.socket(zmq.PUSH) as push:
        push.linger = 0
        yield push, f"zmq+pull://:{push.bind_to_random_port('tcp://127.0.0.1')}"


@pytest.fixture(scope="session")
def gnuradio_python():
    python = os.environ.get("GNURADIO_PYTHON", "/usr/bin/python3")
    if (
        not Path(python).exists()
        or subprocess.run([python, "-c", "import gnuradio.zeromq"], capture_output=True).returncode
    ):
        pytest.skip("GNU Radio is not installed; set GNURADIO_PYTHON if it is elsewhere")
    return python


@pytest.mark.parametrize(("pattern", "option"), [("push", ""), ("push", "?tags"), ("pub", "?tags"), ("rep", "")])
def test_a_picture_goes_through_gnu_radios_channel_block(gnuradio_python, photograph, background, pattern, option):
    ports, script = [free_port(), free_port()], Path(__file__).parents[2] / "examples" / "gnuradio_loop.py"
    command = [gnuradio_python, script, "--pattern", pattern, "--ports", *map(str, ports), *["--tags"] * bool(option)]
    picture = photograph[:256, :256]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as flowgraph:
        try:
            assert b"running\n" in iter(flowgraph.stdout.readline, b"")
            with hil.source(f"zmq+{PAIRS[pattern]}://:{ports[1]}{option}", timeout_s=60) as stream:
                sent = background(hil.send, hil.transmit(picture, gap_s=0.1), f"zmq+{pattern}://:{ports[0]}{option}")
                events = hil.listen(stream)
                burst, message = next(events), next(events)
                assert sent.result() > burst.start
        finally:
            flowgraph.kill()
    assert burst.offset_hz == pytest.approx(20e3, abs=5)
    assert burst.snr_db == pytest.approx(10 * np.log10(10**-1.4 * 1.1 / 0.05**2 * 512 / 300), abs=0.7)
    assert stored_psnr(picture, message.content) > 29


@pytest.mark.parametrize("pattern", PAIRS)
@pytest.mark.parametrize("option", ["", "?tags"])
def test_each_socket_pair_delivers_every_sample_and_reports_the_end(background, pattern, option):
    port, option = free_port(), option + ("&key=iq" if option and pattern == "pub" else "")
    sent = background(hil.send, SAMPLES, f"zmq+{pattern}://:{port}{option}")
    with pytest.warns(hil.CaptureWarning, match="went away, after 100001 samples"):
        assert np.array_equal(hil.source(f"zmq+{PAIRS[pattern]}://localhost:{port}{option}").read(), SAMPLES)
    assert sent.result() == len(SAMPLES)


def test_the_default_host_is_loopback():
    assert Address.parse("zmq+pub://:5555", SINKS).host == "127.0.0.1"


@pytest.mark.parametrize("pattern", PAIRS)
def test_a_sink_says_when_nobody_comes_or_the_peer_leaves(background, pattern):
    address = f"zmq+{pattern}://:{(port := free_port())}"
    with pytest.raises(ConnectionError, match="nothing read"):
        hil.send(SAMPLES, address, timeout_s=0.2)
    endless = background(hil.send, iter(lambda: SAMPLES[:1000].tolist(), None), address)
    assert len(hil.source(f"zmq+{PAIRS[pattern]}://:{port}", sample_rate_hz=1e3, seconds=5).read()) == 5000
    with pytest.raises(ConnectionError, match="went away"):
        endless.result()


def test_a_source_that_stays_silent_is_an_error(pusher):
    with pytest.raises(TimeoutError, match="sent nothing"):
        hil.source(pusher[1], timeout_s=0.2).read()


def test_a_jump_in_the_tag_header_is_an_overrun_filled_with_zeros(pusher):
    stream = hil.source(f"{pusher[1]}?tags", sample_rate_hz=1, seconds=30)
    # A dictionary with a symbol, a vector of bytes and a tuple, as GNU Radio serialises them.
    tag = bytes(8) + b"\x02\0\1k" + b"\x09\x07\x02\0\1a\x0a\0\0\0\0\2\1\0xy\x06" + b"\x0c\0\0\0\2\x03\0\0\0\1\x00"
    pusher[0].send(struct.pack("=HBQQ", 0x5FF0, 1, 500, 1) + tag + SAMPLES[:10].tobytes())
    pusher[0].send(tags.header(520) + SAMPLES[20:30].tobytes())
    with pytest.warns(hil.CaptureWarning, match="overrun: 10 samples"):
        assert np.array_equal(stream.read(), SAMPLES[:30] * (np.arange(30) // 10 != 1))


@pytest.mark.parametrize(
    ("option", "message", "cause"),
    [
        ("", tags.header(0) + bytes(8), r"add \?tags"),
        ("?tags", bytes(80), "no tag header"),
        ("", bytes(9), "whole samples"),
    ],
)
def test_a_mismatched_peer_is_named(pusher, option, message, cause):
    stream = hil.source(pusher[1] + option)
    pusher[0].send(message)
    with pytest.raises(ValueError, match=cause):
        stream.read()


@pytest.fixture
def rtl_tcp(background):
    """Serves some bytes, in pieces that split samples, and gives back the commands that it got."""

    def start(data, command_count):
        def serve():
            with server, server.accept()[0] as client, client.makefile("rb") as commands:
                client.sendall(b"RTL0" + struct.pack(">II", 5, 29))
                heard = dict(struct.iter_unpack(">BI", commands.read(5 * command_count)))
                for at in range(0, len(data), 4097):
                    client.sendall(data[at : at + 4097])
                return heard

        server = socket.create_server(("127.0.0.1", 0))
        return f"rtl_tcp://:{server.getsockname()[1]}", background(serve)

    return start


def as_a_dongle_sends(message, rate_hz):
    samples = hil.transmit(message, "narrow", sample_rate_hz=rate_hz).read()
    return np.rint(127.5 + 127.5 * samples.view(np.float32)).astype(np.uint8).tobytes()


def test_rtl_tcp_is_tuned_and_received(rtl_tcp):
    address, commands = rtl_tcp(as_a_dongle_sends(b"over rtl_tcp", 2.4e6), 5)
    stream = hil.source(f"{address}?gain_db=29.7&ppm=-3", sample_rate_hz="2.4M", center_frequency_hz="437M")
    with pytest.warns(hil.CaptureWarning, match="went away"):
        assert hil.receive(stream, "narrow").content == b"over rtl_tcp"
    assert commands.result() == {1: 437_000_000, 2: 2_400_000, 3: 1, 4: 297, 5: 2**32 - 3}


def test_a_full_buffer_drops_whole_samples_and_says_how_many(rtl_tcp, monkeypatch):
    monkeypatch.setattr(sources, "BUFFER_BYTES", 1000)
    address, served = rtl_tcp(b"\xff\x00" * 2_000_000, 2)
    stream = hil.source(address)
    served.result()
    with pytest.warns(hil.CaptureWarning) as notes:
        samples = stream.read()
    assert "overrun" in str(notes[0].message)
    assert len(samples) == 2_000_000
    assert np.count_nonzero(samples == 0) == stream.lost_samples > 0
    np.testing.assert_allclose(samples[samples != 0], 1 - 1j)


def test_the_commands_work_as_a_pipeline(photograph):
    semantic.save_picture(photograph[:64, :64], "a.png")
    pipeline = (
        f"{PERILUNE} transmit - - --waveform narrow < a.png | "
        f"{PERILUNE} emulate - - --format cf32 --rate 1.92M --snr 8 --cfo-hz 4e4 --out-format cu8 --gain-db -3 | "
        f"{PERILUNE} receive - - --format cu8 --waveform narrow"
    )
    assert subprocess.run(pipeline, shell=True, capture_output=True, check=True).stdout == Path("a.png").read_bytes()


def test_ctrl_c_keeps_what_was_recorded():
    command = shlex.split(f"{PERILUNE} convert - kept.sigmf --format cf32 --rate 1M")
    with subprocess.Popen(command, stdin=subprocess.PIPE) as recorder:
        recorder.stdin.write(SAMPLES.tobytes())
        recorder.stdin.flush()
        while sum(path.stat().st_size for path in Path().iterdir()) < SAMPLES.nbytes / 2:
            time.sleep(0.02)
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
    kept = hil.load("kept.sigmf").read()
    assert np.array_equal(kept, SAMPLES[: max(len(kept), 50_000)])


def test_nan_in_a_live_stream_costs_only_itself(pusher):
    stream = hil.source(pusher[1], sample_rate_hz=1, seconds=3)
    pusher[0].send(np.array([1, np.nan, 2], np.complex64).tobytes())
    with pytest.warns(hil.CaptureWarning, match="from sample 1 on"):
        assert stream.read().tolist() == [1, 0, 2]


@pytest.mark.parametrize(("pattern", "kind"), [("push", zmq.PULL), ("pub", zmq.SUB)])
def test_a_peer_that_stops_reading_and_leaves_is_an_error(background, pattern, kind):
    sent = background(hil.send, np.ones(4_000_000, np.complex64), f"zmq+{pattern}://:{(port := free_port())}")
    with zmq.Context() as context, context.socket(kind) as peer:
        peer.rcvhwm = 1
        if kind == zmq.SUB:
            peer.subscribe(b"")
        peer.connect(f"tcp://127.0.0.1:{port}")
        peer.recv()
        time.sleep(0.2)
    with pytest.raises(ConnectionError, match="went away"):
        sent.result()


@pytest.fixture
def from_the_manual():
    """Runs the one shell line of docs/live.md that has `words`, on the port of a stand-in."""
    lines = (Path(__file__).parents[2] / "docs/live.md").read_text().split("```sh\n")[1].split("```")[0].splitlines()
    assert len(lines) == 4, "each line needs a test"

    def run(words, port=0):
        (line,) = (line for line in lines if words in line)
        line = re.sub(r"(?<=://:)\d+", str(port), line).replace("perilune iq", PERILUNE)
        return subprocess.check_output(f"rtl_sdr() {{ cat dongle.cu8; }}; {line}", shell=True, text=True)

    return run


def test_the_manuals_dongle_lines(from_the_manual, rtl_tcp):
    Path("dongle.cu8").write_bytes(as_a_dongle_sends(b"piped", 2.4e6))
    from_the_manual("rtl_sdr")
    address, _ = rtl_tcp(as_a_dongle_sends(b"served", 2.048e6), 4)
    from_the_manual("rtl_tcp", address.rpartition(":")[2])
    assert {path.read_bytes() for path in Path().glob("received*")} == {b"piped", b"served"}


def test_the_manuals_zeromq_lines(from_the_manual, background, photograph):
    sent = background(hil.send, SAMPLES, f"zmq+pub://:{(port := free_port())}")
    from_the_manual("zmq+sub", port)
    assert np.array_equal(hil.load("pass.sigmf").read(), SAMPLES[: sent.result()])
    semantic.save_picture(picture := photograph[:64, :64], "photo.png")
    sent = background(from_the_manual, "zmq+push", port := free_port())
    with (
        hil.source(f"zmq+pull://:{port}", timeout_s=120) as stream,
        pytest.warns(hil.CaptureWarning, match="went away"),
    ):
        samples = stream.read()
    assert f"{len(samples)} samples" in sent.result()
    assert stored_psnr(picture, hil.receive(samples).content) > 25
