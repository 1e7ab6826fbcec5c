// What there is: the GPUs and the software's versions. None of this creates a context.
#pragma once

#include "hetlin/gpu.h"

// Sets the variables that NVIDIA's libraries read as they start. Call it before any of them.
void prepare_environment(void);

// GpuPlugin's `list`.
int list_gpus(GpuIdentity *gpus, Error *why);

bool read_versions(GpuSoftware *software, Error *why);
