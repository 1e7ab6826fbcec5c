#include "verdicts.h"

void node_add_rank(NodeSum *node, const RankProfile *profile) {
    if (node->ranks++ == 0)
        node->first = profile;
    node->cores += profile->cores;
    if (!profile->has_gpu)
        return;
    if (!node->first_with_gpu)
        node->first_with_gpu = profile;
    node->has_unlike_gpus |= !same_string(profile->gpu.model, node->first_with_gpu->gpu.model);
    node->gpus += 1.0 / (double)larger(profile->gpu_sharers, 1);
}

NodeHardware node_hardware(const NodeSum *node) {
    const RankProfile *with_gpu = node->first_with_gpu;
    return (NodeHardware){.exists = true,
                          .cpu = node->first->cpu_model,
                          .gpu = node->has_unlike_gpus ? SEVERAL_MODELS
                                 : with_gpu            ? with_gpu->gpu.model
                                                       : "",
                          .driver = with_gpu ? with_gpu->gpu_software.driver : "",
                          .blas_kernel = node->first->blas.kernel,
                          .ranks = node->ranks,
                          .cores = node->cores,
                          .threads = node->threads,
                          .gpus = (int64_t)ceil(node->gpus - 1e-6),
                          .memory_bytes = node->first->node_bytes};
}

static int compare_all_but_memory(const NodeHardware *a, const NodeHardware *b) {
    const int orders[] = {compare_numbers((double)a->ranks, (double)b->ranks),
                          compare_numbers((double)a->cores, (double)b->cores),
                          compare_numbers((double)a->threads, (double)b->threads),
                          compare_numbers((double)a->gpus, (double)b->gpus),
                          strcmp(a->cpu, b->cpu),
                          strcmp(a->gpu, b->gpu),
                          strcmp(a->driver, b->driver),
                          strcmp(a->blas_kernel, b->blas_kernel)};
    for (int i = 0; i < COUNT_OF(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return 0;
}

static int by_hardware(const void *first, const void *second, void *nodes) {
    const NodeHardware *a = (const NodeHardware *)nodes + *(const int *)first;
    const NodeHardware *b = (const NodeHardware *)nodes + *(const int *)second;
    const int order = compare_all_but_memory(a, b);
    return order ? order : compare_numbers((double)a->memory_bytes, (double)b->memory_bytes);
}

static bool are_alike(const NodeHardware *a, const NodeHardware *b) {
    return compare_all_but_memory(a, b) == 0 && has_like_memory(a, b);
}

NodeKind *sort_into_kinds(const NodeHardware *nodes, int count) {
    NodeKind *kinds = new_array(count, sizeof *kinds);
    int *order = new_array(count, sizeof *order), known = 0;
    for (int i = 0; i < count; i++)
        if (nodes[i].exists)
            order[known++] = i;
    qsort_r(order, known, sizeof *order, by_hardware, (void *)nodes);
    for (int first = 0, end = 1; first < known; first = end++) {
        while (end < known && are_alike(&nodes[order[end - 1]], &nodes[order[end]]))
            end++;
        for (int i = first; i < end; i++)
            kinds[order[i]] = (NodeKind){order[first], end - first};
    }
    free(order);
    return kinds;
}

// What this node has, of the things in which the other differs.
static String list_differences(const NodeHardware *node, const NodeHardware *other) {
    String list = {""};
    const bool both_have_gpus = node->gpus > 0 && other->gpus > 0;
    if (!same_string(node->cpu, other->cpu))
        string_append(&list, " and ", "%s", node->cpu);
    if (node->ranks != other->ranks)
        string_append(&list, " and ", "%s", format_count(node->ranks, "rank").text);
    if (node->cores != other->cores)
        string_append(&list, " and ", "%s", format_count(node->cores, "core").text);
    else if (node->threads != other->threads)
        string_append(&list, " and ", "%s", format_count(node->threads, "thread").text);
    if (!has_like_memory(node, other))
        string_append(&list, " and ", "%s of memory",
                      format_bytes((double)node->memory_bytes).text);
    if (node->gpus == 0 && other->gpus > 0)
        string_append(&list, " and ", "no GPU");
    else if (node->gpus != other->gpus || !same_string(node->gpu, other->gpu))
        string_append(&list, " and ", "%s (%s)", format_count(node->gpus, "GPU").text, node->gpu);
    if (both_have_gpus && !same_string(node->driver, other->driver))
        string_append(&list, " and ", "driver %s", node->driver);
    if (!same_string(node->blas_kernel, other->blas_kernel))
        string_append(&list, " and ", "the BLAS kernel %s",
                      *node->blas_kernel ? node->blas_kernel : "of another library");
    return list;
}

String describe_difference(const NodeHardware *node, const NodeHardware *usual, int usual_count) {
    return string_printf("it has %.280s, where %s %s %.280s", list_differences(node, usual).text,
                         format_count(usual_count, "node").text, usual_count == 1 ? "has" : "have",
                         list_differences(usual, node).text);
}

void add_finding(Findings *findings, Arena *arena, NodeVerdict verdict, const char *format, ...) {
    String reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    APPEND(arena, findings->reasons[verdict], arena_text(arena, reason.text));
}

NodeVerdict verdict_from(const Findings *findings) {
    NodeVerdict verdict = 0;
    while (verdict < NODE_SOUND && findings->reasons[verdict].count == 0)
        verdict++;
    return verdict;
}

Texts all_reasons(const Findings *findings, Arena *arena) {
    Texts all = {.exists = true};
    for (NodeVerdict verdict = 0; verdict < NODE_SOUND; verdict++)
        FOR_EACH(reason, findings->reasons[verdict])
            APPEND(arena, all, *reason);
    return all;
}

void judge_comparison(Findings *findings, Arena *arena, Comparison comparison, double tolerance) {
    const double shortfall = 1 - comparison.share;
    findings->is_suspect |= shortfall > tolerance - CLOSE_TO_TOLERANCE * comparison.error;
    if (!(shortfall > tolerance))
        return;
    const char *doubt = !comparison.is_confirmed                       ? ", but was not run again"
                        : shortfall <= BEYOND_NOISE * comparison.error ? ", which may be noise"
                                                                       : "";
    add_finding(findings, arena, *doubt ? NODE_NOT_JUDGED : NODE_SLOW, "%s ran at %.1f%% of %s%s",
                comparison.subject, 100 * comparison.share, comparison.yardstick, doubt);
}
