// The simulator's side of MPI.
#pragma once

#include "mpi_link.h"

// messages.c

// Joins the simulated MPI library, if that is preloaded, and guards the program's calls to MPI.
void watch_mpi(void);
// What this process has heard of the others. Without the library the simulator sees no messages,
// so all that has happened counts as heard of, and every process is rank 0.
RankTimes times_heard(void);
int own_rank(void);

// mpi_guard.c

// From now on the program aborts if it gives MPI device memory, unless in a call that carries it.
void guard_mpi_calls(bool is_gpu_aware);
