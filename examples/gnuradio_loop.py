"""A GNU Radio flowgraph between `perilune iq transmit` and `perilune iq receive`. Run it with GNU Radio's Python:

    python3 examples/gnuradio_loop.py &
    perilune iq receive zmq+pull://:5556 received.png --messages 1 &
    perilune iq transmit photo.png zmq+push://:5555

To put a radio in the loop, connect `source` to its sink block, and its source block to `sink`.
"""

import argparse

from gnuradio import blocks, channels, gr, zeromq

RATE_HZ = 7.68e6
SOURCES = {"push": zeromq.pull_source, "pub": zeromq.sub_source, "rep": zeromq.req_source}
SINKS = {"push": zeromq.push_sink, "pub": zeromq.pub_sink, "rep": zeromq.rep_sink}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--ports", type=int, nargs=2, default=[5555, 5556])
parser.add_argument("--pattern", choices=SOURCES, default="push")
parser.add_argument("--tags", action="store_true")
options = parser.parse_args()

source, sink = (
    kind[options.pattern](gr.sizeof_gr_complex, 1, f"tcp://127.0.0.1:{port}", pass_tags=options.tags)
    for kind, port in zip((SOURCES, SINKS), options.ports, strict=True)
)
channel = channels.channel_model(
    noise_voltage=0.05, frequency_offset=20e3 / RATE_HZ, epsilon=1 + 20e-6, taps=[1, 0, 0.3j, 0.1]
)
marker = blocks.stream_to_tagged_stream(gr.sizeof_gr_complex, 1, 5000, "packet_len")

graph = gr.top_block()
graph.connect(source, blocks.throttle(gr.sizeof_gr_complex, RATE_HZ), channel, marker, sink)
graph.start()
print("running", flush=True)
graph.wait()
