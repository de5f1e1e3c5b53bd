"""Runs a `cuda` program on dense host arrays, in bounded pinned memory.

Where elements stand alone, a few threads each take one chunk of the batch at a time through a
stream of their own: up, compute, down. So the three overlap between threads, and so does the
copying of pageable memory to and from pinned memory.

A program that looks across its batch, or has large tables, runs once, with all its arrays on the
device. The same threads take them there and back.
"""

import ctypes
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeVar

from fus.channels import Channel, Part, open_channel
from fus.executable import Executable
from fus.gpu import load_gpu
from fus.native import STATUS_BYTES, ElementError
from fus.slots import Extents, Slot, refusal

Job = TypeVar("Job")

LEAST_CHUNK_BYTES, MOST_CHUNK_BYTES = 8 << 20, 32 << 20
"""Each chunk costs some calls and a wait, which at 4 MiB take longer than its copies."""
USUAL_CHUNK_COUNT = 8
MOST_RESENT_BYTES = 256 << 10
"""Tables up to this size travel with each chunk, as uniforms do."""
SHARES_OF_MEMORY = 8
"""A batch that can be cut takes one share of the GPU's memory. What is free at the moment has no
say, or another process could change where the batch is cut, and with that the bits of its sums."""
ALIGNMENT_BYTES = 256
THREADS_FOR_PINNED = 3
"""Enough to keep both directions of the link busy."""
MOST_THREADS = 8


