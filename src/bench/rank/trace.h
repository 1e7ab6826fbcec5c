// A timeline of every thread, queue and message, in the JSON that Perfetto opens.
#pragma once

#include "runtime/mpi/job.h"
#include "runtime/scheduler/scheduler.h"

// One rank's events. Any thread may add to it.
typedef struct Trace Trace;
typedef struct TraceFile TraceFile;

// Times count from `origin`.
Trace *trace_create(double origin);
void trace_destroy(Trace *trace);
SchedulerObserver trace_observer(Trace *trace);
void trace_thread(Trace *trace, int thread, const char *name, Timing timing);

// NULL if the file could not be written.
TraceFile *trace_file_open(const char *path, Error *why);
void trace_file_add(TraceFile *file, int rank, const char *host, const Trace *trace);
// Collective: adds every rank's trace to rank 0's file, one rank at a time.
void trace_file_gather(TraceFile *file, Group group, const char *host, const Trace *trace);
// Frees it. The old file is replaced only now, and not at all if nothing was added.
bool trace_file_close(TraceFile *file, Error *why);
