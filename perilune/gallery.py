"""Received pictures side by side."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from links.conventional import or_mid_grey
from links.quality import Quality
from links.sweepable import Point
from perilune.figures import save_figure
from semantic.codecs import stored_psnr
from semantic.pictures import to_image

_MAX_COLUMNS = 5
_PANEL_INCHES, _PANEL_PIXELS = 3.2, 768


def draw_gallery(study: Quality, schemes: Sequence[str], snrs: Sequence[Point], ratio: float, path: Path) -> None:
    """The first picture: a row for each scheme and a column for up to five SNRs, all on one draw of the channel."""
    picture = study.picture(0)
    shown = [snrs[i] for i in np.unique(np.linspace(0, len(snrs) - 1, _MAX_COLUMNS).round().astype(int))]
    height = _PANEL_INCHES * float(np.clip(picture.shape[0] / picture.shape[1], 0.3, 1.6)) + 0.35
    figure = Figure(figsize=(_PANEL_INCHES * (len(shown) + 1), height * len(schemes) + 0.4), layout="constrained")
    figure.suptitle(f"{study}, ratio 1/{1 / ratio:.3g}", parse_math=False)
    panels = figure.subplots(len(schemes), len(shown) + 1, squeeze=False)

    def show(row: int, column: int, values: np.ndarray, title: str) -> None:
        image = to_image(values).convert("RGB")
        image.thumbnail((_PANEL_PIXELS, _PANEL_PIXELS), Image.Resampling.LANCZOS)
        panels[row, column].imshow(image)
        panels[row, column].set_title(title, fontsize=9, parse_math=False)

    for panel in panels.flat:
        panel.set_axis_off()
    show(0, 0, picture, study.files[0].name)
    for row, scheme in enumerate(schemes):
        for column, axes in enumerate(shown, 1):
            sender = study.sender(study.point(scheme=scheme, ratio=ratio, **axes), 0)
            received = sender.receive(0)
            at = ", ".join(f"{snr_db:g}" for snr_db in dict.fromkeys(study.snrs_db(axes)))
            score = "lost" if received is None else f"PSNR {stored_psnr(picture, received):.1f} dB"
            show(row, column, or_mid_grey(received, picture), f"{scheme} at {at} dB: {score}")
            if sender.dropped is not None and sender.dropped.any():  # hatched, so that the kept tokens stand clear
                extent = (*panels[row, column].get_xlim(), *panels[row, column].get_ylim())
                look = {"levels": [0.5, 1.5], "colors": "none", "hatches": ["///"], "origin": "upper"}
                panels[row, column].contourf(sender.dropped, extent=extent, **look).set_edgecolor("C1")
    save_figure(figure, path)
