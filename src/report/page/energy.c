// What the best test drew, with what each figure covers.
#include "meter.h"
#include "sections.h"

#include "base/text.h"

static void write_meter(FILE *html, const Collection *collection) {
    const Test *metered = collection->metered;
    if (!metered) {
        html_fact(html, "Meter", ask_for_metered_run(collection).text);
        return;
    }
    const double watts = collection->options.power_watts;
    String text = {""};
    string_append(&text, "", "%s W as given, %s GF/s per watt", rounded(watts).text,
                  rounded(metered->gflops / watts).text);
    if (collection->test_count > 1)
        string_append(&text, ", ", "in %s, which scored %s%s", test_name(metered).text,
                      rate(metered->gflops).text,
                      metered == collection->best ? "" : " and is not the best");
    html_fact(html, "Meter", text.text);
}

static void write_counters(FILE *html, const Test *test) {
    const json_t *energy = json_object_get(test->json, "energy");
    // A resumed test's score is of all its parts, and its power of the last.
    const double per_watt =
        saved_is_resumed(test->json) ? 0 : saved_number(energy, "gflops_per_watt");
    const double joules = saved_number(energy, "joules"), watts = saved_number(energy, "watts");
    if (joules > 0) {
        html_fact(html, "Energy",
                  (joules < 1e6 ? phrase("%s J", rounded(joules).text)
                                : phrase("%s kWh", rounded(joules / 3.6e6).text))
                      .text);
        html_fact(html, "Mean power",
                  (per_watt > 0 ? phrase("%s W, %s GF/s per watt", rounded(watts).text,
                                         rounded(per_watt).text)
                                : phrase("%s W", rounded(watts).text))
                      .text);
        html_fact(html, "Covers", saved_text(energy, "covers"));
    }
    if (*saved_text(energy, "unreadable"))
        html_fact(html, "Unreadable", saved_text(energy, "unreadable"));
    else if (joules <= 0)
        html_fact(html, "Counters", "no reading");
}

static void write_gpu_health(FILE *html, const json_t *gpus) {
    if (saved_number(gpus, "mean_mhz") > 0)
        html_fact(html, "GPU clocks",
                  phrase("%.0f MHz on average, %.0f MHz at the least",
                         saved_number(gpus, "mean_mhz"), saved_number(gpus, "least_mhz"))
                      .text);
    if (saved_number(gpus, "most_celsius") > 0)
        html_fact(html, "Hottest GPU", phrase("%.0f °C", saved_number(gpus, "most_celsius")).text);
    size_t index;
    const json_t *reason;
    json_array_foreach(json_object_get(gpus, "throttle_reasons"), index, reason) {
        html_fact(html, index == 0 ? "Throttled by" : "", json_string_value(reason));
    }
}

void write_energy(Page *page) {
    const Test *test = page->collection->best;
    if (!test || test->basis != MEASURED)
        return;
    const json_t *energy = json_object_get(test->json, "energy");
    const double metered = page->collection->options.power_watts;
    if (!json_is_object(energy) && metered <= 0)
        return;
    html_open_section(page->html, "energy", "Energy", "");
    fputs("<dl>\n", page->html);
    if (metered > 0)
        write_meter(page->html, page->collection);
    write_counters(page->html, test);
    write_gpu_health(page->html, json_object_get(energy, "gpus"));
    fputs("</dl>\n", page->html);
    if (json_is_object(energy))
        write_scope(page, "The counters", test);
    html_close_section(page->html);
}
