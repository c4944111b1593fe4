"""Signals and channels. Everything here takes and returns NumPy arrays.

- Modulation: `Modulation`.
- Each a `Code`: `Uncoded`, `LDPC`, `Convolutional`. `Payload` adds `crc` and segmentation. A `Codec` or a
  `PayloadCodec` joins one to a modulation.
  `LDPC5GDecoder` stands in for Sionna's inside a Sionna model.
- Several users at once: `Superposition`.
- Each a `Channel`, which draws `Paths`: `AWGN`, `Rayleigh`, `Rician`, `ShadowedRician`, `NTNTDL`, `SionnaChannel`,
  `Recorded`.
- Symbols through a channel and an equaliser: `Air`, on an `OFDM` grid or without one, perhaps under an
  `Interferer`.
- Index modulation: `IndexModulation` and its `Slots`, sent by an `IndexAir` (`PortAir` or `SubcarrierAir`);
  `SlotCodec`, `union_bounds`, `select_ports`. Each a `PortChannel`, on an `Aperture` or not: `GeometricPorts`,
  `JakesPorts`, `IndependentPorts`.
- Each an `Amplifier`: `Rapp`, `Saleh`; and `papr_db`.
- Orbits: `Geometry`, `LinkBudget`; a `Pass`, `CircularPass` or `TLEPass` (with `read_tle`), gives a `Track`.
- Blocks of samples: the module `dsp`.
- Closed forms: the modules `theory` (error rates) and `capacity`.
- Bits and noise: `random_bits`, `count_bit_errors`, `complex_normal`, `add_noise`.
- `from_description` rebuilds an object from what its `describe` returned.

`__init__.pyi` lists the names; each is imported on first use.
"""

from _perilune_imports import lazy_room

__getattr__, __dir__, __all__ = lazy_room(__name__, __file__)
