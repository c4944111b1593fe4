"""Random crops of a folder of pictures, for `fit`."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from PIL import Image

from semantic.pictures import from_image, load_picture, picture_files, pixel_count, to_image

_CACHE_BYTES = 2**30
_USED_SHARE = 0.25  # of a picture's pixels before it leaves the cache, or decoding would take as long as training
_SHRINK = 0.7  # half of the crops are taken at this scale, which also hides the source's JPEG grid


class Crops(keras.utils.PyDataset):
    """Batches (pictures, pictures) of float32 (batch, crop, crop, 3 or 1), each seeded by its number."""

    def __init__(
        self,
        files: Sequence[Path],
        crop: int,
        batch_size: int,
        steps: int | None,
        grey: bool,
        seed: int,
        resize: str | None,
    ) -> None:
        super().__init__()
        if min(crop, batch_size, 1 if steps is None else steps) < 1:
            raise ValueError("crop, batch_size and steps must be positive")
        self.crop, self.batch_size, self.grey, self.seed = crop, batch_size, grey, seed
        pixels = sum(map(pixel_count, files))
        pixels = pixels if resize is None else len(files) * load_picture(files[0], resize)[..., 0].size
        self._files = [files[i] for i in np.random.default_rng(seed).permutation(len(files))]
        self._steps = steps or max(1, pixels // (batch_size * crop**2))
        # A folder too large to keep decoded is read through a window that moves on picture by picture.
        self._window = int(np.clip(len(files) * _CACHE_BYTES / (3 * pixels), 1, len(files)))
        used = _USED_SHARE * pixels / len(files) / (batch_size * crop**2)
        self._batches_per_picture = 1 if self._window == len(files) else max(1, round(used))
        self._load = functools.lru_cache(self._window + self._window // 4 + 1)(
            functools.partial(load_picture, resize=resize)
        )
        self._epoch = 0

    def __len__(self) -> int:
        return self._steps

    def on_epoch_end(self) -> None:
        self._epoch += 1

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        if not 0 <= index < len(self):
            raise IndexError(index)
        pictures = self.batch(self._epoch * self._steps + int(index))
        return pictures, pictures

    def batch(self, step: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, step])
        first = step // self._batches_per_picture
        chosen = (first + rng.integers(self._window, size=self.batch_size)) % len(self._files)
        return np.stack([self._crop(self._load(self._files[i]), rng) for i in chosen]).astype(np.float32) / 255

    def _crop(self, picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        wide = round(self.crop / _SHRINK)
        size = wide if rng.random() < 0.5 and wide <= min(picture.shape[:2]) else self.crop
        top, left = (rng.integers(max(1, length - size + 1)) for length in picture.shape[:2])
        image = to_image(mirror_to(picture[top : top + size, left : left + size], size))
        crop = from_image(
            image.resize((self.crop, self.crop), Image.Resampling.LANCZOS).convert("L" if self.grey else "RGB")
        )
        return np.rot90(crop[:, :: rng.choice([1, -1])], rng.choice([0, 0, 0, 1, 2, 3]))


def mirror_to(picture: np.ndarray, size: int) -> np.ndarray:
    """Extend a small picture to `size` a side with its own mirror images."""
    return np.pad(picture, [*((0, max(0, size - length)) for length in picture.shape[:2]), (0, 0)], "symmetric")


def image_dataset(
    source: str | Path | Sequence[Any],
    *,
    crop: int = 128,
    batch_size: int = 8,
    steps: int | None = None,
    grey: bool = False,
    seed: int = 0,
    resize: str | None = None,
) -> Crops:
    """Random, flipped and turned crops from a folder or a list of files, in colour or in `grey`.

    An epoch is `steps` batches, by default as many pixels as the pictures have. `resize` is as for `load_picture`.
    """
    files = picture_files(source, ["train"]) if isinstance(source, str | Path) else [Path(file) for file in source]
    if not files:
        raise ValueError("there are no pictures to train on")
    return Crops(files, crop, batch_size, steps, grey, seed, resize)
