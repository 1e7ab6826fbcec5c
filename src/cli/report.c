// hetlin report: a page, TOP500's figures or tables, from saved records.
#include "commands.h"

static const char DEFAULT_PAGE[] = "hetlin-report.html";

static bool write_page(const Collection *collection, bool is_optional, const char *page_path,
                       Error *why) {
    if (*page_path)
        return page_write(collection, page_path, why);
    if (is_optional)
        return true;
    if (!page_write(collection, DEFAULT_PAGE, why))
        return false;
    say(stdout, "The page is in %s; -o FILE names another place.", DEFAULT_PAGE);
    return true;
}

ExitStatus command_report(PageOptions options, const char *page_path, TablePaths tables,
                          Error *why) {
    if (options.top500 && strcmp(page_path, "-") == 0) {
        fail(why, "--top500 prints to standard output, so -o needs a file for the page");
        return EXIT_BAD_INPUT;
    }
    Collection *collection =
        tables_can_be_written(tables, why) ? collection_open(options, why) : NULL;
    if (!collection)
        return EXIT_BAD_INPUT;
    const bool ok =
        (!options.top500 || top500_print(collection, stdout, why)) &&
        write_tables(tables, collection_records(collection), options.record_count, why) &&
        write_page(collection, options.top500 || has_tables(tables), page_path, why);
    collection_close(collection);
    return ok ? EXIT_PASSED : EXIT_BAD_INPUT;
}
