// A survey in text, from made-up records that were never written to a file.
#include "report/text/report.h"

#include <math.h>
#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

enum { SCREEN_LINES = 40, SCREEN_COLUMNS = 100 };

typedef struct {
    Record record;
    char *text;
} Invention;

static int invent(void **state) {
    Invention *self = *state = new_array(1, sizeof *self);
    self->record.survey = (RecordedSurvey){.exists = true,
                                           .start = "",
                                           .finished = true,
                                           .n = 9000,
                                           .passes = 5,
                                           .precision = "fp64",
                                           .tolerance = 0.05,
                                           .baseline = "",
                                           .median_gflops = 200,
                                           .noise = 0.012,
                                           .median_link_gbs = NAN};
    return 0;
}

static int forget(void **state) {
    Invention *self = *state;
    arena_free(&self->record.memory);
    free(self->text);
    free(self);
    return 0;
}

// A NaN for `share` gives a node of which nothing is known.
static SurveyNode *add_node(Invention *self, const char *host, const char *verdict, double share) {
    Arena *arena = &self->record.memory;
    SurveyNodes *nodes = &self->record.survey.nodes;
    SurveyNode node = {arena_text(arena, host), verdict, "", .gflops = 200 * share,
                       .against_peers = share};
    node.noise = node.against_baseline = node.against_start = node.link_gbs = NAN;
    if (!isnan(share))
        node.hardware = (NodeHardware){true,       "Invented CPU", "",
                                       "",         "Zen",          .ranks = 1,
                                       .cores = 8, .threads = 8,   .memory_bytes = 1 << 30};
    APPEND(arena, *nodes, node);
    return &nodes->items[nodes->count - 1];
}

static void add_nodes(Invention *self, int count, const char *verdict) {
    for (int i = 0; i < count; i++)
        add_node(self, string_printf("n%d", self->record.survey.nodes.count).text, verdict, 1);
}

static const char *printed(Invention *self) {
    size_t bytes;
    FILE *stream = open_memstream(&self->text, &bytes);
    print_survey(stream, &self->record);
    fclose(stream);
    return self->text;
}

// Each part must come after the one before. The list ends with NULL.
static void check_parts(const char *text, const char *const *parts) {
    for (const char *rest = text; rest && *parts; parts++) {
        rest = strstr(rest, *parts);
        if (!rest)
            fail_msg("'%s' is missing or out of order in:\n%s", *parts, text);
    }
}

#define CHECK_PARTS(text, ...) check_parts(text, (const char *const[]){__VA_ARGS__, NULL})

static void check_fits_a_screen(const char *text) {
    int lines = 0, column = 0;
    for (; *text; text++) {
        lines += *text == '\n';
        column = *text == '\n' ? 0 : column + !continues_character(*text);
        assert_in_range(column, 0, SCREEN_COLUMNS);
    }
    assert_in_range(lines, SCREEN_LINES / 2, SCREEN_LINES);
}

static void a_few_nodes_are_all_listed_worst_first(void **state) {
    Invention *self = *state;
    Arena *arena = &self->record.memory;
    add_node(self, "good", "sound", 1);
    add_node(self, "poor", "slow", 0.9);
    SurveyNode *worse = add_node(self, "worse", "slow", 0.7);
    APPEND(arena, worse->reasons, "it is 30% slow");
    APPEND(arena, worse->causes, "it is hot");
    add_node(self, "odd", "of a later release", 1);
    add_node(self, "silent", "hung", NAN);
    APPEND(arena, self->record.survey.notes, "A note.");
    self->record.survey.min_gflops = 150;
    assert_string_equal(
        printed(self),
        "Survey of 5 nodes: N = 9000 in fp64, 5 passes\n"
        "  Usual node: 1 rank, 8 threads of Invented CPU, 1.0 GiB, BLAS kernel Zen\n"
        "  Rates:      median 200.0 GF/s, from 140.0 GF/s to 200.0 GF/s; noise 1.2% in a pass\n"
        "  Limits:     tolerance 5%, at least 150.0 GF/s\n"
        "  Links:      none was measured\n"
        "\n"
        "node    verdict         GF/s  of peers\n"
        "silent  hung               -         -\n"
        "worse   slow           140.0     70.0%\n"
        "    it is 30% slow\n"
        "    possible cause: it is hot\n"
        "poor    slow           180.0     90.0%\n"
        "odd     not judged     200.0    100.0%\n"
        "good    sound          200.0    100.0%\n"
        "\n"
        "Note: A note.\n"
        "Verdicts: 1 hung, 2 slow, 1 not judged, 1 sound.\n");
}

static void many_nodes_of_one_verdict_do_not_hide_another(void **state) {
    Invention *self = *state;
    add_nodes(self, 7000, "sound");
    add_nodes(self, 2998, "different");
    add_node(self, "poor", "slow", 0.9);
    add_node(self, "cut", "slow link", 1);
    const char *text = printed(self);
    check_fits_a_screen(text);
    CHECK_PARTS(text, "\nn7000 ", "\nn7027 ", "\npoor ", "\ncut ",
                "\nNot listed: 2970 different, 7000 sound.\n",
                "\nVerdicts: 2998 different, 1 slow, 1 slow link, 7000 sound.\n");
}

static void long_texts_fit_the_screen_too(void **state) {
    Invention *self = *state;
    Arena *arena = &self->record.memory;
    RecordedSurvey *survey = &self->record.survey;
    String words = {""}, letters = {""};
    for (int i = 0; i < 50; i++) {
        string_append(&words, " ", "thé word");
        string_append(&letters, "", "éééé");
    }
    self->record.simulated = true;
    survey->baseline = letters.text;
    for (int i = 0; i < 100; i++) {
        SurveyNode *node = add_node(self, letters.text, i % 2 ? "slow" : "wrong", 0.5);
        node->against_baseline = node->against_start = node->link_gbs = 1;
        for (int j = 0; j < 9; j++)
            APPEND(arena, node->reasons, i % 2 ? words.text : letters.text);
        APPEND(arena, survey->notes, words.text);
    }
    const char *text = printed(self);
    check_fits_a_screen(text);
    CHECK_PARTS(text, "é…é", " wrong ", "and 8 more, which the record has", " slow ",
                "The record has 99 more notes.");
}

static void simulated_rates_are_labelled(void **state) {
    Invention *self = *state;
    self->record.simulated = true;
    add_nodes(self, 2, "sound");
    CHECK_PARTS(printed(self), "median 200.0 GF/s (simulated)", "to 200.0 GF/s (simulated)",
                "A GPU was simulated", "GF/s (simulated)  of peers");
}

static void a_survey_may_end_before_any_figure(void **state) {
    Invention *self = *state;
    RecordedSurvey *survey = &self->record.survey;
    survey->finished = false;
    survey->median_gflops = survey->noise = NAN;
    add_node(self, "silent", "hung", NAN);
    const char *text = printed(self);
    CHECK_PARTS(text, "no node has one", "did not run to the end", "\nsilent  hung",
                "\nVerdicts: 1 hung.\n");
    assert_null(strstr(text, "nan"));
}

#define INVENTED_TEST(test) cmocka_unit_test_setup_teardown(test, invent, forget)

int main(void) {
    const struct CMUnitTest tests[] = {
        INVENTED_TEST(a_few_nodes_are_all_listed_worst_first),
        INVENTED_TEST(many_nodes_of_one_verdict_do_not_hide_another),
        INVENTED_TEST(long_texts_fit_the_screen_too),
        INVENTED_TEST(simulated_rates_are_labelled),
        INVENTED_TEST(a_survey_may_end_before_any_figure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
