// Writes a request as an HPL.dat.
#include "input.h"

#include "text.h"

#include <math.h>

static void write_field(FILE *stream, long long value, const char *label) {
    fprintf(stream, "%-12lld %s\n", value, label);
}

static void write_list(FILE *stream, const IntegerList *list, const char *name, const char *note) {
    fprintf(stream, "%-12d number of %s\n", 1, name);
    fprintf(stream, "%-12lld %s%s\n", (long long)list->values[0], name, note);
}

// Quotes only where they are needed, since xhpl would take them for part of the name.
static void write_output_name(FILE *stream, const char *name) {
    const bool is_plain = *skip_word(name) == '\0' && !starts_with_one_of(name, "'\"") &&
                          strncasecmp(name, "hetlin:", strlen("hetlin:")) != 0;
    const char quote = strchr(name, '"') ? '\'' : '"';
    if (is_plain || strchr(name, quote))
        fprintf(stream, "%-12s", name);
    else
        fprintf(stream, "%c%s%c", quote, name, quote);
    fputs(" output file, if the next line asks for one\n", stream);
}

static void write_fields(FILE *stream, const Request *request) {
    write_output_name(stream, request->output == OUTPUT_FILE ? request->output_path : "HPL.out");
    write_field(stream, 6 + (int)request->output,
                "6 standard output, 7 standard error, else that file");
    write_list(stream, &request->n, "Ns", "");
    write_list(stream, &request->nb, "NBs", "");
    write_field(stream, request->column_major, "PMAP: 0 by rows, 1 by columns");
    write_field(stream, 1, "number of grids");
    write_field(stream, request->p.values[0], "Ps");
    write_field(stream, request->q.values[0], "Qs");
    fprintf(stream, "%-12.15g threshold\n", request->threshold);
    write_list(stream, &request->pfact, "PFACTs", "; from here on, for xhpl alone");
    write_list(stream, &request->nbmin, "NBMINs", "");
    write_list(stream, &request->ndiv, "NDIVs", "");
    write_list(stream, &request->rfact, "RFACTs", "");
    write_list(stream, &request->bcast, "BCASTs", "");
    write_list(stream, &request->depth, "DEPTHs", "");
    write_field(stream, 2, "SWAP");
    write_field(stream, request->nb.values[0], "swapping threshold");
    write_field(stream, 0, "L1");
    write_field(stream, 0, "U");
    write_field(stream, 1, "EQUIL");
    write_field(stream, 8, "ALIGN");
}

// For between single quotes. A line cannot hold a line feed, for which ? is a pattern.
static void write_quoted(FILE *stream, const char *text) {
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", stream);
        else
            fputc(*text == '\n' ? '?' : *text, stream);
}

static void write_rule(FILE *stream, const Rule *rule) {
    fprintf(stream, "hetlin: --on '%s=", rule_key_name(rule->key));
    write_quoted(stream, rule->pattern);
    fputc(' ', stream);
    write_quoted(stream, rule->options);
    fputs("'\n", stream);
}

static void write_number(FILE *stream, const char *option, double value) {
    if (value != AUTOMATIC)
        fprintf(stream, value == floor(value) ? "hetlin: %s %.0f\n" : "hetlin: %s %.15g\n", option,
                value);
}

static void write_balance(FILE *stream, const Request *request) {
    if (request->balance == BALANCE_AUTO)
        return;
    fputs(request->balance == BALANCE_OFF ? "hetlin: --balance off" : "hetlin: --balance ", stream);
    for (int i = 0; i < request->weights.count; i++)
        fprintf(stream, "%s%.15g", i > 0 ? ":" : "", request->weights.values[i]);
    fputc('\n', stream);
}

static void write_options(FILE *stream, const Request *request) {
    const int64_t panel = request->panel.values[0];
    if (is_mixed(request->precision.values[0]))
        fprintf(stream, "hetlin: --precision %s\n", format_name(request->precision.values[0]));
    if (panel == PANEL_ON_CPU || panel == PANEL_ON_GPU)
        fprintf(stream, "hetlin: --panel %s\n", panel == PANEL_ON_CPU ? "cpu" : "gpu");
    else
        write_number(stream, "--panel", (double)panel);
    write_number(stream, "--split", request->split.values[0]);
    write_number(stream, "--host-cores", (double)request->host_cores.values[0]);
    write_number(stream, "--threads", request->threads);
    write_number(stream, "--gpu-memory", (double)request->gpu_memory);
    write_number(stream, "--expect-gpus", request->expected_gpus);
    write_number(stream, "--rpeak",
                 request->rpeak > 0 && !is_mixed(request->precision.values[0])
                     ? request->rpeak / 1e9
                     : AUTOMATIC);
    if (request->gpu != GPU_AUTO)
        fprintf(stream, "hetlin: --gpu %s\n", request->gpu == GPU_OFF ? "off" : "require");
    if (*request->blas) {
        fputs("hetlin: --blas '", stream);
        write_quoted(stream, request->blas);
        fputs("'\n", stream);
    }
    write_balance(stream, request);
    if (request->guard != 0)
        fprintf(stream,
                request->guard == AUTOMATIC ? "hetlin: --guard\n" : "hetlin: --guard=%lld\n",
                (long long)request->guard);
    if (request->reproducible)
        fputs("hetlin: --reproducible\n", stream);
    for (int i = 0; i < request->rule_count; i++)
        write_rule(stream, &request->rules[i]);
}

void request_write(FILE *stream, const Request *request, const char *title) {
    fprintf(stream, "HPL.dat for hetlin and for xhpl\n%s\n", title);
    write_fields(stream, request);
    write_options(stream, request);
}
