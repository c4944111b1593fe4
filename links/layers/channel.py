"""`phy.Air` as a differentiable layer."""

from typing import Any

import keras
import numpy as np
from keras import ops

import phy
from links.layers.grid import TensorGrid, from_rows
from links.layers.iq import IQ, to_pairs
from phy.air.subcarriers import symbol_centres_s
from phy.air.waveform import window_curves

_BANK_GAINS = 2**20
_MIN_DRAWS = 16
_SLOTS_PER_DRAW = 32  # a longer block runs on into the next draw
_MIN_POWER = 1e-18
_REFRESH_BATCHES = 32


class Bank(keras.layers.Layer):
    """A layer whose fades come from a bank of draws, which `refresh` replaces and which is not saved."""

    def __init__(self, name: str, seed: int | None) -> None:
        super().__init__(dtype="float32", name=name)
        self.seeds = keras.random.SeedGenerator(seed)
        self.rng = np.random.default_rng(int(ops.convert_to_numpy(self.seeds.state)[0]))
        self.built = True

    def draw(self) -> tuple[np.ndarray, ...]:
        raise NotImplementedError

    def fill_bank(self, *names: str) -> list[Any]:
        self._bank_names = names
        return [
            self.add_weight(
                shape=values.shape, initializer=lambda *_, values=values, **__: values, trainable=False, name=name
            )
            for name, values in zip(names, self.draw(), strict=True)
        ]

    def refresh(self) -> None:
        for name, values in zip(self._bank_names, self.draw(), strict=True):
            getattr(self, name).assign(values)

    def save_own_variables(self, store: Any) -> None:
        pass

    def load_own_variables(self, store: Any) -> None:
        pass


