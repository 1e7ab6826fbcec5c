// --baseline: what an earlier survey found of these nodes.
#include "survey.h"

static bool can_serve(const Survey *self, const Record *record, Error *why) {
    const RecordedSurvey *earlier = &record->survey;
    const char *precision = format_name(self->test.precision);
    if (!earlier->exists)
        return fail(why, "is not a survey's record; hetlin survey --json FILE writes one");
    if (earlier->n <= 0 || earlier->n > MAX_ORDER)
        return fail(why, "is of a survey that solved nothing");
    if (!same_string(earlier->precision, precision))
        return fail(why, "is of a survey in %.20s, and this one is in %s", earlier->precision,
                    precision);
    return self->test.sizing.kind != SIZE_GIVEN || self->test.n == earlier->n ||
           fail(why, "has N = %lld, and a rate depends on N; leave out -n to take that one",
                (long long)earlier->n);
}

// By host, the index of each node. A name that several have gets -1.
static json_t *index_by_host(SurveyNodes nodes) {
    json_t *indices = json_object();
    for (int i = 0; i < nodes.count; i++) {
        const char *host = nodes.items[i].host;
        json_object_set_new(indices, host, json_integer(json_object_get(indices, host) ? -1 : i));
    }
    return indices;
}

// A node that was slow must not pass by being as slow as it was.
static EarlierRate earlier_rate(const RecordedSurvey *earlier, const SurveyNode *node) {
    const bool was_slow = verdict_named(node->verdict) == NODE_SLOW;
    const double own = node->n == earlier->n ? node->gflops : NAN;
    const double gflops = was_slow ? fmax(own, earlier->median_gflops) : own;
    return (EarlierRate){gflops > 0 ? gflops : 0, median_error(earlier->noise, node->passes),
                         node->hardware.memory_bytes};
}

static String name_some(json_t *hosts) {
    enum { MOST_NAMED = 4, LONGEST_NAME = 64 };
    String names = {""};
    const char *host;
    json_t *unused;
    int count = 0;
    json_object_foreach(hosts, host, unused)
        if (count++ < MOST_NAMED)
            string_append(&names, ", ", "%s", shorten_text(host, LONGEST_NAME).text);
    if (count > MOST_NAMED)
        string_append(&names, " ", "and %d more", count - MOST_NAMED);
    return names;
}

static bool take_rates(Survey *self, Record *record, Error *why) {
    const RecordedSurvey *earlier = &record->survey;
    json_t *indices = arena_hold(&record->memory, index_by_host(earlier->nodes));
    json_t *absent = arena_hold(&record->memory, json_copy(indices));
    int rated = 0;
    for (int i = 0; i < self->node_count; i++) {
        const char *host = recorded_text(&record->memory, node_host(self, i));
        const int index = json_object_get(indices, host) ? (int)number_at(indices, host) : -1;
        json_object_del(absent, host);
        if (index >= 0)
            self->earlier_rates[i] = earlier_rate(earlier, &earlier->nodes.items[index]);
        rated += self->earlier_rates[i].gflops > 0;
    }
    const bool has_links = earlier->nodes.count > 1 && earlier->median_link_gbs > 0;
    self->baseline = (Baseline){.exists = true,
                                .simulated = record->simulated,
                                .finished = earlier->finished,
                                .n = earlier->n,
                                .link_rate = has_links ? 1e9 * earlier->median_link_gbs : 0,
                                .absent_nodes = (int)json_object_size(absent),
                                .absent_names = name_some(absent)};
    return rated > 0 ||
           fail(why, "has a rate for none of this job's hosts, such as %s", node_host(self, 0));
}

bool survey_read_baseline(Survey *self, const char *path, Error *why) {
    Record record;
    Error cause;
    const bool read = record_read(path, &record, why) &&
                      ((can_serve(self, &record, &cause) && take_rates(self, &record, &cause)) ||
                       fail(why, "the baseline %s %.400s", path_excerpt(path).text, cause.text));
    record_free(&record);
    return read;
}
