// What the fuzz targets share.
#pragma once

#include "bench/options/request.h"

#include <assert.h>

// libFuzzer calls the first three, and provides the last.
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const char *data, size_t size);
size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(char *data, size_t size, size_t room);

typedef struct {
    char text[MAX_PATH];
} Path;

// In a temporary folder of this process's own, which is removed when it ends.
Path scratch_path(const char *name);
Path write_scratch(const char *name, const char *data, size_t size);

// Reads a command line, which must be valid. Its words are split at spaces. The request lasts.
__attribute__((format(printf, 1, 2))) Request *request_of(const char *format, ...);

// Uses an accepted request as the commands do, and checks what they count on.
void exercise_request(const Request *request);

// Changes a value within one of the JSON texts that start a line, or now and then any bytes. Bytes
// alone would seldom get past the parser.
size_t mutate_json(char *data, size_t size, size_t room, unsigned seed);
