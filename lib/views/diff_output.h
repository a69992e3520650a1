/* The forms of a diff's report. Each is made from the report alone. */
#pragma once

#include "lib/views/document.h"

void diff_print_text(FILE *out, const json_t *report);
void diff_print_csv(FILE *out, const json_t *report);
void diff_print_markdown(FILE *out, const json_t *report);

/** One test for the comparison as a whole, and one for each row. Only a regression fails. */
void diff_print_junit(FILE *out, const json_t *report);

/** The two sides, the result and the table of rows. */
void diff_write_section(Document document, const json_t *report);

/** One row's change, in a sentence. */
char *diff_describe_row(const json_t *report, const json_t *row);
