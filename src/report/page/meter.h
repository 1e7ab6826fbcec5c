// Which run a meter's reading belongs to.
#pragma once

#include "wording.h"

// Sets `metered`. False if --power-of does not name one run with a measured score.
bool find_metered_run(Collection *collection, Error *why);
// What to say in place of a figure per watt, where there is a reading but no `metered`.
Phrase ask_for_metered_run(const Collection *collection);
