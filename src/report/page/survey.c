// The latest survey's headline, and its tables of verdicts and of slow links.
#include "sections.h"

#include <math.h>

enum { MOST_NODES = 20, MOST_LINKS = 10, MOST_TEXTS = 8, MOST_PARTS = 16 };
enum { LONGEST_NAME = 48 };

static void write_outcome(FILE *html, const Record *record, VerdictCounts counts) {
    const int nodes = record->survey.nodes.count, at_fault = count_at_fault(counts);
    const char *label = survey_label(record);
    if (at_fault > 0)
        html_element(html, "h1 class=fails", "Fail: %d of %s%s", at_fault,
                     format_count(nodes, "node").text, label);
    else if (!record->survey.finished)
        html_element(html, "h1", "Not finished%s", label);
    else if (counts.of[NODE_SOUND] == 0)
        html_element(html, "h1", "Not judged%s", label);
    else if (counts.of[NODE_SOUND] < nodes)
        html_element(html, "h1 class=passes", "Pass: %d of %d nodes%s", counts.of[NODE_SOUND],
                     nodes, label);
    else
        html_element(html, "h1 class=passes", "Pass: %s%s", format_count(nodes, "node").text,
                     label);
}

void write_survey_headline(Page *page) {
    FILE *html = page->html;
    const Record *record = latest_survey(page->collection);
    const RecordedSurvey *survey = &record->survey;
    const VerdictCounts counts = count_node_verdicts(survey->nodes);
    const int surveys = page->collection->surveys.count;
    write_outcome(html, record, counts);
    html_note(html, "%s, in which each node ran alone: %s%s%s. From %s.",
              surveys > 1 ? string_printf("The latest of %d surveys", surveys).text : "A survey",
              format_survey_problem(survey).text, *survey->start ? ", started " : "", survey->start,
              record->path);
    fputs("<dl class=tiles>\n", html);
    for (NodeVerdict verdict = 0; verdict < NODE_VERDICT_COUNT; verdict++)
        if (counts.of[verdict] > 0)
            html_tile(html, verdict_name(verdict), string_printf("%d", counts.of[verdict]));
    fputs("</dl>\n", html);
    const Texts cautions = survey_cautions(record, &page->memory);
    FOR_EACH(caution, cautions)
        html_caution(html, "%s", *caution);
    fputs("<dl class=facts>\n", html);
    const SurveyFacts facts = survey_facts(record, &page->memory);
    FOR_EACH(fact, facts)
        html_fact(html, fact->name, "%s", fact->text.text);
    fputs("</dl>\n", html);
    for (int i = 0; i < smaller(survey->notes.count, MOST_TEXTS); i++)
        html_element(html, "p class=advice", "%s", survey->notes.items[i]);
    html_count(html, "note", "The record has %s.", survey->notes.count - MOST_TEXTS, "more note");
}

static void write_texts(FILE *html, const char *lead, Texts texts) {
    for (int i = 0; i < smaller(texts.count, MOST_TEXTS); i++)
        html_element(html, "p", "%s%s", lead, texts.items[i]);
    if (texts.count > MOST_TEXTS)
        html_element(html, "p", "and %d more, which the record has", texts.count - MOST_TEXTS);
}

static bool is_low(const Record *record, const SurveyPart *part) {
    return part->against_peers < 1 - record->survey.tolerance;
}

// `unit` is that of the node's fastest part.
static void write_part(FILE *html, const Record *record, const SurveyPart *part, RateUnit unit) {
    String figures = {""};
    if (part->gflops >= 0)
        string_append(&figures, "", "%s %s%s", format_number(part->gflops / unit.gflops).text,
                      unit.name, survey_label(record));
    if (part->against_peers >= 0)
        string_append(&figures, ", ", "%.0f%%", 100 * part->against_peers);
    html_element(html, is_low(record, part) ? "span class=low" : "span", "%s: %s",
                 shorten_text(part->name, LONGEST_NAME).text,
                 *figures.text ? figures.text : "no rate");
}

// Those that are low, or those that are not.
static void write_some_parts(FILE *html, const Record *record, const SurveyNode *node, bool low) {
    double fastest = 0;
    FOR_EACH(part, node->parts)
        fastest = fmax(fastest, part->gflops);
    int count = 0;
    FOR_EACH(part, node->parts)
        if (is_low(record, part) == low && count++ < MOST_PARTS)
            write_part(html, record, part, rate_unit(fastest));
    if (count > MOST_PARTS)
        html_element(html, "span", "and %d more", count - MOST_PARTS);
}

// The parts that are not low are folded into one line.
static void write_parts(FILE *html, const Record *record, const SurveyNode *node) {
    write_some_parts(html, record, node, true);
    int others = 0;
    double least = NAN;
    FOR_EACH(part, node->parts)
        if (!is_low(record, part)) {
            others++;
            least = fmin(least, part->against_peers);
        }
    if (others == 0)
        return;
    String summary = format_count(others, others < node->parts.count ? "other part" : "part");
    if (least >= 0)
        string_append(&summary, ", ", "the slowest at %.0f%%", 100 * least);
    fputs("<details>", html);
    html_element(html, "summary class=note", "%s", summary.text);
    write_some_parts(html, record, node, false);
    fputs("</details>\n", html);
}

