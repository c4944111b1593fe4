"""Signals and channels. Everything here takes and returns NumPy arrays.

- Modulation: `Modulation`.
- Codes: `Uncoded`, `LDPC`, `Convolutional`, `Payload` (CRC and segmentation), `crc`. A `Codec` joins a code to a
  modulation. `LDPC5GDecoder` stands in for Sionna's inside a Sionna model.
- Several users at once: `Superposition`.
- Channels: `AWGN`, `Rayleigh`, `Rician`, `ShadowedRician`, `NTNTDL`, `SionnaChannel`, `Recorded`. Each draws `Paths`.
- Symbols through a channel and an equaliser: `Air`, on an `OFDM` grid or without one, perhaps under an
  `Interferer`.
- Index modulation: `IndexModulation` and its `Slots`, sent by a `PortAir` or a `SubcarrierAir`; `SlotCodec`,
  `union_bounds`. Ports: `Aperture`, `GeometricPorts`, `JakesPorts`, `IndependentPorts`, `select_ports`.
- Amplifiers: `Rapp`, `Saleh`, `papr_db`.
- Orbits: `Geometry`, `LinkBudget`; `CircularPass` and `TLEPass` (with `read_tle`), which give a `Track`.
- Blocks of samples: the module `dsp`.
- Closed forms: the modules `theory` (error rates) and `capacity`.
- Randomness: `random_bits`, `complex_normal`, `add_noise`.

`__init__.pyi` lists the names; each is imported on first use.
"""

from _perilune_imports import lazy_room

__getattr__, __dir__, __all__ = lazy_room(__name__, __file__)
