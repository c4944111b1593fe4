import hashlib
import json
import re
import shutil
import struct
import tracemalloc

import h5py
import numpy as np
import pytest
import sigmf
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import hil
from hil.names import from_name

WIDE = [f"{kind}_{order}" for kind in ("f32", "f64", "i32", "i16", "u32", "u16") for order in ("le", "be")]
DATATYPES = [first + rest for first in "rc" for rest in (*WIDE, "i8", "u8")]
CODES = np.random.default_rng(1).integers(-32768, 32768, (500, 2)).astype("<i2")
SAMPLES = (CODES @ [1, 1j] / 32768).astype(np.complex64)


def write_sigmf(folder, data, name="a", captures=(), annotations=(), **header):
    def core(entry):
        return {f"core:{key}": value for key, value in entry.items()}

    header = core({"datatype": "ci16_le", "version": "1.2.5"} | header)
    metadata = {"global": header, "captures": list(map(core, captures)), "annotations": list(map(core, annotations))}
    (folder / header.get("core:dataset", f"{name}.sigmf-data")).write_bytes(data)
    (folder / f"{name}.sigmf-meta").write_text(json.dumps(metadata))
    return folder / f"{name}.sigmf-meta"


def wav_bytes(*chunks):
    header = [(b"fmt ", struct.pack("<HHIIHH", 1, 2, 48000, 192000, 4, 16)), *chunks]
    body = b"".join(name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2) for name, data in header)
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


@pytest.mark.filterwarnings("ignore::hil.CaptureWarning")
def test_real_captures_are_as_their_sources_say(shared):
    folder = shared("data/iq")
    pattern = r"^## (\S+)[^#]*?Samples: (\d+)\. Mean power: (\S+) dB.*\n- First 3 samples: (\S+), (\S+), (\S+)"
    entries = re.findall(pattern, (folder / "SOURCES.md").read_text(), re.MULTILINE)
    assert len(entries) == 17
    for name, samples, power_db, *first in entries:
        capture = hil.load(folder / name)
        assert len(capture) == int(samples), name
        assert hil.summarise(capture)["mean_power_db"] == pytest.approx(float(power_db), abs=0.001), name
        np.testing.assert_allclose(capture[:3], list(map(complex, first)), rtol=1e-5, err_msg=name)
    for name in ("lte_pci150.npy", "lte_pci150.mat"):
        assert (hil.load(folder / name).read() == hil.load(folder / "lte_pci150.cfile").read()).all()


def test_real_metadata(shared):
    folder = shared("data/iq")
    for name, rate_hz, frequency_hz in [
        ("V16-beacon-NB-IoT-uplink", 640e3, 832_344_126),
        ("g001_868.3M_250k.cu8", 250e3, 868.3e6),
        ("20171127T104156Z_77500_DF0KL_iq.wav", 12001, 77500),
        ("lte_pci150.mat", 1.92e6, None),
        ("wifi_11a_6mbps.cs16", None, None),
    ]:
        capture = hil.load(folder / name)
        assert (capture.sample_rate_hz, capture.center_frequency_hz) == (rate_hz, frequency_hz)
    doorbell, whole = hil.load(folder / "doorbell_two_captures.sigmf-data"), hil.load(folder / "g001_868.3M_250k.cu8")
    assert (doorbell.read() == np.r_[whole[70_000:80_000], whole[100_000:110_000]]).all()
    assert doorbell.annotations[0].start + doorbell.annotations[0].count == 10_000
    with pytest.warns(hil.CaptureWarning, match="mono audio"):
        hil.load(folder / "delfic3_bpsk_audio.wav")


