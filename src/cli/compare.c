#include "commands.h"

#include "report/compare/compare.h"

static ExitStatus compare_files(const Job *job, const char *const record_paths[2]) {
    Record records[2] = {0};
    Error why = {0};
    ExitStatus status = record_read(record_paths[0], &records[0], &why) &&
                                record_read(record_paths[1], &records[1], &why)
                            ? compare_records(stdout, records, &why)
                            : EXIT_BAD_INPUT;
    record_free(&records[0]);
    record_free(&records[1]);
    return status == EXIT_BAD_INPUT ? reject(job, &why) : status;
}

ExitStatus command_compare(Job *job, const char *const record_paths[2]) {
    ExitStatus status = job->all.rank == 0 ? compare_files(job, record_paths) : EXIT_PASSED;
    group_broadcast(job->all, &status, sizeof status, 0);
    return status;
}
