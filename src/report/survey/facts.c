// A survey as a whole, in a few lines.
#include "overview.h"
#include "record/verdicts.h"

#include <math.h>

enum { LONGEST_MODEL = 48, LONGEST_VERSION = 20, LONGEST_PATH = 60 };

Numbers sorted_rates(SurveyNodes nodes, Arena *arena) {
    Numbers rates = {.items = arena_array(arena, nodes.count, sizeof(double))};
    FOR_EACH(node, nodes)
        if (is_rated(node))
            rates.items[rates.count++] = node->gflops;
    qsort(rates.items, rates.count, sizeof(double), ascending);
    return rates;
}

double quantile(Numbers sorted, double share) {
    const double place = share * (sorted.count - 1);
    const double below = sorted.items[(int)place], above = sorted.items[(int)ceil(place)];
    return below + (place - floor(place)) * (above - below);
}

const char *survey_label(const Record *record) {
    return record->simulated ? " (simulated)" : "";
}

RateUnit survey_unit(const Record *record) {
    return rate_unit(fmax(record->survey.median_gflops, 0));
}

String format_node_rate(const Record *record, double gflops) {
    return string_printf("%s%s", format_rate(gflops).text, survey_label(record));
}

String format_link_rate(double gbs) {
    return string_printf("%s GB/s", format_number(gbs).text);
}

Texts survey_cautions(const Record *record, Arena *arena) {
    Texts cautions = {0};
    if (record->simulated)
        APPEND(arena, cautions,
               "A GPU was simulated, so no rate of this survey says anything of any hardware.");
    if (!record->survey.finished)
        APPEND(arena, cautions, "The survey did not run to the end.");
    return cautions;
}

String format_survey_problem(const RecordedSurvey *survey) {
    String text = string_printf("N = %lld", (long long)survey->n);
    if (*survey->precision)
        string_append(&text, " in ", "%s", shorten_text(survey->precision, LONGEST_VERSION).text);
    string_append(&text, ", ", "%lld pass%s", (long long)survey->passes,
                  survey->passes == 1 ? "" : "es");
    return text;
}

// That of the most nodes. Those that are judged different count only if all are. NULL if no node's
// is known.
static const NodeHardware *usual_hardware(SurveyNodes nodes, Arena *arena) {
    NodeHardware *all = arena_array(arena, nodes.count, sizeof *all);
    for (int i = 0; i < nodes.count; i++)
        all[i] = nodes.items[i].hardware;
    NodeKind *kinds = sort_into_kinds(all, nodes.count);
    const NodeHardware *usual = NULL;
    for (int any = 0; any < 2 && !usual; any++)
        for (int i = 0, most = 0; i < nodes.count; i++)
            if (kinds[i].count > most && (any || verdict_of(&nodes.items[i]) != NODE_DIFFERENT)) {
                most = kinds[i].count;
                usual = &all[i];
            }
    free(kinds);
    return usual;
}

static String describe_hardware(const NodeHardware *hardware) {
    String text = string_printf("%s, %s", format_count(hardware->ranks, "rank").text,
                                format_count(hardware->threads, "thread").text);
    if (hardware->cores > 0 && hardware->cores != hardware->threads)
        string_append(&text, " on ", "%s", format_count(hardware->cores, "core").text);
    if (*hardware->cpu)
        string_append(&text, " of ", "%s", shorten_text(hardware->cpu, LONGEST_MODEL).text);
    if (hardware->memory_bytes > 0)
        string_append(&text, ", ", "%s", format_bytes((double)hardware->memory_bytes).text);
    if (hardware->gpus > 0)
        string_append(&text, ", ", "%lld x %s", (long long)hardware->gpus,
                      *hardware->gpu ? shorten_text(hardware->gpu, LONGEST_MODEL).text : "GPU");
    if (*hardware->driver)
        string_append(&text, ", ", "driver %s",
                      shorten_text(hardware->driver, LONGEST_VERSION).text);
    if (*hardware->blas_kernel)
        string_append(&text, ", ", "BLAS kernel %s",
                      shorten_text(hardware->blas_kernel, LONGEST_VERSION).text);
    return text;
}

static String describe_rates(const Record *record, Arena *arena) {
    const RecordedSurvey *survey = &record->survey;
    const Numbers rates = sorted_rates(survey->nodes, arena);
    if (rates.count == 0)
        return (String){"no node has one"};
    String text = {""};
    if (survey->median_gflops > 0)
        string_append(&text, "", "median %s", format_node_rate(record, survey->median_gflops).text);
    if (rates.count > 1 || !*text.text)
        string_append(&text, ", ", "from %s to %s", format_rate(quantile(rates, 0)).text,
                      format_node_rate(record, quantile(rates, 1)).text);
    if (survey->noise >= 0)
        string_append(&text, "; ", "noise %.1f%% in a pass", 100 * survey->noise);
    return text;
}

static String describe_limits(const Record *record) {
    const RecordedSurvey *survey = &record->survey;
    String text = string_printf("tolerance %g%%", 100 * survey->tolerance);
    if (survey->min_gflops > 0)
        string_append(&text, ", ", "at least %s", format_rate(survey->min_gflops).text);
    if (*survey->baseline)
        string_append(&text, ", ", "baseline %s",
                      shorten_text(survey->baseline, LONGEST_PATH).text);
    return text;
}

static String describe_links(const RecordedSurvey *survey) {
    if (survey->links.count == 0)
        return (String){"none was measured"};
    int slow = 0;
    FOR_EACH(link, survey->links)
        slow += link->slow;
    String text = {""};
    if (survey->median_link_gbs >= 0)
        string_append(&text, "", "median %s", format_link_rate(survey->median_link_gbs).text);
    string_append(&text, "; ", "%s measured, %s slow",
                  format_count(survey->links.count, "pair").text,
                  slow ? string_printf("%d", slow).text : "none");
    return text;
}

SurveyFacts survey_facts(const Record *record, Arena *arena) {
    const NodeHardware *usual = usual_hardware(record->survey.nodes, arena);
    SurveyFacts facts = {0};
    if (usual)
        APPEND(arena, facts, (SurveyFact){"Usual node", describe_hardware(usual)});
    APPEND(arena, facts, (SurveyFact){"Rates", describe_rates(record, arena)});
    APPEND(arena, facts, (SurveyFact){"Limits", describe_limits(record)});
    APPEND(arena, facts, (SurveyFact){"Links", describe_links(&record->survey)});
    return facts;
}