@pytest.mark.parametrize("datatype", DATATYPES)
def test_every_sigmf_datatype_reads_as_the_sigmf_package_reads_it(tmp_path, datatype):
    dtype = np.dtype(f"{'>' if datatype.endswith('be') else '<'}{datatype[1]}{int(datatype[2:4]) // 8}")
    rng = np.random.default_rng(1)
    data = rng.normal(size=400).astype(dtype).tobytes() if dtype.kind == "f" else rng.bytes(400 * dtype.itemsize)
    path = write_sigmf(tmp_path, data, datatype=datatype, captures=[{"sample_start": 0}])
    # Unsigned types differ by their zero, which is half a step lower here.
    tolerance = 2.0 ** (2 - 8 * dtype.itemsize) * (dtype.kind == "u") + 1e-6
    np.testing.assert_allclose(hil.load(path).read(), sigmf.fromfile(str(path)).read_samples(), atol=tolerance)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    frames = np.stack([CODES[::-1], CODES], axis=1)
    path = write_sigmf(
        tmp_path_factory.mktemp("awkward"),
        b"abc" + frames[:200].tobytes() + b"defgh" + frames[200:].tobytes() + b"tail",
        dataset="radio.dat",
        num_channels=2,
        offset=1000,
        trailing_bytes=4,
        captures=[
            {"sample_start": 1000, "header_bytes": 3, "frequency": 1e6},
            {"sample_start": 1200, "header_bytes": 5},
            {"sample_start": 9000},
        ],
        annotations=[{"sample_start": 1150, "label": "open"}, {"sample_start": 1300, "sample_count": 7}],
    )
    with pytest.warns(hil.CaptureWarning, match="past the end"):
        return hil.load(path, channel=1)


def test_headers_offsets_and_annotations_are_placed(awkward):
    assert awkward.segments == [hil.Segment(0, 200, 1e6), hil.Segment(200, 300)]
    assert awkward.annotations == [hil.Annotation(150, 50, {"core:label": "open"}), hil.Annotation(300, 7, {})]


@given(st.integers(-600, 600), st.integers(-600, 600), st.integers(1, 600))
def test_any_slice_or_chunk_size_gives_the_same_samples(awkward, start, stop, size):
    assert np.array_equal(awkward[start:stop], SAMPLES[start:stop])
    assert np.array_equal(np.concatenate(list(awkward.chunks(size))), SAMPLES)


@pytest.mark.parametrize(
    ("kind", "suffix"), [("tar", ".sigmf"), ("gztar", ".sigmf.gz"), ("xztar", ".sigmf.xz"), ("zip", ".sigmf.zip")]
)
def test_an_archive_pairs_each_recording_with_its_own_samples(tmp_path, kind, suffix):
    (tmp_path / "in/deep").mkdir(parents=True)
    write_sigmf(tmp_path / "in", CODES[:9].tobytes(), "first", sample_rate=1)
    write_sigmf(
        tmp_path / "in/deep", CODES.tobytes(), "second", sample_rate=2, sha512=hashlib.sha512(CODES).hexdigest().upper()
    )
    path = shutil.move(shutil.make_archive(tmp_path / "made", kind, tmp_path / "in"), tmp_path / f"both{suffix}")
    second = hil.load(path, recording="second")
    assert (second.sample_rate_hz, second.read().tolist()) == (2, SAMPLES.tolist())
    with pytest.raises(ValueError, match=r"first.*--recording"):
        hil.load(path)


def test_a_collection_names_its_recordings(tmp_path):
    write_sigmf(tmp_path, CODES.tobytes(), "b")
    (tmp_path / "c.sigmf-collection").write_text('{"collection": {"core:streams": [["a", "0"], {"name": "b"}]}}')
    assert len(hil.load(tmp_path / "c.sigmf-collection", recording="b")) == 500


def test_a_wrong_checksum_is_named(tmp_path, monkeypatch):
    path = write_sigmf(tmp_path, CODES.tobytes(), sha512="0" * 128)
    with pytest.raises(ValueError, match="checksum"):
        hil.load(path)
    assert len(hil.load(path, verify=False)) == 500
    monkeypatch.setattr("hil.loading.VERIFY_ON_OPEN_BYTES", 10)
    assert "not verified" in hil.summarise(hil.load(path))["notes"][0]
    with pytest.raises(ValueError, match="checksum"):
        hil.save(hil.load(path), tmp_path / "copy.sigmf")


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
def test_wav_reads_as_libsndfile_reads_it(tmp_path, container, subtype):
    soundfile.write(tmp_path / "a.WAV", CODES / 32768, 96000, subtype, format=container)
    capture = hil.load(tmp_path / "a.WAV")
    assert capture.sample_rate_hz == 96000
    np.testing.assert_allclose(
        capture.read(), soundfile.read(tmp_path / "a.WAV")[0] @ [1, 1j], atol=0.012 if "8" in subtype else 1e-7
    )


