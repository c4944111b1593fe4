"""`perilune send`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from perilune.cli.flags import flags_from, given
from perilune.cli.link_kinds import SENDING, Link
from perilune.scenario import resolve
from perilune.settings import parse_values


@flags_from(*SENDING.values())
def send(
    picture: Annotated[Path, typer.Argument(help="The picture to send.")],
    link: Annotated[Link, typer.Option(help="The kind of link.")] = Link.direct,
    **flags: Any,
) -> None:
    """Send one picture, and save what arrives."""
    import numpy as np

    from semantic.codecs import stored_psnr
    from semantic.pictures import picture_bytes, pixel_count

    options = resolve(SENDING[link], None, given(flags))
    out = options.out or Path(f"{picture.stem}-received.png")
    pixel_count(picture)
    if out.exists() and out.samefile(picture):
        raise ValueError(f"--out would overwrite {picture}; choose another name")
    picture_bytes(np.zeros((1, 1)), out)  # a name that cannot be written is refused before the work
    ratios = (chosen := options.chosen_ratio()) and parse_values(chosen, "ratio")
    if len(ratios or ()) > 1 or "," in options.scheme:
        raise ValueError("send takes one ratio and one scheme; eval compares several")

    model = options.link()
    from links.conventional import or_mid_grey
    from perilune import evaluation, folder

    ratio = ratios[0] if ratios else evaluation.own_ratio(model)
    study = evaluation.quality_of(model, [picture], avif_speed=options.avif_speed)
    (scheme,) = evaluation.calibrate(study, options.scheme, [{"snr_db": options.snr}], [ratio])
    sender = study.sender(study.point(scheme=scheme, snr_db=options.snr, ratio=ratio), 0)
    original, received = study.picture(0), sender.receive(options.seed)
    shown = or_mid_grey(received, original)
    out.parent.mkdir(parents=True, exist_ok=True)
    folder.write_atomically(out, picture_bytes(shown, out))
    result = "lost, and shown as mid-grey" if received is None else f"PSNR {stored_psnr(original, shown):.2f} dB"
    print(f"{scheme} over {study} at {options.snr:g} dB, in {sender.uses} channel uses: {result}. Wrote {out}")
