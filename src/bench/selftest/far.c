#include "far.h"

#include "base/units.h"

#include <errno.h>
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
