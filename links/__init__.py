"""Whole links, wired from `phy` and `semantic`.

- `Coded`: random bits through a code, a modulation and a channel. `IndexModulated`: the same with index bits.
  `Superposed`: for several users in the power domain.
- `Direct`: pictures over one hop, as a Keras model. `Relay`: through satellites. `Downlink`: for several users on
  one downlink. `Spatial`: over index modulation. `Lunar`: with tokens dropped. `load` reads a saved one.
- `LandingEnv` and `LandingVectorEnv`: a lander for Gymnasium, which sees through a `frame_link`. `Policy` flies it.
- `Hop`, which carries a `Transmission`; `ChannelLayer`, `IndexLayer`; and the callback `RefreshChannels`: parts for
  your own models.
- `Sweepable`, `Rate` and `Reference`: what `perilune.sweep` needs from a link.

`__init__.pyi` lists the names; each is imported on first use.
"""

from _perilune_imports import lazy_room

__getattr__, __dir__, __all__ = lazy_room(__name__, __file__)
