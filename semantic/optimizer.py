"""The optimiser that `perilune train` uses."""

from typing import Any

import keras
from keras import ops


class Muon(keras.optimizers.Muon):
    """Keras's Muon, which gets much further than Adam in the same time on these networks.

    It orthogonalises in `orthogonal_dtype`; bfloat16 is accurate enough, and cheaper where the processor has it.
    """

    def __init__(self, orthogonal_dtype: str = "float32") -> None:
        super().__init__(
            weight_decay=0.03,
            adam_weight_decay=0.0,
            adam_beta_2=0.99,
            exclude_layers=["film", "codebook"],  # these have too few independent rows to whiten
            global_clipnorm=20.0,
        )
        self._orthogonal_dtype = orthogonal_dtype

    def zeropower_via_newtonschulz5(self, x: Any, steps: int) -> Any:
        tall = x.shape[0] > x.shape[1]
        x = ops.cast(x * ops.rsqrt(ops.sum(x * x) + 1e-20), self._orthogonal_dtype)
        x = ops.transpose(x) if tall else x
        for _ in range(steps):
            gram = x @ ops.transpose(x)
            x = self.muon_a * x + (self.muon_b * gram + self.muon_c * (gram @ gram)) @ x
        return ops.cast(ops.transpose(x) if tall else x, "float32")
