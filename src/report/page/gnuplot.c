// gnuplot's three streams are files in memory, so neither side can block on a full pipe.
#include "sections.h"

#include <ctype.h>
#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAM_COUNT = 3 };

static char *contents_of(int file) {
    const off_t bytes = larger(lseek(file, 0, SEEK_END), 0);
    char *text = new_array(bytes + 1, 1);
    if (pread(file, text, bytes, 0) < 0)
        *text = '\0';
    return text;
}

static const char *last_line(char *text) {
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    const char *newline = strrchr(text, '\n');
    return newline ? newline + 1 : text;
}

static bool start(const int streams[STREAM_COUNT], pid_t *child, Error *why) {
    // No start-up file of the user's is read. An error in a named script ends gnuplot.
    char *const arguments[] = {"gnuplot", "--default-settings", "/dev/stdin", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STREAM_COUNT; i++)
        posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    const int error = posix_spawnp(child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error == ENOENT)
        return fail(why, "the page's plots need gnuplot, which is not on the PATH; install it "
                         "(gnuplot-nox on Debian and Ubuntu), or make the page on another machine");
    return error == 0 || fail(why, "cannot start gnuplot: %s", strerror(error));
}

static bool await(pid_t child, int complaints, Error *why) {
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return fail(why, "cannot wait for gnuplot: %s", strerror(errno));
    if (WIFSIGNALED(status))
        return fail(why, "gnuplot was ended by a signal: %s", strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == 0)
        return true;
    char *text = contents_of(complaints);
    fail(why, "gnuplot failed with status %d: %s", WEXITSTATUS(status), last_line(text));
    free(text);
    return false;
}

char *gnuplot_run(const char *script, Error *why) {
    int streams[STREAM_COUNT];
    bool ok = true;
    for (int i = 0; i < STREAM_COUNT; i++) {
        streams[i] = memfd_create("gnuplot", MFD_CLOEXEC);
        ok &= streams[i] >= 0;
    }
    ok = ok && pwrite(streams[STDIN_FILENO], script, strlen(script), 0) == (ssize_t)strlen(script);
    if (!ok)
        fail(why, "cannot prepare gnuplot's input: %s", strerror(errno));
    pid_t child;
    ok = ok && start(streams, &child, why) && await(child, streams[STDERR_FILENO], why);
    char *output = ok ? contents_of(streams[STDOUT_FILENO]) : NULL;
    for (int i = 0; i < STREAM_COUNT; i++)
        if (streams[i] >= 0)
            close(streams[i]);
    return output;
}
