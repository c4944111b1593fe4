"""IQ samples.

- `load` opens a recording of any supported format as a `Capture`, without reading it. It lists each `Segment` and
  `Annotation`.
- `save` writes samples or a capture; `summarise` and `plot` describe one.
- A `Stream` is samples in chunks. `source` and `send` are its live ends, and `tune` shifts and resamples it.
- The modem: `transmit`; `receive` for a `Reception`, or `listen` for each `Burst` and `Message`; `WAVEFORMS`.
- `emulate` is a channel for samples, and `interferer` makes a capture into one of its parts.
- `sound` finds bursts or a `Reference`, and gives a `Sounding` with a `phy.Recorded` channel.
- `CaptureWarning` is said of a file or a stream that could be used but is not quite sound.

`__init__.pyi` lists the names; each is imported on first use.
"""

from _perilune_imports import lazy_room

__getattr__, __dir__, __all__ = lazy_room(__name__, __file__)
