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
