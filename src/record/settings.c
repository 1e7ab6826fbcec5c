#include "settings.h"

#include "solver/refine/refine.h"

double threshold_for(double given, Format precision) {
    const bool within_rules = given > 0 && given <= MIXED_THRESHOLD;
    return is_mixed(precision) && !within_rules ? MIXED_THRESHOLD : given;
}

Amount format_sizing(Sizing sizing) {
    Amount amount;
    if (sizing.kind == SIZE_MEMORY_SHARE)
        snprintf(amount.text, sizeof amount.text, "%g%%", 100 * sizing.amount);
    else if (sizing.kind == SIZE_SECONDS)
        snprintf(amount.text, sizeof amount.text, "%gs", sizing.amount);
    else
        snprintf(amount.text, sizeof amount.text, sizing.kind == SIZE_BEST ? "best" : "max");
    return amount;
}

Amount format_setting(double value) {
    Amount amount;
    const char *word = value == AUTOMATIC ? "auto" : value == PANEL_ON_CPU ? "cpu" : "gpu";
    if (value < 0)
        snprintf(amount.text, sizeof amount.text, "%s", word);
    else
        snprintf(amount.text, sizeof amount.text, "%.7g", value);
    return amount;
}
