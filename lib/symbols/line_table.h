/*
 * A line table holds the lines of just the code that one capture met, in one assembly or native
 * file. It is JSON, so that it passes out of a sandbox and into a trace, and sites_locate reads it.
 *
 *   documents  [{path, checksum, link, text}]; all but the path are optional
 *   methods    {TOKEN: {points, document, first, last}}, with the token in decimal
 *
 * `points` has an offset, an index into `documents` and a line for each, in order of offset. The
 * other three say which lines the method spans. Native code is all under the token 0.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/symbols/pdb.h"

/** Embedded text beyond this much in one table is left out. */
#define LINE_TABLE_MAX_TEXT_BYTES (2 * MIB)

/** `tokens` is an array of numbers. A method whose points are damaged or hidden is left out. */
json_t *line_table_from_pdb(const Pdb *pdb, const json_t *tokens, bool with_text);

/**
 * `offsets` is an array of places in the ELF file. Inlined code counts for the line that called it.
 * `debug_fd` may be -1. ERROR_NOT_FOUND when neither file has lines; see convert.h for the rest.
 */
Error *line_table_from_dwarf(int elf_fd, int debug_fd, const json_t *offsets, json_t **ret);

/** A source file's bytes as UTF-8 with plain newlines, by its byte order mark or else by guess. */
char *source_text_decode(GBytes *bytes);
