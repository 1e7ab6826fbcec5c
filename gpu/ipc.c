// Shares GPU memory between the processes of a node, by CUDA IPC. The context is assumed to stay
// usable after a refusal, which NVIDIA does not state.
#include "plugin.h"

_Static_assert(sizeof(GpuMemoryHandle) == sizeof(cudaIpcMemHandle_t), "a handle is CUDA's own");

// CUDA has no error of its own for a GPU or a process that it may not reach, so the last remedy
// lists the usual causes.
static const char *remedy_for(cudaError_t error, bool opening) {
    if (error == cudaErrorPeerAccessUnsupported)
        return NO_PEER_ACCESS ", which needs NVLink, or a PCIe path and cards "
                              "that allow it (see nvidia-smi topo -p2p r)";
    if (error == cudaErrorTooManyPeers)
        return "without an NVSwitch a GPU has at most 8 peers, so use fewer GPUs of the node";
    if (error == cudaErrorMemoryAllocation)
        return "leave more of the GPU's memory free, with --gpu-memory";
    if (error == cudaErrorNotSupported || !opening)
        return "CUDA IPC needs a discrete GPU, not an integrated one, and under WSL a driver from "
               "R510 on";
    return "each rank must be able to open the other's GPU: under Slurm use --gpus-per-node with "
           "--gpu-bind=none, or srun --gres-flags=allow-task-sharing; run a node's ranks in one "
           "container, or with --ipc=host --pid=host and all GPUs; use whole GPUs, not MIG "
           "instances";
}

bool ipc_share(void *memory, GpuMemoryHandle *handle, Error *why) {
    cudaIpcMemHandle_t made;
    const cudaError_t error = cudaIpcGetMemHandle(&made, memory);
    if (!runtime_succeeded(error, "cudaIpcGetMemHandle", why)) {
        error_add_hint(why, remedy_for(error, false));
        return false;
    }
    memcpy(handle, &made, sizeof made);
    return true;
}

void *ipc_map(const GpuMemoryHandle *handle, Error *why) {
    cudaIpcMemHandle_t given;
    memcpy(&given, handle, sizeof given);
    void *mapped;
    const cudaError_t error = cudaIpcOpenMemHandle(&mapped, given, cudaIpcMemLazyEnablePeerAccess);
    if (runtime_succeeded(error, "cudaIpcOpenMemHandle", why))
        return mapped;
    error_add_hint(why, remedy_for(error, true));
    return NULL;
}
