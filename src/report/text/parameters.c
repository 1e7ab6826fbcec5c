#include "parameters.h"

static void begin_item(FILE *stream, const char *label, int index) {
    if (index == 0)
        fprintf(stream, "\n%-7s:", label);
    else if (index % 8 == 0)
        fputs("\n        ", stream);
}

static void print_sizes(FILE *stream, const char *label, const HplValues *list, int64_t chosen) {
    for (int i = 0; i < list->count; i++) {
        begin_item(stream, label, i);
        fprintf(stream, "%8lld ",
                (long long)(list->values[i] == AUTOMATIC ? chosen : list->values[i]));
    }
}

static void print_variants(FILE *stream, const HplParameters *parameters) {
    static const char *const facts[] = {"Left", "Crout", "Right"};
    static const char *const rings[] = {"1ring", "1ringM", "2ring", "2ringM", "Blong", "BlongM"};
    const struct {
        const char *label;
        const HplValues *list;
        const char *const *names;
    } variants[] = {
        {"PFACT", &parameters->pfact, facts}, {"NBMIN", &parameters->nbmin, NULL},
        {"NDIV", &parameters->ndiv, NULL},    {"RFACT", &parameters->rfact, facts},
        {"BCAST", &parameters->bcast, rings}, {"DEPTH", &parameters->depth, NULL},
    };
    for (int v = 0; v < COUNT_OF(variants); v++)
        for (int i = 0; i < (parameters->first_variant_only ? 1 : variants[v].list->count); i++) {
            const int64_t value = variants[v].list->values[i];
            begin_item(stream, variants[v].label, i);
            if (variants[v].names)
                fprintf(stream, "%8s ", variants[v].names[value]);
            else
                fprintf(stream, "%8lld ", (long long)value);
        }
}

// A value out of range stands for what netlib takes in its place.
static void print_last_fields(FILE *stream, const long fields[LAST_FIELDS]) {
    if (fields[FIELD_SWAP] == 2)
        fprintf(stream, "\nSWAP   : Mix (threshold = %lld)",
                (long long)larger(fields[FIELD_SWAP_THRESHOLD], 0));
    else
        fprintf(stream, "\nSWAP   : %s",
                fields[FIELD_SWAP] == 0 ? "Binary-exchange" : "Spread-roll (long)");
    fprintf(stream, "\nL1     : %stransposed form", fields[FIELD_L1] == 1 ? "no-" : "");
    fprintf(stream, "\nU      : %stransposed form", fields[FIELD_U] == 1 ? "no-" : "");
    fprintf(stream, "\nEQUIL  : %s", fields[FIELD_EQUIL] == 0 ? "no" : "yes");
    fprintf(stream, "\nALIGN  : %ld double precision words",
            fields[FIELD_ALIGN] > 0 ? fields[FIELD_ALIGN] : 4);
}

void print_parameters(FILE *stream, const HplParameters *parameters, const TestCase *first) {
    fputs("\nThe following parameter values will be used:\n", stream);
    print_sizes(stream, "N", &parameters->n, first->n);
    print_sizes(stream, "NB", &parameters->nb, first->nb);
    fprintf(stream, "\nPMAP   : %s-major process mapping",
            parameters->column_major ? "Column" : "Row");
    print_sizes(stream, "P", &parameters->p, first->p);
    print_sizes(stream, "Q", &parameters->q, first->q);
    print_variants(stream, parameters);
    print_last_fields(stream, parameters->last_fields);
    fputs("\n\n", stream);
}
