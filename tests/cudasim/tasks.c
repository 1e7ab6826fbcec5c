#include "tasks.h"

#include "calls.h"
#include "sharing.h"

#include <inttypes.h>
#include <math.h>

// The call log counts operands whose offsets do not fit 32 bits. CUDASIM_INT32 and CUDASIM_UINT32
// imitate a routine that gets such offsets wrong.

// The offset of a line from the operand's origin, in elements.
static int64_t offset_of_line(const Access *access, int64_t line) {
    return (patch_line(access->patch, line) - access->origin) / access->element_bytes;
}

static bool is_far(const Access *access) {
    return access->origin && offset_of_line(access, access->patch.lines - 1) > INT32_MAX;
}

// A row move has many accesses to each matrix, one after another.
static void count_far_operands(const GpuTask *task) {
    const Access *last = NULL;
    int inputs = 0;
    bool counted = false;
    for (int64_t i = 0; i < task->access_count; i++) {
        const Access *access = &task->accesses[i];
        if (!access->origin)
            continue;
        if (!last || last->origin != access->origin || last->use != access->use) {
            inputs += access->use == READS;
            counted = false;
        }
        last = access;
        if (counted || !is_far(access))
            continue;
        count_far_operand(task->name, access->use == WRITES ? 0 : inputs);
        counted = true;
    }
}

// Exchanges a line with what lies at its offset cut to 32 bits.
static void exchange_line(const GpuTask *task, const Access *access, int64_t line, bool is_signed) {
    const int64_t offset = offset_of_line(access, line), width = access->patch.width;
    const int64_t cut = is_signed ? (int64_t)(int32_t)offset : (int64_t)(uint32_t)offset;
    if (cut == offset)
        return;
    const char *wrong = access->origin + cut * access->element_bytes;
    require_device_memory(task->name, patch_of_bytes(wrong, width));
    char *one = contents_of(patch_line(access->patch, line)), *other = contents_of(wrong);
    for (int64_t at = 0; at < width; at++) {
        const char held = one[at];
        one[at] = other[at];
        other[at] = held;
    }
}

// With the lines exchanged while it runs, a correct routine reads and writes the wrong places.
static void run_with_offsets(GpuTask *task) {
    const bool is_signed = strcmp(task->name, settings()->int32) == 0;
    const bool wraps = is_signed || strcmp(task->name, settings()->uint32) == 0;
    const Access *accesses = task->accesses;
    count_far_operands(task);
    for (int64_t i = 0; wraps && i < task->access_count; i++)
        for (int64_t line = 0; is_far(&accesses[i]) && line < accesses[i].patch.lines; line++)
            exchange_line(task, &accesses[i], line, is_signed);
    task->run(task);
    for (int64_t i = task->access_count - 1; wraps && i >= 0; i--)
        for (int64_t line = accesses[i].patch.lines - 1; is_far(&accesses[i]) && line >= 0; line--)
            exchange_line(task, &accesses[i], line, is_signed);
}

// In the order submitted. A task stays until nothing that is unordered with it can still run.
static GpuTask *first_task, **last_link = &first_task;
static Moment host;
static int64_t tasks_run[MOST_STREAMS];
static double engine_free_at[ENGINE_COUNT];

void moment_follow(Moment *moment, const Moment *other) {
    for (int stream = 0; stream < MOST_STREAMS; stream++)
        moment->tasks[stream] = larger(moment->tasks[stream], other->tasks[stream]);
    moment->seconds = fmax(moment->seconds, other->seconds);
}

static bool precedes(const GpuTask *task, const Moment *moment) {
    return task->end.tasks[task->stream] <= moment->tasks[task->stream];
}

EngineTime cost_of_flops(double flops) {
    return (EngineTime){ENGINE_COMPUTE, flops / settings()->flop_rate};
}

EngineTime cost_of_bytes(Engine engine, double bytes) {
    enum { MEMORY_TO_LINK_RATIO = 30 }; // for bytes copied, as on an H100
    if (engine == ENGINE_PEER)
        return (EngineTime){engine, bytes / settings()->peer_rate};
    const double speedup = engine == ENGINE_COMPUTE ? MEMORY_TO_LINK_RATIO : 1;
    return (EngineTime){engine, bytes / (speedup * settings()->link_rate)};
}

GpuTask *task_new(const char *name, TaskStep *run, const void *arguments, size_t bytes) {
    GpuTask *task = new_array(1, sizeof *task);
    task->name = name;
    task->run = run;
    task->corrupt = result_is_corrupt(name);
    task->arguments = memcpy(new_array(1, bytes), arguments, bytes);
    return task;
}

static bool conflict(const Access *a, const Access *b) {
    return (a->use == WRITES || b->use == WRITES) && patches_overlap(a->patch, b->patch);
}

static void add_access(GpuTask *task, Access access) {
    for (int64_t i = 0; i < task->access_count; i++)
        if (conflict(&task->accesses[i], &access))
            misuse("%s writes memory that it also uses as another operand", task->name);
    if (task->access_count == task->access_capacity) {
        task->access_capacity = 2 * task->access_capacity + 8;
        Access *grown = realloc(task->accesses, task->access_capacity * sizeof access);
        if (!grown)
            misuse("the host is out of memory");
        task->accesses = grown;
    }
    task->accesses[task->access_count++] = access;
}

void task_uses_numbers(GpuTask *task, Access access) {
    require_device_memory(task->name, access.patch);
    add_access(task, access);
}

void task_uses_device(GpuTask *task, Patch patch, AccessKind use) {
    task_uses_numbers(task, (Access){.patch = patch, .use = use});
}

void task_uses_host(GpuTask *task, Patch patch, AccessKind use) {
    require_pinned_memory(task->name, patch);
    add_access(task, (Access){.patch = patch, .use = use});
}

