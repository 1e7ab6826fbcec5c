#include "tile_queue.h"
#include "hetlin/relax.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    Operation operation;
    uint64_t serial;             // counted from 1 in the order of submission
    uint64_t after[QUEUE_COUNT]; // how many operations of each queue must have finished
    Tiling tiling;
    Timing timing;
} TiledOperation;

// One thread's tiles of a queue's running operation. Each word holds two numbers of 32 bits, so
// that one atomic change of it claims a tile. That operation cannot end before the tile does, so a
// thread claims first, and only then looks which operation it is.
typedef struct {
    _Alignas(CACHE_LINES_APART) atomic_uint_least64_t tiles; // the first and the end, or 0
    atomic_uint_least64_t rest; // a tile that the thread has put back and its `done`, or 0
} Share;

typedef struct {
    // Every thread reads these between slices.
    _Alignas(CACHE_LINES_APART) atomic_int words_filled; // in `shares`
    atomic_uint_least64_t finished, running_serial;
    Share *shares; // by thread

    // The running operation's totals.
    _Alignas(CACHE_LINES_APART) atomic_int_least64_t tiles_left, busy_nanoseconds;
    _Atomic double begin;

    _Alignas(CACHE_LINES_APART) uint64_t submitted, dealt; // under the lock
    uint64_t collected;
    uint64_t next_after[QUEUE_COUNT]; // `after` for the next operation to be submitted
    TiledOperation *operations;       // a ring of QUEUE_DEPTH
} OperationRing;

struct TileQueue {
    OperationRing queues[QUEUE_COUNT];
    const Domains *domains;
    _Alignas(CACHE_LINES_APART) atomic_uint_least64_t version;
    _Alignas(CACHE_LINES_APART) uint64_t serial;
    pthread_mutex_t lock; // taken once to submit an operation, and once when it ends
    atomic_int sleepers;
    pthread_mutex_t sleep_lock;
    pthread_cond_t changed;
};

static uint64_t word_of(int64_t first, int64_t second) {
    return (uint64_t)first << 32 | (uint64_t)second;
}

static Range halves_of(uint64_t word) {
    return (Range){(int64_t)(word >> 32), (uint32_t)word};
}

TileQueue *tile_queue_create(const Domains *domains) {
    TileQueue *self = new_apart(1, sizeof *self);
    self->domains = domains;
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->sleep_lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    for (Queue index = 0; index < QUEUE_COUNT; index++) {
        self->queues[index].shares = new_apart(domains->threads, sizeof(Share));
        self->queues[index].operations = new_array(QUEUE_DEPTH, sizeof(TiledOperation));
    }
    return self;
}

void tile_queue_destroy(TileQueue *self) {
    for (Queue index = 0; index < QUEUE_COUNT; index++) {
        free(self->queues[index].shares);
        free(self->queues[index].operations);
    }
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->sleep_lock);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

void tile_queue_wake_all(TileQueue *self) {
    self->version++;
    if (self->sleepers == 0)
        return;
    pthread_mutex_lock(&self->sleep_lock);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->sleep_lock);
}

uint64_t tile_queue_version(const TileQueue *self) {
    return self->version;
}

void tile_queue_wait(TileQueue *self, uint64_t version) {
    // Poll first, since most waits are far shorter than it takes to wake a sleeping core.
    const double sleep_after = clock_seconds() + 0.002;
    for (int64_t times = 0; self->version == version && clock_seconds() < sleep_after; times++)
        relax(times);
    if (self->version != version)
        return;
    pthread_mutex_lock(&self->sleep_lock);
    self->sleepers++;
    while (self->version == version)
        pthread_cond_wait(&self->changed, &self->sleep_lock);
    self->sleepers--;
    pthread_mutex_unlock(&self->sleep_lock);
}

static TiledOperation *first_unfinished(const OperationRing *queue) {
    return &queue->operations[queue->finished % QUEUE_DEPTH];
}

static bool can_deal(const TileQueue *self, const OperationRing *queue) {
    if (queue->dealt == queue->submitted || queue->dealt > queue->finished)
        return false;
    for (Queue other = 0; other < QUEUE_COUNT; other++)
        if (self->queues[other].finished < first_unfinished(queue)->after[other])
            return false;
    return true;
}

