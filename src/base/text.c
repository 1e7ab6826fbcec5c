#include "text.h"

enum { PATH_EXCERPT_BYTES = 200 };

String path_excerpt(const char *path) {
    size_t length = strlen(path);
    const char *start = length > PATH_EXCERPT_BYTES ? path + length - PATH_EXCERPT_BYTES : path;
    while (start > path && continues_character(*start))
        start++;
    String shown;
    snprintf(shown.text, sizeof shown.text, "%s%s", start > path ? "..." : "", start);
    for (char *byte = shown.text; *byte; byte++)
        if ((unsigned char)*byte < 0x20 || *byte == 0x7F)
            *byte = '?';
    return shown;
}
