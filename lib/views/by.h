/*
 * --by: a row's cost for each value of a label, and the histogram that shows it. The report gets
 * "by": {label, values[]{name, total, position}}, and each row "by": {VALUE: cost} and "histogram".
 */
#pragma once

#include "lib/views/analysis.h"

typedef struct {
    const Analysis *analysis;
    const Breakdown *costs;
    uint8_t *positions; /* in the histogram, by slice; NULL without --by */
    unsigned width;
    double full; /* the cost that a histogram shows as 100% */
} ByLabel;

/** `total_key` is the key of `costs` that holds each slice's total. Does nothing without --by. */
void by_init(ByLabel *by, const Analysis *analysis, const Breakdown *costs, uint32_t total_key,
             json_t *report);
void by_fill_row(const ByLabel *by, uint32_t key, json_t *row);
void by_clear(ByLabel *by);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ByLabel, by_clear)

/** The histogram, for a table's columns. */
#define BY_COLUMN                                                                                  \
    {                                                                                              \
        "By", "histogram", CELL_TEXT, true                                                         \
    }

void by_print_legend(FILE *out, const json_t *report);

/** table_print_csv, with one more column for each value of the label. */
void by_print_csv(FILE *out, const Table *table, const json_t *report);
