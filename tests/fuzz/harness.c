#include "harness.h"

#include <ftw.h>

enum { MOST_WORDS = 32, OPEN_FOLDERS = 4 };

static char scratch[MAX_PATH / 2];

static int remove_entry(const char *path, const struct stat *found, int type, struct FTW *place) {
    (void)found, (void)type, (void)place;
    return remove(path);
}

static void remove_scratch(void) {
    nftw(scratch, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

Path scratch_path(const char *name) {
    if (!*scratch) {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch, sizeof scratch, "%s/hetlin-fuzz-XXXXXX", parent ? parent : P_tmpdir);
        or_exit(mkdtemp(scratch));
        atexit(remove_scratch);
    }
    Path path;
    snprintf(path.text, sizeof path.text, "%s/%s", scratch, name);
    return path;
}

Path write_scratch(const char *name, const char *data, size_t size) {
    const Path path = scratch_path(name);
    // Some file systems flush a file that is truncated and written again.
    remove(path.text);
    FILE *stream = or_exit(fopen(path.text, "w"));
    const size_t written = fwrite(data, 1, size, stream);
    const int closed = fclose(stream);
    assert(written == size && closed == 0);
    return path;
}

Request *request_of(const char *format, ...) {
    // The request points into the line, so they are kept together.
    struct {
        Request request;
        char line[4 * MAX_PATH];
    } *kept = new_array(1, sizeof *kept);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(kept->line, sizeof kept->line, format, arguments);
    va_end(arguments);
    char *words[MOST_WORDS] = {"hetlin"};
    int count = 1;
    for (char *rest = kept->line; rest;)
        words[count++] = strsep(&rest, " ");
    const bool valid = request_read(count, words, &kept->request, &(Error){0});
    assert(valid);
    return &kept->request;
}
