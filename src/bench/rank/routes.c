// Chooses the route between each two ranks with GPUs, from trials at start-up. Within a node every
// pair has its own. Between nodes each rank has one, or a few, which stand for all its pairs.
#include "pairs.h"
#include "trial.h"

// A rank's trials.
typedef struct {
    RankContext *ctx;
    TrialKit kit;
    int *nodes;                      // of the job's ranks, as pairs.h has them
    int room, count;                 // of the trials
    RouteTrial *trials;              // those in which it is the lower rank
    TrialOutcome worst[ROUTE_COUNT]; // and why that was
    Error failures[ROUTE_COUNT];
} Chooser;

// Of each route, in some trials.
typedef struct {
    bool works[ROUTE_COUNT], has_failed[ROUTE_COUNT];
    double seconds[ROUTE_COUNT];
} Findings;

static Route best_route(const Chooser *self, const Findings *found) {
    static const Route preferred[ROUTE_COUNT] = {ROUTE_PEER, ROUTE_GPU_MPI, ROUTE_HOST};
    const bool shuns_host = self->ctx->options->gpu_messages == GPU_MESSAGES_DIRECT;
    Route best = ROUTE_HOST;
    double least = INFINITY;
    for (const Route *route = preferred; route < preferred + ROUTE_COUNT; route++) {
        const double seconds = goes_by_route_times(self->ctx) ? found->seconds[*route] : 0;
        if (found->works[*route] && !found->has_failed[*route] && seconds < least &&
            !(shuns_host && *route == ROUTE_HOST)) {
            best = *route;
            least = seconds;
        }
    }
    return best;
}

// Within a node, an MPI that is not GPU-aware is no failure, since peer copies need none.
static void try_if_possible(Chooser *self, const Grid *pair, RouteTrial *trial, Error *why) {
    const Route route = trial->route;
    if ((route != ROUTE_HOST && self->ctx->options->gpu_messages == GPU_MESSAGES_HOST) ||
        (route == ROUTE_PEER && trial->span == BETWEEN_NODES))
        return;
    if (route != ROUTE_GPU_MPI ||
        group_agree_signed(pair->all, mpi_is_gpu_aware(self->ctx->job, why), why))
        try_route(&self->kit, pair, trial, why);
    else if (trial->span == BETWEEN_NODES)
        trial->outcome = TRIAL_REFUSED;
}

// Within a node, a GPU-aware MPI uses CUDA IPC too. So it would not beat peer copies that beat the
// host, and it may abort where IPC is refused, unless that is just for a lack of peer access.
static bool is_worth_trying_mpi(const Chooser *self, const Findings *found, const RouteTrial *peer,
                                const Error *why) {
    return peer->outcome == TRIAL_REFUSED ? strstr(why->text, NO_PEER_ACCESS) != NULL
                                          : best_route(self, found) != ROUTE_PEER;
}

// Adds to the findings, and returns the partner's rank in the job.
static int try_pair(Chooser *self, const Grid *pair, Span span, Findings *found) {
    struct {
        int rank;
        GpuIdentity gpu;
    } mine = {self->ctx->job->all.rank, self->ctx->profile.gpu}, both[2];
    group_gather_to_all(pair->all, &mine, both, sizeof mine);
    bool goes_on = true;
    for (Route route = 0; route < ROUTE_COUNT && goes_on; route++) {
        RouteTrial trial = {.ranks = {both[0].rank, both[1].rank},
                            .span = span,
                            .route = route,
                            .on_one_gpu = span == WITHIN_NODE &&
                                          same_string(both[0].gpu.uuid, both[1].gpu.uuid)};
        Error why;
        try_if_possible(self, pair, &trial, &why);
        found->works[route] |= trial.outcome == TRIAL_PASSED;
        found->has_failed[route] |= trial.outcome > TRIAL_PASSED;
        found->seconds[route] += trial.seconds;
        if (trial.outcome != TRIAL_NONE && pair->all.rank == 0)
            self->trials[self->count++] = trial;
        if (trial.outcome > TRIAL_PASSED && trial.outcome > self->worst[route]) {
            self->worst[route] = trial.outcome;
            self->failures[route] = why;
        }
        goes_on = route != ROUTE_PEER || is_worth_trying_mpi(self, found, &trial, &why);
    }
    return both[1 - pair->all.rank].rank;
}

static void choose_within_node(Chooser *self, Pairings pairings) {
    for (int round = 0; round < pairings.rounds; round++) {
        Grid pair = grid_open_pair(self->ctx->job->node, pairings.partners[round]);
        if (pair.member) {
            Findings found = {0};
            const int partner = try_pair(self, &pair, WITHIN_NODE, &found);
            self->ctx->routes[partner] = best_route(self, &found);
        }
        grid_close(&pair);
    }
}