// Each thread gets an equal run of its domain's tiles, which lie in one band or a few.
static void deal(const Domains *domains, OperationRing *queue) {
    const TiledOperation *queued = first_unfinished(queue);
    const int64_t *firsts = queued->tiling.firsts;
    queue->dealt++;
    queue->running_serial = queued->serial;
    queue->tiles_left = firsts[domains->count];
    queue->busy_nanoseconds = 0;
    queue->begin = INFINITY;
    // Counted beforehand, since threads start on the first shares while the rest are filled.
    int filled = 0;
    for (int domain = 0; domain < domains->count; domain++)
        filled += (int)smaller(firsts[domain + 1] - firsts[domain],
                               domains->firsts[domain + 1] - domains->firsts[domain]);
    queue->words_filled += filled;
    for (int domain = 0; domain < domains->count; domain++) {
        const int *members = domains->members + domains->firsts[domain];
        const int threads = domains->firsts[domain + 1] - domains->firsts[domain];
        const int64_t tiles = firsts[domain + 1] - firsts[domain];
        for (int i = 0; i < threads; i++) {
            const int64_t first = firsts[domain] + divide_up(tiles * i, threads);
            const int64_t end = firsts[domain] + divide_up(tiles * (i + 1), threads);
            if (first < end)
                atomic_store_explicit(&queue->shares[members[i]].tiles, word_of(first, end),
                                      memory_order_release);
        }
    }
}

// Called with the lock, which it releases.
static void deal_ready_operations(TileQueue *self) {
    bool dealt = false;
    for (OperationRing *queue = self->queues; queue < self->queues + QUEUE_COUNT; queue++)
        if (can_deal(self, queue)) {
            deal(self->domains, queue);
            dealt = true;
        }
    pthread_mutex_unlock(&self->lock);
    if (dealt)
        tile_queue_wake_all(self);
}

void tile_queue_order(TileQueue *self, Queue queue, Queue other, int position) {
    self->queues[queue].next_after[other] = self->queues[other].collected + position + 1;
}

void tile_queue_submit(TileQueue *self, Queue index, const Operation *operation,
                       const Tiling *tiling) {
    OperationRing *queue = &self->queues[index];
    TiledOperation *queued = &queue->operations[queue->submitted % QUEUE_DEPTH];
    queued->operation = *operation;
    queued->serial = ++self->serial;
    memcpy(queued->after, queue->next_after, sizeof queued->after);
    queued->tiling = *tiling;
    pthread_mutex_lock(&self->lock);
    queue->submitted++;
    deal_ready_operations(self);
}

bool tile_queue_collect(TileQueue *self, Queue index, Timing *timing) {
    OperationRing *queue = &self->queues[index];
    if (queue->collected == queue->finished)
        return false;
    *timing = queue->operations[queue->collected++ % QUEUE_DEPTH].timing;
    return true;
}

bool tile_queue_has_tile(const TileQueue *self, int priority) {
    for (Queue index = 0; index < QUEUE_COUNT && queue_priority(index) <= priority; index++)
        if (self->queues[index].words_filled > 0)
            return true;
    return false;
}

static bool claim_rest(OperationRing *queue, Share *share, ThreadTile *held) {
    const uint64_t word = share->rest ? atomic_exchange(&share->rest, 0) : 0;
    if (!word)
        return false;
    queue->words_filled--;
    held->number = halves_of(word).first;
    held->tile.done = halves_of(word).end;
    return true;
}

// The owner works from the front and others from the back, so each keeps to its band.
static bool claim_whole(OperationRing *queue, Share *share, bool is_own, ThreadTile *held) {
    for (uint64_t word = share->tiles; word;) {
        const Range tiles = halves_of(word);
        const bool is_last = range_size(tiles) == 1;
        const uint64_t left = is_last ? 0 : word_of(tiles.first + is_own, tiles.end - !is_own);
        if (!atomic_compare_exchange_weak(&share->tiles, &word, left))
            continue;
        if (is_last)
            queue->words_filled--;
        held->number = is_own ? tiles.first : tiles.end - 1;
        held->tile.done = 0;
        return true;
    }
    return false;
}

// A tile that was put back is left to its thread, which has packed its operands, until it is the
// last.
static bool claim(OperationRing *queue, int owner, ThreadTile *held) {
    Share *share = &queue->shares[owner];
    const bool is_own = owner == held->thread;
    if (!(is_own && claim_rest(queue, share, held)) && !claim_whole(queue, share, is_own, held) &&
        !claim_rest(queue, share, held))
        return false;
    held->taken_from = owner;
    return true;
}

