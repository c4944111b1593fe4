"""What the ways of sharing a downlink have in common.

Tensors have a row for each picture, and `users` consecutive rows share a downlink. A latent's last axis pairs into
slots, of which the link sends the first ones at each position.
"""

from typing import Any

from keras import ops

from semantic.networks.base import Network


class Access(Network):
    """`combine` is the satellite's side and `separate` a receiver's. `known` is the link's `SharedSettings`."""

    max_depth: int  # the most channel uses for each position
    divides = False  # whether each user's row gets that user's share of the channel uses, or all of them
    own_scales = False  # whether each user's power scale crosses the downlink, or one for all
    has_shares = False
    takes_pictures = False  # in place of the terminals' latents

    def __init__(self, users: int) -> None:
        super().__init__(name="access")
        self.users = users
        self.built = True

    @property
    def slots(self) -> int:
        """Of the latent that `combine` returns."""
        return self.max_depth

    def default_shares(self) -> list[float]:
        return [1 / self.users] * self.users

    def own_depth(self, known: Any) -> Any:
        """The symbols at each position that a user's decoder is told it has."""
        return known.depth / self.users

    def told_snr_db(self, known: Any) -> Any:
        """What a user's decoder takes the SNR to be."""
        return ops.min(known.hop_snr_db, axis=1)

    def combine(self, heard: Any, precision: Any, known: Any, training: bool | None) -> tuple[Any, Any]:
        """The latent that is sent toward each row's user, and what `separate` may learn from in training."""
        raise NotImplementedError

    def separate(
        self, latent: Any, precision: Any, power: Any, known: Any, training: bool | None, truth: Any = None
    ) -> tuple[Any, Any]:
        """Row by row, the latent and precision for the decoder. `power` is that of the latent as sent."""
        raise NotImplementedError

    def of_user(self, values: Any, known: Any, offset: int = 0) -> Any:
        """From (rows, users, ...), each row's own entry, or that of the user `offset` further on."""
        chosen = ops.one_hot((known.user + offset) % self.users, self.users, dtype="float32")
        return ops.sum(values * ops.reshape(chosen, (-1, self.users) + (1,) * (len(values.shape) - 2)), axis=1)

    def summed(self, values: Any) -> Any:
        """Every row gets the sum over the users of its downlink."""
        return ops.repeat(ops.sum(self.grouped(values), axis=1), self.users, axis=0)

    def grouped(self, values: Any) -> Any:
        return ops.reshape(values, (ops.shape(values)[0] // self.users, self.users, *ops.shape(values)[1:]))

    def to_lane(self, slots: Any, known: Any, offset: int = 0) -> Any:
        """(rows, h, w, n, 2) to (rows, h, w, n · users, 2), which is zero but in the lane of one user.

        Lanes take turns from position to position, so a last block that is cut short costs every user the same.
        """
        spread = slots[..., None, :] * self._lane(slots, known, offset)
        return ops.reshape(spread, (*ops.shape(slots)[:3], slots.shape[3] * self.users, slots.shape[4]))

    def from_lane(self, slots: Any, known: Any, offset: int = 0) -> Any:
        blocks = ops.reshape(slots, (*ops.shape(slots)[:3], slots.shape[3] // self.users, self.users, slots.shape[4]))
        return ops.sum(blocks * self._lane(slots, known, offset), axis=4)

    def _lane(self, slots: Any, known: Any, offset: int) -> Any:
        rows, columns = (ops.arange(length, dtype="int32") for length in ops.shape(slots)[1:3])
        lane = (known.user[:, None, None] + offset + rows[:, None] + columns) % self.users
        return ops.one_hot(lane, self.users, dtype="float32")[:, :, :, None, :, None]


def from_db(level_db: Any) -> Any:
    return ops.power(10.0, level_db / 10)


def to_slots(latent: Any, precision: Any = None) -> Any:
    """(rows, h, w, slots, 2), or with `precision` as a third number of each slot."""
    slots = ops.reshape(latent, (*ops.shape(latent)[:3], latent.shape[3] // 2, 2))
    return slots if precision is None else ops.concatenate([slots, precision[..., None]], axis=-1)


def to_latent(slots: Any) -> Any:
    return ops.reshape(slots[..., :2], (*ops.shape(slots)[:3], 2 * slots.shape[3]))


def moved(slots: Any, sources: Any, kept: Any) -> Any:
    """Slot i of each row becomes what its slot `sources[row, i]` was, or zero where it is not `kept`."""
    chosen = ops.logical_and(sources[..., None] == ops.arange(slots.shape[3], dtype="int32"), kept[..., None])
    return ops.einsum("bij,bhwjx->bhwix", ops.cast(chosen, "float32"), slots)


def with_more_noise(precision: Any, variance: Any) -> Any:
    return precision / (1 + precision * variance)