// A pair takes GPU-aware MPI if that was the best route of both its ranks.
static void choose_between_nodes(Chooser *self, Pairings pairings) {
    const Group all = self->ctx->job->all;
    Findings found = {0};
    for (int round = 0; round < pairings.rounds; round++) {
        Grid pair = grid_open_pair(all, pairings.partners[round]);
        if (pair.member)
            try_pair(self, &pair, BETWEEN_NODES, &found);
        grid_close(&pair);
    }
    const Route mine = best_route(self, &found);
    Route *best = new_array(all.size, sizeof *best);
    group_gather_to_all(all, &mine, best, sizeof mine);
    for (int rank = 0; rank < all.size; rank++)
        if (self->nodes[rank] != self->nodes[all.rank] && best[rank] == mine)
            self->ctx->routes[rank] = mine;
    free(best);
}

static void count_pairs(const Chooser *self, JobRoutes *routes) {
    const Group all = self->ctx->job->all;
    const int my_node = self->nodes[all.rank];
    double pairs[SPAN_COUNT][ROUTE_COUNT] = {0};
    for (int rank = all.rank + 1; my_node != WITHOUT_A_GPU && rank < all.size; rank++)
        if (self->nodes[rank] != WITHOUT_A_GPU)
            pairs[self->nodes[rank] == my_node ? WITHIN_NODE : BETWEEN_NODES]
                 [self->ctx->routes[rank]]++;
    group_reduce(all, REDUCE_SUM, (double *)pairs, (int64_t)SPAN_COUNT * ROUTE_COUNT);
    for (Span span = 0; span < SPAN_COUNT; span++)
        for (Route route = 0; route < ROUTE_COUNT; route++)
            routes->uses[span][route].pairs = (int64_t)pairs[span][route];
}

// Of several failures, wrong data is the one to tell of.
static void share_findings(const Chooser *self, JobRoutes *routes) {
    const Group all = self->ctx->job->all;
    const int gathered = all.rank == 0 ? all.size * self->room : 0;
    routes->trials = new_array(gathered, sizeof(RouteTrial));
    group_gather(all, self->trials, routes->trials, self->room * (int64_t)sizeof(RouteTrial));
    for (int i = 0; i < gathered; i++)
        if (routes->trials[i].outcome != TRIAL_NONE)
            routes->trials[routes->trial_count++] = routes->trials[i];
    summarise_trials(routes);
    group_broadcast(all, routes->uses, sizeof routes->uses, 0);
    count_pairs(self, routes);
    for (Route route = 0; route < ROUTE_COUNT; route++) {
        const TrialOutcome mine = self->worst[route];
        const double worst = group_reduce_one(all, REDUCE_MAX, mine);
        routes->failures[route] = self->failures[route];
        group_agree(all, mine == TRIAL_NONE || mine < worst, &routes->failures[route]);
    }
}

static void try_and_choose(RankContext *ctx) {
    const Group all = ctx->job->all, node = ctx->job->node;
    Chooser self = {
        .ctx = ctx, .kit = trial_kit_open(ctx), .nodes = new_array(all.size, sizeof(int))};
    const int my_node = ctx->gpu ? ctx->node_index : WITHOUT_A_GPU;
    group_gather_to_all(node, &my_node, self.nodes, sizeof my_node);
    const Pairings near = pair_within_node(self.nodes, node.size, node.rank);
    group_gather_to_all(all, &my_node, self.nodes, sizeof my_node);
    const Pairings far = pair_between_nodes(self.nodes, all.size, all.rank);
    self.room = ROUTE_COUNT * (int)group_reduce_one(all, REDUCE_MAX, near.rounds + far.rounds);
    self.trials = new_array(self.room, sizeof *self.trials);
    choose_within_node(&self, near);
    choose_between_nodes(&self, far);
    trial_kit_close(&self.kit);
    share_findings(&self, &ctx->job_profile.routes);
    free(near.partners);
    free(far.partners);
    free(self.nodes);
    free(self.trials);
}

bool rank_choose_routes(RankContext *ctx, Error *why) {
    const JobRoutes *routes = &ctx->job_profile.routes;
    if (group_reduce_one(ctx->job->all, REDUCE_SUM, ctx->gpu != NULL) < 2)
        return true;
    try_and_choose(ctx);
    const int64_t through_host = pairs_by_route(routes, ROUTE_HOST);
    return ctx->options->gpu_messages != GPU_MESSAGES_DIRECT || through_host == 0 ||
           fail(why, "--gpu-messages direct, but %s of GPUs would go through the host: %s",
                format_count(through_host, "pair").text, why_not_direct(routes));
}

bool rank_accepts_fallback(RankContext *ctx, Error *why) {
    const Error cause = *why;
    if (ctx->options->gpu_messages == GPU_MESSAGES_DIRECT)
        return fail(why, "--gpu-messages direct, but some GPUs would go through the host: %s",
                    cause.text);
    if (!ctx->has_fallen_back && ctx->grid.all.rank == 0)
        say(stderr,
            "hetlin: warning: in a test, some GPUs go through the host in place of peer copies: %s",
            cause.text);
    ctx->has_fallen_back = true;
    return true;
}

void rank_share_fallback(RankContext *ctx) {
    if (pairs_by_route(&ctx->job_profile.routes, ROUTE_PEER) > 0)
        ctx->has_fallen_back =
            group_reduce_one(ctx->job->all, REDUCE_MAX, ctx->has_fallen_back) > 0;
}
