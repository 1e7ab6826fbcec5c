#include "wording.h"

#include "base/text.h"

#include <math.h>

Phrase phrase(const char *format, ...) {
    Phrase result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

Phrase rounded(double value) {
    const double size = fabs(value);
    if (size < 1 || size >= 1e12)
        return phrase("%.3g", value);
    return phrase("%.*f", size >= 1000 ? 0 : size >= 100 ? 1 : 2, value);
}

Phrase percent(double share) {
    return share != 0 && fabs(share) < 0.001 ? phrase("%.2g%%", 100 * share)
                                             : phrase("%.1f%%", 100 * share);
}

Phrase duration(double seconds) {
    if (seconds >= 7200)
        return phrase("%s h", rounded(seconds / 3600).text);
    if (seconds < 0.1)
        return phrase("%s ms", rounded(seconds * 1000).text);
    return phrase("%s s", rounded(seconds).text);
}

Phrase counted(int64_t count, const char *noun) {
    return phrase("%lld %s%s", (long long)count, noun, plural(count));
}

static bool continues_letter(char byte) {
    return (byte & 0xC0) == 0x80;
}

static const char *skip_letters(const char *text, int64_t letters) {
    for (; *text && (continues_letter(*text) || letters-- > 0);)
        text++;
    return text;
}

Phrase shortened(const char *text, int letters) {
    int64_t length = 0;
    for (const char *byte = text; *byte; byte++)
        length += !continues_letter(*byte);
    if (length <= letters)
        return phrase("%s", text);
    const int head = (letters - 1) / 2, tail = letters - 1 - head;
    return phrase("%.*s…%s", (int)(skip_letters(text, head) - text), text,
                  skip_letters(text, length - tail));
}

Unit rate_unit(double gflops) {
    return gflops < 1e4   ? (Unit){"GF/s", 1}
           : gflops < 1e7 ? (Unit){"TF/s", 1e3}
                          : (Unit){"PF/s", 1e6};
}

Phrase rate(double gflops) {
    const Unit unit = rate_unit(gflops);
    return phrase("%s %s", rounded(gflops / unit.gflops).text, unit.name);
}

const char *caveat(Basis basis) {
    static const char *const caveats[] = {[MEASURED] = "",
                                          [MODELLED] = " (modelled)",
                                          [PREDICTED] = " (predicted)",
                                          [SIMULATED] = " (simulated)"};
    return caveats[basis];
}

Unit score_unit(const Collection *collection) {
    const Test *best = collection->best;
    return best->basis == SIMULATED ? (Unit){"% of the best", best->gflops / 100}
                                    : rate_unit(best->gflops);
}

String test_name(const Test *test) {
    String name = {""};
    string_append(&name, "", "test %d of %.300s", test->number, test->record->path);
    return name;
}

String idle_ranks(const Collection *collection, const Test *test) {
    enum { MOST_NAMED = 4, LONGEST_NAME = 24 };
    String text = {""};
    int64_t idle = saved_idle_ranks(test->record, test->json);
    const Test *repeat = find_test_with_ranks(collection, test);
    if (idle == 0 && repeat && repeat != test) {
        test = repeat;
        idle = saved_idle_ranks(test->record, test->json);
        string_append(&text, "", "In test %d, a repeat whose ranks the record keeps,",
                      test->number);
    }
    if (idle == 0)
        return (String){""};
    string_append(&text, " ", "%lld of %s sat out", (long long)idle,
                  counted(saved_rank_count(test->record, test->json), "rank").text);
    int named = 0;
    size_t rank;
    const json_t *part;
    json_array_foreach(saved_parts(test->json), rank, part) {
        if (*saved_text(part, "sits_out") && named++ < MOST_NAMED)
            string_append(&text, named == 1 ? ": " : ", ", "rank %zu on %s (%s)", rank,
                          shortened(saved_text(part, "host"), LONGEST_NAME).text,
                          shortened(saved_text(part, "sits_out"), LONGEST_NAME).text);
    }
    if (named > MOST_NAMED)
        string_append(&text, " ", "and %d more", named - MOST_NAMED);
    return text;
}
