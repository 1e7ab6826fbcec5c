// The hardware and software behind the records. Records that agree in both share a list.
#include "sections.h"

enum { MAX_LISTS = 6, MAX_KINDS = 8, MAX_HOSTS_NAMED = 4 };

// `counts` is a JSON object from names to amounts, in the order met. This takes the name's
// reference, and returns whether the name is new.
static bool add_count(json_t *counts, json_t *name, double amount) {
    const char *key = json_string_value(or_exit(name));
    const bool is_new = !json_object_get(counts, key);
    json_object_set_new(counts, key, json_real(number_at(counts, key) + amount));
    json_decref(name);
    return is_new;
}

// Without a `noun`, the amounts are left out. This takes the reference of `counts`.
static void list_counts(json_t *counts, const char *name, const char *noun, FactPrinter *print,
                        FILE *stream) {
    int listed = 0;
    const char *kind;
    json_t *count;
    json_object_foreach(counts, kind, count)
        if (listed++ < MAX_KINDS)
            print(stream, name, "%s%s%s", kind, noun ? ": " : "",
                  noun ? format_count((int64_t)json_number_value(count), noun).text : "");
    if (listed > MAX_KINDS)
        print(stream, name, "and %d more kinds", listed - MAX_KINDS);
    json_decref(counts);
}

static void list_hosts(json_t *hosts, size_t ranks, FactPrinter *print, FILE *stream) {
    char *line;
    size_t bytes;
    FILE *text = or_exit(open_memstream(&line, &bytes));
    fprintf(text, "%s on ", format_count(ranks, "rank").text);
    if (json_object_size(hosts) > 1)
        fprintf(text, "%zu hosts: ", json_object_size(hosts));
    int named = 0;
    for (void *host = json_object_iter(hosts); host && named < MAX_HOSTS_NAMED;
         host = json_object_iter_next(hosts, host))
        fprintf(text, "%s%s", named++ ? ", " : "", json_object_iter_key(host));
    if (json_object_size(hosts) > MAX_HOSTS_NAMED)
        fputs(", …", text);
    fclose(text);
    print(stream, "Ranks", "%s", line);
    free(line);
    json_decref(hosts);
}

// Ranks that share a GPU give it one name.
static json_t *gpu_name(const MachineRank *rank) {
    return json_sprintf("%s\n%s\n%s", rank->host, rank->gpu.model, rank->gpu.uuid);
}

static void list_hardware(const Record *record, FactPrinter *print, FILE *stream) {
    json_t *hosts = json_object(), *cpus = json_object(), *gpus = json_object(),
           *seen = json_object();
    FOR_EACH(rank, record->machine.ranks) {
        add_count(hosts, json_string(rank->host), 1);
        if (rank->cores > 0)
            add_count(cpus, json_string(rank->cpu), (double)rank->cores);
        if (rank->gpu.exists && add_count(seen, gpu_name(rank), 1))
            add_count(gpus,
                      json_sprintf("%s, %s", rank->gpu.model,
                                   format_bytes((double)rank->gpu.memory_bytes).text),
                      1);
    }
    json_decref(seen);
    list_hosts(hosts, record->machine.ranks.count, print, stream);
    list_counts(cpus, "CPU", "core", print, stream);
    list_counts(gpus, "GPU", "device", print, stream);
}

static json_t *cuda_name(const RecordedCuda *cuda) {
    return json_sprintf("runtime %s, driver %s, cuBLAS %s, cuSOLVER %s%s%s", cuda->runtime,
                        cuda->driver, cuda->cublas, cuda->cusolver,
                        *cuda->math_mode ? ", math mode " : "", cuda->math_mode);
}

