#include "trial.h"

#include <xxhash.h>

// A large message goes in pieces, so that the stages of a route overlap as they do in a solve.
enum { PIECES = 4, SMALL_WIDTH = 32, SMALL_PASSES = 6, LARGE_PASSES = 4 };

// 16 MiB each way take some 50 µs over NVLink. A simulated GPU is only checked, and is slow.
static int64_t room_for_trials(const RankProfile *profile) {
    enum { LARGEST = 32 << 20, SIMULATED = 64 << 10, PARTS_OF_MEMORY = 64 };
    const int64_t part = profile->gpu.memory_bytes / profile->gpu_sharers / PARTS_OF_MEMORY;
    return larger(smaller(part, profile->simulated ? SIMULATED : LARGEST),
                  (int64_t)sizeof(double) * 2 * PIECES * SMALL_WIDTH);
}

static Devices kit_devices(const TrialKit *kit) {
    return (Devices){.cpu = kit->cpu, .gpu = kit->ctx->gpu};
}

TrialKit trial_kit_open(const RankContext *ctx) {
    TrialKit kit = {.ctx = ctx};
    if (!ctx->gpu)
        return kit;
    kit.room = room_for_trials(&ctx->profile);
    kit.cpu =
        cpu_open(&(CpuSetup){.threads = 1, .main_computes = true, .blas = ctx->blas}, &kit.lack);
    bool ok = kit.cpu != NULL;
    for (Place place = 0; place < PLACE_COUNT && ok; place++) {
        Device *device = device_in(kit_devices(&kit), place);
        ok = (kit.memory[place] = device->allocate(device, kit.room, &kit.lack)) != NULL;
    }
    kit.is_pinned = ok && ctx->gpu->pin(ctx->gpu, kit.memory[HOST], kit.room, &kit.lack);
    return kit;
}

void trial_kit_close(TrialKit *kit) {
    if (kit->is_pinned)
        kit->ctx->gpu->unpin(kit->ctx->gpu, kit->memory[HOST]);
    for (Place place = 0; place < PLACE_COUNT; place++)
        if (kit->memory[place]) {
            Device *device = device_in(kit_devices(kit), place);
            device->release(device, kit->memory[place], kit->room);
        }
    if (kit->cpu)
        kit->cpu->device.close(&kit->cpu->device);
}

// A trial under way. The rank in column c of the pair sends its pieces from line c × PIECES on.
typedef struct {
    const RouteTrial *trial;
    const Grid *pair;
    Scheduler *scheduler;
    Messenger messenger;
    Mirror lines;
    int passes; // so far
    bool is_right;
    Error *why;
} Trying;

static Mirror piece_of(const Trying *self, int sender, int piece, int64_t width) {
    const Mirror line =
        mirror_block(self->lines, range_from(sender * PIECES + piece, 1), range_from(0, width));
    return mirror_packed(line, 1, width);
}

// Each piece of each pass, route and direction has numbers of its own, so that stale ones show.
static uint64_t piece_key(const Trying *self, int sender, int piece) {
    const int *ranks = self->trial->ranks;
    const int64_t facts[] = {ranks[sender], ranks[1 - sender], self->trial->route, self->passes,
                             piece};
    return XXH3_64bits(facts, sizeof facts);
}

// From 0 to 1, with 53 bits that all vary.
static double entry_at(uint64_t key, int64_t index) {
    return (double)(int64_t)((key + (uint64_t)index * UINT64_C(0x9E3779B97F4A7C15)) >> 11) *
           0x1p-53;
}

static void copy_now(const Trying *self, Mirror data, Place to) {
    Sequence sequence = sequence_begin(self->scheduler, QUEUE_PANEL_COPY, PHASE_SETUP);
    enqueue(&sequence, op_transfer(data, other_place(to), to));
    sequence_finish(&sequence);
}

static void fill_on_gpu(const Trying *self, int sender, int piece, int64_t width) {
    const Mirror data = piece_of(self, sender, piece, width);
    const uint64_t key = piece_key(self, sender, piece);
    double *entries = data.at[HOST].data;
    for (int64_t i = 0; i < width; i++)
        entries[i] = entry_at(key, i);
    copy_now(self, data, GPU);
}

