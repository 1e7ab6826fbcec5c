// The figures in a table of nodes.
#include "overview.h"

#include <math.h>

static double figure_in(const NodeColumn *column, const SurveyNode *node) {
    return *(const double *)((const char *)node + column->offset) * column->scale;
}

NodeColumns find_node_columns(const Record *record, NodeList nodes, Arena *arena) {
    const RateUnit unit = survey_unit(record);
    const NodeColumn all[] = {
        {string_printf("%s%s", unit.name, survey_label(record)), offsetof(SurveyNode, gflops),
         1 / unit.gflops, false},
        {{"of peers"}, offsetof(SurveyNode, against_peers), 100, true},
        {{"of baseline"}, offsetof(SurveyNode, against_baseline), 100, true},
        {{"of start"}, offsetof(SurveyNode, against_start), 100, true},
        {{"link GB/s"}, offsetof(SurveyNode, link_gbs), 1, false},
    };
    NodeColumns columns = {0};
    for (int i = 0; i < COUNT_OF(all); i++) {
        bool is_used = false;
        FOR_EACH(node, nodes)
            is_used |= !isnan(figure_in(&all[i], *node));
        if (is_used)
            APPEND(arena, columns, all[i]);
    }
    return columns;
}

String node_cell(const NodeColumn *column, const SurveyNode *node) {
    const double figure = figure_in(column, node);
    return isnan(figure)       ? (String){"-"}
           : !column->is_share ? format_number(figure)
           : figure < 1e4      ? string_printf("%.1f%%", figure)
                               : string_printf("%.1e%%", figure);
}
