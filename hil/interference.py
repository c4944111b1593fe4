"""A recording as an interferer."""

import warnings

import phy
from hil.capture import Capture, CaptureWarning
from phy.air.interferer import MAX_SAMPLES


def interferer(capture: Capture, *, sir_db: float) -> phy.Interferer:
    """For `hil.emulate` and for the links. To use a part of a capture, give its samples to `phy.Interferer`."""
    if capture.sample_rate_hz is None:
        raise ValueError(f"{capture.path} does not say its sample rate; `iq convert --rate` writes SigMF that does")
    if len(capture) > MAX_SAMPLES:
        warnings.warn(f"{capture.path}: its first {MAX_SAMPLES} samples are used", CaptureWarning, stacklevel=2)
    return phy.Interferer(capture[:MAX_SAMPLES], sample_rate_hz=capture.sample_rate_hz, sir_db=sir_db)
