// What changed from one survey to another, in a bounded number of lines.
#include "compare.h"
#include "report/survey/changes.h"

enum { MOST_LISTED = 8, LONGEST_HOST = 64, LONGEST_REASON = 100 };

static void print_problems(FILE *stream, const Record *before, const Record *after) {
    if (!rates_are_comparable(before, after))
        say(stream,
            "The surveys differ: %s%s -> %s%s. So each node's share of its peers' rate is "
            "compared, and not its rate.",
            format_survey_problem(&before->survey).text, survey_label(before),
            format_survey_problem(&after->survey).text, survey_label(after));
    if (!before->survey.finished)
        say(stream, "The survey of %s did not run to the end.", before->path);
    if (!after->survey.finished)
        say(stream, "The survey of %s did not run to the end.", after->path);
}

static String median_text(const Record *record) {
    const double median = record->survey.median_gflops;
    return median > 0 ? format_node_rate(record, median) : (String){"none"};
}

static void print_medians(FILE *stream, const Record *before, const Record *after) {
    const RecordedSurvey *old = &before->survey, *new = &after->survey;
    String text = string_printf("%s -> %s", median_text(before).text, median_text(after).text);
    if (rates_are_of_one_kind(before, after) && old->median_gflops > 0 && new->median_gflops > 0)
        string_append(&text, ", ", "%+.1f%%%s", 100 * (new->median_gflops / old->median_gflops - 1),
                      old->n == new->n ? "" : ", at another N");
    say(stream, "Median rate: %s.", text.text);
    if (old->median_link_gbs > 0 && new->median_link_gbs > 0)
        say(stream, "Median link: %s -> %s, %+.1f%%.", format_link_rate(old->median_link_gbs).text,
            format_link_rate(new->median_link_gbs).text,
            100 * (new->median_link_gbs / old->median_link_gbs - 1));
}

static void print_change(FILE *stream, const SurveyChanges *found, const NodeChange *change) {
    String text = describe_change(found, change);
    if ((change->kind == CHANGE_VERDICT || change->kind == CHANGE_CAME) &&
        change->after->reasons.count > 0)
        string_append(&text, ": ", "%s",
                      shorten_text(change->after->reasons.items[0], LONGEST_REASON).text);
    say(stream, "  %s: %s", shorten_text(changed_host(change), LONGEST_HOST).text, text.text);
}

// The list of answers comes first, and takes its changes from the lists of the other kinds.
enum { ANSWERS = -1 };

static bool is_listed_under(int list, const NodeChange *change) {
    return list == (changes_answer(change) ? ANSWERS : (int)change->kind);
}

// Returns how many nodes the list has.
static int print_list(FILE *stream, const SurveyChanges *found, int list) {
    static const char *const titles[] = {[CHANGE_VERDICT] = "Other verdicts",
                                         [CHANGE_RATE] = "Rates",
                                         [CHANGE_HARDWARE] = "Hardware",
                                         [CHANGE_LINK] = "Links",
                                         [CHANGE_CAME] = "Came",
                                         [CHANGE_WENT] = "Went"};
    const char *title = list == ANSWERS ? "Answers" : titles[list];
    int count = 0, listed = 0;
    FOR_EACH(change, found->changes)
        count += is_listed_under(list, change);
    if (count > 0)
        say(stream, "%s: %s%s", title, format_count(count, "node").text,
            list < CHANGE_CAME ? " changed" : "");
    else if (list < CHANGE_CAME)
        say(stream, "%s: %s.", title,
            found->compared[list == ANSWERS ? CHANGE_VERDICT : list] > 0 ? "no change"
                                                                         : "nothing to compare");
    FOR_EACH(change, found->changes)
        if (is_listed_under(list, change) && listed++ < MOST_LISTED)
            print_change(stream, found, change);
    if (count > MOST_LISTED)
        say(stream, "  and %d more", count - MOST_LISTED);
    return count;
}

ExitStatus compare_surveys(FILE *stream, const Record records[SIDES], Error *why) {
    const Record *before = &records[0], *after = &records[1];
    if (!before->survey.exists || !after->survey.exists) {
        fail(why, "%.280s is a survey and %.280s is not, so they cannot be compared",
             (before->survey.exists ? before : after)->path,
             (before->survey.exists ? after : before)->path);
        return EXIT_BAD_INPUT;
    }
    Arena arena = {0};
    const SurveyChanges found = find_survey_changes(before, after, &arena);
    say(stream, "%s -> %s", before->path, after->path);
    print_problems(stream, before, after);
    say(stream, "Nodes: %s -> %s.%s",
        format_verdicts(count_node_verdicts(before->survey.nodes)).text,
        format_verdicts(count_node_verdicts(after->survey.nodes)).text,
        found.compared[CHANGE_VERDICT] > 0 ? "" : " None is in both surveys.");
    print_medians(stream, before, after);
    const int changed_answers = print_list(stream, &found, ANSWERS);
    for (int list = 0; list < CHANGE_KIND_COUNT; list++)
        print_list(stream, &found, list);
    print_changes(stream, (Side[SIDES]){{.record = before}, {.record = after}});
    arena_free(&arena);
    return changed_answers > 0 ? EXIT_WRONG_ANSWER : EXIT_PASSED;
}
