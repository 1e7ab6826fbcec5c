#include "files.h"

#include <errno.h>
#include <sys/stat.h>

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
enum { MARK_BYTES = sizeof BYTE_ORDER_MARK - 1 };

static bool fail_unreadable(const TextFile *file) {
    const char *cause = errno == EISDIR ? "it is a folder" : strerror(errno);
    return fail(file->why, "cannot read the %s %s: %s", file->kind.name,
                path_excerpt(file->path).text, cause);
}

static bool check_size(const TextFile *file, int64_t bytes) {
    return bytes <= (int64_t)file->kind.largest_mib << 20 ||
           fail(file->why, "the %s %s is too large: it may have up to %d MiB", file->kind.name,
                path_excerpt(file->path).text, file->kind.largest_mib);
}

static bool check_is_text(TextFile *file, const char *piece, size_t bytes) {
    const size_t before_zero = strnlen(piece, bytes);
    for (size_t i = 0; i < before_zero && file->line_feeds < INT32_MAX - 1; i++)
        file->line_feeds += piece[i] == '\n';
    return before_zero == bytes ||
           fail_at_line(file->why, file->path, file->line_feeds + 1,
                        "a zero byte, so the file is in UTF-16 or is not text; save it as UTF-8, "
                        "or convert it with iconv -f UTF-16 -t UTF-8");
}

bool text_file_open(TextFile *file, const char *path, FileKind kind, Error *why) {
    *file = (TextFile){.path = path, .kind = kind, .stream = fopen(path, "r"), .why = why};
    if (!file->stream)
        return fail_unreadable(file);
    // A pipe has no size, so the bytes are also counted as they come.
    struct stat found;
    if (fstat(fileno(file->stream), &found) != 0 || check_size(file, found.st_size))
        return true;
    text_file_close(file);
    return false;
}

size_t text_file_read(TextFile *file, char *piece, size_t room) {
    const bool is_first = file->bytes_read == 0;
    const size_t bytes = file->failed ? 0 : fread(piece, 1, room, file->stream);
    file->bytes_read += (int64_t)bytes;
    file->failed = file->failed || (ferror(file->stream) && !fail_unreadable(file)) ||
                   !check_is_text(file, piece, bytes) || !check_size(file, file->bytes_read);
    if (file->failed)
        return 0;
    if (!is_first || bytes < MARK_BYTES || memcmp(piece, BYTE_ORDER_MARK, MARK_BYTES) != 0)
        return bytes;
    memmove(piece, piece + MARK_BYTES, bytes - MARK_BYTES);
    return bytes - MARK_BYTES;
}

void text_file_close(TextFile *file) {
    fclose(file->stream);
}

char *text_file_load(const char *path, FileKind kind, Error *why) {
    TextFile file;
    if (!text_file_open(&file, path, kind, why))
        return NULL;
    char *text, piece[BUFSIZ];
    size_t length;
    FILE *copy = or_exit(open_memstream(&text, &length));
    for (size_t bytes; (bytes = text_file_read(&file, piece, sizeof piece));)
        if (fwrite(piece, 1, bytes, copy) != bytes)
            file.failed = !fail_unreadable(&file);
    fclose(copy);
    text_file_close(&file);
    if (!file.failed)
        return or_exit(text);
    free(text);
    return NULL;
}

char *cut_line(char **rest, const char *endings) {
    char *line = *rest, *end = line + strcspn(line, endings);
    *rest = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
    *end = '\0';
    return line;
}

bool fail_at_line(Error *why, const char *path, int line, const char *format, ...) {
    Error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    return fail(why, "%s:%d: %s", path_excerpt(path).text, line, cause.text);
}
