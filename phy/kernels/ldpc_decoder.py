"""Belief propagation on a quasi-cyclic graph, layered or flooding, in either arithmetic of `check_nodes`.

Lanes run along the lifting dimension, so a block stays in cache. Where Z is too small to fill them, several
blocks share a *ring*: position z of the block in slot s lies at z·slots + s, which makes a cyclic shift of
all of them one shift of the ring. A slot is refilled as soon as its block is done.

A column's posteriors are stored twice in a row, so any rotation is one contiguous read. A check row writes
them back in its own rotation, into a spare buffer, and the two buffers trade places.

A *leaf* is a parity column that only one row touches. Its channel LLRs are read and never updated.
"""

from typing import Any, NamedTuple

import numpy as np

from phy.kernels.build import compiled, traced
from phy.kernels.check_nodes import arithmetic_of
from phy.kernels.lanes import (
    FLOAT_LANES,
    VECTOR_BYTES,
    Lanes,
    Variable,
    cases,
    loop,
    minimum,
    pack_mask,
    select,
    splat,
    unpack_mask,
    when,
)
from phy.kernels.memory import Buffer, copy, load_cyclic, spans

MAX_SLOTS = 32
# Every row weight of both base graphs, with or without leaves and all-filler columns.
_DEGREES = (*range(2, 11), 19)
_LEAF_DEGREES = range(1, 10)
# A heavier row loads its inputs a second time, which is faster than spilling them.
_DEGREE_IN_REGISTERS = 5


class Graph(NamedTuple):
    """Index tables for one code, all int64."""

    rows: Any  # (rows, 3): first edge, degree without the leaf, the leaf's column or −1
    edges: Any  # (edges, 3): column, ring offset after the column's previous row, and after a whole iteration
    rotations: Any  # (columns,): how far each column stays rotated between iterations
    k: Any
    z: Any
    parity_start: Any
    slots: Any
    ring: Any  # z · slots
    padded_ring: Any  # rounded up to whole vectors


class Work(NamedTuple):
    """Scratch memory for one call."""

    posteriors: Any  # the buffers of all columns, and the spare ones
    snapshot: Any  # flooding reads last iteration's posteriors here; None for layered
    buffers: Any  # where each column's buffer starts, followed by the spare ones
    snapshot_buffers: Any
    messages: Any  # (edges · padded_ring,): check to variable
    channel: Any  # one block's quantised LLRs in natural order, fillers set, after Z elements of padding
    result: Any  # one block's posteriors in natural order
    blocks: Any  # the block in each slot
    ages: Any  # its iterations so far


