// The user's text: blanks and words as editors save them, and excerpts that are safe in a message.
// Nothing here depends on the locale.
#pragma once

#include "base/text.h"

// Returned by value, so that `excerpt(word).text` can be an argument of `fail`.
typedef struct {
    char text[256];
} Excerpt;

// The start of `text` in quotes, with every byte outside printable ASCII as \xNN.
Excerpt excerpt(const char *text);
// The same for the first word of `text`.
Excerpt word_excerpt(const char *text);

// The bytes in the no-break or other Unicode space that `text` starts with, or 0.
int wide_blank_length(const char *text);
const char *skip_blanks(const char *text);
const char *skip_word(const char *text);
bool at_word_end(const char *text);

int count_digits(const char *text);
bool same_text(const char *a, const char *b);
// Whether `word` is one of `words`, which have spaces between them.
bool is_among(const char *word, const char *words);
bool starts_with_one_of(const char *text, const char *characters);
// The length of the first of `prefixes` (which end with NULL) that `text` starts with, or 0.
int prefix_length(const char *text, const char *const *prefixes);
