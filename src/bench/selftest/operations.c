// Runs a check of one operation over its shapes and orientations.
#include "base/units.h"
#include "selftest.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

// An int wraps at 2^31 and an unsigned at 2^32. The lead is where a wrapped int lands: without it,
// the process ends on an illegal address before it can name the operation.
static const Reach REACHES[] = {{(int64_t)1 << 31, 32}, {0, 32}, {0, 31}};
enum { SHORTEST = COUNT_OF(REACHES) - 1 };

enum {
    END_BYTES = 64 << 10,    // at either end, for the guard bands and the last line
    OTHER_BYTES = 512 << 20, // in each place, for the other operands, the shadows and touched pages
};

// From the first line to the last. A ninth of the lines lie past the power of two.
static int64_t span_of(Reach reach) {
    return ((int64_t)9 << reach.bits) / 8;
}

static int64_t bytes_for(Reach reach, int64_t element_bytes) {
    return (reach.lead + span_of(reach)) * element_bytes + 2L * END_BYTES;
}

// It takes memory only where it is touched, and a huge page would take 2 MiB for each line.
static bool reserve_on_host(FarMemory *memory, int64_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return fail(&memory->limit, "the host refuses %s of address space: %s",
                    format_bytes((double)bytes).text, strerror(errno));
    madvise(start, bytes, MADV_NOHUGEPAGE); // fails only where there are none
    memory->at[HOST] = start;
    memory->bytes = bytes;
    return true;
}

static int64_t room_on_gpu(const RankContext *ctx, Error *limit) {
    const int64_t room = larger(ctx->profile.gpu_budget - OTHER_BYTES, 0);
    if (ctx->profile.gpu_sharers > 1)
        fail(limit, "this rank's part of a GPU that %d ranks share has room for %s",
             ctx->profile.gpu_sharers, format_bytes((double)room).text);
    else
        fail(limit, "the GPU has room for %s", format_bytes((double)room).text);
    // All that an integrated GPU allocates is the host's memory, touched or not.
    const Reach longest = REACHES[rank_gpu_is_integrated(ctx) ? SHORTEST : 0];
    return smaller(room, bytes_for(longest, sizeof(double)));
}

static void reserve_for_gpu(FarMemory *memory, const RankContext *ctx) {
    const int64_t bytes = room_on_gpu(ctx, &memory->limit);
    // A transfer's far side may be the host's.
    if (bytes < bytes_for(REACHES[SHORTEST], sizeof(float)) || !reserve_on_host(memory, bytes))
        return;
    memory->gpu = &ctx->gpu->device;
    memory->at[GPU] = memory->gpu->allocate(memory->gpu, bytes, &memory->limit);
    if (!memory->at[GPU])
        selftest_far_close(memory);
}

FarMemory selftest_far_open(const RankContext *ctx, Place place) {
    FarMemory memory = {0};
    if (ctx->profile.host_bytes < OTHER_BYTES)
        fail(&memory.limit, "this rank has only %s of the host's memory",
             format_bytes((double)ctx->profile.host_bytes).text);
    else if (place == HOST)
        reserve_on_host(&memory, bytes_for(REACHES[0], sizeof(double)));
    else if (ctx->gpu)
        reserve_for_gpu(&memory, ctx);
    return memory;
}

void selftest_far_close(FarMemory *memory) {
    if (memory->at[GPU])
        memory->gpu->release(memory->gpu, memory->at[GPU], memory->bytes);
    if (memory->at[HOST])
        munmap(memory->at[HOST], memory->bytes);
    *memory = (FarMemory){.limit = memory->limit};
}

bool far_choose_reach(const FarMemory *memory, int64_t element_bytes, Reach *reach, Error *why) {
    for (int i = 0; i < COUNT_OF(REACHES); i++) {
        *reach = REACHES[i];
        if (bytes_for(*reach, element_bytes) <= memory->bytes)
            return true;
    }
    return fail(why, "an operand would span %s, and %s",
                format_bytes((double)bytes_for(*reach, element_bytes)).text, memory->limit.text);
}

// The stride is an odd number of cache lines, as the solver's are.
View far_view(const FarMemory *memory, Reach reach, View shape) {
    const int64_t size = view_element_bytes(shape), unit = cache_line(shape.place) / size;
    const int64_t most_units = span_of(reach) / (view_lines(shape) - 1) / unit;
    shape.stride = ((most_units - 1) | 1) * unit;
    shape.data = memory->at[shape.place] + END_BYTES + reach.lead * size;
    return shape;
}

// Single rows and columns, and sizes just off the widths of vectors, warps and tiles.
static const Shape AWKWARD_SHAPES[] = {
    {1, 1, 1, PACKED},    {7, 5, 3, SKEWED},     {1, 67, 9, SKEWED},     {67, 1, 33, SKEWED},
    {31, 33, 17, PACKED}, {64, 96, 32, ALIGNED}, {129, 257, 65, SKEWED},
};

