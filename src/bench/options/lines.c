#include "lines.h"

enum { FEWEST_LINE_FEEDS = 12 }; // 13 lines is the shortest input

static int count_bytes(const char *text, char byte) {
    int count = 0;
    for (; *text; text++)
        count += *text == byte;
    return count;
}

static void split(Lines *file) {
    // Where LF ends the lines, a stray CR is a blank, as it is to xhpl.
    const int line_feeds = count_bytes(file->text, '\n');
    const char *endings = line_feeds >= FEWEST_LINE_FEEDS ? "\n" : "\r\n";
    file->lines = new_array(line_feeds + count_bytes(file->text, '\r') + 1, sizeof(Line));
    for (char *rest = file->text; *rest; file->count++)
        file->lines[file->count] = (Line){cut_line(&rest, endings), file->count + 1};
}

bool lines_read(const char *path, Lines *file, Error *why) {
    *file = (Lines){.path = path, .text = text_file_load(path, (FileKind){"input file", 1}, why)};
    if (file->text)
        split(file);
    return file->text != NULL;
}

void lines_free(Lines *file) {
    free(file->text);
    free(file->lines);
}