static void add_task(GpuTask *task, int stream, const Moment *end) {
    task->stream = stream;
    task->end = *end;
    *last_link = task;
    last_link = &task->next;
    enter_shared_accesses(task, 0);
}

void task_submit(GpuTask *task, int stream, Moment *tail, EngineTime cost) {
    moment_follow(tail, host_moment());
    tail->tasks[stream]++;
    tail->seconds = fmax(tail->seconds, engine_free_at[cost.engine]) + cost.seconds;
    engine_free_at[cost.engine] = tail->seconds;
    add_task(task, stream, tail);
}

static void describe(const GpuTask *task, const Access *access, char *text, size_t size) {
    const Patch patch = access->patch;
    snprintf(text, size, "%s on stream %d %s %" PRId64 " lines of %" PRId64 " bytes at %p",
             task->name, task->stream, access->use == WRITES ? "writes" : "reads", patch.lines,
             patch.width, (void *)patch.start);
}

static void require_no_conflict(const GpuTask *a, const GpuTask *b) {
    for (int64_t i = 0; i < a->access_count; i++)
        for (int64_t j = 0; j < b->access_count; j++)
            if (conflict(&a->accesses[i], &b->accesses[j])) {
                char first[200], second[200];
                describe(a, &a->accesses[i], first, sizeof first);
                describe(b, &b->accesses[j], second, sizeof second);
                misuse("race: %s, and %s, with nothing to order them", first, second);
            }
}

static void require_no_race(const GpuTask *task) {
    for (const GpuTask *other = first_task; other; other = other->next)
        if (!precedes(other, &task->end) && !precedes(task, &other->end))
            require_no_conflict(other, task);
}

void task_begin_on_host(GpuTask *task) {
    add_task(task, HOST_STREAM, &host);
    task->end.tasks[HOST_STREAM] = INT64_MAX; // nothing follows it yet
    task->has_run = true;
    for (const GpuTask *other = first_task; other != task; other = other->next)
        if (!other->seen)
            require_no_conflict(other, task);
}

void task_end_on_host(GpuTask *task) {
    task->end.tasks[HOST_STREAM] = host.tasks[HOST_STREAM] = ++tasks_run[HOST_STREAM];
    moment_seen(&host);
}

View first_number_of(Patch patch) {
    return (View){.data = patch.width % sizeof(float) == 0 ? patch.start : NULL,
                  .format = (patch.width | (uintptr_t)patch.start) % sizeof(double) ? FP32 : FP64};
}

void disturb(View result) {
    if (!result.data)
        return;
    const double value = view_get(result, 0, 0);
    view_set(result, 0, 0, isfinite(value) ? value + (1 + fabs(value)) : 1);
}

static void run_task(GpuTask *task) {
    require_no_race(task); // first, since add_late_accesses reads lists that may be racing
    if (task->add_late_accesses) {
        const int64_t known = task->access_count;
        task->add_late_accesses(task);
        enter_shared_accesses(task, known);
        require_no_race(task);
    }
    run_with_offsets(task);
    if (task->corrupt)
        disturb(task->result);
    task->has_run = true;
    tasks_run[task->stream]++;
}

static bool can_run(const GpuTask *task) {
    if (tasks_run[task->stream] != task->end.tasks[task->stream] - 1)
        return false;
    for (int stream = 0; stream < MOST_STREAMS; stream++)
        if (stream != task->stream && tasks_run[stream] < task->end.tasks[stream])
            return false;
    return true;
}

static int random_below(int limit) {
    static uint64_t draws;
    uint64_t bits = settings()->seed * 0xd1342543de82ef95 + ++draws;
    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15;
    return (int)((bits >> 33) % limit);
}

void tasks_make_progress(void) {
    enum { MOST_AT_ONCE = 2 };
    for (int left = random_below(MOST_AT_ONCE + 1); left > 0; left--) {
        GpuTask *ready[MOST_STREAMS];
        int count = 0;
        for (GpuTask *task = first_task; task; task = task->next)
            if (can_run(task))
                ready[count++] = task;
        if (count > 0)
            run_task(ready[random_below(count)]);
    }
}

const Moment *host_moment(void) {
    host.seconds = clock_seconds();
    return &host;
}

bool moment_has_passed(const Moment *moment) {
    for (int stream = 0; stream < MOST_STREAMS; stream++)
        if (tasks_run[stream] < moment->tasks[stream])
            return false;
    return moment->seconds <= clock_seconds();
}

// Frees the tasks that precede everything still to run, submitted or not.
static void forget_settled_tasks(void) {
    Moment settled = host;
    for (const GpuTask *task = first_task; task; task = task->next)
        for (int stream = 0; !task->has_run && stream < MOST_STREAMS; stream++)
            settled.tasks[stream] = smaller(settled.tasks[stream], task->end.tasks[stream]);
    for (last_link = &first_task; *last_link;) {
        GpuTask *task = *last_link;
        if (precedes(task, &settled)) {
            *last_link = task->next;
            free(task->arguments);
            free(task->accesses);
            free(task);
        } else {
            last_link = &task->next;
        }
    }
}

void moment_seen(const Moment *moment) {
    moment_follow(&host, moment);
    for (GpuTask *task = first_task; task; task = task->next)
        if (!task->seen && precedes(task, &host)) {
            task->seen = true;
            finish_shared_accesses(task);
            if (task->on_seen)
                task->on_seen(task);
        }
    forget_settled_tasks();
}

bool tasks_in_flight(void) {
    LOCK_SIMULATOR();
    for (const GpuTask *task = first_task; task; task = task->next)
        if (!task->seen)
            return true;
    return false;
}