def test_wav_chunks_before_between_and_after_the_samples(tmp_path):
    auxi = struct.pack("<8H16xI", 2024, 8, 3, 21, 18, 30, 5, 7, 7_086_000) + bytes(129)
    (tmp_path / "a.wav").write_bytes(wav_bytes((b"auxi", auxi), (b"data", CODES.tobytes()), (b"LIST", b"words")))
    capture = hil.load(tmp_path / "a.wav")
    assert capture.segments == [hil.Segment(0, 500, 7_086_000, "2024-08-21T18:30:05.007Z")]
    kiwi = [chunk for part in np.split(CODES, 5) for chunk in ((b"kiwi", bytes(10)), (b"data", part.tobytes()))]
    (tmp_path / "b.wav").write_bytes(wav_bytes(*kiwi))
    assert (hil.load(tmp_path / "b.wav").read() == capture.read()).all()
    assert (capture.read() == SAMPLES).all()


@pytest.mark.parametrize("declared", [0, 400, 9000, 0xFFFFFFFF])
def test_a_wrong_wav_size_yields_what_is_there_and_says_so(tmp_path, declared):
    (tmp_path / "a.wav").write_bytes(wav_bytes() + b"data" + struct.pack("<I", declared) + CODES.tobytes())
    with pytest.warns(hil.CaptureWarning, match="the file has 2000"):
        assert (hil.load(tmp_path / "a.wav").read() == SAMPLES).all()


def test_mono_audio_and_a_cut_sample_load_and_say_so(tmp_path):
    soundfile.write(tmp_path / "a.wav", CODES[:, 0], 8000)
    with pytest.warns(hil.CaptureWarning, match="mono audio"):
        assert (hil.load(tmp_path / "a.wav").read() == SAMPLES.real).all()
    (tmp_path / "a.cs16").write_bytes(CODES.tobytes()[:-1])
    with pytest.warns(hil.CaptureWarning, match="last 3 bytes"):
        assert (hil.load(tmp_path / "a.cs16").read() == SAMPLES[:-1]).all()


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (SAMPLES.astype(">c16"), {}),
        (SAMPLES[None], {}),
        (CODES, {}),
        (CODES.T / 32768, {}),
        (CODES.ravel(), {"format": "cs16"}),
        (np.stack([0 * SAMPLES, SAMPLES]), {"channel": 1}),
        (np.asfortranarray(np.column_stack([0 * SAMPLES, SAMPLES])), {"channel": 1}),
    ],
)
def test_arrays_in_the_usual_layouts(tmp_path, array, options):
    np.save(tmp_path / "a.npy", array)
    savemat(tmp_path / "a.mat", {"x": array, "Fs": 5, "note": "text"})
    for name in ("a.npy", "a.mat"):
        assert (hil.load(tmp_path / name, **options)[3:] == SAMPLES[3:]).all()
    assert hil.load(tmp_path / "a.mat", **options).sample_rate_hz == 5


