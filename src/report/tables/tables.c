// Checks that the records suit the tables, and saves them.
#include "tables.h"
#include "base/files.h"
#include "parts.h"

#include <errno.h>

typedef enum { TABLE_CSV, TABLE_GOOD_HOSTS, TABLE_BAD_HOSTS, TABLE_COUNT } Table;

static const char *const OPTIONS[TABLE_COUNT] = {"--csv", "--good-hosts", "--bad-hosts"};

static const char *path_of(TablePaths paths, Table table) {
    return table == TABLE_CSV          ? paths.csv
           : table == TABLE_GOOD_HOSTS ? paths.good_hosts
                                       : paths.bad_hosts;
}

static bool fail_to_write(TablePaths paths, Table table, Error *why) {
    const char *cause = errno == EISDIR ? "it is a folder" : strerror(errno);
    return fail(why, "%s: cannot write %.400s: %s", OPTIONS[table], path_of(paths, table), cause);
}

bool tables_can_be_written(TablePaths paths, Error *why) {
    for (Table table = 0; table < TABLE_COUNT; table++) {
        const char *path = path_of(paths, table);
        if (!*path)
            continue;
        if (is_a_record(path))
            return fail(why, "%s would overwrite the record %.400s", OPTIONS[table], path);
        if (!output_file_prepare(&(OutputFile){0}, path))
            return fail_to_write(paths, table, why);
    }
    return true;
}

static bool check_kinds(TablePaths paths, const Record *records, int count, RecordList surveys,
                        Error *why) {
    if (surveys.count == 0)
        return (!*paths.good_hosts && !*paths.bad_hosts) ||
               fail(why, "%s needs the record of a survey; hetlin survey --json FILE writes one",
                    OPTIONS[*paths.good_hosts ? TABLE_GOOD_HOSTS : TABLE_BAD_HOSTS]);
    for (int i = 0; *paths.csv && i < count; i++)
        if (!records[i].survey.exists)
            return fail(why,
                        "--csv has a row for each node or for each test, but %.250s is a survey "
                        "and %.250s is not; make a file of each kind",
                        surveys.items[0]->path, records[i].path);
    return true;
}

bool write_tables(TablePaths paths, const Record *records, int count, Error *why) {
    Arena arena = {0};
    const RecordList surveys = surveys_by_date(records, count, &arena);
    const bool suited = check_kinds(paths, records, count, surveys, why);
    bool written = suited;
    const Record *latest = surveys.count > 0 ? surveys.items[surveys.count - 1] : NULL;
    if (latest && !latest->survey.finished && (*paths.good_hosts || *paths.bad_hosts))
        say(stderr, "hetlin: warning: the survey did not finish, so the lists of hosts have only "
                    "its verdicts so far");
    // One file that fails does not cost the others.
    for (Table table = 0; suited && table < TABLE_COUNT; table++) {
        const char *path = path_of(paths, table);
        if (!*path)
            continue;
        OutputFile file;
        FILE *stream = output_file_prepare(&file, path) ? output_file_begin(&file) : NULL;
        if (stream && table == TABLE_CSV)
            write_csv(stream, records, count);
        else if (stream && latest)
            write_hosts(stream, latest->survey.nodes,
                        table == TABLE_GOOD_HOSTS ? GOOD_HOSTS : BAD_HOSTS);
        if (!stream || !output_file_end(&file, stream))
            written = fail_to_write(paths, table, why);
    }
    arena_free(&arena);
    return written;
}