def _width(work: Work) -> int:
    return int(VECTOR_BYTES // work.messages.dtype.itemsize)


def _slot_counts(work: Work) -> list[int]:
    return [2**i for i in range(6) if 2**i <= min(MAX_SLOTS, _width(work))]


def _lanes_of(slot_bits: Lanes, graph: Graph, width: int) -> Lanes:
    """The lanes that belong to the slots whose bits are set."""
    for size in (1, 2, 4, 8, 16, 32):
        slot_bits = select(graph.slots <= size, slot_bits | (slot_bits << size), slot_bits)
    return unpack_mask(slot_bits, width)


def _slots_of(lanes: Lanes, graph: Graph) -> Lanes:
    """The bits of the slots that own any of `lanes`."""
    bits = pack_mask(lanes).astype(np.uint64)
    for size in (32, 16, 8, 4, 2, 1):
        bits = select(graph.slots <= size, (bits | (bits >> size)) & (2**size - 1), bits)
    return bits.astype(np.int64)


def _store_twice(buffer: Buffer, at: Lanes, value: Lanes, graph: Graph) -> None:
    # Lanes past the ring's end repeat its start, so the two copies agree where they overlap.
    buffer.store(at, value)
    buffer.store(at + graph.ring, value)


@traced
def _quantise(llr: Buffer, graph: Graph, work: Work) -> Lanes:
    """Undo puncturing and shortening. Returns nonzero if an LLR is NaN."""
    rule, systematic = arithmetic_of(work.channel.dtype), graph.k - 2 * graph.z
    channel = work.channel.after(graph.z)
    numbers = Variable(splat(True, np.bool_, FLOAT_LANES))
    for source, target, size in (
        (llr, channel.after(2 * graph.z), systematic),
        (llr.after(systematic), channel.after(graph.parity_start), llr.shape[0] - systematic),
    ):
        if llr.dtype == np.int8:  # the demapper has quantised them already
            for span in spans(size, VECTOR_BYTES):
                span.write(target, -span.read(source))
            continue
        for span in spans(size):
            values = span.read(source)
            numbers.value &= values.equals(values)
            span.write(target, rule.from_llr(-values))
    return pack_mask(~numbers.value)


@traced
def _load_slot(slot: Lanes, graph: Graph, work: Work) -> None:
    width = _width(work)
    mine = _lanes_of(slot.like(1) << slot, graph, width)
    for slots in cases(graph.slots, _slot_counts(work)):
        for column in loop(graph.rotations.shape[0]):
            source, rotation = work.channel.after((column + 1) * graph.z), graph.rotations[column]
            target = work.posteriors.after(work.buffers[column])
            for done in loop(graph.padded_ring, step=width):
                at = graph.padded_ring - width - done  # backwards, so that no load waits for a store
                values = load_cyclic(source, rotation + at // slots, graph.z, width // slots)
                if slots > 1:
                    values = select(mine, values.shuffle(i // slots for i in range(width)), target.load(at, width))
                _store_twice(target, at, values, graph)


@traced
def _clear_messages(slot_bits: Lanes, graph: Graph, work: Work) -> None:
    width = _width(work)
    fresh = _lanes_of(slot_bits, graph, width)
    for at in loop(work.messages.shape[0], step=width):
        work.messages.store(at, select(fresh, 0, work.messages.load(at, width)))


def _update_row(row: Buffer, degree: int, has_leaf: bool, graph: Graph, work: Work) -> None:
    rule, width, spares = arithmetic_of(work.messages.dtype), _width(work), graph.rotations.shape[0]
    leaf = work.posteriors.after(work.buffers[row[2]]) if has_leaf else None
    messages, edges = work.messages.after(row[0] * graph.padded_ring), graph.edges[row[0]]
    sources, targets, snapshots = [], [], []
    for i in range(degree):
        column, offset, settled_offset = (edges[3 * i + field] for field in range(3))
        current, spare = work.buffers[column], work.buffers[spares + i]
        work.buffers[column], work.buffers[spares + i] = spare, current
        sources.append(work.posteriors.after(current + offset))
        targets.append(work.posteriors.after(spare))
        if work.snapshot is not None:
            snapshots.append(work.snapshot.after(work.snapshot_buffers[column] + settled_offset))

    def beliefs(at: Lanes, i: int, columns: list[Buffer]) -> tuple[Lanes, Lanes]:
        return columns[i].load(at, width), messages.load(at * degree + i * width, width)

    for at in loop(graph.padded_ring, step=width):
        first = [beliefs(at, i, snapshots or sources) for i in range(degree)]
        incoming = [rule.subtract(*pair) for pair in first]
        for i, reply in enumerate(rule.replies(incoming, leaf and leaf.load(at, width))):
            kept = degree <= _DEGREE_IN_REGISTERS and not snapshots
            posterior, message = rule.replace(*(first[i] if kept else beliefs(at, i, sources)), reply)
            messages.store(at * degree + i * width, message)
            _store_twice(targets[i], at, posterior, graph)


@traced
def _iterate(graph: Graph, work: Work) -> None:
    if work.snapshot is not None:
        copy(work.posteriors, work.snapshot, work.snapshot.shape[0])
        copy(work.buffers, work.snapshot_buffers, work.buffers.shape[0])
    for index in loop(graph.rows.shape[0]):
        row = graph.rows[index]
        shape = select(row[2] < 0, row[1], -row[1])
        for option in cases(shape, [*_DEGREES, *(-degree for degree in _LEAF_DEGREES)]):
            _update_row(row, abs(option), option < 0, graph, work)


@traced
def _failing_slots(first_row: Any, last_row: Any, graph: Graph, work: Work) -> Lanes:
    """The slots with an undecided bit or an unsatisfied check in these rows."""
    width, dtype = _width(work), work.messages.dtype
    rule = arithmetic_of(dtype)
    failing = Variable(splat(False, np.bool_, width))
    for index in loop(last_row, start=first_row):
        row = graph.rows[index]
        for at in loop(graph.padded_ring, step=width):
            strongest = splat(np.iinfo(dtype).max, dtype, width)
            parity, weakest = Variable(strongest), Variable(rule.size(strongest))
            for edge in loop(row[0] + row[1], start=row[0]):
                start = work.buffers[graph.edges[edge][0]] + graph.edges[edge][2]
                posterior = work.posteriors.load(start + at, width)
                parity.value ^= posterior
                weakest.value = minimum(weakest.value, rule.size(posterior))
            wrong = Variable(parity.value < 0)
            with when(row[2] >= 0):
                # A leaf that is the weakest bit of its check would be overruled by it.
                leaf = work.posteriors.load(work.buffers[row[2]] + at, width)
                wrong.value = ((parity.value ^ leaf) < 0) & (rule.size(leaf) >= weakest.value)
            failing.value |= wrong.value | weakest.value.equals(0)
    return _slots_of(failing.value, graph)


@traced
def _unload_slot(slot: Lanes, graph: Graph, work: Work, out: Buffer) -> None:
    width, rule = _width(work), arithmetic_of(work.messages.dtype)
    for slots in cases(graph.slots, _slot_counts(work)):
        for column in loop((out.shape[0] + graph.z - 1) // graph.z):
            start = work.buffers[column] + (graph.z - graph.rotations[column]) * slots + slot
            for at in loop(graph.padded_ring, step=width):
                values = work.posteriors.load(start + at, width).shuffle(range(0, width, slots))
                work.result.store(column * graph.z + at // slots, values)
    for span in spans(out.shape[0], width):
        values = span.read(work.result)
        # An undecided bit comes out as 1, so that an erased block is not the all-zero word, whose CRC is valid.
        span.write(out, -rule.to_llr(values) if out.dtype == np.float32 else (values <= 0).astype(np.uint8))


@compiled
def decode(llr: np.ndarray, graph: Graph, work: Work, iterations: int, stop_early: bool, out: np.ndarray) -> int:
    """Decode rows of `llr`, log p(1)/p(0), into the first bits of each codeword: hard if `out` is uint8.

    Returns the first block that holds a NaN, or −1.
    """
    busy, waiting, rows = 0, 0, len(graph.rows)
    while busy or waiting < len(llr):
        fresh = 0
        for slot in range(graph.slots):
            if not busy >> slot & 1 and waiting < len(llr):
                if _quantise(llr[waiting], graph, work):
                    return waiting
                _load_slot(slot, graph, work)
                work.blocks[slot], work.ages[slot] = waiting, 0
                fresh |= 1 << slot
                waiting += 1
        if fresh:
            _clear_messages(fresh, graph, work)
            busy |= fresh

        _iterate(graph, work)

        # The last rows are the heaviest, so most unfinished blocks already fail the very last.
        solved, unchecked = busy if stop_early else 0, rows
        for first_row in (rows - 1, rows - 4, 0):
            if solved:
                solved &= ~_failing_slots(first_row, unchecked, graph, work)
            unchecked = first_row
        for slot in range(graph.slots):
            work.ages[slot] += 1
            if busy >> slot & 1 and (solved >> slot & 1 or work.ages[slot] == iterations):
                _unload_slot(slot, graph, work, out[work.blocks[slot]])
                busy &= ~(1 << slot)
    return -1