def test_matlabs_hdf5_files(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["iq"], file["fc"] = SAMPLES.view([("real", "f4"), ("imag", "f4")])[None], [[2e9]]
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.0 MAT-file".ljust(124) + b"\0\2IM")
    capture = hil.load(tmp_path / "a.mat")
    assert (capture.center_frequency_hz, capture.read().tolist()) == (2e9, SAMPLES.tolist())


@pytest.mark.parametrize(
    ("stem", "rate_hz", "frequency_hz"),
    [
        ("gqrx_20230806_151838_428000000_200000_fc", 200e3, 428e6),
        ("g001_433.92M", 250e3, 433.92e6),
        ("pass_2.048Msps_1.5GHz", 2.048e6, 1.5e9),
        ("SDRSharp_20170821_180000Z_7086000Hz_IQ", None, 7.086e6),
        ("baseband_100000000Hz_18-30-05_21-08-2024", None, 1e8),
        ("HDSDR_20170821_180000Z_7086kHz_RF", None, 7.086e6),
        ("SDRconnect_IQ_20251123_173458_800000HZ", None, 8e5),
        ("scan_433M_to_434M_2024", None, None),
    ],
)
def test_recorders_file_names(stem, rate_hz, frequency_hz):
    assert from_name(stem)[:2] == (rate_hz, frequency_hz)


def test_an_ambiguous_type_is_never_guessed_and_flags_win(tmp_path):
    for name in ("a_1M_5k.bin", "gqrx_20230806_151838_428000000_200000_fc.raw"):
        SAMPLES.tofile(tmp_path / name)
    assert (hil.load(tmp_path / name).read() == SAMPLES).all()
    with pytest.raises(ValueError, match="--format"):
        hil.load(tmp_path / "a_1M_5k.bin")
    capture = hil.load(tmp_path / "a_1M_5k.bin", format="cf32", sample_rate_hz="2.4M")
    assert (capture.sample_rate_hz, capture.center_frequency_hz) == (2.4e6, 1e6)


def test_nan_is_named_counted_or_zeroed(tmp_path):
    np.where(np.arange(500) == 77, np.nan, SAMPLES).astype(np.complex64).tofile(tmp_path / "a.cf32")
    with pytest.raises(ValueError, match="sample 77 is NaN"):
        hil.load(tmp_path / "a.cf32")[50:]
    assert "1 samples are NaN" in hil.summarise(hil.load(tmp_path / "a.cf32"))["notes"][0]
    assert hil.load(tmp_path / "a.cf32", zero_nan=True)[77:78] == 0


def test_twenty_gigabytes_open_and_stream_in_little_memory(tmp_path):
    with (tmp_path / "long.cs16").open("wb") as file:
        file.seek(20 * 10**9)
        file.write(CODES.tobytes())
    tracemalloc.start()
    capture = hil.load(tmp_path / "long.cs16")
    assert (capture[-500:] == SAMPLES).all()
    assert sum(map(len, capture.chunks(count=10**8))) == 10**8
    assert "spread along" in hil.summarise(capture)["notes"][0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.cf32", b"", "no samples"),
        ("a.sigmf-data", b"1234", "a.sigmf-meta is missing"),
        ("a.sigmf-meta", b'{"global": {"core:datatype": "cu8"}}', "a.sigmf-data, are missing"),
        ("a.sigmf-meta", b'{"global": {}}', "core:datatype: Field required"),
        ("a.sigmf-meta", b'{"global": {"core:datatype": "cu8", "core:dataset": "../x"}}', "same folder"),
        ("a.sigmf-meta", b"{", "Invalid JSON"),
        ("a.sigmf", b"text", "not a whole SigMF archive"),
        ("a.wav", b"text", "not a WAV"),
        ("a.npy", b"\x80\x04K\x01.", "not a whole .npy"),
        ("a.mat", b"text", "not a whole MATLAB"),
    ],
)
def test_bad_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        hil.load(tmp_path / name)


@pytest.mark.filterwarnings("ignore::hil.CaptureWarning")
@given(st.integers(0, 70), st.binary(min_size=1, max_size=4), st.integers(0, 2100))
def test_a_damaged_wav_loads_or_is_refused_but_never_crashes(tmp_path_factory, at, patch, length):
    content = wav_bytes((b"auxi", bytes(8)), (b"data", CODES.tobytes()))
    path = tmp_path_factory.mktemp("damaged") / "a.wav"
    path.write_bytes((content[:at] + patch + content[at + len(patch) :])[:length])
    try:
        capture = hil.load(path, zero_nan=True)
    except ValueError as error:
        assert str(path) in str(error)
    else:
        assert len(capture.read()) == len(capture) <= length
