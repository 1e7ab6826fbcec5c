#include "record_json.h"

#include <limits.h>
#include <math.h>

json_t *text_json(const char *text) {
    json_t *valid = json_string(text);
    if (valid)
        return valid;
    char plain[PATH_MAX];
    snprintf(plain, sizeof plain, "%s", text);
    for (char *letter = plain; *letter; letter++)
        if ((unsigned char)*letter > 127)
            *letter = '?';
    return json_string(plain);
}

json_t *number_json(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}
