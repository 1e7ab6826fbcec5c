// The loss chain. A second that a device spends on anything but the update's multiplies loses the
// flops that it would have done in them; so every loss is counted in flops.
#include "advice.h"

#include <math.h>

static const struct {
    const char *name, *label;
} losses[LOSS_COUNT] = {
    [LOSS_DGEMM] = {"dgemm", "DGEMM itself"},
    [LOSS_THIN_MULTIPLIES] = {"thin_multiplies", "multiplies too thin at this NB"},
    [LOSS_BUSY_CORES] = {"busy_cores", "other work on the cores"},
    [LOSS_FEEDING_CORES] = {"feeding_cores", "cores reserved for feeding"},
    [LOSS_UNUSED_CORES] = {"unused_cores", "cores and ranks left out"},
    [LOSS_DEVICE_IMBALANCE] = {"device_imbalance", "imbalance between CPU and GPU"},
    [LOSS_THREAD_IMBALANCE] = {"thread_imbalance", "imbalance between threads"},
    [LOSS_RANK_IMBALANCE] = {"rank_imbalance", "imbalance between ranks"},
    [LOSS_PANEL] = {"panel", "exposed panel"},
    [LOSS_SWAPS_AND_SOLVES] = {"swaps_and_solves", "row swaps and triangular solves"},
    [LOSS_TRANSFERS] = {"transfers", "transfers to and from the GPU"},
    [LOSS_MESSAGES] = {"messages", "waiting for messages"},
    [LOSS_SCHEDULING] = {"scheduling", "waiting for the main thread"},
    [LOSS_LAST_STEPS] = {"last_steps", "the last steps"},
    [LOSS_REFINEMENT] = {"refinement", "refinement"},
    [LOSS_SAFE_POINTS] = {"safe_points", "checkpoints and the guard"},
};

const char *loss_name(Loss loss) {
    return losses[loss].name;
}

const char *loss_label(Loss loss) {
    return losses[loss].label;
}

typedef struct {
    const TestResult *result;
    double capacity; // flop/s, if every core and GPU multiplied at its best
    double flops[LOSS_COUNT];
} Account;

static void lose_rate(Account *account, Loss loss, double rate) {
    account->capacity += fmax(rate, 0);
    account->flops[loss] += fmax(rate, 0) * account->result->seconds;
}

static void count_rates(Account *account, const RankResult *part) {
    const double cpu = device_rate(part, HOST), gpu = device_rate(part, GPU);
    const double core = cpu / part->threads / (1 - part->preempted_share);
    const double computing = fmin(part->threads, part->core_time - part->host_cores);
    if (!part->takes_part) {
        lose_rate(account, LOSS_UNUSED_CORES, core * part->core_time + gpu);
        return;
    }
    account->capacity += cpu + gpu;
    lose_rate(account, LOSS_BUSY_CORES, core * computing - cpu);
    lose_rate(account, LOSS_THIN_MULTIPLIES, part->deep_rates[HOST] - cpu);
    lose_rate(account, LOSS_THIN_MULTIPLIES, part->deep_rates[GPU] - gpu);
    lose_rate(account, LOSS_FEEDING_CORES, core * part->host_cores);
    lose_rate(account, LOSS_UNUSED_CORES, core * (part->core_time - part->host_cores - computing));
}

// Returns what it lost in waiting for other ranks, which only a view of all can explain.
static double count_time(Account *account, const RankResult *part) {
    static const Loss loss_of[USE_COUNT] = {[USE_PANEL] = LOSS_PANEL,
                                            [USE_SWAP_OR_SOLVE] = LOSS_SWAPS_AND_SOLVES,
                                            [USE_TRANSFER] = LOSS_TRANSFERS,
                                            [USE_MESSAGES] = LOSS_MESSAGES,
                                            [USE_OTHER_DEVICE] = LOSS_DEVICE_IMBALANCE,
                                            [USE_OTHER_THREADS] = LOSS_THREAD_IMBALANCE};
    const TestResult *result = account->result;
    double waiting = 0;
    for (Place place = 0; place < PLACE_COUNT; place++) {
        const double rate = device_rate(part, place), *all = part->ledger.seconds[place];
        const double *early = part->before_last_steps.seconds[place];
        for (Use use = USE_PANEL; use < USE_MAIN_THREAD; use++) {
            *(use == USE_MESSAGES ? &waiting : &account->flops[loss_of[use]]) += rate * early[use];
            account->flops[LOSS_LAST_STEPS] += rate * (all[use] - early[use]);
        }
        account->flops[LOSS_SCHEDULING] += rate * fmax(all[USE_MAIN_THREAD], 0);
        account->flops[LOSS_LAST_STEPS] += rate * (result->factor_seconds - part->seconds);
        account->flops[LOSS_SAFE_POINTS] += rate * part->paused_seconds;
        account->flops[LOSS_REFINEMENT] += rate * (result->seconds - result->factor_seconds);
    }
    return waiting;
}

// The time that even the busiest rank waited is the messages'. The rest is imbalance.
static void count_ranks(Account *account) {
    const TestResult *result = account->result;
    double waiting = 0, rates = 0, least_seconds = INFINITY;
    for (int rank = 0; rank < result->rank_count; rank++) {
        const RankResult *part = &result->ranks[rank];
        count_rates(account, part);
        if (!part->takes_part)
            continue;
        const double rate = device_rate(part, HOST) + device_rate(part, GPU);
        const double lost = count_time(account, part);
        waiting += lost;
        rates += rate;
        least_seconds = fmin(least_seconds, lost / rate);
    }
    account->flops[LOSS_MESSAGES] = least_seconds * rates;
    account->flops[LOSS_RANK_IMBALANCE] = waiting - least_seconds * rates;
}

// Panels and solves do flops that the score counts, about half each.
static void credit_useful_work(Account *account) {
    const TestResult *result = account->result;
    double useful = linpack_flops(result->test.n) - multiply_effort(result, HOST).flops -
                    multiply_effort(result, GPU).flops;
    const struct {
        Loss loss;
        double share;
    } credits[] = {{LOSS_SWAPS_AND_SOLVES, 0.5}, {LOSS_PANEL, 1}, {LOSS_LAST_STEPS, 1}};
    for (int i = 0; i < COUNT_OF(credits); i++) {
        const double credit = fmin(credits[i].share * useful, account->flops[credits[i].loss]);
        account->flops[credits[i].loss] -= credit;
        useful -= credit;
    }
    // The rest ran on a GPU beside its multiplies, whose measured rate it lowered.
    account->capacity += useful / result->seconds;
}

LossChain explain_losses(RunSettings settings, const JobProfile *job, const TestResult *result) {
    if (!is_telling(result) || !ran_in_one_go(result))
        return (LossChain){0};
    Account account = {.result = result};
    count_ranks(&account);
    credit_useful_work(&account);
    // Rpeak is FP64's.
    const double rpeak =
        is_mixed(result->test.precision) ? 0 : find_rpeak(settings.rpeak, job).rate;
    LossChain chain = {.from = rpeak > 0 ? rpeak : account.capacity, .from_rpeak = rpeak > 0};
    account.flops[LOSS_DGEMM] = (chain.from - account.capacity) * result->seconds;

    chain.score_share = result->gflops * 1e9 / chain.from;
    chain.unaccounted_share = 1 - chain.score_share;
    for (Loss loss = 0; loss < LOSS_COUNT; loss++) {
        chain.shares[loss] = account.flops[loss] / result->seconds / chain.from;
        chain.unaccounted_share -= chain.shares[loss];
    }
    advise(&settings, job, result, &chain);
    return chain;
}