static bool is_right_on_gpu(const Trying *self, int sender, int piece, int64_t width) {
    const Mirror data = piece_of(self, sender, piece, width);
    const uint64_t key = piece_key(self, sender, piece);
    double *entries = data.at[HOST].data;
    memset(entries, 0, view_bytes(data.at[HOST])); // the host route has left the right ones there
    copy_now(self, data, HOST);
    for (int64_t i = 0; i < width; i++)
        if (entries[i] != entry_at(key, i))
            return fail(self->why,
                        "wrong data came from rank %d, %.17g in place of %.17g; have the GPUs and "
                        "their links checked",
                        self->trial->ranks[sender], entries[i], entry_at(key, i));
    return true;
}

// The seconds until both GPUs have each other's pieces.
static double trade_pieces(Trying *self, int pieces, int64_t width) {
    const int me = self->pair->position.column, other = 1 - me;
    Message arriving[PIECES];
    group_barrier(self->pair->all);
    const double began = clock_seconds();
    for (int i = 0; i < pieces; i++) {
        Message leaving = {piece_of(self, me, i, width), .in[GPU].queued = true};
        message_send(&self->messenger, self->scheduler, &leaving, other);
    }
    for (int i = 0; i < pieces; i++) {
        arriving[i] = (Message){.data = piece_of(self, other, i, width)};
        message_receive(&self->messenger, self->scheduler, &arriving[i], other);
        message_in(self->scheduler, &arriving[i], GPU);
    }
    scheduler_drain(self->scheduler);
    return seconds_since(began);
}

// The first pass and the last are checked. Between them no rank is late for having filled or read.
static double least_seconds(Trying *self, int passes, int pieces, int64_t width) {
    const int me = self->pair->position.column;
    double least = INFINITY;
    for (int pass = 0; pass < passes; pass++, self->passes++) {
        const bool checks = pass == 0 || pass == passes - 1;
        for (int i = 0; checks && i < pieces; i++)
            fill_on_gpu(self, me, i, width);
        least = fmin(least, trade_pieces(self, pieces, width));
        for (int i = 0; checks && i < pieces; i++)
            self->is_right = self->is_right && is_right_on_gpu(self, 1 - me, i, width);
    }
    return group_reduce_one(self->pair->all, REDUCE_MAX, least);
}

static void check_and_time(const TrialKit *kit, Trying *self, RouteTrial *trial) {
    const Group both = self->pair->all;
    const int64_t room = (int64_t)group_reduce_one(both, REDUCE_MIN, (double)kit->room);
    const int64_t width = room / (int64_t)sizeof(double) / (2L * PIECES);
    for (Place place = 0; place < PLACE_COUNT; place++)
        self->lines.at[place] = view_packed(
            (View){.data = kit->memory[place], .format = FP64, .place = place}, 2L * PIECES, width);
    self->scheduler = scheduler_open((Devices){kit->cpu, kit->ctx->gpu, self->pair->network},
                                     (SchedulerObserver){0});
    const double latency = least_seconds(self, SMALL_PASSES, 1, SMALL_WIDTH);
    const double seconds = least_seconds(self, LARGE_PASSES, PIECES, width);
    scheduler_close(self->scheduler);
    trial->outcome =
        group_agree_signed(both, self->is_right, self->why) ? TRIAL_PASSED : TRIAL_WRONG_DATA;
    if (trial->outcome != TRIAL_PASSED)
        return;
    trial->seconds = seconds;
    trial->latency = latency;
    // Noise must not make the time of the bytes vanish.
    trial->rate = (double)room / 2 / fmax(seconds - latency, seconds / 4);
}

void try_route(const TrialKit *kit, const Grid *pair, RouteTrial *trial, Error *why) {
    trial->outcome = TRIAL_REFUSED;
    const bool is_ready =
        kit->is_pinned || fail(why, "no route could be tried: %s", kit->lack.text);
    if (!group_agree_signed(pair->all, is_ready, why))
        return;
    const MessageBuffers buffers = {1, {{kit->memory[GPU], kit->room}}};
    Trying self = {.trial = trial,
                   .pair = pair,
                   .messenger = messenger_create(pair->position, &buffers),
                   .is_right = true,
                   .why = why};
    // To the message layer, the pair is the whole job.
    const Route routes[] = {trial->route, trial->route};
    const Endpoint mine = {.gpu = kit->ctx->gpu, .job_rank = pair->all.rank, .routes = routes};
    if (messenger_connect(&self.messenger, pair, mine, why))
        check_and_time(kit, &self, trial);
    messenger_disconnect(&self.messenger, pair, kit->ctx->gpu);
    messenger_destroy(&self.messenger);
}