static void list_software(const Record *record, FactPrinter *print, FILE *stream) {
    const RecordedSoftware *software = &record->software;
    const struct {
        const char *name, *version;
    } parts[] = {{"hetlin", software->hetlin},
                 {"Compiler", software->compiler},
                 {"C library", software->libc},
                 {"MPI", software->mpi},
                 {"hwloc", software->hwloc}};
    for (int i = 0; i < COUNT_OF(parts); i++)
        if (*parts[i].version)
            print(stream, parts[i].name, "%s", parts[i].version);

    json_t *libraries = json_object(), *toolkits = json_object();
    FOR_EACH(rank, record->machine.ranks) {
        const RecordedBlas *blas = &rank->blas;
        if (*blas->library)
            add_count(libraries,
                      json_string(*blas->configuration ? blas->configuration : blas->library), 1);
        if (*rank->gpu.cuda.runtime)
            add_count(toolkits, cuda_name(&rank->gpu.cuda), 1);
    }
    list_counts(libraries, "BLAS", json_object_size(libraries) > 1 ? "rank" : NULL, print, stream);
    list_counts(toolkits, "CUDA", json_object_size(toolkits) > 1 ? "rank" : NULL, print, stream);
}

void list_machine(const Record *record, FactPrinter *print, FILE *stream) {
    list_hardware(record, print, stream);
    list_software(record, print, stream);
}

// The cores of each host's CPUs, and the names of the GPUs.
static json_t *parts_of(const Record *record) {
    json_t *parts = json_object();
    FOR_EACH(rank, record->machine.ranks) {
        add_count(parts, json_sprintf("%s\n%s", rank->host, rank->cpu), (double)rank->cores);
        if (rank->gpu.exists)
            add_count(parts, gpu_name(rank), 0);
    }
    return parts;
}

bool same_machine(const Record *a, const Record *b) {
    json_t *first = parts_of(a), *second = parts_of(b);
    const bool same = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return same;
}

const Record *find_other_machine(const Collection *collection) {
    const Record *first = collection->records.items;
    FOR_EACH(record, collection->records)
        if (record != first && !same_machine(first, record))
            return record;
    return NULL;
}

// As HTML.
static const char *describe(const Record *record, Arena *arena) {
    char *text;
    size_t bytes;
    FILE *html = or_exit(open_memstream(&text, &bytes));
    list_machine(record, html_fact, html);
    if (record->assumptions.exists)
        fputs("<dt>Assumed<dd>", html);
    FOR_EACH(figure, record->assumptions)
        html_element(html, "span", "%s=%g", figure->name, figure->value);
    fclose(html);
    const char *kept = arena_text(arena, text);
    free(text);
    return kept;
}

// A heading with record `first` and each later one that has its description, which becomes NULL.
static void name_alike(const Page *page, Texts descriptions, int first) {
    const Record *records = page->collection->records.items;
    fputs("<h3>", page->html);
    html_text(page->html, records[first].path);
    for (int i = first + 1; i < descriptions.count; i++)
        if (descriptions.items[i] &&
            same_string(descriptions.items[i], descriptions.items[first])) {
            fputs(", ", page->html);
            html_text(page->html, records[i].path);
            descriptions.items[i] = NULL;
        }
    fputs("</h3>\n", page->html);
}

void write_machines(Page *page) {
    const Collection *collection = page->collection;
    const Record *of_best = collection->best ? collection->best->record : NULL;
    Texts descriptions = {0};
    FOR_EACH(record, collection->records)
        APPEND(&page->memory, descriptions, describe(record, &page->memory));
    int lists = 0, left_out = 0, of_other_jobs = 0;
    for (int i = 0; i < descriptions.count; i++) {
        if (!descriptions.items[i])
            continue;
        if (lists++ < MAX_LISTS || &collection->records.items[i] == of_best) {
            if (descriptions.count > 1)
                name_alike(page, descriptions, i);
            fprintf(page->html, "<dl>\n%s</dl>\n", descriptions.items[i]);
        } else {
            left_out++;
        }
    }
    html_count(page->html, "note", "Left out: %s of other machines or software.", left_out,
               "record");
    FOR_EACH(test, collection->tests)
        of_other_jobs += !ran_in_this_job(test);
    html_count(page->html, "caution",
               "A record describes the job that wrote it. Earlier jobs, whose machine and "
               "software may differ, ran all or part of %s.",
               of_other_jobs, "test");
}
