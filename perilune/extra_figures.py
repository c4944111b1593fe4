"""The plots that only some tables of picture quality call for."""

from pathlib import Path

from perilune.curve import Curve
from perilune.region_figure import draw_region
from perilune.surface_figure import draw_surface


def draw_extras(curve: Curve, folder: Path) -> None:
    def distinct(*columns: str) -> int:
        return len({tuple(row.get(name) for name in columns) for row in curve.rows if row.get("user", 1) == 1})

    up, down = "uplink_snr_db", "downlink_snr_db"
    if 1 < distinct(up) < distinct(up, down) > distinct(down):
        draw_surface(curve, curve.rows[0]["ratio"], folder / "surface.png")
    if distinct("scheme", "share") > distinct("scheme"):
        draw_region(curve, folder / "region.png")
