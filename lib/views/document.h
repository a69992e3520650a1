/* Writes one document as Markdown or as a page of HTML. Whatever it is given stays text. */
#pragma once

#include "lib/views/table.h"

typedef struct {
    FILE *out;
    bool html;
} Document;

/** Text for HTML or XML, also inside a quoted attribute. */
void print_markup(FILE *out, const char *text);

void document_begin(Document document, const char *title);
void document_end(Document document);

/** The title is level 1. */
void document_heading(Document document, int level, const char *text);

void document_paragraph(Document document, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* These two take an array of strings, and write nothing for an empty one. */
void document_list(Document document, const json_t *items);
void document_code(Document document, const json_t *lines);

/** As table_print_text. */
void document_table(Document document, const Table *table, const json_t *report);
