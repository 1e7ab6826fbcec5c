// The rates of a node's GPUs and sockets, where it has several.
#pragma once

#include "results.h"

typedef struct {
    char name[32]; // such as "GPU 0000:17:00.0" or "socket 1"
    double gflops; // of the update's multiplies; 0 if it did none, or is a simulated GPU
} PartRate;

enum { MAX_PARTS = MAX_GPUS + MAX_SOCKETS };

// From a test that ran on one node alone: the GPUs by address, and then the sockets by number.
// Returns how many. The list does not depend on which ranks took part.
int rate_parts(const JobProfile *node, const TestResult *result, PartRate parts[MAX_PARTS]);
// The addresses of the GPUs that the node's ranks drive, each once and in order. They point into
// the profiles. Returns how many.
int list_gpus(const JobProfile *node, const char *addresses[MAX_GPUS]);
bool drives_gpu(const RankProfile *profile, const char *address);
