// Whether a test fits in memory, found before anything is allocated.
#include "base/say.h"
#include "test_run.h"

// cuSOLVER's need may not grow with the panel, so take the most over the sizes that it passes.
static int64_t factor_workspace(GpuDevice *gpu, const TestCase *test, const StorageShape *shape) {
    const bool wanted = test->panel == AUTOMATIC || test->panel == PANEL_ON_GPU;
    if (!gpu || is_mixed(test->precision) || test->p > 1 || !wanted ||
        shape->rows * shape->nb * matrix_element_bytes(FP64) > shape->gpu_budget)
        return 0;
    int64_t bytes = 0;
    for (int64_t rows = shape->rows; rows >= shape->nb; rows /= 2)
        bytes = larger(bytes, gpu->factor_workspace(gpu, rows, shape->nb));
    return bytes;
}

StorageShape storage_shape(Devices devices, int64_t gpu_budget, const Rates *rates,
                           const TestCase *test, GridPosition position) {
    const int64_t nb = effective_nb(test->n, test->nb);
    const LocalSize size = layout_size(test->n, nb, position);
    StorageShape shape = {
        .rows = size.rows,
        .columns = size.columns + size.has_b + (test->guard ? GUARD_COLUMNS : 0),
        .guarded = test->guard != 0,
        .nb = nb,
        .precision = test->precision,
        .scales = operand_scales(test->precision, test->n),
        .p = position.p,
        .threads = devices.cpu->threads,
        .gpu_budget = gpu_budget,
        .host_part = test->split == AUTOMATIC ? host_part(rates, nb, test->precision) : 0,
    };
    shape.factor_workspace = factor_workspace(devices.gpu, test, &shape);
    return shape;
}

StorageShape rig_storage_shape(const Rig *rig, const TestCase *test, GridPosition position) {
    const Rates rates = rig_rates(rig);
    return storage_shape((Devices){.cpu = rig->cpu, .gpu = rig->gpu}, rig->profile.gpu_budget,
                         &rates, test, position);
}

double host_need(const Storage *storage, int threads) {
    return (double)storage->bytes[HOST] * (1 + 1.0 / 512) + working_bytes(threads);
}

// What this rank takes of its node's memory. One that sits out has its team too.
static double node_need(const Rig *rig, const Storage *storage) {
    enum { SMALLEST_RING = 16 << 20 }; // through which a checkpoint is written
    const int64_t all = storage->bytes[HOST] + storage->bytes[GPU];
    const int64_t ring = *rig->request->checkpoint_path ? smaller(2 * all, SMALLEST_RING) : 0;
    return host_need(storage, rig->cpu->threads) +
           (double)(ring + (rig_gpu_is_integrated(rig) ? storage->bytes[GPU] : 0));
}

static bool fits_under(const Rig *rig, const char *limit, int64_t need, double room, Reason *why) {
    return (double)need <= fmax(room, 0) ||
           refuse(why, "rank %d on %s needs %s of address space, and %s leaves it %s",
                  rig->job->all.rank, rig->job->host, format_bytes((double)need).text, limit,
                  format_bytes(fmax(room, 0)).text);
}

// Collective over the node.
static bool fits_on_host(const Rig *rig, const Storage *storage, Room room, Reason *why) {
    const double need = group_reduce_one(rig->job->node, REDUCE_SUM, node_need(rig, storage));
    if (need > room.node)
        return refuse(why, "%s needs %.0f bytes (%s) of memory and has %.0f (%s)", rig->job->host,
                      need, format_bytes(need).text, room.node, format_bytes(room.node).text);
    return fits_under(rig, "ulimit -v", storage->bytes[HOST] + storage->bytes[GPU], room.addresses,
                      why) &&
           fits_under(rig, "ulimit -d", storage->bytes[HOST], room.data, why);
}

static bool fits_as_seated(const Rig *rig, Trial *trial, Room room, Reason *why) {
    const Job *job = rig->job;
    const bool takes_part = trial->seating.takes_part;
    Storage *storage = &trial->storage;
    StorageShape shape = {0};
    if (takes_part)
        shape = rig_storage_shape(rig, &trial->local, trial->seating.position);
    *storage = (Storage){0};
    bool ok = false;
    // If the host cannot hold it all, even a slow GPU stores what it can.
    for (int attempt = 0; attempt < 2 && !ok; attempt++) {
        if (takes_part)
            storage_plan(storage, &shape);
        ok = group_agree(job->node, fits_on_host(rig, storage, room, why), why);
        shape.host_part = 0;
    }
    if (ok && storage->bytes[GPU] > shape.gpu_budget)
        ok = refuse(why, "rank %d on %s needs %lld bytes of its GPU at this NB and may use %lld",
                    job->all.rank, job->host, (long long)storage->bytes[GPU],
                    (long long)shape.gpu_budget);
    return group_agree(job->all, ok, why);
}

// The weights know each rank's memory, but not its buffers or where whole blocks fall. So if the
// test does not fit, ranks count on a little less, until the roomier ones have taken the excess.
static bool fits(const Rig *rig, bool choose_grid, Trial *trial, Room room, Reason *why) {
    enum { ATTEMPTS = 16 };
    const bool heeds_memory = rig->request->balance == BALANCE_AUTO && rig->job->all.size > 1;
    double thrift = 1;
    for (int attempt = 0; attempt < (heeds_memory ? ATTEMPTS : 1); attempt++) {
        placement_destroy(&trial->seating.placement);
        trial->seating = seat_ranks(rig, &trial->local, choose_grid, room.node, thrift);
        trial->local.p = trial->seating.placement.p;
        trial->local.q = trial->seating.placement.q;
        if (fits_as_seated(rig, trial, room, why))
            return true;
        if (trial->seating.placement.overfull)
            break;
        thrift *= 0.96;
    }
    return false;
}

int64_t largest_order(const Rig *rig, TestCase test, double share) {
    const Room room = rig_room_to_size_for(rig, share);
    int64_t low = 0, high = test.n;
    while (low < high) {
        Trial trial = {.local = test};
        trial.local.n = (low + high + 1) / 2;
        choose_defaults(&rig->pace->capacity, &trial.local);
        if (fits(rig, false, &trial, room, &(Reason){0}))
            low = trial.local.n;
        else
            high = trial.local.n - 1;
        placement_destroy(&trial.seating.placement);
    }
    return low;
}

bool fit_in_memory(const Rig *rig, bool choose_grid, Trial *trial, Reason *why) {
    const TestCase asked = trial->local; // a free grid is still that of all the ranks
    Reason shortage;
    const Room room = rig_room(rig);
    if (fits(rig, choose_grid, trial, room, &shortage))
        return true;
    // The fastest grid may need more than this one, for which largest_order finds its N.
    trial->local = asked;
    if (choose_grid && fits(rig, false, trial, room, &shortage))
        return true;
    // Free memory drifts, so the advice keeps 1% in hand.
    return refuse(why, "N = %lld does not fit: %s; the largest N that fits is %lld",
                  (long long)trial->local.n, shortage.text,
                  (long long)largest_order(rig, asked, 0.99));
}
