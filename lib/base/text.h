/* Small text helpers, mostly for keeping users' text harmless and readable. */
#pragma once

#include <stdio.h>

#include "lib/base/error.h"

/** A copy that is safe on a terminal: controls, direction overrides and bad UTF-8 are escaped. */
char *text_printable(const char *text);

/** Formats one line, makes it printable and writes it with a newline. */
void text_print_line(FILE *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/** Terminal columns that valid UTF-8 `text` takes. */
size_t text_width(const char *text);

/** Whether `typed` looks like a slip for `known`. */
bool text_resembles(const char *typed, const char *known);

/** Lower-case hexadecimal. */
char *text_hex(const uint8_t *bytes, size_t size);

/** Whether `text` is exactly `length` lower-case hexadecimal digits. */
bool text_is_hex(const char *text, size_t length);

/** "" for one, else "s". */
const char *text_plural(uint64_t count);

/** The same for a word such as "process". */
const char *text_plural_es(uint64_t count);

/** Orders two elements of an array of strings. */
int text_compare_elements(const void *first, const void *second);

/** Appends `item`, after ", " unless it is the first. */
void text_list_add(GString *list, const char *item);

/** In a function whose last parameters are `format, ...`: the formatted text, to be freed. */
#define TEXT_FORMATTED(format)                                                                     \
    ({                                                                                             \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        char *text_ = g_strdup_vprintf(format, arguments_);                                        \
        va_end(arguments_);                                                                        \
        text_;                                                                                     \
    })
