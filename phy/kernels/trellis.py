"""Convolutional encoding, and Viterbi decoding with one block in each SIMD lane."""

import numpy as np

from phy.kernels.build import compiled, traced
from phy.kernels.lanes import FLOAT_LANES, Lanes, Variable, clip, loop, maximum, minimum, pack_mask, select, splat
from phy.kernels.memory import Buffer

_UNREACHED = 1e30
_LLR_LIMIT = 1e20  # keeps sums of certain bits finite


@compiled
def encode(
    bits: np.ndarray,
    next_states: np.ndarray,
    outputs: np.ndarray,
    toward_zero: np.ndarray,
    input_bits: int,
    out: np.ndarray,
) -> None:
    """Walk the trellis from state 0, then back to it. `out` is (blocks, steps, output bits)."""
    data_steps, output_bits = bits.shape[1] // input_bits, out.shape[2]
    for block in range(len(bits)):
        state = 0
        for step in range(out.shape[1]):
            if step < data_steps:
                symbol = 0
                for i in range(input_bits):
                    symbol = 2 * symbol + bits[block, step * input_bits + i]
            else:
                symbol = toward_zero[state]
            for i in range(output_bits):
                out[block, step, i] = outputs[state, symbol] >> (output_bits - 1 - i) & 1
            state = next_states[state, symbol]


@traced
def _forward(
    llr: Buffer, branches: Buffer, input_bits: int, output_bits: int, metrics: Buffer, choices: Buffer
) -> None:
    def load(buffer: Buffer, index: Lanes) -> Lanes:
        return buffer.load(index * FLOAT_LANES, FLOAT_LANES)

    states, fan_in = branches.shape[0], 2**input_bits
    costs = Buffer.on_stack(2**output_bits * FLOAT_LANES, np.float32)
    least = Variable(splat(0, np.float32, FLOAT_LANES))
    for state in loop(states):
        metrics[0].store(state * FLOAT_LANES, least.value + select(state > 0, splat(_UNREACHED, np.float32), 0))
    for step in loop(choices.shape[0]):
        # A word costs the LLRs that it contradicts, so one huge LLR cannot swamp the others on the right path.
        words = [-least.value]
        for bit in range(output_bits):
            value = clip(load(llr, step * output_bits + bit), -_LLR_LIMIT, _LLR_LIMIT)
            words = [cost + maximum(signed, 0) for cost in words for signed in (value, -value)]
        for word, cost in enumerate(words):
            costs.store(word * FLOAT_LANES, cost)

        before, after, chosen = metrics[step & 1], metrics[~step & 1], choices[step]
        least.value = least.value.like(np.inf)
        for state in loop(states):
            into = branches[state]
            options = [load(before, into[3 * i]) + load(costs, into[3 * i + 1]) for i in range(fan_in)]
            best, choice = options[0], [options[0] > np.inf] * input_bits
            for i, option in enumerate(options[1:], 1):
                better = option < best
                best = minimum(option, best)
                choice = [old | better if i >> bit & 1 else old & ~better for bit, old in enumerate(choice)]
            after.store(state * FLOAT_LANES, best)
            least.value = minimum(best, least.value)
            for bit, lanes in enumerate(choice):
                chosen[state * input_bits + bit] = pack_mask(lanes).astype(np.uint16)


@compiled
def viterbi(
    llr: np.ndarray,
    positions: np.ndarray,
    branches: np.ndarray,
    input_bits: int,
    output_bits: int,
    by_lane: np.ndarray,
    metrics: np.ndarray,
    choices: np.ndarray,
    states: np.ndarray,
    out: np.ndarray,
) -> None:
    """The most likely path from state 0 back to state 0.

    `positions` places each LLR in the unpunctured sequence, `by_lane`, which starts zeroed. `branches[state]`
    lists (previous state, output word, input word) for each branch into that state.
    """
    for first in range(0, len(llr), FLOAT_LANES):
        lanes = min(FLOAT_LANES, len(llr) - first)
        for i in range(len(positions)):
            for lane in range(lanes):
                by_lane[positions[i] * FLOAT_LANES + lane] = llr[first + lane, i]
        _forward(by_lane, branches, input_bits, output_bits, metrics, choices)
        states[:] = 0
        for step in range(len(choices) - 1, -1, -1):
            for lane in range(lanes):
                state, choice = states[lane], 0
                for bit in range(input_bits):
                    choice |= (int(choices[step, state * input_bits + bit]) >> lane & 1) << bit
                states[lane] = branches[state, 3 * choice]
                if step * input_bits < out.shape[1]:
                    for bit in range(input_bits):
                        word = branches[state, 3 * choice + 2]
                        out[first + lane, step * input_bits + bit] = word >> (input_bits - 1 - bit) & 1
