"""Multiplies of a chosen speed, on the real clock or on a virtual one."""

import ctypes
import mmap
import os
import tempfile

from launching import mock, preload

PACED = f"--threads 1 --blas '{mock('paced-blas')}'"
SECOND = 10**9


def paced(gflops):
    return {"PACED_GFLOPS": gflops}


class Times(ctypes.Structure):
    """virtual_clock.c's Clock, in nanoseconds."""

    _fields_ = [
        ("ranks", ctypes.c_int64),
        ("limit", ctypes.c_int64),
        ("of_rank", ctypes.c_int64 * 64),
    ]


class VirtualClock:
    """For a launch's `clock`. Each rank has one core, whose multiplies run at `gflops`. Only they,
    the simulated GPU and waiting take time, so the run measures the same on any machine."""

    def __init__(self, gflops):
        self.gflops = gflops

    def start(self, arguments, ranks, before):
        """Returns the launch's `arguments` and `before`, with what the clock needs."""
        descriptor, path = tempfile.mkstemp(prefix="clock.", dir=".")
        os.ftruncate(descriptor, ctypes.sizeof(Times))
        self.times = Times.from_buffer(mmap.mmap(descriptor, 0))
        os.close(descriptor)
        self.times.ranks = ranks
        self.release()
        settings = f"VIRTUAL_CLOCK={os.path.basename(path)} PACED_GFLOPS={self.gflops}"
        settings += f" HWLOC_SYNTHETIC='core:{ranks} pu:1'"
        return (
            f"{arguments} {'--threads 1' if '--blas' in arguments else PACED}",
            f"export {settings}; {preload('virtual-clock')}; {before}",
        )

    @property
    def seconds(self):
        return min(self.times.of_rank[: self.times.ranks]) / SECOND

    @property
    def is_held(self):
        return min(self.times.of_rank[: self.times.ranks]) >= self.times.limit

    def hold(self):
        """Before the job starts."""
        self.times.limit = 0

    def allow(self, seconds):
        self.times.limit += int(seconds * SECOND)

    def release(self):
        self.times.limit = 2**62