// Large enough for a library's tuned kernels and for several tiles. The simulator has neither.
static Shape large_shape(const RankContext *ctx, Place place) {
    if (place == HOST)
        return (Shape){603, 1603, 192, ALIGNED};
    return ctx->profile.simulated ? (Shape){300, 260, 128, ALIGNED}
                                  : (Shape){2056, 1800, 1024, ALIGNED};
}

// For a far matrix with few lines. There are enough to keep its stride within 2^31 bytes.
static const Shape FEW_LINES = {136, 72, 128, ALIGNED};

// For one with many, which are short so that little is touched. On a GPU there are enough for a
// stride like the solver's, of about 10^5. On the host each costs a page, and a page of page table.
static void give_many_lines(const RankContext *ctx, Case *attempt, char source) {
    const int64_t lines = attempt->place == GPU ? 32000 : 1024;
    const int64_t side = attempt->place == HOST ? 32 : ctx->profile.simulated ? 8 : 64;
    attempt->shape =
        (Shape){source == 'm' ? lines : side, source == 'n' ? lines : side, side, ALIGNED};
    attempt->height = source == 'h' ? lines : 0;
}

int selftest_check_count(void) {
    return check_count;
}

const char *selftest_check_name(int check) {
    return checks[check].name;
}

bool selftest_check_applies(int check, Place place, Format format) {
    return (place == GPU || !checks[check].gpu_only) && (checks[check].formats >> format & 1);
}

static Case new_case(const RankContext *ctx, Place place, Shape shape, const char *orientation) {
    return (Case){.fixture = {.devices = {ctx->team.cpu, place == GPU ? ctx->gpu : NULL, NULL},
                              .on_failure = job_failure_handler(ctx->job),
                              .random = (uint64_t)shape.rows},
                  .place = place,
                  .precision = ctx->precision,
                  .shape = shape,
                  .orientation = orientation};
}

static bool run_case(const Check *check, Case *attempt, Error *why) {
    Error mistake;
    check->set_up(attempt);
    const View shown = attempt->fixture.operands[attempt->far_matrix].view;
    char far[64] = "";
    if (attempt->far_memory)
        snprintf(far, sizeof far, "offsets past 2^%d in matrix %d: ", attempt->reach.bits,
                 attempt->far_matrix + 1);
    return fixture_finish(&attempt->fixture, &mistake) ||
           fail(why,
                "%s (%s%" PRId64 " x %" PRId64 ", stride %" PRId64 ", depth %" PRId64
                ", orientations %s)",
                mistake.text, far, shown.rows, shown.columns, shown.stride, attempt->shape.depth,
                attempt->orientation);
}

static bool check_shape(const RankContext *ctx, const Check *check, Place place, Shape shape,
                        int orientations, Error *why) {
    for (int i = 0; i < orientations && check->orientations[i]; i++) {
        Case attempt = new_case(ctx, place, shape, check->orientations[i]);
        attempt.fixture.random += i;
        if (!run_case(check, &attempt, why))
            return false;
    }
    return true;
}

bool selftest_check(const RankContext *ctx, int check, Place place, Error *why) {
    for (int i = 0; i < COUNT_OF(AWKWARD_SHAPES); i++)
        if (!check_shape(ctx, &checks[check], place, AWKWARD_SHAPES[i], MAX_ORIENTATIONS, why))
            return false;
    return check_shape(ctx, &checks[check], place, large_shape(ctx, place), LARGE_ORIENTATIONS,
                       why);
}

static bool choose_reach(const RankContext *ctx, const Check *check, const FarMemory *memory,
                         Reach *reach, Error *why) {
    return far_choose_reach(memory, matrix_element_bytes(check->has_fp64 ? FP64 : ctx->precision),
                            reach, why);
}

int selftest_far_bits(const RankContext *ctx, int check, const FarMemory *memory, Error *why) {
    Reach reach;
    return choose_reach(ctx, &checks[check], memory, &reach, why) ? reach.bits : 0;
}

// Gives each matrix its turn, in a copy of the case.
static bool check_far_matrices(const RankContext *ctx, const Check *check, const Case *model,
                               Error *why) {
    for (int i = 0; i < MAX_MATRICES && check->lines[i]; i++) {
        const bool by_columns = model->orientation[i % strlen(model->orientation)] == 'c';
        const char source = check->lines[i][by_columns];
        if (source == '1')
            continue;
        Case attempt = *model;
        attempt.far_matrix = i;
        if (source != '-')
            give_many_lines(ctx, &attempt, source);
        if (!run_case(check, &attempt, why))
            return false;
    }
    return true;
}

bool selftest_check_far(const RankContext *ctx, int check, Place place, const FarMemory *memory,
                        Error *why) {
    Reach reach;
    if (!choose_reach(ctx, &checks[check], memory, &reach, why))
        return true;
    for (int i = 0; i < LARGE_ORIENTATIONS && checks[check].orientations[i]; i++) {
        Case model = new_case(ctx, place, FEW_LINES, checks[check].orientations[i]);
        model.far_memory = memory;
        model.reach = reach;
        if (!check_far_matrices(ctx, &checks[check], &model, why))
            return false;
    }
    return true;
}