class ChannelLayer(Bank):
    """Symbols (batch, s, 2) and `snr_db` (batch,) to equalised symbols and their noise variance (batch, s).

    Noise is fresh on every call.
    """

    def __init__(self, air: phy.Air, seed: int | None = None) -> None:
        super().__init__("channel", seed)
        self.air = air
        self._grid = None if air.ofdm is None else TensorGrid(air.ofdm)
        self._times_s = np.zeros((1, 1))
        if air.ofdm is not None:
            offsets_s, self._curves = window_curves(air.channel, air.ofdm)
            centres_s = symbol_centres_s(air.ofdm, _SLOTS_PER_DRAW * air.ofdm.symbols)
            self._times_s = centres_s[:, None] + (offsets_s if air.in_time_domain else 0)
        if air.interferer and self._grid:
            self._interfering = IQ.constant(air.interferer.cells(self._grid.grid)[:, self._grid.order])
        one = air.channel.draw(1, [0], seed=0).gains
        self._draws = (
            1 if air.channel == phy.AWGN() else max(_MIN_DRAWS, _BANK_GAINS // (one.size * self._times_s.size))
        )
        self.gains, self.delays_s = self.fill_bank("gains", "delays_s")

    def draw(self) -> tuple[np.ndarray, ...]:
        """Gains (draws · rows, antennas, paths, nodes, 2) and delays (draws, paths)."""
        paths = self.air.channel.draw(self._draws, self._times_s.ravel(), seed=self.rng)
        gains = np.moveaxis(paths.gains.reshape(*paths.gains.shape[:3], *self._times_s.shape), 3, 1)
        return to_pairs(gains.reshape(-1, *gains.shape[2:])), (paths.delays_s - self.air.channel.delay_s).astype(
            np.float32
        )

    def call(self, symbols: Any, snr_db: Any) -> tuple[Any, Any]:
        noise = ops.power(10.0, -snr_db / 10)
        count = ops.shape(symbols)[1]
        observe = self._flat if self._grid is None else self._on_grid
        received, gains, gain_error = observe(IQ.of(symbols), noise)
        if self.air.csi_error_db is not None:
            gain_error = 10 ** (self.air.csi_error_db / 10)
            gains = gains.noisy(gain_error, self.seeds)
        noise = ops.reshape(noise, (-1,) + (1,) * (len(gains.real.shape) - 2))
        if self.air.unbiased and self.air.csi != "perfect":
            trust = ops.ones_like(noise) / (1 + gain_error)
            gains, gain_error = gains * trust[:, None], gain_error * trust
        inverse = 1 / ops.maximum(ops.sum(gains.power(), axis=1), _MIN_POWER)
        equalised = (received * gains.conjugate()).map(ops.sum, axis=1) * inverse
        disturbance = (
            noise + self.air.interference + gain_error + (self.air.interferer.power if self.air.interferer else 0)
        )
        variance = disturbance * inverse + self.air.leakage + ops.zeros_like(equalised.real)
        if self._grid is not None:
            equalised, variance = equalised.map(ops.swapaxes, 2, 3), ops.swapaxes(variance, 2, 3)
        return equalised.map(from_rows, count).pairs(), from_rows(variance, count)

    def _pick(self, shape: tuple[Any, ...]) -> Any:
        return keras.random.randint(shape, 0, self._draws, seed=self.seeds)

    def _flat(self, symbols: IQ, noise: Any) -> tuple[IQ, IQ, Any]:
        """Received symbols and gains, (batch, antennas, symbols or 1)."""
        batch, count = ops.shape(symbols.real)
        picks = self._pick((batch, count if self.air.fades_fast else 1))
        gains = IQ.of(ops.take(self.gains, picks, axis=0))[..., 0, 0].map(ops.swapaxes, 1, 2)
        return (gains * symbols[:, None]).noisy(noise[:, None, None], self.seeds), gains, 0.0

    def _on_grid(self, symbols: IQ, noise: Any) -> tuple[IQ, IQ, Any]:
        """Received data cells and the receiver's gains, (batch, antennas, slots, data symbols, width)."""
        assert self._grid is not None
        grid, width, batch = self._grid.grid, self._grid.width, ops.shape(symbols.real)[0]
        data, pilots = list(grid.data_symbols), list(grid.pilot_symbols)
        # Subcarrier by subcarrier, so that a short block spans the whole slot, as in `phy.OFDM.allocate`.
        sent = (
            self._grid.to_rows(symbols, len(data))
            .map(ops.reshape, (batch, -1, width, len(data)))
            .map(ops.swapaxes, 2, 3)
        )
        known = IQ.constant(grid.pilots[:, self._grid.order])
        filler = ops.zeros_like(sent.real[:, :, :1])
        slots = IQ(
            *(ops.concatenate([a, filler + b], axis=2) for a, b in ((sent.real, known.real), (sent.imag, known.imag)))
        )
        cells = slots.map(ops.take, np.argsort(data + pilots), axis=2).map(ops.reshape, (batch, -1, width))

        shape = (batch, self.air.channel.rx_antennas, -1, grid.symbols, width)
        received, gains = (x.map(ops.reshape, shape) for x in self._propagate(cells))
        interference = 0.0 if self.air.in_time_domain else self.air.leakage * gains.power() + self.air.interference
        received = received.noisy(noise[:, None, None, None, None] + interference, self.seeds)
        if self.air.interferer:
            count = self._interfering.real.shape[0]
            starts = keras.random.randint((*shape[:2], 1), 0, count, seed=self.seeds)
            rows = (starts + ops.arange(ops.shape(cells.real)[1], dtype="int32")) % count
            received += self._interfering.map(ops.take, rows, axis=0).map(ops.reshape, shape)
            noise = noise + self.air.interferer.power
        if self.air.csi != "ls":
            return received.map(ops.take, data, axis=3), gains.map(ops.take, data, axis=3), 0.0
        at_pilots = received.map(ops.take, pilots, axis=3) * known.conjugate()
        estimates = at_pilots.map(
            lambda part: ops.einsum("dp,baspw->basdw", np.array(grid.interpolation, np.float32), part)
        )
        per_noise, floor = (np.array(x, np.float32)[:, None] for x in self.air.estimation_error)
        return received.map(ops.take, data, axis=3), estimates, noise[:, None, None, None] * per_noise + floor

    def _propagate(self, cells: IQ) -> tuple[IQ, IQ]:
        """Cells (batch, rows, width) to what arrives and each cell's own gain, (batch, antennas, rows, width)."""
        assert self._grid is not None
        grid, (batch, rows, _) = self._grid.grid, ops.shape(cells.real)
        picks = self._pick((batch,))
        indices = (picks[:, None] * len(self._times_s) + ops.arange(rows, dtype="int32")) % self.gains.shape[0]
        gains = IQ.of(ops.take(self.gains, indices, axis=0))
        delays_s = ops.take(self.delays_s, picks, axis=0)[..., None]
        phasors = IQ.turn(delays_s * np.array(-2 * np.pi * grid.spacing_hz * self._grid.offsets, np.float32))
        if not self.air.in_time_domain:
            response = gains[..., 0].einsum("brap,bpw->barw", phasors)
            return response * cells[:, None], response

        # As in phy.air.waveform: each path's exact copy of the waveform, times its gain at every sample.
        copies = self._grid.to_samples(cells[:, None] * phasors[:, :, None])
        previous = copies.map(ops.roll, 1, axis=2).map(ops.roll, -grid.cyclic_prefix, axis=3)
        own = ops.cast(
            np.arange(grid.fft_size, dtype=np.float32) >= delays_s * grid.sample_rate_hz - grid.cyclic_prefix - 1e-3,
            "float32",
        )
        taps = gains.einsum("brapi,in->baprn", IQ.constant(self._curves))
        own_taps, late_taps = taps * own[:, None, :, None], taps * (1 - own[:, None, :, None])
        samples = (own_taps * copies[:, None] + late_taps * previous[:, None]).map(ops.sum, axis=2)
        return self._grid.to_cells(samples), own_taps.map(ops.mean, axis=-1).einsum("bapr,bpw->barw", phasors)


def skip_draws(model: Any, steps: int) -> None:
    """So that training which resumes after `steps` does not meet the noise and fades of its start again."""
    for layer in model._flatten_layers():
        for generator in layer._seed_generators:
            generator.state.assign(generator.state + np.array([steps, 0]))
        if isinstance(layer, Bank):
            layer.rng = np.random.default_rng([int(layer.rng.integers(2**63)), steps])


class RefreshChannels(keras.callbacks.Callback):
    """Redraws the fades of every channel in the model as batches go by. The links add it by themselves."""

    def __init__(self) -> None:
        super().__init__()
        self._batches = 0

    def _count(self, batch: int, logs: Any = None) -> None:
        self._batches += 1
        if self._batches % _REFRESH_BATCHES == 1:
            for layer in self.model._flatten_layers():
                if isinstance(layer, Bank):
                    layer.refresh()

    on_train_batch_begin = on_test_batch_begin = on_predict_batch_begin = _count
