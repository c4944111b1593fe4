"""The LDPC decoders as a block for a user's own Sionna model."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from phy.checks import check_choice
from phy.codes.ldpc import DEFAULT_ITERATIONS, LDPC
from phy.cores import usable_cores
from phy.sionna_runtime import sionna, tf

# Below this much work, starting a thread costs more than it saves.
_BITS_PER_THREAD = 200_000


class LDPC5GDecoder(sionna.Block):
    """Replaces `sionna.phy.fec.ldpc.LDPC5GDecoder`, eagerly or in `tf.function` without XLA.

    Takes LLRs (..., n) and returns (..., k), or (..., n) unless `return_infobits`. `decoder` is one of
    `phy.LDPC`'s, and Sionna's `cn_schedule` means the same. No gradient passes through it.
    """

    llr_max = 20.0

    def __init__(
        self,
        encoder: Any,
        cn_update: str = "boxplus-phi",
        vn_update: str = "sum",
        cn_schedule: str | None = None,
        hard_out: bool = True,
        return_infobits: bool = True,
        num_iter: int = DEFAULT_ITERATIONS,
        llr_max: float = llr_max,
        v2c_callbacks: None = None,
        c2v_callbacks: None = None,
        prune_pcm: bool = True,  # pruning never changes the result
        return_state: bool = False,
        precision: str | None = None,
        *,
        decoder: str | None = None,
    ) -> None:
        super().__init__(precision=precision)
        if not isinstance(encoder, sionna.fec.ldpc.LDPC5GEncoder):
            raise TypeError(f"encoder must be Sionna's LDPC5GEncoder; got {type(encoder).__name__}")
        check_choice("cn_update", cn_update, ("boxplus-phi", "boxplus"))
        if vn_update != "sum" or llr_max != self.llr_max or v2c_callbacks or c2v_callbacks or return_state:
            raise ValueError("vn_update, llr_max, the callbacks and return_state must keep Sionna's defaults")
        if decoder is not None and cn_schedule is not None:
            raise ValueError("give decoder or cn_schedule, not both")
        self.encoder, self.n, self.coderate = encoder, encoder.n, encoder.coderate
        self.code = LDPC(
            encoder.k,
            encoder.n,
            decoder=decoder or cn_schedule or "layered",
            iterations=num_iter,
            base_graph=1 if encoder.k_ldpc == 22 * encoder.z else 2,
        )
        self._hard_out, self._return_infobits = hard_out, return_infobits

    @property
    def num_iter(self) -> int:
        return self.code.iterations

    @num_iter.setter
    def num_iter(self, value: int) -> None:
        self.code = dataclasses.replace(self.code, iterations=value)

    def call(self, llr_ch: Any, /, *, num_iter: Any = None) -> Any:
        if tf.__internal__.get_enclosing_xla_context() is not None:
            raise RuntimeError("phy.LDPC5GDecoder runs compiled Python, which XLA cannot: use jit_compile=False")
        if llr_ch.shape[-1] not in (None, self.code.n):
            raise ValueError(f"llr must have shape (..., {self.code.n}); got {llr_ch.shape}")
        iterations = self.num_iter if num_iter is None else num_iter
        decoded = tf.numpy_function(self._decode, [tf.stop_gradient(llr_ch), iterations], tf.float32, stateful=False)
        length = self.code.k if self._return_infobits else self.code.n
        return tf.cast(tf.ensure_shape(decoded, [*llr_ch.shape[:-1], length]), self.rdtype)

    def _decode(self, llr: np.ndarray, iterations: np.ndarray) -> np.ndarray:
        code = self.code if iterations == self.num_iter else dataclasses.replace(self.code, iterations=int(iterations))
        threads = max(1, min(usable_cores(), llr.size // _BITS_PER_THREAD))
        parts = np.array_split(llr.reshape(-1, llr.shape[-1]), threads)
        with ThreadPoolExecutor(threads) as pool:
            decoded = np.concatenate(
                list(pool.map(lambda part: self._decode_rows(code, part), parts)), dtype=np.float32
            )
        return decoded.clip(-self.llr_max, self.llr_max).reshape(*llr.shape[:-1], decoded.shape[-1])

    def _decode_rows(self, code: LDPC, llr: np.ndarray) -> np.ndarray:
        m = self.encoder.num_bits_per_symbol or 1
        rows, n = llr.shape
        llr = llr.reshape(rows, n // m, m).mT.reshape(rows, n)
        if self._return_infobits:
            return code.decode(llr) if self._hard_out else code.posteriors(llr)
        soft = code.posteriors(llr, codeword=True).reshape(rows, m, n // m).mT.reshape(rows, n)
        return soft >= 0 if self._hard_out else soft
