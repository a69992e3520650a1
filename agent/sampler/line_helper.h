/*
 * Finds the source lines of a finished trace's code, while the files are still at hand. The trace,
 * PDBs and DWARF are all parsed in the sandboxed helper (image_helper.h), whose deadline applies.
 */
#pragma once

#include "agent/target/procfs.h"
#include "lib/base/json.h"

#define LINE_HELPER_COMMAND "find-lines"

/** What the program does when its first argument is LINE_HELPER_COMMAND; `words` follow that. */
G_NORETURN void line_helper_main(char **words);

/** The units of line_tables_list_wanted. */
Error *line_helper_list_units(int trace_fd, json_t **ret);

/** Its "mvid" and, if it has a portable PDB, "pdb_id" and "pdb_name". Nothing for native code. */
Error *line_helper_identify_assembly(const Proc *proc, const char *path, json_t **ret);

/**
 * The table of one of those, which may hold only a "problem"; NULL when its files have no lines.
 * Paths are those of `proc`, or with NULL our own.
 */
json_t *line_helper_make_table(const Proc *proc, const json_t *unit);
