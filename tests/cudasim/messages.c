// Messages from and to device memory, for the simulated MPI library. MPI knows nothing of streams,
// so a message uses its buffer from the call until the host has seen it complete.
#include "messages.h"

#include "calls.h"
#include "tasks.h"

#include <dlfcn.h>

struct DeviceMessage {
    GpuTask *task;
    Patch buffer;
    char *stand_in;
    bool receives, is_through;
    double ends; // once it is through
};

static MpiLink *library;

static bool is_device_memory(const void *address) {
    return device_region_at(address) != NULL;
}

static DeviceMessage *begin(const void *buffer, int64_t bytes, bool receives, void **stand_in) {
    LOCK_SIMULATOR();
    const char *name = receives ? "MPI_Irecv" : "MPI_Isend";
    if (gpu_call_fails(name))
        return NULL;
    DeviceMessage *message = new_array(1, sizeof *message);
    *message = (DeviceMessage){.task = task_new(name, NULL, "", 1),
                               .buffer = patch_of_bytes(buffer, bytes),
                               .receives = receives};
    task_uses_device(message->task, message->buffer, receives ? WRITES : READS);
    task_begin_on_host(message->task);
    // A receive starts with the old contents too, since a shorter message leaves the rest alone.
    *stand_in = message->stand_in = memcpy(new_array(bytes, 1), contents_of(buffer), bytes);
    if (!receives)
        note_bytes(BYTES_SENT, bytes);
    if (!receives && message->task->corrupt)
        disturb(first_number_of(patch_of_bytes(message->stand_in, bytes)));
    return message;
}

// Each direction carries one message at a time.
static double end_of_transfer(const DeviceMessage *message) {
    static double free_at[2];
    double *end = &free_at[message->receives];
    *end = fmax(*end, clock_seconds()) + (double)message->buffer.width / settings()->mpi_rate;
    return *end;
}

static bool try_to_end(DeviceMessage *message) {
    LOCK_SIMULATOR();
    if (!message->is_through)
        message->ends = end_of_transfer(message);
    message->is_through = true;
    if (clock_seconds() < message->ends)
        return false;
    if (message->receives) {
        if (message->task->corrupt)
            disturb(first_number_of(patch_of_bytes(message->stand_in, message->buffer.width)));
        memcpy(contents_of(message->buffer.start), message->stand_in, message->buffer.width);
    }
    task_end_on_host(message->task);
    free(message->stand_in);
    free(message);
    return true;
}

void watch_mpi(void) {
    library = dlsym(RTLD_DEFAULT, MPI_LINK_SYMBOL);
    if (library) {
        library->is_device_memory = is_device_memory;
        library->begin = begin;
        library->try_to_end = try_to_end;
    }
    guard_mpi_calls(library && library->is_gpu_aware);
}

RankTimes times_heard(void) {
    return library ? library->heard : all_ranks_at(machine_time());
}

int own_rank(void) {
    return library ? library->rank : 0;
}
