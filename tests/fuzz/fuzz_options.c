// The input is a command line, with a tab or a line feed after each word.
#include "harness.h"

#include <fcntl.h>
#include <unistd.h>

static const char INPUT[] =
    "title\ntitle\nHPL.out\n8\n1\n100\n1\n16\n0\n1\n1\n1\n16\nhetlin: --threads 2\n";

static void read_words(int count, char **words) {
    static Request request;
    Error why = {0};
    if (!request_read(count, words, &request, &why))
        assert(*why.text && !strchr(why.text, '\n'));
    else if (request.command == COMMAND_HELP)
        print_help(stdout, request.help_topic);
    else
        exercise_request(&request);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    write_scratch("HPL.dat", INPUT, strlen(INPUT));
    return 0;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    char *line = or_exit(strndup(data, size));
    // So that no word names a file outside the scratch folder.
    for (char *slash = line; (slash = strchr(slash, '/'));)
        *slash = '_';
    char **words = new_array((int64_t)size + 2, sizeof *words);
    int count = 0;
    words[count++] = "hetlin";
    for (char *rest = line; rest && *rest;)
        words[count++] = strsep(&rest, "\t\n");

    // libFuzzer's own paths may be relative, so the working folder is put back.
    const int home = open(".", O_RDONLY | O_DIRECTORY);
    const int entered = chdir(scratch_path(".").text);
    assert(entered == 0);
    read_words(count, words);
    const int returned = fchdir(home);
    assert(returned == 0);
    close(home);
    free(words);
    free(line);
    return 0;
}
