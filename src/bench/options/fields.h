// The 31 positional fields of an HPL.dat.
#pragma once

#include "input.h"
#include "lines.h"

enum { TITLE_LINES = 2, REQUIRED_LINES = 13 };

// `file` holds no `hetlin:` lines. Fields past its end keep the values that `request` has.
bool fields_read(const Lines *file, Request *request, Error *why);
