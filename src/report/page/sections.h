// The parts of the page, from the top. One with nothing to show writes nothing.
#pragma once

#include "html.h"
#include "plot.h"

// A note on which test, or which part of it, some figures are of; nothing where that is plain.
// `figures` is a plural, such as "The counters".
void write_scope(Page *page, const char *figures, const Test *test);

void write_headline(Page *page);
void write_nodes(Page *page);
void write_scores(Page *page);
void write_losses(Page *page);
void write_refinement(Page *page);
void write_campaign(Page *page);
void write_steps(Page *page);
void write_ranks(Page *page);
void write_tests(Page *page);
void write_energy(Page *page);
void write_machines(Page *page);
