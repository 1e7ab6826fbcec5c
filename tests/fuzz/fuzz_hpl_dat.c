// The input is an HPL.dat. Each command takes other options from its `hetlin:` lines.
#include "harness.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    static char *const commands[] = {"run", "tune", "model"};
    static Request request;
    Path path = write_scratch("HPL.dat", data, size);
    for (int i = 0; i < COUNT_OF(commands); i++) {
        Error why = {0};
        if (request_read(3, (char *[]){"hetlin", commands[i], path.text, NULL}, &request, &why))
            exercise_request(&request);
        else
            assert(*why.text && !strchr(why.text, '\n'));
    }
    return 0;
}
