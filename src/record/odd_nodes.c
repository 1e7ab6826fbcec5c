// Nodes whose hardware is unlike the rest of their job.
#include "burn_in.h"

// Several nodes may lack the same thing. They are taken for a kind of their own unless the usual
// nodes with their CPU are more than this many times as many.
enum { MOST_OUTNUMBERED = 2 };

void node_add_rank(NodeHardware *node, const RankProfile *profile) {
    if (node->ranks++ == 0)
        node->first = profile;
    if (!profile->has_gpu)
        return;
    if (!node->first_with_gpu)
        node->first_with_gpu = profile;
    node->has_unlike_gpus |= strcmp(profile->gpu.model, node->first_with_gpu->gpu.model) != 0;
    node->gpus += 1.0 / (double)larger(profile->gpu_sharers, 1);
}

// Nodes are alike if this text is.
static String describe(const NodeHardware *node) {
    String kind =
        string_printf("%d rank%s, %d thread%s of %s and ", node->ranks, plural(node->ranks),
                      node->threads, plural(node->threads), node->first->cpu_model);
    if (node->has_unlike_gpus)
        string_append(&kind, "", "%.3g GPUs of several models", node->gpus);
    else if (node->first_with_gpu)
        string_append(&kind, "", "%.3g x %s", node->gpus, node->first_with_gpu->gpu.model);
    else
        string_append(&kind, "", "no GPU");
    return kind;
}

static bool has_less(const NodeHardware *node, const NodeHardware *other) {
    return node->threads < other->threads || lround(node->gpus) < lround(other->gpus);
}

// For each node, how many are like it, itself included. The caller frees them.
static int *count_kinds(const NodeHardware *nodes, int count) {
    json_t *firsts = json_object();
    int *first_alike = new_array(count, sizeof(int)), *alike = new_array(count, sizeof(int));
    for (int i = 0; i < count; i++) {
        const String kind = describe(&nodes[i]);
        if (!json_object_get(firsts, kind.text))
            json_object_set_new_nocheck(firsts, kind.text, json_integer(i));
        first_alike[i] = (int)number_at(firsts, kind.text);
        alike[first_alike[i]]++;
    }
    for (int i = 0; i < count; i++)
        alike[i] = alike[first_alike[i]];
    json_decref(firsts);
    free(first_alike);
    return alike;
}

String *find_odd_nodes(const NodeHardware *nodes, int count) {
    String *differences = new_array(count, sizeof *differences);
    int *alike = count_kinds(nodes, count);
    json_t *commonest = json_object(); // for each CPU, a node of its commonest kind
    for (int i = 0; i < count; i++) {
        const json_t *known = json_object_get(commonest, nodes[i].first->cpu_model);
        if (!known || alike[i] > alike[json_integer_value(known)])
            json_object_set_new_nocheck(commonest, nodes[i].first->cpu_model, json_integer(i));
    }
    for (int i = 0; i < count && count > 1; i++) {
        const int usual = (int)number_at(commonest, nodes[i].first->cpu_model);
        const bool lacks =
            alike[usual] > MOST_OUTNUMBERED * alike[i] && has_less(&nodes[i], &nodes[usual]);
        if (nodes[i].threads == 0 || (alike[i] > 1 && !lacks))
            continue;
        string_append(&differences[i], "", "it differs, with %s", describe(&nodes[i]).text);
        if (alike[usual] > 1)
            string_append(&differences[i], ", ", "where %d nodes have %s", alike[usual],
                          describe(&nodes[usual]).text);
        else
            string_append(&differences[i], ", ", "from every other node");
    }
    json_decref(commonest);
    free(alike);
    return differences;
}
