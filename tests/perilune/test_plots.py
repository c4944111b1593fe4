import pytest

import links
import perilune
import phy

CLEAN = "ebn0_db,blocks,bler\n-1.5,1000,0.25\n2,1234567,1e-05\n"


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_plot_shows_the_rates_the_bounds_and_the_limits(tmp_path):
    curve = perilune.sweep(links.Coded(phy.LDPC(256, 512)), ebn0_db=[1, 8], max_blocks=3000, progress=False)
    figure = curve.plot(tmp_path / "curve.pdf")
    rates, bounds, shannon, qpsk, _ = figure.axes[0].lines
    assert rates.get_ydata()[0] == curve["bler"][0]
    assert bounds.get_xydata().tolist() == [[8, curve["bler_high"][1]]]
    assert [shannon.get_xdata()[0], qpsk.get_xdata()[0]] == pytest.approx([0, 0.187], abs=0.002)
    assert legend(figure)[:2] == ["LDPC(256, 512), QPSK, AWGN", "no error seen: upper bound"]
    assert (tmp_path / "curve.pdf").read_bytes().startswith(b"%PDF")


def test_a_landings_plot_shows_its_rewards():
    rows = [{"snr_db": 0, "reward": -80, "perfect": 0}, {"snr_db": 10, "reward": 40, "perfect": 0.9}]
    low, high = perilune.Curve("a", "snr_db", rows).plot().axes[0].get_ylim()
    assert low < -80 < 40 < high


def test_labels_stay_text_and_stay_apart(tmp_path):
    labels = [r"$\nonsense$", "_hidden", "same", "same"]
    curves = [
        perilune.Curve(label, "snr_db", [{"snr_db": 1, "ber": 0.1}, {"snr_db": 2, "ber": 0.01}]) for label in labels
    ]
    assert legend(perilune.plot(curves, tmp_path / "a.png")) == [*labels[:2], "same (#3)", "same (#4)"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My run;;\n\nEbN0 dB;Blocks;BLER\n-1,5;1.000;0,25\n;;\n2;1.234.567;1,00E-05\n",
        'ebn0_db,blocks,bler,note\n2,"1,234,567",0.001%,"a, b"\n−1.5,"1,000",25%,\n',
        CLEAN.replace(",", "\t"),
        "bler,ebn0_db,blocks\n0.25,-1.5,1000\n# a note\n1e-5,2,1234567\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "mine.csv").write_bytes(text.encode())
    curve = perilune.load(tmp_path / "mine.csv")
    assert (curve.label, curve.to_csv()) == ("mine", CLEAN)


@pytest.mark.parametrize(
    ("row", "uses"),
    [
        ("30.5;98,304", 98304),
        ("30,5;98.304", 98304),
        ("30.5;98.304", 98.304),
        ("30,5;98,304", 98.304),
        ("30.5;25,088.5", 25088.5),
        ("30,5;25\xa0088,5", 25088.5),
    ],
)
def test_a_rows_other_numbers_say_which_mark_groups_thousands(tmp_path, row, uses):
    (tmp_path / "mine.csv").write_bytes(f"snr_db;psnr_db;channel_uses\n0;{row}\n".encode())
    assert perilune.load(tmp_path / "mine.csv")["channel_uses"].tolist() == [uses]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "with a column ebn0_db or snr_db"),
        ("snr_db,ber\n", "no rows"),
        ("snr_db,ber\n1,0.1\n2,oops\n", "line 3: ber is 'oops'"),
        ("snr_db,ber\n1,0.1\n#REF!,0.2\n", "line 3: snr_db is '#REF!'"),
        ("snr_db,ber\n1,0,1\n", "line 2: it has 3 cells"),
        ("snr_db,ber\n1,12\n", "between 0 and 1"),
        ("snr_db,ber,ber\n1,0,0\n", "twice"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        perilune.load(tmp_path / "mine.csv")
