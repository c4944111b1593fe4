"""Picture files as uint8 arrays (height, width, 1 or 3)."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageCms, ImageOps

MAX_PIXELS = 120_000_000
_CITYSCAPES = "_leftImg8bit.png"
SUFFIXES = (
    ".avif",
    ".bmp",
    ".gif",
    ".jfif",
    ".jp2",
    ".jpe",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".pnm",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
)
# Naming the decoders keeps a disguised file from reaching the ones that run other programs, such as EPS.
_FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")


def picture_files(source: str | Path, splits: Sequence[str] = ()) -> list[Path]:
    """The pictures in a folder and below it, sorted, or one picture. Other files and runs' folders are passed over.

    Of Cityscapes, only the photographs count; if it has several splits, those of the first of `splits` that is there.
    """
    source = Path(source)
    if source.is_file():
        return [source]
    if not source.is_dir():
        raise ValueError(f"{source} does not exist")
    files = sorted(
        path
        for path in source.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(source).parts)
    )
    files = [file for file in files if not file.with_name("run.json").exists()]
    if streets := [file for file in files if file.name.endswith(_CITYSCAPES)]:
        chosen = ([file for file in streets if split in file.relative_to(source).parts] for split in splits)
        return next(filter(None, chosen), streets)
    if not files:
        raise ValueError(f"{source} holds no pictures ({' '.join(SUFFIXES)})")
    return files


@contextmanager
def _allowing(pixels: int) -> Iterator[None]:
    """Pillow's own limit is a global one."""
    usual = Image.MAX_IMAGE_PIXELS
    if pixels > MAX_PIXELS:
        Image.MAX_IMAGE_PIXELS = pixels
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = usual


@contextmanager
def opened(path: str | Path, limit: int = MAX_PIXELS) -> Iterator[Image.Image]:
    with Path(path).open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning), _allowing(limit):
                image = Image.open(file, formats=_FORMATS)
                if image.width * image.height > limit:
                    raise Image.DecompressionBombError
                if limit > MAX_PIXELS:
                    image.load()  # TIFF checks the size again here
            yield image
        except Image.DecompressionBombError:
            raise ValueError(f"{path} has more than {limit // 10**6} megapixels") from None
        except Image.UnidentifiedImageError:
            raise ValueError(f"{path} is not a picture that can be read") from None
        except (OSError, SyntaxError, EOFError, ValueError, RuntimeError) as error:
            raise ValueError(f"{path} is a broken picture: {error}") from None


def pixel_count(path: str | Path) -> int:
    """From the header alone."""
    with opened(path) as image:
        return image.width * image.height


def load_picture(path: str | Path, resize: str | None = None) -> np.ndarray:
    """As a viewer shows it: turned upright, transparency over white, 16 bits scaled to 8, CMYK in sRGB.

    `resize` is a width and a height, as "512x512".
    """
    if resize is None:
        return _upright(path)
    if not (size := re.fullmatch(r"([1-9]\d{0,3})(?: ?[xX×] ?([1-9]\d{0,3}))?", str(resize))):
        raise ValueError(f"resize is a width and a height, such as 512x512; got {resize!r}")
    return from_image(
        to_image(_upright(path)).resize((int(size[1]), int(size[2] or size[1])), Image.Resampling.LANCZOS)
    )


def _upright(path: str | Path) -> np.ndarray:
    with opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return as_viewed(image)


def as_viewed(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return _deep_grey(image)
    if image.mode in ("CMYK", "LAB") and "icc_profile" in image.info:
        profile = io.BytesIO(image.info["icc_profile"])
        image = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    grey = image.mode in ("1", "L", "LA")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return from_image(image.convert("L" if grey else "RGB"))


def _deep_grey(image: Image.Image) -> np.ndarray:
    """Pillow would clip these to 255, not scale them."""
    values, white = np.asarray(image, np.float32), 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its values run from {values.min():g} to {values.max():g}, not from 0 to {white}")
    return np.rint(values * (255 / white)).astype(np.uint8)[..., None]


def as_picture(picture: ArrayLike) -> np.ndarray:
    """uint8 (H, W, 1 or 3) from that, from (H, W), or from floats in [0, 1]."""
    array = np.asarray(picture)
    if array.ndim not in (2, 3) or not array.size or np.atleast_3d(array).shape[2] not in (1, 3):
        raise ValueError(f"a picture has shape (height, width) or (height, width, 1 or 3); got {array.shape}")
    check_values(array)
    return np.atleast_3d(np.rint(array * 255) if array.dtype.kind == "f" else array).astype(np.uint8, copy=False)


def check_values(pictures: np.ndarray) -> None:
    if not 0 <= pictures.min() <= pictures.max() <= (1 if pictures.dtype.kind == "f" else 255):
        raise ValueError(
            f"pictures are integers from 0 to 255 or floats from 0 to 1; "
            f"got {pictures.dtype} from {pictures.min():g} to {pictures.max():g}"
        )


def from_image(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(image))


def to_image(picture: np.ndarray) -> Image.Image:
    return Image.fromarray(picture[..., 0] if picture.shape[2] == 1 else picture)


def picture_bytes(picture: ArrayLike, name: str | Path) -> bytes:
    """A file in the format of `name`'s extension: lossless where the format can be, and at top quality otherwise."""
    suffix = Path(name).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"{name} must end in a picture's extension, such as .png")
    file, kind = io.BytesIO(), Image.registered_extensions()[suffix]
    options = {
        "JPEG": {"quality": 98, "subsampling": 0},
        "WEBP": {"lossless": True},
        "AVIF": {"quality": 100},
        "PNG": {"compress_level": 3},
    }
    to_image(as_picture(picture)).save(file, kind, **options.get(kind, {}))  # type: ignore[arg-type]
    return file.getvalue()


def save_picture(picture: ArrayLike, path: str | Path) -> None:
    Path(path).write_bytes(picture_bytes(picture, path))
