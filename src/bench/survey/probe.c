// Measures the link between two nodes, from host memory to host memory. Where several pairs of
// ranks take turns, the slowest counts.
#include "surveyor.h"

enum { PINGS = 8, TRIES = 3, TAGS = 1000 };
// Messages grow until one takes long enough to time, so a link of any speed takes a moment.
enum { FIRST_BYTES = 32 << 10, GROWTH = 4, MOST_BYTES_SENT = 8 << 20 };
static const double ENOUGH_SECONDS = 0.02, ENOUGH_ROUND_TRIPS = 10;

typedef struct {
    Group all;
    int peer, tag;
    char *data; // its first byte says whether more messages follow
    const Watchdog *watchdog;
    double limit, give_up_at;
    bool has_given_up;
} LinkEnd;

static bool has_run_out(void *context) {
    const LinkEnd *self = context;
    return watchdog_seconds(self->watchdog) > self->give_up_at;
}

static bool pass_message(LinkEnd *self, Direction direction, int64_t bytes) {
    self->give_up_at = watchdog_seconds(self->watchdog) + self->limit;
    self->has_given_up = self->has_given_up ||
                         !group_pass_within(self->all, direction, self->data, bytes, self->peer,
                                            self->tag, (Patience){self, has_run_out});
    return !self->has_given_up;
}

// The least time to send so many bytes and hear back.
static double round_trip(LinkEnd *self, int64_t bytes, int tries) {
    double least = INFINITY;
    while (tries-- > 0) {
        const double began = clock_seconds();
        if (pass_message(self, SENDS, bytes) && pass_message(self, RECEIVES, 1))
            least = fmin(least, seconds_since(began));
    }
    return least;
}

static LinkTrial time_messages(LinkEnd *self) {
    self->data[0] = true;
    const double ping = round_trip(self, 1, PINGS);
    int64_t bytes = FIRST_BYTES;
    while (bytes < MOST_BYTES_SENT &&
           round_trip(self, bytes, 1) < ENOUGH_SECONDS + ENOUGH_ROUND_TRIPS * ping)
        bytes *= GROWTH;
    const double seconds = round_trip(self, bytes, TRIES);
    self->data[0] = false;
    if (!pass_message(self, SENDS, 1))
        return (LinkTrial){0};
    // Noise must not make the bytes' own time vanish.
    return (LinkTrial){.rate = (double)bytes / fmax(seconds - ping, seconds / 4),
                       .latency = ping / 2};
}

static void answer_messages(LinkEnd *self) {
    while (pass_message(self, RECEIVES, MOST_BYTES_SENT) && self->data[0])
        pass_message(self, SENDS, 1);
}

// Each end in turn times its own messages.
static LinkTrial probe_pair(Surveyor *surveyor, int peer) {
    const Group all = surveyor->job->all;
    LinkEnd self = {.all = all,
                    .peer = peer,
                    .tag = 1 + (int)(surveyor->round.number % TAGS),
                    .data = new_array(MOST_BYTES_SENT, 1),
                    .watchdog = surveyor->watchdog,
                    .limit = surveyor->options.job->stall_limit};
    memset(self.data, 1, MOST_BYTES_SENT); // so that it has real pages
    if (all.rank > peer)
        answer_messages(&self);
    const LinkTrial link = time_messages(&self);
    if (all.rank < peer)
        answer_messages(&self);
    if (self.has_given_up)
        return (LinkTrial){0}; // NOLINT(clang-analyzer-unix.Malloc): MPI still has the buffer
    free(self.data);
    return link;
}

LinkTrial probe_link(Surveyor *self, const NodeTask *task) {
    const Group node = self->node_job.all;
    LinkTrial link = {task->partner, INFINITY, 0};
    for (int turn = 0; turn < task->turns && link.rate > 0; turn++) {
        const LinkTrial mine = node.rank == task->own_places[turn]
                                   ? probe_pair(self, task->partner_ranks[turn])
                                   : link;
        link.rate = fmin(link.rate, group_reduce_one(node, REDUCE_MIN, mine.rate));
        link.latency = fmax(link.latency, group_reduce_one(node, REDUCE_MAX, mine.latency));
    }
    return link;
}
