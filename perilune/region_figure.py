"""What two users of one downlink can have at once."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from perilune.curve import Curve
from perilune.figures import save_figure


def draw_region(curve: Curve, path: Path) -> None:
    """The first user's PSNR against the last one's, along the first user's share."""
    lines: dict[Any, dict[float, dict[float, Any]]] = defaultdict(lambda: defaultdict(dict))
    for row in curve.rows:
        lines[row["scheme"], row["snr_db"], row["snr_gap_db"], row["ratio"]][row["share"]][row["user"]] = row["psnr_db"]
    last = int(max(curve["user"]))
    figure = Figure(figsize=(7, 6), layout="constrained")
    figure.suptitle(curve.label, parse_math=False, fontsize="medium")
    panel = figure.subplots()
    for (scheme, snr_db, gap_db, ratio), by_share in lines.items():
        pairs = {
            share: (users[1], users[last]) for share, users in sorted(by_share.items()) if {1, last} <= users.keys()
        }
        label = f"{scheme}, {snr_db - gap_db:g} and {snr_db:g} dB, ratio 1/{1 / ratio:.3g}"
        panel.plot(*zip(*pairs.values(), strict=True), "--" if "capacity" in scheme else "-o", label=label)
        for share, place in pairs.items() if len(pairs) > 1 else ():
            panel.annotate(f"{share:.2g}", place, (4, 4), textcoords="offset points", fontsize=7)
    panel.set(xlabel="PSNR of user 1 (dB)", ylabel=f"PSNR of user {last} (dB)")
    panel.grid(alpha=0.4)
    panel.legend(fontsize="small")
    save_figure(figure, path)
