// hetlin report: a page, or TOP500's figures, from saved records.
#include "commands.h"
#include "report/page/page.h"

#include <string.h>

static const char DEFAULT_PAGE[] = "hetlin-report.html";

static bool write_page(const Collection *collection, const Request *request, Error *why) {
    if (*request->product_path)
        return page_write(collection, request->product_path, why);
    if (request->top500)
        return true;
    if (!page_write(collection, DEFAULT_PAGE, why))
        return false;
    say(stdout, "The page is in %s; -o FILE names another place.", DEFAULT_PAGE);
    return true;
}

static bool report_records(const Request *request, Error *why) {
    if (request->top500 && strcmp(request->product_path, "-") == 0)
        return fail(why, "--top500 prints to standard output, so -o needs a file for the page");
    Collection *collection = collection_open(page_options(request), why);
    if (!collection)
        return false;
    const bool ok = (!request->top500 || top500_print(collection, stdout, why)) &&
                    write_page(collection, request, why);
    collection_close(collection);
    return ok;
}

ExitStatus command_report(Job *job, const Request *request) {
    Error why = {0};
    const bool ok = job->all.rank > 0 || report_records(request, &why);
    return group_agree(job->all, ok, &why) ? EXIT_PASSED : reject(job, &why);
}
