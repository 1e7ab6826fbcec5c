// hetlin compare: what differs between two records.
#include "report/compare/compare.h"
#include "commands.h"

ExitStatus command_compare(const char *const record_paths[2], Error *why) {
    Record records[2] = {0};
    const bool read = record_read(record_paths[0], &records[0], why) &&
                      record_read(record_paths[1], &records[1], why);
    const ExitStatus status = read ? compare_records(stdout, records, why) : EXIT_BAD_INPUT;
    record_free(&records[0]);
    record_free(&records[1]);
    return status;
}
