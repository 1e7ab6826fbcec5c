// Numbers, names and tests as short phrases.
#pragma once

#include "base/text.h"
#include "collection.h"

typedef struct {
    char text[256];
} Phrase;

typedef struct {
    const char *name;
    double gflops; // in one of it
} Unit;

// For figures of a few words. Longer text is cut.
__attribute__((format(printf, 1, 2))) Phrase phrase(const char *format, ...);
// To three or four digits.
Phrase rounded(double value);
Phrase percent(double share);
Phrase duration(double seconds);
// Such as "1 rank" or "2 ranks".
Phrase counted(int64_t count, const char *noun);
// To at most `letters` letters, by an ellipsis in the middle.
Phrase shortened(const char *text, int letters);

Unit rate_unit(double gflops);
Phrase rate(double gflops);

// What must stand beside a figure that was not measured, such as " (modelled)"; else "".
const char *caveat(Basis basis);
// For the collection's scores. Simulated ones are no speeds, so they are shares of the best.
Unit score_unit(const Collection *collection);

// Such as "test 2 of b.json".
String test_name(const Test *test);
// Such as "1 of 4 ranks sat out: rank 3 on node3 (too slow)"; or "" if none is known to have.
String idle_ranks(const Collection *collection, const Test *test);