def elements_at_once(executable: Executable, extents: Extents) -> int:
    """The most that `stream_through_gpu` should be given of this batch."""
    if executable.translation.obstacle or _streams(executable, extents):
        return extents.n
    batch_bytes = _device_bytes(executable, extents) - _device_bytes(executable, extents.with_n(0))
    if batch_bytes <= MOST_CHUNK_BYTES:
        return extents.n
    room_bytes = load_gpu().memory().total_bytes // SHARES_OF_MEMORY
    return max(1, extents.n * room_bytes // batch_bytes)


def stream_through_gpu(
    executable: Executable, extents: Extents, addresses: Sequence[int]
) -> Sequence[int]:
    """Returns the filters' counts when all is done. A fault names the batch's lowest element."""
    journey = _Journey(executable, extents, addresses)
    if _streams(executable, extents):
        journey.in_chunks(_elements_per_chunk(executable, extents.n))
        return ()
    if (size_bytes := _device_bytes(executable, extents)) <= MOST_CHUNK_BYTES:
        return journey.chunk(0, extents.n)
    return journey.whole(size_bytes)


def _streams(executable: Executable, extents: Extents) -> bool:
    table_bytes = sum(slot.bytes_for(extents) for slot in executable.slots if slot.rows)
    return table_bytes <= MOST_RESENT_BYTES and not executable.translation.is_batch_wide


def _elements_per_chunk(executable: Executable, n: int) -> int:
    element_bytes = sum(slot.element_bytes for slot in executable.slots if slot.is_batched)
    chunk_bytes = max(n * element_bytes // USUAL_CHUNK_COUNT, LEAST_CHUNK_BYTES)
    # Leaves room for uniforms and padding, so that no buffer rounds up to twice the most.
    chunk_bytes = min(chunk_bytes, MOST_CHUNK_BYTES - MOST_CHUNK_BYTES // 64)
    return max(1, chunk_bytes // max(1, element_bytes))


def _offsets(executable: Executable, extents: Extents) -> list[int]:
    """On the device the status comes first; these are the starts of each port and the workspace."""
    sizes = (STATUS_BYTES, *(slot.bytes_for(extents) for slot in executable.slots))
    return list(accumulate(size + -size % ALIGNMENT_BYTES for size in sizes))


def _device_bytes(executable: Executable, extents: Extents) -> int:
    workspace_bytes = executable.library.workspace_bytes(extents.n, extents.sizes.values())
    return _offsets(executable, extents)[-1] + workspace_bytes


@dataclass(frozen=True)
class _HostArray:
    slot: Slot
    address: int
    is_pinned: bool
    is_output: bool

    def part(self, start: int, size_bytes: int, staging: int, device: int) -> Part:
        host = self.address + start
        return Part(size_bytes, host, host if self.is_pinned else staging, device)


class _Journey:
    """One call's way through the current device."""

    def __init__(self, executable: Executable, extents: Extents, addresses: Sequence[int]) -> None:
        self._executable, self._extents = executable, extents
        self._gpu = load_gpu()
        self._device = self._gpu.current_device()
        self._arrays = [
            _HostArray(slot, at, self._is_pinned(slot, at), number >= len(executable.arguments))
            for number, (slot, at) in enumerate(zip(executable.slots, addresses, strict=True))
        ]

    def _is_pinned(self, slot: Slot, address: int) -> bool:
        last = address + slot.bytes_for(self._extents) - 1
        return last >= address and self._gpu.is_pinned(address) and self._gpu.is_pinned(last)

    def in_chunks(self, step: int) -> None:
        n = self._extents.n

        def run(first: int) -> None:
            try:
                self.chunk(first, min(step, n - first))
            except ElementError as error:
                raise error.renumbered(first + error.element) from None

        self._on_threads(run, range(0, max(1, n), step))

    def chunk(self, first: int, count: int) -> Sequence[int]:
        extents = self._extents.with_n(count)
        *offsets, end = _offsets(self._executable, extents)
        with open_channel(self._gpu, self._device) as channel:
            staging = channel.staging.with_room(end)
            memory = channel.on_device.with_room(_device_bytes(self._executable, extents))
            arriving, leaving = [], []
            for array, offset in zip(self._arrays, offsets, strict=True):
                start = first * array.slot.element_bytes if array.slot.is_batched else 0
                size_bytes = array.slot.bytes_for(extents)
                part = array.part(start, size_bytes, staging + offset, memory + offset)
                if size_bytes and not array.is_output:
                    arriving.append(part)
                elif size_bytes and (first == 0 or array.slot.is_batched):
                    leaving.append(part)
            channel.send(arriving)
            return self._launch(channel, extents, memory, leaving)

    def whole(self, size_bytes: int) -> Sequence[int]:
        self._require_room(size_bytes)
        memory = self._gpu.allocate(size_bytes, pinned=False)
        try:
            self._carry(memory, Channel.send)
            with open_channel(self._gpu, self._device) as channel:
                kept = self._launch(channel, self._extents, memory)
            self._carry(memory, Channel.fetch, kept)
            return kept
        finally:
            self._gpu.free(memory, pinned=False)

    def _require_room(self, size_bytes: int) -> None:
        if size_bytes > (free_bytes := self._gpu.memory().free_bytes):
            message = f"the call needs {size_bytes:,} bytes on the GPU, and {free_bytes:,} are free"
            if obstacle := self._executable.translation.obstacle:
                message += f"; {obstacle}"
            raise refusal(message, "free some of its memory, or use the target cpu")

    def _launch(
        self, channel: Channel, extents: Extents, memory: int, leaving: Sequence[Part] = ()
    ) -> Sequence[int]:
        library, sizes = self._executable.library, extents.sizes.values()
        *pointers, workspace = (memory + offset for offset in _offsets(self._executable, extents))
        library.launch(extents.n, pointers, workspace, memory, channel.stream, sizes)
        status = channel.staging.with_room(STATUS_BYTES)
        channel.fetch([Part(STATUS_BYTES, status, status, memory), *leaving])
        return library.raise_fault(ctypes.string_at(status, STATUS_BYTES))

    def _carry(
        self,
        memory: int,
        move: Callable[[Channel, Sequence[Part]], None],
        kept: Sequence[int] | None = None,
    ) -> None:
        """Moves the arguments; or, once the filters' counts are known, the outputs."""
        jobs = []
        offsets = _offsets(self._executable, self._extents)
        for array, offset in zip(self._arrays, offsets, strict=False):
            if array.is_output == (kept is not None):
                slot, extents = array.slot, self._extents
                if kept and slot.kept is not None:
                    extents = extents.with_n(kept[slot.kept])
                end = slot.bytes_for(extents)
                for start in range(0, end, LEAST_CHUNK_BYTES):
                    size_bytes = min(LEAST_CHUNK_BYTES, end - start)
                    jobs.append((array, start, size_bytes, memory + offset + start))

        def run(job: tuple[_HostArray, int, int, int]) -> None:
            array, start, size_bytes, on_device = job
            with open_channel(self._gpu, self._device) as channel:
                staging = 0 if array.is_pinned else channel.staging.with_room(size_bytes)
                move(channel, [array.part(start, size_bytes, staging, on_device)])

        self._on_threads(run, jobs)

    def _on_threads(self, run: Callable[[Job], None], jobs: Sequence[Job]) -> None:
        """Raises the fault of the first job that has one."""
        if len(jobs) == 1:
            run(jobs[0])
            return
        threads = THREADS_FOR_PINNED
        if not all(array.is_pinned or not array.slot.is_batched for array in self._arrays):
            threads = max(threads, min(MOST_THREADS, os.cpu_count() or 1))
        with ThreadPoolExecutor(threads, "fus-stream") as pool:
            list(pool.map(run, jobs))
