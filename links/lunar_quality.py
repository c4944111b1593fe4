"""Picture quality on the lunar link, which adds the keep ratio and the paper's uncoded JPEG."""

import math
from typing import Any, final

import numpy as np

from links.landing.frame_links import UncodedJPEG
from links.lunar import Lunar
from links.quality import Quality, Scheme, Sender
from links.sweepable import Point
from phy.checks import check_number


@final
class LunarQuality(Quality):
    """Conventional schemes have no keep ratio, and get all the ratio's channel uses."""

    link: Lunar
    other_schemes = ("jpeg",)

    def __init__(self, link: Lunar, *arguments: Any, **options: Any) -> None:
        # A model from training draws its keep ratio from a range, and costs are counted at one.
        super().__init__(link.replace(keep=0.7) if np.ndim(link.keep) else link, *arguments, **options)

    @property
    def more_axes(self) -> dict[str, Any]:
        return {"keep": self.link.keep}

    def point(self, **axes: Any) -> Point:
        keep, scheme = axes.get("keep", self.link.keep), Scheme.parse(axes["scheme"]).learned
        check_number("keep", keep, 0, 1)
        if scheme == "jpeg":
            return {"scheme": scheme, "snr_db": axes["snr_db"], "ratio": axes["ratio"], "setting": "qpsk", "keep": 1.0}
        return {**super().point(**axes), "keep": keep if scheme else 1.0}

    def coordinates(self, point: Point) -> Point:
        return {**super().coordinates(point), "keep": point["keep"]}

    def seed_point(self, point: Point) -> Point:
        return {"snr_db": point["snr_db"]}

    def sender(self, point: Point, index: int) -> Sender:
        picture = self.picture(index)
        if point["scheme"] == "jpeg":
            jpeg, grey = (
                UncodedJPEG(self.link, point["snr_db"], point["ratio"]),
                picture.mean(2, keepdims=True).astype(np.uint8),
            )
            uses = jpeg.one(grey, np.random.default_rng(0))[1]
            return Sender(uses, math.nan, lambda seed: jpeg.one(grey, np.random.default_rng(seed))[0] + 0 * picture)
        if not Scheme.parse(point["scheme"]).learned:
            return super().sender(point, index)
        link: Any = self.learned(point["scheme"])
        sending = link.sending(picture, self.snrs_db(point), point["ratio"], point["keep"])
        return Sender(sending.uses, sending.papr_db, sending.receive, sending.dropped)
