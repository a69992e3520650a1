/* Fitting text to a terminal. What goes to a pipe or a file is left as it is, for scripts. */
#pragma once

#include <glib.h>
#include <stdio.h>

/** SIZE_MAX when `out` is no terminal, or one of unknown size. */
size_t terminal_columns(FILE *out);

/** Prints `lead` and `text`, made printable. Lines break between words, and go on under `text`. */
void terminal_print_wrapped(FILE *out, const char *lead, const char *text);

/** The same for a formatted line. Not for commands, which a line break spoils for pasting. */
void terminal_print_prose(FILE *out, const char *format, ...) G_GNUC_PRINTF(2, 3);
