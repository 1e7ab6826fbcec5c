// What any of the records holds against a node: a burn-in's verdict, a fault or a low rate.
#pragma once

#include "collection.h"

// By a burn-in's verdict, or in a test other than the one whose ranks the page shows.
bool has_slow_nodes(const Collection *collection);
// For the headline.
void write_node_alarms(FILE *html, const Collection *collection);
