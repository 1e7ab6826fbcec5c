// The lists of good and bad hosts, for a launcher or for Slurm.
#include "parts.h"

#include <ctype.h>

enum { LONGEST_HOST = 255, MOST_WARNINGS = 5, LONGEST_SHOWN = 64 };

static const char *launch_name(const SurveyNode *node) {
    return *node->slurm_name ? node->slurm_name : node->host;
}

// Slurm wants a letter or a digit first. It gives a meaning to # , * [ ], MPICH to : and spaces,
// and Open MPI to @ = / ^.
static bool is_plain_name(const char *name) {
    if (!isalnum((unsigned char)*name) || strlen(name) > LONGEST_HOST)
        return false;
    while (isalnum((unsigned char)*name) || (*name && strchr("._-", *name)))
        name++;
    return !*name;
}

// Nodes that share a name get one line, by the worst of their verdicts.
static json_t *verdicts_by_name(SurveyNodes nodes) {
    json_t *verdicts = or_exit(json_object());
    FOR_EACH(node, nodes) {
        const json_t *known = json_object_get(verdicts, launch_name(node));
        if (!known || verdict_of(node) < json_integer_value(known))
            json_object_set_new_nocheck(verdicts, launch_name(node),
                                        json_integer(verdict_of(node)));
    }
    return verdicts;
}

void write_hosts(FILE *stream, SurveyNodes nodes, HostList list) {
    const char *option = list == GOOD_HOSTS ? "--good-hosts" : "--bad-hosts", *name;
    json_t *verdicts = verdicts_by_name(nodes), *value;
    int left_out = 0;
    json_object_foreach(verdicts, name, value) {
        const NodeVerdict verdict = (NodeVerdict)json_integer_value(value);
        if (list == GOOD_HOSTS ? verdict != NODE_SOUND : !is_at_fault(verdict))
            continue;
        if (is_plain_name(name))
            fprintf(stream, "%s\n", name);
        else if (left_out++ < MOST_WARNINGS)
            say(stderr, "hetlin: warning: %s leaves out '%s', which a launcher would misread",
                option, shorten_text(name, LONGEST_SHOWN).text);
    }
    if (left_out > MOST_WARNINGS)
        say(stderr, "hetlin: warning: %s leaves out %s", option,
            format_count(left_out - MOST_WARNINGS, "more such name").text);
    json_decref(verdicts);
}
