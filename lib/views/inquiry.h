/*
 * What every view of events does first: puts its query (lib/dotnet/queries.h) to each part of a
 * source, gathers the rows of the answers, and words the warnings.
 */
#pragma once

#include "lib/dotnet/best_rows.h"
#include "lib/views/analysis.h"

/** --from-offset, --to-offset and --limit. */
extern const OptionSpec inquiry_options[];

typedef enum { EARLIEST_FIRST, LATEST_FIRST, LONGEST_FIRST } RowOrder;

typedef struct {
    /* A view may change these before it runs. */
    json_t *query;
    ReadOptions read;
    RowOrder order;
    const char *length_key; /* what LONGEST_FIRST goes by */

    uint32_t limit; /* UINT32_MAX for all */

    /* Private. */
    const ViewRequest *request;
    BestRows rows;
    Trust trust;
    PartVisitor visit;
    void *context;
    uint64_t unanswered;
    char *unanswered_format;
    double row_count;
} Inquiry;

/** A selector that names no kind finds `kind`. Clear the inquiry also after an error. */
Error *inquiry_init(Inquiry *inquiry, const ViewRequest *request, const char *about,
                    const char *kind);
void inquiry_clear(Inquiry *inquiry);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inquiry, inquiry_clear)

/** Reads --sort, which is "time" or `longest`; `usual` holds without it. */
Error *inquiry_sort(Inquiry *inquiry, const char *longest, RowOrder usual);

/** Copies the values of a repeated option into the query. */
Error *inquiry_pass_on(const Options *options, const char *option, json_t *query, const char *key);

/** Visits each part that has an answer. Sets "captures", "rows" and "row_count". */
Error *inquiry_run(Inquiry *inquiry, PartVisitor visit, void *context, json_t *report);

/** Gives a row its "time" of day, and its "capture" and "host" where the part has those. */
void inquiry_place_row(const Profile *part, json_t *row);

/** Adds each number in `more` to the member of that name in `sums`. */
void inquiry_add_numbers(json_t *sums, const json_t *more);

/** The object that is the member `key`, made if there is none. */
json_t *inquiry_member(json_t *object, const char *key);

/** Prints the text, and after it the source if there is more to say than one file. */
void inquiry_print_heading(FILE *out, const json_t *report, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/** Text, with columns that tell the rows' captures and processes apart where they differ. */
void inquiry_print_rows(FILE *out, const Table *table, const json_t *report);

/** The columns for that, to begin a table with. */
#define PLACE_COLUMNS                                                                              \
    {"When", "time", CELL_TIME, true}, {"Host", "host", CELL_TEXT, true},                          \
        {"Capture", "capture", CELL_TEXT, true},                                                   \
    {                                                                                              \
        "Pid", "pid", CELL_TEXT, true                                                              \
    }

/** A member as text shows it. */
char *inquiry_format(const json_t *object, const char *key, CellType type);
