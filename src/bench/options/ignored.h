// Options that are accepted, and yet have no effect.
#pragma once

#include "input.h"

// Adds those that the request alone shows to request->ignored.
void find_ignored(Request *request);
// Where the next such warning is to be written.
String *next_ignored(Request *request);
