#pragma once

#include "saved.h"

// Holds a record of format 1 to its keys. Others may be there too. False, naming the first key that
// is missing, of the wrong type or out of range.
bool check_keys(json_t *root, Error *why);
