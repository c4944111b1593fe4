"""One descent: its curves, and an animation of what the camera saw and what arrived."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from links.landing import flight
from links.landing.environment import FRAME_STEPS
from links.landing.studies import Landings
from links.sweepable import Point
from perilune.engine import batch_seed, point_key
from perilune.figures import save_figure
from perilune.folder import write_atomically

_TITLES = ("Speed (m/s)", "Altitude (m)", "Total reward", "Keep ratio δ", "Belief in the true site")


def draw_descent(study: Landings, point: Point, seed: int, out: Path) -> float:
    """The point's first episode. Returns its reward."""
    rows, track, frames, total = [], [], [], 0.0
    first_batch = batch_seed(seed, point_key(study.seed_point(point)), 0)
    for landers, reward, ended in study.fly(point, first_batch, study.batch_size):
        position_m, total, log_odds = landers.flight.position_m[0], total + reward[0], landers.survey.log_odds[0]
        belief = np.exp(log_odds[landers.sites[0]] - np.logaddexp.reduce(log_odds))
        rows.append([np.linalg.norm(landers.flight.velocity_mps[0]), position_m[2], total, landers.keep[0], belief])
        track.append(position_m[:2] / 1000)
        if len(rows) % FRAME_STEPS == 0 or len(rows) == 1:
            frames.append(Image.fromarray(np.pad(np.hstack(landers.survey.frames[0]), ((16, 0), (0, 0)))))
            caption = (
                f"{len(rows)} s, {position_m[2]:.0f} m: as taken (left) and as received, keep {landers.keep[0]:.2f}"
            )
            ImageDraw.Draw(frames[-1]).text((4, 2), caption, fill=255)
        if ended and ended["_crash"][0]:  # Gymnasium's mask of the landers that have this result
            break

    figure = Figure(figsize=(12, 6), layout="constrained")
    figure.suptitle(f"{point['scheme']} over {study} at {point['snr_db']:g} dB", parse_math=False)
    *panels, ground = figure.subplots(2, 3).flat
    for panel, title, values in zip(panels, _TITLES, np.transpose(rows), strict=True):
        panel.plot(np.arange(1, len(rows) + 1), values)
        panel.set(xlabel="Step (s)", ylabel=title)
        panel.grid(alpha=0.4)
    for share in panels[-2:]:
        share.set_ylim(-0.03, 1.03)
    ground.plot(*np.transpose(track), label="ground track")
    ground.plot(*flight.CENTRES_M[landers.sites[0]] / 1000, "s", fillstyle="none", markersize=9, label="site")
    length_km, width_km = np.multiply(flight.REGIONS, flight.REGION_M / 1000)
    ground.set(xlim=(0, length_km), ylim=(0, width_km), xlabel="km", ylabel="km", aspect=1)
    ground.legend(fontsize="small")
    save_figure(figure, out / "descent.png")
    animation = io.BytesIO()
    frames[0].save(animation, "GIF", save_all=True, append_images=frames[1:], duration=300, loop=0)
    write_atomically(out / "descent.gif", animation.getvalue())
    return float(total)
