"""Print the seconds that GNU Radio takes for the emulator's work. Run by `iq_streams`, with GNU Radio's Python."""

import json
import sys
import time

from gnuradio import blocks, channels, gr

work = json.loads(sys.argv[1])
fading = channels.selective_fading_model(
    work["sinusoids"], work["doppler"], True, work["k_factor"], 0, work["delays"], work["magnitudes"], work["taps"]
)
graph = gr.top_block()
graph.connect(
    blocks.null_source(gr.sizeof_gr_complex),
    blocks.head(gr.sizeof_gr_complex, work["samples"]),
    fading,
    channels.channel_model(noise_voltage=0.1, frequency_offset=work["offset"]),
    blocks.null_sink(gr.sizeof_gr_complex),
)
began = time.perf_counter()
graph.run()
print(time.perf_counter() - began)
