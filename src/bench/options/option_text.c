// Options written as one text: a `hetlin:` line, or the tail of an --on.
#include "options.h"
#include "text.h"

#include <string.h>

// Copies one word to *out with a shell's quoting, but none of its expansions. Returns where the
// word ends, or NULL if a quote stays open.
static const char *copy_word(const char *text, char **out) {
    char quote = '\0';
    const char *blank = skip_word(text);
    for (; quote ? *text != '\0' : text != blank; text++) {
        bool escapes = *text == '\\' && text[1] != '\0' &&
                       (!quote || (quote == '"' && starts_with_one_of(text + 1, "\"\\")));
        if (escapes)
            *(*out)++ = *++text;
        else if (*text == quote)
            quote = '\0';
        else if (!quote && starts_with_one_of(text, "'\""))
            quote = *text;
        else
            *(*out)++ = *text;
        if (text >= blank) // that blank was quoted
            blank = skip_word(text + 1);
    }
    *(*out)++ = '\0';
    return quote ? NULL : text;
}

static bool check_spelling(const Arguments *arguments, Error *why) {
    for (int i = 0; i < arguments->setting_count; i++) {
        const ForeignOption *foreign = arguments->settings[i].foreign;
        if (foreign && foreign->meaning == MEANS_FILE)
            return fail(why, "%s is for the command line only", foreign->name);
        if (foreign)
            return fail(why, "%s is for the command line only; hetlin's spelling is %s",
                        foreign->name, foreign->ours);
    }
    return true;
}

// `words` and `storage` have room for every byte of `text`, and two more.
static bool apply_words(const char *text, char **words, char *storage, Applier *apply,
                        Request *request, Error *why) {
    int count = 0;
    words[count++] = "hetlin:"; // where getopt expects the program's name
    while (*text != '\0' && *text != '#') {
        words[count++] = storage;
        const char *end = copy_word(text, &storage);
        if (!end)
            return fail(why, "the quote in %s is not closed", excerpt(text).text);
        text = skip_blanks(end);
    }
    Arguments arguments;
    bool applied = arguments_split(count, words, &arguments, why) &&
                   check_spelling(&arguments, why) && apply(&arguments, request, why);
    arguments_free(&arguments);
    return applied;
}

bool options_apply_text(const char *text, Applier *apply, Request *request, Error *why) {
    int64_t room = (int64_t)strlen(text) + 2;
    char **words = new_array(room, sizeof(char *));
    char *storage = new_array(room, 1);
    bool applied = apply_words(text, words, storage, apply, request, why);
    free(storage);
    free(words);
    return applied;
}
