// The options of hetlin cost.
#include "quantity.h"
#include "setters.h"

static bool set_amount(Item item, double least, double *amount, Error *why) {
    return (quantity_real(item.text, amount, why) && *amount >= least && *amount <= 1e6) ||
           fail(why, "is not a number from %g to 1e6 with no unit, such as 0.75", least);
}

bool set_on_demand_price(Item item, Request *request, Error *why) {
    return set_amount(item, 1e-6, &request->market.on_demand_price, why);
}

bool set_spot_price(Item item, Request *request, Error *why) {
    return set_amount(item, 1e-6, &request->market.spot_price, why);
}

bool set_interruption_rate(Item item, Request *request, Error *why) {
    return set_amount(item, 0, &request->market.interruption_rate, why);
}

bool set_price_history(Item item, Request *request, Error *why) {
    return set_path(item, request->market.history_path, why);
}

bool set_instances(Item item, Request *request, Error *why) {
    int64_t count = 0;
    const bool valid = quantity_integer(item.text, (Bounds){1, MAX_RANKS}, &count, why);
    request->market.instances = (int)count;
    return valid;
}

bool set_deadline(Item item, Request *request, Error *why) {
    return quantity_seconds(item.text, &request->market.deadline_seconds, why);
}

bool set_save_time(Item item, Request *request, Error *why) {
    return quantity_seconds(item.text, &request->market.save_seconds, why);
}

bool set_resume_time(Item item, Request *request, Error *why) {
    return quantity_seconds(item.text, &request->market.resume_seconds, why);
}

bool set_restart_time(Item item, Request *request, Error *why) {
    return quantity_seconds(item.text, &request->market.restart_seconds, why);
}
