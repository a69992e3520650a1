/*
 * A report is one JSON object. It is printed as it is for --json, and a Table describes how its
 * array of rows looks as aligned text or CSV. So a report reads the same whether it was computed
 * here or came from a collector.
 */
#pragma once

#include <stdio.h>

#include "lib/base/json.h"

typedef enum {
    CELL_TEXT,    /* any scalar */
    CELL_NUMBER,  /* right-aligned, in groups of thousands */
    CELL_PERCENT, /* a number from 0 to 100 */
    CELL_CHANGE,  /* a percentage with its sign */
    CELL_AMOUNT,  /* a number in the report's "unit" */
    CELL_BYTES,
    CELL_MILLISECONDS,
    CELL_TIME,   /* RFC 3339, shown in local time */
    CELL_LABELS, /* an object, shown as a=1,b=2 */
} CellType;

typedef struct {
    const char *heading; /* for text; NULL to appear only in CSV */
    const char *key;     /* the row's member, or "labels.host" for one inside it; CSV's heading */
    CellType type;
    bool optional; /* left out when no row has a value */
} Column;

typedef struct {
    const char *rows;      /* the report's member that holds them */
    const Column *columns; /* ends with an empty row */
    const char *empty;     /* what text shows in place of no rows */
    bool is_outline;       /* the last column is indented to show nesting, so it stays in place */
} Table;

/** Aligned text, safe for a terminal. Nothing is cut short: a row too wide for one is folded. */
void table_print_text(FILE *out, const Table *table, const json_t *report);

/** RFC 4180 with unformatted numbers. Text that a spreadsheet would run gets a leading quote. */
void table_print_csv(FILE *out, const Table *table, const json_t *report);

/** The cells as text shows them, row by row from the headings on, and the Column of each. */
GPtrArray *table_cells(const Table *table, const json_t *report, GPtrArray **ret_columns);

bool column_is_numeric(const Column *column);

/** One value as text shows it; "" for NULL or null. `unit` is for CELL_AMOUNT. */
char *table_format_cell(CellType type, const json_t *value, const char *unit);
