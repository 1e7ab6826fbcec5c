// The runtime's calls that share device memory between processes.
#include "calls.h"
#include "devices.h"
#include "sharing.h"

_Static_assert(sizeof(SharedName) <= sizeof(cudaIpcMemHandle_t), "a handle holds a name");

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *memory) {
    if (gpu_call_fails("cudaIpcGetMemHandle"))
        return runtime_error(cudaErrorMapBufferObjectFailed);
    if (settings()->memory_kind == KIND_INTEGRATED)
        return runtime_error(cudaErrorNotSupported);
    require_idle_gpu("cudaIpcGetMemHandle");
    Region *region = device_region_at(memory);
    if (!region || is_mapping(region))
        return runtime_error(cudaErrorInvalidValue);
    if (region->bytes.start != memory)
        misuse("cudaIpcGetMemHandle inside an allocation would give the handle of its start");
    if (!region->shared)
        share_region(region, chosen_device());
    *handle = (cudaIpcMemHandle_t){0};
    memcpy(handle, &region->shared->name, sizeof(SharedName));
    return cudaSuccess;
}

static cudaError_t refusal_of(SharedName name) {
    if (name.serial <= 0)
        return cudaErrorInvalidValue;
    if (name.owner == getpid())
        return cudaErrorDeviceUninitialized;
    if (settings()->isolated && !device_is_visible(name.device))
        return cudaErrorInvalidValue;
    if (name.device / settings()->peer_group != chosen_device() / settings()->peer_group)
        return cudaErrorPeerAccessUnsupported;
    return cudaSuccess;
}

cudaError_t cudaIpcOpenMemHandle(void **mapped, cudaIpcMemHandle_t handle, unsigned int flags) {
    if (gpu_call_fails("cudaIpcOpenMemHandle"))
        return runtime_error(cudaErrorMapBufferObjectFailed);
    require_idle_gpu("cudaIpcOpenMemHandle");
    SharedName name;
    memcpy(&name, &handle, sizeof name);
    const cudaError_t refusal =
        flags == cudaIpcMemLazyEnablePeerAccess ? refusal_of(name) : cudaErrorInvalidValue;
    if (refusal)
        return runtime_error(refusal);
    Region *region = attached_region(name);
    if (!region)
        region = attach_region(name);
    if (!region)
        return runtime_error(cudaErrorInvalidValue);
    region->shared->opens++;
    note_created(HELD_MAPPING);
    *mapped = region->bytes.start;
    return cudaSuccess;
}

cudaError_t cudaIpcCloseMemHandle(void *mapped) {
    if (gpu_call_fails("cudaIpcCloseMemHandle"))
        return runtime_error(cudaErrorUnknown);
    require_idle_gpu("cudaIpcCloseMemHandle");
    Region *region = device_region_at(mapped);
    if (!is_mapping(region) || region->bytes.start != mapped)
        return runtime_error(cudaErrorInvalidValue);
    if (--region->shared->opens == 0)
        detach_region(region);
    note_destroyed(HELD_MAPPING);
    return cudaSuccess;
}
