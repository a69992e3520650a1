/*
 * The text of the `source` view. Its report has "files", each with a path, first_line and
 * last_line, and where the text is known "text", those lines, and "text_from". Each row has the
 * index of its file as "file_index".
 */
#pragma once

#include "lib/base/options.h"

/** --source-root. Only the CLI takes it, since it names a path. */
extern const OptionSpec listing_options[];

/** Gives `file` its lines of `text`, which is the whole file. */
void listing_set_text(json_t *file, const char *text, const char *from);

/** Looks under each --source-root for the files that have no text. */
Error *listing_read_roots(const Options *options, json_t *report);

void listing_print_text(FILE *out, const json_t *report);
void listing_print_csv(FILE *out, const json_t *report);
