#include "parts.h"

bool drives_gpu(const RankProfile *profile, const char *address) {
    return profile->has_gpu && !profile->is_spare && strcmp(profile->gpu.pci_address, address) == 0;
}

int list_gpus(const JobProfile *node, const char *addresses[MAX_GPUS]) {
    int count = 0;
    for (; count < MAX_GPUS; count++) {
        const char *next = NULL;
        for (int rank = 0; rank < node->ranks; rank++) {
            const char *address = node->profiles[rank].gpu.pci_address;
            if (drives_gpu(&node->profiles[rank], address) &&
                (count == 0 || strcmp(address, addresses[count - 1]) > 0) &&
                (!next || strcmp(address, next) < 0))
                next = address;
        }
        if (!next)
            break;
        addresses[count] = next;
    }
    return count;
}

// Ranks that share a GPU each count the time in which their gemms overlap. So its time is the sum
// of theirs, but no more than the factorization took.
static double gpu_gflops(const JobProfile *node, const TestResult *result, const char *address) {
    const RankProfile *driver = NULL;
    Effort total = {0};
    double longest = result->factor_seconds;
    for (int rank = 0; rank < result->rank_count; rank++) {
        if (!drives_gpu(&node->profiles[rank], address))
            continue;
        const Effort effort = result->ranks[rank].tally.of[GPU][PHASE_MULTIPLY];
        driver = &node->profiles[rank];
        total.flops += effort.flops;
        total.seconds += effort.seconds;
        longest = fmax(longest, effort.seconds);
    }
    total.seconds = fmin(total.seconds, longest);
    return driver ? shown_gflops(driver, GPU, total) : 0;
}

static int rate_gpus(const JobProfile *node, const TestResult *result, PartRate *parts) {
    const char *addresses[MAX_GPUS];
    const int count = list_gpus(node, addresses);
    if (count < 2)
        return 0;
    for (int i = 0; i < count; i++) {
        parts[i] = (PartRate){.gflops = gpu_gflops(node, result, addresses[i])};
        snprintf(parts[i].name, sizeof parts[i].name, "GPU %s", addresses[i]);
    }
    return count;
}

static int rate_sockets(const JobProfile *node, const TestResult *result, PartRate *parts) {
    uint32_t sockets = 0;
    for (int rank = 0; rank < result->rank_count; rank++)
        sockets |= node->profiles[rank].is_spare ? 0 : result->ranks[rank].sockets;
    if (__builtin_popcount(sockets) < 2)
        return 0;
    int count = 0;
    for (int socket = 0; socket < MAX_SOCKETS; socket++) {
        if (!(sockets >> socket & 1))
            continue;
        PartRate *part = &parts[count++];
        *part = (PartRate){0};
        snprintf(part->name, sizeof part->name, "socket %d", socket);
        for (int rank = 0; rank < result->rank_count; rank++)
            part->gflops += result->ranks[rank].socket_rates[socket] / 1e9;
    }
    return count;
}

int rate_parts(const JobProfile *node, const TestResult *result, PartRate parts[MAX_PARTS]) {
    const int gpus = rate_gpus(node, result, parts);
    return gpus + rate_sockets(node, result, parts + gpus);
}
