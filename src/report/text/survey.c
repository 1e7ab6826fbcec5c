// A survey in text. It fits one screen, however many nodes there are.
#include "report.h"
#include "report/survey/overview.h"

#include <limits.h>

enum { SCREEN_LINES = 40, SCREEN_COLUMNS = 100 };
// So few nodes are all listed, even if that takes more than a screen.
enum { FEW_NODES = 16 };
enum { MOST_NOTE_LINES = 8, MOST_NODE_LINES = 24, MOST_NODE_LINES_OF_MANY = 4 };

// The bytes that go on a line of so many letters, which ends at a space if it can.
static int line_bytes(const char *text, int letters) {
    int bytes = 0, at_space = 0;
    for (; text[bytes] && bytes < 4 * SCREEN_COLUMNS; bytes++) {
        if (text[bytes] == ' ')
            at_space = bytes;
        if (!continues_character(text[bytes]) && letters-- == 0)
            break;
    }
    return text[bytes] && at_space > 0 ? at_space : bytes;
}

// Lines that go to the stream, or are only counted if that is NULL.
typedef struct {
    FILE *stream;
    int count, most;
} Lines;

// Wraps the text, with `lead` before its first line and as many spaces before the others. Returns
// whether there was room for all of it.
static bool add_wrapped(Lines *lines, const char *lead, const char *text) {
    const int indent = (int)strlen(lead);
    for (; *text && lines->count < lines->most; lead = "") {
        const int bytes = line_bytes(text, SCREEN_COLUMNS - indent);
        if (lines->stream)
            say(lines->stream, "%-*s%.*s", indent, lead, bytes, text);
        lines->count++;
        text += bytes + strspn(text + bytes, " ");
    }
    return !*text;
}

// Returns how many of the texts found no room, or not enough.
static int add_each(Lines *lines, const char *lead, Texts texts) {
    int left_out = 0;
    FOR_EACH(text, texts)
        left_out += !add_wrapped(lines, lead, *text);
    return left_out;
}

// These two take at most `most` lines, and return how many. They print unless `stream` is NULL.
static int print_evidence(FILE *stream, const SurveyNode *node, int most) {
    Lines lines = {stream, .most = most - 1};
    int left_out = add_each(&lines, "    ", node->reasons);
    left_out += add_each(&lines, string_printf("    %s", cause_label(node)).text, node->causes);
    if (left_out > 0 && stream)
        say(stream, "    and %d more, which the record has", left_out);
    return lines.count + (left_out > 0);
}

static int print_notes(FILE *stream, Texts notes, int most) {
    Lines lines = {stream, .most = most - 1};
    const int left_out = add_each(&lines, "Note: ", notes);
    if (left_out > 0 && stream)
        say(stream, "The record has %s.", format_count(left_out, "more note").text);
    return lines.count + (left_out > 0);
}

// Returns the number of lines.
static int print_head(FILE *stream, const Record *record, Arena *arena) {
    const RecordedSurvey *survey = &record->survey;
    Lines lines = {stream, .most = INT_MAX};
    String title = string_printf("Survey of %s: %s", format_count(survey->nodes.count, "node").text,
                                 format_survey_problem(survey).text);
    if (*survey->start)
        string_append(&title, ", ", "started %.20s", survey->start);
    add_wrapped(&lines, "", title.text);
    const SurveyFacts facts = survey_facts(record, arena);
    FOR_EACH(fact, facts)
        add_wrapped(&lines, string_printf("  %-12s", string_printf("%s:", fact->name).text).text,
                    fact->text.text);
    add_each(&lines, "", survey_cautions(record, arena));
    return lines.count;
}

// All that follows the host; the titles, if `node` is NULL.
static String row_cells(NodeColumns columns, const SurveyNode *node) {
    enum { LEAST_WIDTH = 8 };
    String cells = string_printf("  %-10s", node ? verdict_name(verdict_of(node)) : "verdict");
    FOR_EACH(column, columns)
        string_append(&cells, "  ", "%*s",
                      (int)larger(count_letters(column->title.text), LEAST_WIDTH),
                      node ? node_cell(column, node).text : column->title.text);
    return cells;
}

static void print_table(FILE *stream, NodeColumns columns, NodeList nodes, int most_node_lines) {
    const String titles = row_cells(columns, NULL);
    int width = count_letters("node");
    FOR_EACH(node, nodes)
        width = (int)larger(width, count_letters((*node)->host));
    width = (int)smaller(width, SCREEN_COLUMNS - count_letters(titles.text));
    say(stream, "%-*s%s", width, "node", titles.text);
    FOR_EACH(node, nodes) {
        const String host = shorten_text((*node)->host, width);
        say(stream, "%s%*s%s", host.text, width - count_letters(host.text), "",
            row_cells(columns, *node).text);
        print_evidence(stream, *node, most_node_lines);
    }
}

static int node_height(const SurveyNode *node) {
    return 1 + print_evidence(NULL, node, MOST_NODE_LINES_OF_MANY);
}

void print_survey(FILE *stream, const Record *record) {
    enum { OTHER_LINES = 5 }; // two blank ones, the titles, those left out, and the verdicts
    const RecordedSurvey *survey = &record->survey;
    Arena arena = {0};
    const int room = SCREEN_LINES - OTHER_LINES - print_head(stream, record, &arena) -
                     print_notes(NULL, survey->notes, MOST_NOTE_LINES);
    const bool few = survey->nodes.count <= FEW_NODES;
    const NodeSelection table =
        select_nodes(survey->nodes, few ? INT_MAX : room, node_height, &arena);
    fputc('\n', stream);
    print_table(stream, find_node_columns(record, table.shown, &arena), table.shown,
                few ? MOST_NODE_LINES : MOST_NODE_LINES_OF_MANY);
    if (table.shown.count < survey->nodes.count)
        say(stream, "Not listed: %s.", format_verdicts(table.left_out).text);
    fputc('\n', stream);
    print_notes(stream, survey->notes, MOST_NOTE_LINES);
    const String verdicts = format_verdicts(count_node_verdicts(survey->nodes));
    say(stream, "Verdicts: %s.", *verdicts.text ? verdicts.text : "none");
    arena_free(&arena);
}
