// For LD_PRELOAD: a rank kills itself just before one of its steps in saving a checkpoint.
//   KILLING_STEP   which, from 1, of its writes, syncs, renames and removals
//   KILLING_WAITS  if set, that step waits for ever instead, as on a disk that hangs
// The count starts at its first write to a file of the matrix.
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long steps;

static bool holds_matrix(int file) {
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 &&
           (strstr(path, ".factors") || strstr(path, ".trailing"));
}

static void count_step(void) {
    const char *fatal = getenv("KILLING_STEP");
    if (!fatal || ++steps != strtol(fatal, NULL, 10))
        return;
    while (getenv("KILLING_WAITS"))
        pause();
    raise(SIGKILL);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t write(int file, const void *data, size_t bytes) {
    if (holds_matrix(file))
        count_step();
    return syscall(SYS_write, file, data, bytes);
}

int fsync(int file) {
    if (steps > 0)
        count_step();
    return (int)syscall(SYS_fsync, file);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to) {
    if (steps > 0)
        count_step();
    return renameat2(from_folder, from, to_folder, to, 0);
}

int unlinkat(int folder, const char *name, int flags) {
    if (steps > 0)
        count_step();
    return (int)syscall(SYS_unlinkat, folder, name, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
