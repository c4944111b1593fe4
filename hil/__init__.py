"""IQ samples.

- `load` opens a recording of any supported format as a `Capture`, without reading it.
- `save` writes samples or a capture; `summarise` and `plot` describe one.
- `CaptureWarning` is what a loader says of a file that it could open but that is not quite sound.

`__init__.pyi` lists the names; each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
