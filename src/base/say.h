// Lines for the user, and the amounts in them.
#pragma once

#include "hetlin/basics.h"

// Prints one of hetlin's own lines. Tools grep HPL's output for words such as WR and FAILED, so
// those lose their capitals here, wherever they came from: a host's name or an error's.
__attribute__((format(printf, 2, 3))) void say(FILE *stream, const char *format, ...);

typedef struct {
    char text[24];
} Amount;

// Such as "7.5 GiB".
Amount format_bytes(double bytes);
// Such as "4.2 s" or "1.5 h".
Amount format_seconds(double seconds);