static void write_node(FILE *html, const Record *record, NodeColumns columns,
                       const SurveyNode *node) {
    const char *class = is_at_fault(verdict_of(node)) ? "failed" : "";
    const bool has_evidence = node->reasons.count || node->causes.count || node->parts.count;
    fprintf(html, "<tr class='%s %s'>", class, has_evidence ? "opens" : "");
    html_element(html, "td class=host", "%s", shorten_text(node->host, LONGEST_NAME).text);
    html_element(html, "td class=host", "%s", verdict_name(verdict_of(node)));
    FOR_EACH(column, columns)
        html_element(html, "td", "%s", node_cell(column, node).text);
    if (!has_evidence)
        return;
    fprintf(html, "<tr class='%s'><td class=words colspan=%d><div class=evidence>\n", class,
            2 + columns.count);
    write_texts(html, "", node->reasons);
    write_texts(html, cause_label(node), node->causes);
    write_parts(html, record, node);
    fputs("</div>\n", html);
}

static int one_row(const SurveyNode *node) {
    (void)node;
    return 1;
}

void write_verdicts(Page *page) {
    FILE *html = page->html;
    const Record *record = latest_survey(page->collection);
    const SurveyNodes nodes = record->survey.nodes;
    const NodeSelection table = select_nodes(nodes, MOST_NODES, one_row, &page->memory);
    const NodeColumns columns = find_node_columns(record, table.shown, &page->memory);
    html_open_table(html, "<th class=host>node<th class=host>verdict");
    FOR_EACH(column, columns)
        html_element(html, "th", "%s", column->title.text);
    bool has_parts = false;
    FOR_EACH(node, table.shown) {
        write_node(html, record, columns, *node);
        has_parts |= (*node)->parts.count > 0;
    }
    html_close_table(html);
    if (has_parts)
        html_note(html, "A part is a GPU or a socket. It has the rate of its multiplies, and its "
                        "share of the median of like parts. It is red if it is slower than the "
                        "tolerance allows.");
    if (table.shown.count < nodes.count)
        html_note(html, "These are the worst of each verdict. Not listed: %s. --csv lists all.",
                  format_verdicts(table.left_out).text);
}

static int slowest_first(const void *a, const void *b) {
    const SurveyLink *first = a, *second = b;
    const int order = compare_numbers(fmax(first->gbs, 0), fmax(second->gbs, 0));
    return order ? order : strverscmp(first->hosts.items[0], second->hosts.items[0]);
}

static bool is_hung(NodeList by_host, const char *host) {
    const SurveyNode *node = find_node(by_host, host);
    return node && verdict_of(node) == NODE_HUNG;
}

static String end_text(NodeList by_host, const char *host) {
    const SurveyNode *node = find_node(by_host, host);
    String text = shorten_text(host, LONGEST_NAME);
    if (node && is_at_fault(verdict_of(node)))
        string_append(&text, " ", "(%s)", verdict_name(verdict_of(node)));
    return text;
}

void write_slow_links(Page *page) {
    FILE *html = page->html;
    const RecordedSurvey *survey = &latest_survey(page->collection)->survey;
    const NodeList by_host = nodes_by_host(survey->nodes, &page->memory);
    LIST_OF(SurveyLink) slow = {0};
    int to_hung_nodes = 0;
    FOR_EACH(link, survey->links)
        if (link->slow &&
            (is_hung(by_host, link->hosts.items[0]) || is_hung(by_host, link->hosts.items[1])))
            to_hung_nodes++;
        else if (link->slow)
            APPEND(&page->memory, slow, *link);
    if (slow.count == 0)
        return;
    qsort(slow.items, slow.count, sizeof(SurveyLink), slowest_first);
    html_open_table(html, "<th class=words>between<th class=words>and<th>GB/s<th>latency");
    for (const SurveyLink *link = slow.items; link < slow.items + smaller(slow.count, MOST_LINKS);
         link++) {
        fputs("<tr>", html);
        FOR_EACH(host, link->hosts)
            html_element(html, "td class=words", "%s", end_text(by_host, *host).text);
        html_element(html, "td", "%s", link->gbs >= 0 ? format_number(link->gbs).text : "-");
        html_element(html, "td", "%s%s",
                     link->latency_us > 0 ? format_number(link->latency_us).text : "-",
                     link->latency_us > 0 ? " µs" : "");
    }
    html_close_table(html);
    if (slow.count > MOST_LINKS)
        html_note(html, "These are the slowest %d of %d.", MOST_LINKS, slow.count);
    html_count(html, "note", "Not listed: %s with a node that hung.", to_hung_nodes, "pair");
}
