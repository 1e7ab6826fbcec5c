// The hardware and software behind the records. Records that agree in both share a list.
#include "inventory.h"
#include "sections.h"

enum { MAX_LISTS = 6 };

// The caller frees it.
static char *describe(const SavedRecord *record) {
    char *text;
    size_t bytes;
    FILE *html = or_exit(open_memstream(&text, &bytes));
    const char *name;
    json_t *value;
    list_hardware(record, html_fact, html);
    list_software(record, html_fact, html);
    if (json_object_get(record->root, "assumptions")) {
        fputs("<dt>Assumed<dd>", html);
        json_object_foreach(json_object_get(record->root, "assumptions"), name, value) {
            html_element(html, "span", "%s=%g", name, json_number_value(value));
        }
    }
    fclose(html);
    return text;
}

// Names the records from `first` on that have its description, and strikes the later ones out.
static void name_alike(const Page *page, char **descriptions, int first) {
    const Collection *collection = page->collection;
    fputs("<h3>", page->html);
    html_text(page->html, collection->records[first].path);
    for (int i = first + 1; i < collection->record_count; i++)
        if (descriptions[i] && strcmp(descriptions[i], descriptions[first]) == 0) {
            fputs(", ", page->html);
            html_text(page->html, collection->records[i].path);
            free(descriptions[i]);
            descriptions[i] = NULL;
        }
    fputs("</h3>\n", page->html);
}

static void write_other_jobs(const Page *page) {
    int count = 0;
    for (int i = 0; i < page->collection->test_count; i++)
        count += !saved_ran_here(page->collection->tests[i].json);
    if (count > 0)
        html_element(page->html, "p class=caution",
                     "A record describes the job that wrote it. Earlier jobs, whose machine and "
                     "software may differ, ran all or part of %s.",
                     counted(count, "test").text);
}

void write_machines(Page *page) {
    const Collection *collection = page->collection;
    char **descriptions = new_array(page->collection->record_count, sizeof *descriptions);
    for (int i = 0; i < collection->record_count; i++)
        descriptions[i] = describe(&collection->records[i]);
    html_open_section(page->html, "machine", "Machine and software", "");
    int lists = 0, left_out = 0;
    for (int i = 0; i < collection->record_count; i++) {
        if (!descriptions[i])
            continue;
        if (lists++ < MAX_LISTS ||
            (collection->best && collection->best->record == &collection->records[i])) {
            if (collection->record_count > 1)
                name_alike(page, descriptions, i);
            fprintf(page->html, "<dl>\n%s</dl>\n", descriptions[i]);
        } else {
            left_out++;
        }
        free(descriptions[i]);
    }
    free(descriptions);
    if (left_out)
        html_element(page->html, "p class=note", "Left out: %s of other machines or software.",
                     counted(left_out, "record").text);
    write_other_jobs(page);
    html_close_section(page->html);
}
