import numpy as np
import pytest
from PIL import Image

import semantic
from semantic import dataset

COLOUR = np.random.default_rng(1).integers(256, size=(5, 7, 3), dtype=np.uint8)
GREY = COLOUR[..., :1]


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(COLOUR)).save(path, exif=exif)


def with_hole(path):
    alpha = np.full_like(GREY, 255)
    alpha[0] = 0
    Image.fromarray(np.dstack([COLOUR, alpha])).save(path)


@pytest.mark.parametrize(
    ("name", "write", "expected"),
    [
        ("plain.PNG", Image.fromarray(COLOUR).save, COLOUR),
        ("grey.png", Image.fromarray(GREY[..., 0]).save, GREY),
        ("deep.png", Image.fromarray(GREY[..., 0] * np.uint16(257)).save, GREY),
        ("deep.tif", Image.fromarray(GREY[..., 0] * np.uint16(257)).save, GREY),
        ("float.tif", Image.fromarray(GREY[..., 0] / np.float32(255)).save, GREY),
        ("palette.gif", Image.fromarray(COLOUR).quantize(256).save, COLOUR),
        ("bilevel.png", Image.fromarray(GREY[..., 0] > 99).save, 255 * (GREY > 99)),
        ("cmyk.tif", Image.fromarray(COLOUR).convert("CMYK").save, COLOUR),
        ("alpha.png", with_hole, np.vstack([np.full_like(COLOUR[:1], 255), COLOUR[1:]])),
        ("turned.png", rotated, COLOUR),
    ],
)
def test_a_picture_loads_as_a_viewer_shows_it(tmp_path, name, write, expected):
    write(tmp_path / name)
    loaded = semantic.load_picture(tmp_path / name)
    assert (loaded.dtype, loaded.shape) == (np.uint8, expected.shape)
    assert (loaded == expected).all()


def test_stray_files_are_passed_over(tmp_path):
    for name in (
        "b.JPG",
        "deep/a.png",
        "notes.txt",
        "Thumbs.db",
        "._b.JPG",
        ".cache/c.png",
        "run/run.json",
        "run/plot.png",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert semantic.picture_files(tmp_path) == [tmp_path / "b.JPG", tmp_path / "deep/a.png"]


@pytest.mark.parametrize("keep", [0, 20, 90])
def test_a_broken_picture_is_named(tmp_path, keep):
    semantic.save_picture(COLOUR, tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:keep])
    with pytest.raises(ValueError, match=r"cut\.png is"):
        semantic.load_picture(tmp_path / "cut.png")


def test_an_absurd_size_is_refused_from_the_header(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 12000 12000 255 ")
    with pytest.raises(ValueError, match="megapixels"):
        semantic.load_picture(tmp_path / "huge.pgm")


def test_crops_come_from_pictures_of_any_size_and_follow_the_seed(tmp_path):
    semantic.save_picture(COLOUR, tmp_path / "tiny.png")
    semantic.save_picture(np.tile(GREY, (40, 30, 1)), tmp_path / "grey.png")
    first, second = (semantic.image_dataset(tmp_path, crop=32, batch_size=4) for _ in range(2))
    pictures, targets = first[0]
    assert (len(first), pictures.shape, pictures.dtype) == (10, (4, 32, 32, 3), np.float32)
    assert (pictures == targets).all()
    assert (pictures == second[0][0]).all()
    first.on_epoch_end()
    assert (pictures != first[0][0]).any()
    assert semantic.image_dataset(tmp_path, grey=True)[0][0].shape == (8, 128, 128, 1)


def test_a_folder_too_large_to_cache_is_covered_with_few_reads(tmp_path, monkeypatch):
    for level in range(12):
        semantic.save_picture(np.full((64, 64), level, np.uint8), tmp_path / f"{level}.png")
    reads = []
    monkeypatch.setattr(dataset, "_CACHE_BYTES", 3 * 3 * 64**2)
    monkeypatch.setattr(dataset, "load_picture", lambda file, **_: reads.append(file) or semantic.load_picture(file))
    crops = semantic.image_dataset(tmp_path, crop=8, batch_size=4)
    assert np.unique([np.rint(255 * crops.batch(step)) for step in range(48)]).tolist() == list(range(12))
    assert len(reads) <= 14
