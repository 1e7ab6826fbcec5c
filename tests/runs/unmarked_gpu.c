// The simulator as a plug-in that does not say that it is one, so that hetlin goes by its times.
// It is for the virtual clock, on which those are the rates that a test has set.
//   UNMARKED_PLUGIN   the simulator's path
#include "hetlin/gpu.h"

#include <dlfcn.h>

GpuPlugin hetlin_gpu_plugin;

__attribute__((constructor)) static void copy_simulator(void) {
    void *library = dlopen(getenv("UNMARKED_PLUGIN"), RTLD_NOW);
    const GpuPlugin *simulator = library ? dlsym(library, GPU_PLUGIN_SYMBOL) : NULL;
    if (!simulator)
        abort();
    hetlin_gpu_plugin = *simulator;
    hetlin_gpu_plugin.simulated = false;
}
