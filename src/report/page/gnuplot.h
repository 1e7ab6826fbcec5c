#pragma once

#include "hetlin/basics.h"

// Runs the gnuplot on the PATH. What it printed, which the caller frees; or NULL with the reason.
char *gnuplot_run(const char *script, Error *why);
