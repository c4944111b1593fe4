"""Handing samples to another program."""

from contextlib import closing
from typing import Any

from hil.datatypes import Datatype
from hil.live.address import PIPE, SINKS, Address
from hil.live.pipe import PipeOutlet
from hil.live.ports import Ended, Outlet
from hil.live.sources import DEFAULT_TIMEOUT_S
from hil.saving import Encoded
from hil.stream import Stream
from phy.checks import check_positive


def send(
    samples: Any, address: str, *, format: str | None = None, gain_db: float = 0.0, timeout_s: float = DEFAULT_TIMEOUT_S
) -> int:
    """Write to "-", "zmq+pub://HOST:PORT", "zmq+push://…" or "zmq+rep://…", as fast as the peer reads.

    It waits up to `timeout_s` for a peer, and drops nothing. A peer that leaves early is a `ConnectionError`.
    Returns how many samples were sent.
    """
    check_positive("timeout_s", timeout_s)
    blocks, sent = Encoded(Stream.of(samples), Datatype.parse(format or "cf32"), gain_db), 0
    outlet: Outlet
    if address == PIPE:
        outlet = PipeOutlet()
    else:
        from hil.live.zeromq import ZeroMQOutlet

        outlet = ZeroMQOutlet(Address.parse(address, SINKS), blocks.datatype.sample_bytes, timeout_s)
    with closing(outlet):
        try:
            for block in blocks:
                outlet.write(block.data.cast("B"), sent)
                sent = blocks.samples
            outlet.finish()
        except Ended as ending:
            raise ConnectionError(f"{ending}, after {sent} samples") from None
    return sent
