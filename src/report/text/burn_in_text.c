// A burn-in's verdict in words.
#include "base/text.h"
#include "record/saved.h"
#include "report.h"

enum { MOST_NODES_LISTED = 16 };

String burn_in_evidence(const json_t *node) {
    const int64_t faults = json_integer_value(json_object_get(node, "faults"));
    const bool has_peers = json_is_number(json_object_get(node, "against_peers")),
               has_start = json_is_number(json_object_get(node, "against_start"));
    String facts = {0};
    string_append(&facts, "", "%lld fault%s", (long long)faults, plural(faults));
    if (has_peers)
        string_append(&facts, ", ", "%.0f%% of its peers' rate",
                      100 * saved_number(node, "against_peers"));
    if (has_start)
        string_append(&facts, ", ", "%.0f%% of its first runs' rate",
                      100 * saved_number(node, "against_start"));
    if (!has_peers && !has_start && saved_text_is(node, "verdict", "sound"))
        string_append(&facts, "; ", "its rate was not compared");
    size_t index;
    const json_t *reason;
    json_array_foreach(json_object_get(node, "reasons"), index, reason) {
        string_append(&facts, "; ", "%s", json_string_value(reason));
    }
    return facts;
}

void print_burn_in(FILE *stream, const json_t *verdict) {
    const json_t *nodes = json_object_get(verdict, "nodes"), *node;
    size_t index, unlisted_sound = 0, unjudged = 0;
    say(stream, "Burn-in, after %.0f tests, of which %.0f ended in a wrong answer:",
        saved_number(verdict, "tests"), saved_number(verdict, "wrong_answers"));
    json_array_foreach(nodes, index, node) {
        if (saved_text_is(node, "verdict", "sound") && json_array_size(nodes) > MOST_NODES_LISTED)
            unlisted_sound++;
        else if (!saved_text_is(node, "verdict", "not judged") || unjudged++ < MOST_NODES_LISTED)
            say(stream, "  %s is %s: %s", saved_text(node, "host"), saved_text(node, "verdict"),
                burn_in_evidence(node).text);
    }
    if (unjudged > MOST_NODES_LISTED)
        say(stream, "  %zu more nodes are not judged", unjudged - MOST_NODES_LISTED);
    if (unlisted_sound > 0)
        say(stream, "  %zu nodes are sound", unlisted_sound);
    if (saved_number(verdict, "changed_answers") > 0)
        say(stream, "  The fingerprint changed in %.0f tests, which names no node.",
            saved_number(verdict, "changed_answers"));
    else if (json_is_number(json_object_get(verdict, "changed_answers")))
        say(stream, "  No fingerprint changed.");
}
