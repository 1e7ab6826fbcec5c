#include "inventory.h"

#include "base/say.h"
#include "wording.h"

enum { MAX_KINDS = 8, MAX_HOSTS_NAMED = 4 };

// A tally is an object from names to counts, in the order met. This takes the name's reference.
static void count_in(json_t *tally, json_t *name, double amount) {
    const char *key = json_string_value(or_exit(name));
    json_object_set_new(tally, key, json_real(saved_number(tally, key) + amount));
    json_decref(name);
}

// Without a `noun`, the counts are left out.
static void list_tally(json_t *tally, const char *name, const char *noun, FactPrinter *print,
                       FILE *stream) {
    int listed = 0;
    const char *kind;
    json_t *count;
    json_object_foreach(tally, kind, count) {
        if (listed++ == MAX_KINDS) {
            print(stream, name,
                  phrase("and %zu more kinds", json_object_size(tally) - MAX_KINDS).text);
            break;
        }
        json_t *line = noun ? json_sprintf("%s: %s", kind,
                                           counted((int64_t)json_number_value(count), noun).text)
                            : json_string(kind);
        print(stream, name, json_string_value(line));
        json_decref(line);
    }
    json_decref(tally);
}

static void list_hosts(json_t *hosts, size_t ranks, FactPrinter *print, FILE *stream) {
    char *line;
    size_t bytes;
    FILE *text = or_exit(open_memstream(&line, &bytes));
    fprintf(text, "%s on ", counted(ranks, "rank").text);
    if (json_object_size(hosts) > 1)
        fprintf(text, "%zu hosts: ", json_object_size(hosts));
    int named = 0;
    for (void *host = json_object_iter(hosts); host && named < MAX_HOSTS_NAMED;
         host = json_object_iter_next(hosts, host))
        fprintf(text, "%s%s", named++ ? ", " : "", json_object_iter_key(host));
    if (json_object_size(hosts) > MAX_HOSTS_NAMED)
        fputs(", …", text);
    fclose(text);
    print(stream, "Ranks", line);
    free(line);
    json_decref(hosts);
}

// Ranks that share a GPU give it one name.
static json_t *gpu_name(const json_t *rank) {
    const json_t *gpu = json_object_get(rank, "gpu");
    return json_sprintf("%s\n%s\n%s", saved_text(rank, "host"), saved_text(gpu, "model"),
                        saved_text(gpu, "uuid"));
}

void list_hardware(const SavedRecord *record, FactPrinter *print, FILE *stream) {
    json_t *hosts = json_object(), *cpus = json_object(), *gpus = json_object(),
           *seen = json_object();
    size_t index;
    const json_t *rank;
    json_array_foreach(machine_ranks(record), index, rank) {
        const json_t *gpu = json_object_get(rank, "gpu");
        count_in(hosts, json_string(saved_text(rank, "host")), 1);
        if (saved_number(rank, "cores") > 0)
            count_in(cpus, json_string(saved_text(rank, "cpu")), saved_number(rank, "cores"));
        if (!json_is_object(gpu))
            continue;
        const size_t known = json_object_size(seen);
        count_in(seen, gpu_name(rank), 1);
        if (json_object_size(seen) > known)
            count_in(gpus,
                     json_sprintf("%s, %s", saved_text(gpu, "model"),
                                  format_bytes(saved_number(gpu, "memory_bytes")).text),
                     1);
    }
    json_decref(seen);
    list_hosts(hosts, index, print, stream);
    list_tally(cpus, "CPU", "core", print, stream);
    list_tally(gpus, "GPU", "device", print, stream);
}

static json_t *describe_blas(const json_t *blas) {
    const char *configuration = saved_text(blas, "configuration");
    return json_string(*configuration ? configuration : saved_text(blas, "library"));
}

static json_t *describe_cuda(const json_t *cuda) {
    const char *mode = saved_text(cuda, "math_mode");
    return json_sprintf("runtime %s, driver %s, cuBLAS %s, cuSOLVER %s%s%s",
                        saved_text(cuda, "runtime"), saved_text(cuda, "driver"),
                        saved_text(cuda, "cublas"), saved_text(cuda, "cusolver"),
                        *mode ? ", math mode " : "", mode);
}

void list_software(const SavedRecord *record, FactPrinter *print, FILE *stream) {
    static const struct {
        const char *name, *key;
    } versions[] = {{"hetlin", "hetlin"},
                    {"Compiler", "compiler"},
                    {"C library", "libc"},
                    {"MPI", "mpi"},
                    {"hwloc", "hwloc"}};
    const json_t *software = json_object_get(record->root, "software");
    for (int i = 0; i < COUNT_OF(versions); i++)
        if (*saved_text(software, versions[i].key))
            print(stream, versions[i].name, saved_text(software, versions[i].key));

    json_t *libraries = json_object(), *toolkits = json_object();
    size_t index;
    const json_t *rank;
    json_array_foreach(machine_ranks(record), index, rank) {
        const json_t *blas = json_object_get(rank, "blas");
        const json_t *cuda = json_object_get(json_object_get(rank, "gpu"), "cuda");
        if (*saved_text(blas, "library"))
            count_in(libraries, describe_blas(blas), 1);
        if (*saved_text(cuda, "runtime"))
            count_in(toolkits, describe_cuda(cuda), 1);
    }
    list_tally(libraries, "BLAS", json_object_size(libraries) > 1 ? "rank" : NULL, print, stream);
    list_tally(toolkits, "CUDA", json_object_size(toolkits) > 1 ? "rank" : NULL, print, stream);
}

static json_t *parts_of(const SavedRecord *record) {
    json_t *parts = json_object();
    size_t index;
    const json_t *rank;
    json_array_foreach(machine_ranks(record), index, rank) {
        count_in(parts, json_sprintf("%s\n%s", saved_text(rank, "host"), saved_text(rank, "cpu")),
                 saved_number(rank, "cores"));
        if (json_is_object(json_object_get(rank, "gpu")))
            count_in(parts, gpu_name(rank), 0);
    }
    return parts;
}

bool same_machine(const SavedRecord *a, const SavedRecord *b) {
    json_t *first = parts_of(a), *second = parts_of(b);
    const bool same = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return same;
}

const SavedRecord *find_other_machine(const Collection *collection, const SavedRecord *record) {
    for (const SavedRecord *other = collection->records;
         other < collection->records + collection->record_count; other++)
        if (other != record && !same_machine(record, other))
            return other;
    return NULL;
}
