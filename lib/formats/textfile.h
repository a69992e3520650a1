/*
 * Text as people save it. Whatever the encoding (UTF-8, UTF-16, UTF-32 or Windows-1252, with or
 * without a byte order mark) and the line ends, readers get valid UTF-8 with LF and without NUL.
 * Memory follows the longest line, not the file.
 */
#pragma once

#include "lib/base/input.h"

#define MAX_LINE_BYTES (64 * MIB)

typedef struct {
    uint64_t line; /* the number of the line that textfile_line gave last */
    bool indented; /* that line began with white space */

    /* Private. */
    const Input *input;
    uint64_t offset;
    GIConv wide; /* NULL unless the file is UTF-16 or UTF-32 */
    bool after_cr;
    GString *text;
    size_t taken;
} TextFile;

Error *textfile_open(const Input *input, TextFile **ret);
void textfile_free(TextFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TextFile, textfile_free)

/** The next piece of text, in whole characters and valid until the next call; "" at the end. */
Error *textfile_chunk(TextFile *file, const char **ret, size_t *ret_size);

/** The next line that is not blank, trimmed, and writable until the next call; NULL at the end. */
Error *textfile_line(TextFile *file, char **ret);

/** ERROR_BAD_DATA that quotes the current line: "line 7, 'a;b': PROBLEM". */
MUST_USE NEVER_NULL Error *textfile_refuse(const TextFile *file, const char *line,
                                           const char *problem);

/** Whether the line starts with '#' or "//", or is the fence of a block of Markdown. */
bool line_is_comment(const char *line);

/**
 * Where a document that starts with `opener` begins, below any comment lines and one title line;
 * NULL when `text` holds none.
 */
const char *text_find_document(const char *text, char opener);

/** Skips to that place in a file that was just opened. `line` then counts the lines skipped. */
Error *textfile_skip_to_document(TextFile *file, char opener);
