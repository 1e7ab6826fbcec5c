// Streams and events. Each is only a Moment: recording and waiting pass moments along.
#include "tasks.h"

#include "calls.h"

struct CUstream_st {
    bool exists;
    Moment tail; // outlives the stream, so that the next stream in its slot continues the count
};

struct CUevent_st {
    bool recorded;
    Moment moment;
};

static struct CUstream_st streams[MOST_STREAMS];

static int number_of(const char *call, cudaStream_t stream) {
    for (int number = 0; number < MOST_STREAMS; number++)
        if (stream == &streams[number] && stream->exists)
            return number;
    misuse("%s on %s", call, stream ? "a stream that does not exist" : "the default stream");
}

static Moment *tail_of(const char *call, cudaStream_t stream) {
    return &streams[number_of(call, stream)].tail;
}

void stream_submit(cudaStream_t stream, GpuTask *task, EngineTime cost) {
    LOCK_SIMULATOR();
    const int number = number_of(task->name, stream);
    task_submit(task, number, &streams[number].tail, cost);
}

static bool has_drained(cudaStream_t stream) {
    LOCK_SIMULATOR();
    tasks_make_progress();
    return moment_has_passed(tail_of("a wait", stream));
}

void stream_drain(cudaStream_t stream) {
    while (!has_drained(stream))
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
}

enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    if (gpu_call_fails("cudaDeviceGetStreamPriorityRange"))
        return runtime_error(cudaErrorUnknown);
    *least = LEAST_PRIORITY;
    *greatest = GREATEST_PRIORITY;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned int flags, int priority) {
    if (gpu_call_fails("cudaStreamCreateWithPriority"))
        return runtime_error(cudaErrorUnknown);
    if (flags != cudaStreamNonBlocking)
        misuse("a blocking stream would wait for whatever a library puts on the default stream");
    if (priority < GREATEST_PRIORITY || priority > LEAST_PRIORITY)
        misuse("priority %d is out of range, and CUDA would clamp it silently", priority);
    for (int number = 0; number < HOST_STREAM; number++)
        if (!streams[number].exists) {
            streams[number].exists = true;
            *stream = &streams[number];
            note_created(HELD_STREAM);
            return cudaSuccess;
        }
    misuse("leak: more than %d streams", HOST_STREAM);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    if (gpu_call_fails("cudaStreamDestroy"))
        return runtime_error(cudaErrorUnknown);
    streams[number_of("cudaStreamDestroy", stream)].exists = false;
    note_destroyed(HELD_STREAM);
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    if (gpu_call_fails("cudaEventCreate"))
        return runtime_error(cudaErrorUnknown);
    *event = new_array(1, sizeof **event);
    note_created(HELD_EVENT);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    if (gpu_call_fails("cudaEventDestroy"))
        return runtime_error(cudaErrorUnknown);
    if (!event)
        return runtime_error(cudaErrorInvalidResourceHandle);
    free(event);
    note_destroyed(HELD_EVENT);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    LOCK_SIMULATOR();
    if (gpu_call_fails("cudaEventRecord"))
        return runtime_error(cudaErrorUnknown);
    Moment *tail = tail_of("cudaEventRecord", stream);
    moment_follow(tail, host_moment());
    *event = (struct CUevent_st){.recorded = true, .moment = *tail};
    return cudaSuccess;
}

// CUDA takes an event that was never recorded for a finished one, which hides the mistake.
static const Moment *moment_of(const char *call, cudaEvent_t event) {
    if (!event->recorded)
        misuse("%s on an event that was never recorded", call);
    return &event->moment;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags) {
    LOCK_SIMULATOR();
    const char *call = "cudaStreamWaitEvent";
    if (gpu_call_fails(call))
        return runtime_error(cudaErrorUnknown);
    if (flags != cudaEventWaitDefault)
        return runtime_error(cudaErrorInvalidValue);
    moment_follow(tail_of(call, stream), moment_of(call, event));
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    LOCK_SIMULATOR();
    if (gpu_call_fails("cudaEventQuery"))
        return runtime_error(cudaErrorUnknown);
    if (machine_is("hang") && in_timed_part())
        return cudaErrorNotReady;
    const Moment *moment = moment_of("cudaEventQuery", event);
    if (!moment_has_passed(moment)) {
        tasks_make_progress();
        return cudaErrorNotReady; // which is not kept as the last error
    }
    moment_seen(moment);
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    LOCK_SIMULATOR();
    if (gpu_call_fails("cudaEventElapsedTime"))
        return runtime_error(cudaErrorUnknown);
    if (!start->recorded || !end->recorded)
        return runtime_error(cudaErrorInvalidResourceHandle);
    if (!moment_has_passed(&start->moment) || !moment_has_passed(&end->moment))
        return cudaErrorNotReady;
    *milliseconds = (float)(1e3 * (end->moment.seconds - start->moment.seconds));
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize(void) {
    LOCK_SIMULATOR();
    if (gpu_call_fails("cudaDeviceSynchronize"))
        return runtime_error(cudaErrorUnknown);
    Moment all = *host_moment();
    for (int number = 0; number < MOST_STREAMS; number++)
        moment_follow(&all, &streams[number].tail);
    while (!moment_has_passed(&all))
        tasks_make_progress();
    moment_seen(&all);
    return cudaSuccess;
}
