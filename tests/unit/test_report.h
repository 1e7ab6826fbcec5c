// What the tests of the report share.
#pragma once

#include "report/text/report.h"

static inline json_t *no_settings(const void *options, const TestCase *test) {
    (void)options, (void)test;
    return json_object();
}