// Which of these members has the most left, or -1. Threads start at different ones, so that they
// do not all turn to the same.
static int fullest(const OperationRing *queue, const int *members, int count, int thread) {
    int best = -1;
    int64_t most = 0;
    for (int i = 0; i < count; i++) {
        const int owner = members[(thread + i) % count];
        const Share *share = &queue->shares[owner];
        const int64_t left = 2 * range_size(halves_of(share->tiles)) + (share->rest != 0);
        if (left > most) {
            most = left;
            best = owner;
        }
    }
    return best;
}

// From the thread's own share; or the last that it took from, whose band it has packed; or the
// fullest.
static bool claim_within(const TileQueue *self, OperationRing *queue, bool any_domain,
                         ThreadTile *held) {
    const Domains *domains = self->domains;
    const int domain = domains->of_thread[held->thread];
    const bool may_go_on = queue == &self->queues[held->queue] &&
                           held->tile.tags.right == queue->running_serial &&
                           (any_domain || domains->of_thread[held->taken_from] == domain);
    if (claim(queue, held->thread, held) || (may_go_on && claim(queue, held->taken_from, held)))
        return true;
    const int first = any_domain ? 0 : domains->firsts[domain];
    const int end = any_domain ? domains->threads : domains->firsts[domain + 1];
    for (int owner;
         (owner = fullest(queue, domains->members + first, end - first, held->thread)) >= 0;)
        if (claim(queue, owner, held))
            return true;
    return false;
}

// Lists the queues of one priority that have tiles, the oldest operation's first.
static int list_ready(const TileQueue *self, int priority, Queue *list) {
    int count = 0;
    for (Queue index = 0; index < QUEUE_COUNT; index++) {
        const OperationRing *queue = &self->queues[index];
        if (queue_priority(index) != priority || queue->words_filled <= 0)
            continue;
        int place = count++;
        for (; place > 0 && self->queues[list[place - 1]].running_serial > queue->running_serial;
             place--)
            list[place] = list[place - 1];
        list[place] = index;
    }
    return count;
}

// Gemms with one label have the same left operand, which a thread then packs once.
static void describe_claimed(const TileQueue *self, Queue index, ThreadTile *held) {
    const TiledOperation *queued = first_unfinished(&self->queues[index]);
    const uint64_t label = queued->operation.left_label;
    const Tiling *tiling = &queued->tiling;
    held->queue = index;
    held->tile.operation = tiling_tile(tiling, &queued->operation, held->number);
    held->tile.tags = (OperandTags){label ? 2 * label : 2 * queued->serial + 1, queued->serial};
    held->tile.is_finished = false;
    held->tile.multiplied = 0;
    held->is_remote = self->domains->count > 1 &&
                      (!tiling->stripes || tiling_domain(tiling, held->number) !=
                                               self->domains->of_thread[held->thread]);
}

bool tile_queue_take(TileQueue *self, int priority, ThreadTile *held) {
    for (int level = 0; level <= priority && level < PRIORITY_COUNT; level++) {
        Queue ready[QUEUE_COUNT];
        const int count = list_ready(self, level, ready);
        for (int any_domain = 0; any_domain <= (self->domains->count > 1); any_domain++)
            for (int i = 0; i < count; i++)
                if (claim_within(self, &self->queues[ready[i]], any_domain, held)) {
                    describe_claimed(self, ready[i], held);
                    return true;
                }
    }
    return false;
}

void tile_queue_put(TileQueue *self, const ThreadTile *held, Timing timing) {
    OperationRing *queue = &self->queues[held->queue];
    for (double begin = queue->begin; timing.begin < begin;)
        atomic_compare_exchange_weak(&queue->begin, &begin, timing.begin);
    queue->busy_nanoseconds += llround(1e9 * timing.busy);
    if (!held->tile.is_finished) {
        // A thread takes its own rest before any other tile of the queue, so that word is free.
        queue->shares[held->thread].rest = word_of(held->number, held->tile.done);
        if (queue->words_filled++ <= 0)
            tile_queue_wake_all(self);
    } else if (--queue->tiles_left == 0) {
        first_unfinished(queue)->timing =
            (Timing){.begin = queue->begin,
                     .end = timing.end,
                     .busy = 1e-9 * (double)queue->busy_nanoseconds / self->domains->threads};
        pthread_mutex_lock(&self->lock);
        queue->finished++;
        deal_ready_operations(self);
    }
}
