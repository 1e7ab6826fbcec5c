#include "trace.h"
#include "base/files.h"
#include "record/json.h"
#include "runtime/machine/machine.h"

#include <errno.h>
#include <pthread.h>

// The array is allocated at the start, and takes memory only as it fills. Events beyond it are only
// counted.
enum { MAX_EVENTS = 2000000, QUEUE_TRACKS = DEVICE_COUNT * QUEUE_COUNT };

typedef struct {
    char name[16];
    int track; // a queue, or a thread after those
    int phase; // or -1
    int64_t rows, columns;
    double begin, end, flops;
} TraceEvent;

// What is sent to rank 0 ahead of the events.
typedef struct {
    char host[64];
    int64_t count, dropped;
} TraceHeader;

struct Trace {
    pthread_mutex_t lock;
    double origin;
    TraceHeader header;
    TraceEvent *events;
};

struct TraceFile {
    const char *path;
    OutputFile output;
    FILE *stream; // NULL until the first event, so that a killed run leaves no draft
    int failure;  // errno, if it could not be opened
    int64_t written;
};

Trace *trace_create(double origin) {
    Trace *trace = new_array(1, sizeof *trace);
    pthread_mutex_init(&trace->lock, NULL);
    trace->origin = origin;
    trace->events = new_array(MAX_EVENTS, sizeof *trace->events);
    return trace;
}

void trace_destroy(Trace *trace) {
    pthread_mutex_destroy(&trace->lock);
    free(trace->events);
    free(trace);
}

static void add_event(Trace *trace, TraceEvent event, const char *name, Timing timing) {
    snprintf(event.name, sizeof event.name, "%s", name);
    event.begin = timing.begin - trace->origin;
    event.end = timing.end - trace->origin;
    pthread_mutex_lock(&trace->lock);
    if (trace->header.count < MAX_EVENTS)
        trace->events[trace->header.count++] = event;
    else
        trace->header.dropped++;
    pthread_mutex_unlock(&trace->lock);
}

static void trace_operation(void *trace, DeviceIndex device, Queue queue, Phase phase,
                            const Operation *operation, Timing timing) {
    const bool moves = operation->kind == OP_MOVE_ROWS;
    const TraceEvent event = {.track = (int)(device * QUEUE_COUNT + queue),
                              .phase = (int)phase,
                              .rows =
                                  moves ? operation_moved_rows(operation) : operation->target.rows,
                              .columns = operation->target.columns,
                              .flops = operation_flops(operation)};
    add_event(trace, event, operation_name(operation->kind), timing);
}

SchedulerObserver trace_observer(Trace *trace) {
    return (SchedulerObserver){.context = trace, .finished = trace_operation};
}

void trace_thread(Trace *trace, int thread, const char *name, Timing timing) {
    add_event(trace, (TraceEvent){.track = QUEUE_TRACKS + thread, .phase = -1}, name, timing);
}

static bool cannot_write(const char *path, Error *why) {
    return fail(why, "cannot write the trace %s: %s", path, strerror(errno));
}

TraceFile *trace_file_open(const char *path, Error *why) {
    TraceFile *file = new_array(1, sizeof *file);
    file->path = path;
    if (output_file_prepare(&file->output, path))
        return file;
    cannot_write(path, why);
    free(file);
    return NULL;
}

// Events go out one at a time, since all of them as one tree would take gigabytes.
static void put(TraceFile *file, json_t *event) {
    const bool is_first = file->written++ == 0;
    if (is_first && !(file->stream = output_file_begin(&file->output)))
        file->failure = errno;
    if (file->stream) {
        fputs(is_first ? "{\"traceEvents\": [\n" : ",\n", file->stream);
        json_dumpf(event, file->stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    }
    json_decref(event);
}

static void put_name(TraceFile *file, const char *kind, int rank, int track, const char *name) {
    put(file, json_pack("{ss ss si si s{so}}", "ph", "M", "name", kind, "pid", rank, "tid", track,
                        "args", "name", text_json(name)));
}

static void name_track(TraceFile *file, int rank, int track) {
    static const char *const devices[DEVICE_COUNT] = {"CPU queue", "GPU stream", "messages"};
    const Queue queue = track % QUEUE_COUNT;
    const bool is_network = track / QUEUE_COUNT == ON_NETWORK;
    static const char *const row_queues[QUEUE_COUNT] = {[QUEUE_RECEIVE] = "receive",
                                                        [QUEUE_SEND] = "send",
                                                        [QUEUE_RECEIVE_RECEIPT] = "receipts in",
                                                        [QUEUE_SEND_RECEIPT] = "receipts out"};
    const char *purpose = is_network && row_queues[queue] ? row_queues[queue] : queue_name(queue);
    const String name = track >= QUEUE_TRACKS
                            ? string_printf("CPU thread %d", track - QUEUE_TRACKS)
                            : string_printf("%s: %s", devices[track / QUEUE_COUNT], purpose);
    put_name(file, "thread_name", rank, track + 1, name.text);
}

static void put_rank(TraceFile *file, int rank, const TraceHeader *header,
                     const TraceEvent *events) {
    String name = string_printf("rank %d on %s", rank, header->host);
    if (header->dropped > 0)
        string_append(&name, ", ", "less its last %lld events", (long long)header->dropped);
    put_name(file, "process_name", rank, 0, name.text);
    bool named[QUEUE_TRACKS + MAX_CPUS] = {0};
    for (const TraceEvent *event = events; event < events + header->count; event++) {
        if (!named[event->track])
            name_track(file, rank, event->track);
        named[event->track] = true;
        json_t *slice = json_pack("{ss ss si si sf sf}", "ph", "X", "name", event->name, "pid",
                                  rank, "tid", event->track + 1, "ts", 1e6 * event->begin, "dur",
                                  1e6 * (event->end - event->begin));
        if (event->phase >= 0)
            json_object_update_new(slice,
                                   json_pack("{ss s{sI sI sf}}", "cat", phase_name(event->phase),
                                             "args", "rows", (json_int_t)event->rows, "columns",
                                             (json_int_t)event->columns, "flops", event->flops));
        put(file, slice);
    }
}

static TraceHeader header_of(const Trace *trace, const char *host) {
    TraceHeader header = trace->header;
    snprintf(header.host, sizeof header.host, "%s", host);
    return header;
}

void trace_file_add(TraceFile *file, int rank, const char *host, const Trace *trace) {
    const TraceHeader header = header_of(trace, host);
    put_rank(file, rank, &header, trace->events);
}

void trace_file_gather(TraceFile *file, Group group, const char *host, const Trace *trace) {
    TraceHeader header = header_of(trace, host);
    if (group.rank > 0) {
        group_send(group, &header, sizeof header, 0);
        group_send(group, trace->events, header.count * (int64_t)sizeof(TraceEvent), 0);
        return;
    }
    put_rank(file, 0, &header, trace->events);
    for (int rank = 1; rank < group.size; rank++) {
        group_receive(group, &header, sizeof header, rank);
        TraceEvent *events = new_array(header.count, sizeof *events);
        group_receive(group, events, header.count * (int64_t)sizeof *events, rank);
        put_rank(file, rank, &header, events);
        free(events);
    }
}

bool trace_file_close(TraceFile *file, Error *why) {
    if (file->stream)
        fputs("\n]}\n", file->stream);
    else
        errno = file->failure;
    const bool written = file->written == 0 ||
                         (file->stream && output_file_end(&file->output, file->stream)) ||
                         cannot_write(file->path, why);
    free(file);
    return written;
}
