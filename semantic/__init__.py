"""Pictures. Tensors are float (batch, height, width, 1 or 3) in [0, 1]; files are read as uint8.

- Files: `load_picture`, `save_picture`, `picture_files`, `cut_tiles`; `image_dataset` for `fit`.
- Networks: `CompactEncoder`, `DeepJSCCEncoder`, `SwinEncoder` and their decoders; `PRESETS` names the pairs.
  `SoftForwarder` is a satellite's. `Constellation` rounds symbols to fixed points, and `Choice` picks a category
  with `reinmax` or another gradient. `count_flops` counts a network's work.
- Quality: `psnr` and `ms_ssim`; the metrics `PSNR` and `MSSSIM`; the losses `PSNRLoss` and `MSSSIMLoss`.
- Conventional codecs that fit a byte budget: `JPEG`, `AVIF`.

`__init__.pyi` lists the names; each is imported on first use.
"""

from _perilune_imports import lazy_room

__getattr__, __dir__, __all__ = lazy_room(__name__, __file__)
