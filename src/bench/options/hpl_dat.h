// A whole HPL.dat: netlib's fields, and the `hetlin:` lines that override them.
#pragma once

#include "input.h"

// Reads request->input_path, for request->command.
bool hpl_dat_read(Request *request, Error *why);
