import io

import numpy as np
import pytest
from PIL import Image

import semantic
from semantic.codecs import Ladder, stored_psnr
from semantic.pictures import from_image, to_image

every_codec = pytest.mark.parametrize("codec", [semantic.JPEG(), semantic.AVIF()], ids=["jpeg", "avif"])


@every_codec
@pytest.mark.parametrize("shape", [(96, 131, 3), (50, 33, 1), (1, 1, 3)])
def test_a_stripped_and_padded_payload_decodes_as_the_whole_file_does(photograph, codec, shape):
    picture = photograph[100:, 200:][tuple(map(slice, shape))]
    for variant, style in enumerate(codec.styles):
        for quality in (0, 57, 100):
            file = io.BytesIO()
            to_image(picture).save(file, codec.format, quality=quality, **style)
            payload = codec.encode(picture, variant, quality)
            assert len(payload) < file.getbuffer().nbytes - 80
            expected = from_image(Image.open(file).convert(to_image(picture).mode))
            assert (codec.decode(payload + bytes(50), shape) == expected).all()


@every_codec
def test_the_budget_is_kept_and_nearly_used(photograph, codec):
    picture, ladder, scores = photograph[:256, 128:384], Ladder(codec), []
    for budget in (60, 300, 1500, 8000):
        payload = ladder.best(picture, budget)
        assert 0.8 * budget < len(payload) <= budget
        scores.append(stored_psnr(picture, codec.decode(payload, picture.shape)))
    assert (np.diff(scores) > 2).all()
    assert ladder.best(picture, 3) is None


def test_the_search_finds_what_trying_everything_finds(photograph):
    picture, codec, budget = photograph[:128, 192:320], semantic.JPEG(), 900
    payloads = (codec.encode(picture, variant, quality) for variant in range(12) for quality in range(101))
    best = max(
        stored_psnr(picture, codec.decode(payload, picture.shape)) for payload in payloads if len(payload) <= budget
    )
    assert stored_psnr(picture, codec.decode(Ladder(codec).best(picture, budget), picture.shape)) > best - 0.1
