/*
 * A source is a sequence of labelled profiles, its parts. Views read it through a resolver: files
 * in the CLI, the store in the collector. Parts come one at a time, so memory does not grow with
 * their number.
 */
#pragma once

#include "lib/profile/profile.h"
#include "lib/symbols/pdb_files.h"

/** `part` is borrowed for the call. Parts may share one frame table, which then keeps growing. */
typedef Error *(*PartVisitor)(const Profile *part, void *context);

typedef struct Resolver Resolver;
struct Resolver {
    /**
     * Visits each part of `source`; a source without any is an error. A part from history may lack
     * times although `when` was asked for; its origin still has its start and duration.
     *
     * Adds what it has to say to `report`: "warnings", and for stored captures "source", an object
     * with "kind", "since" and "until" (RFC 3339).
     */
    Error *(*read)(Resolver *self, const char *source, const ReadOptions *options,
                   PartVisitor visit, void *context, json_t *report);
    bool reads_files; /* as file_resolver does, so a source is a path */

    /**
     * Finds the PDB of an assembly whose lines a part lacks: for files beside the assembly, for
     * stored captures among the uploads, and for both on the symbol path. Answers as
     * line_table_from_pdb does, but without text that the reader may not see. The error says why
     * there is none, and makes a warning. A view always has it; other callers may find it NULL.
     */
    Error *(*find_lines)(Resolver *self, const PdbQuery *query, const json_t *tokens,
                         bool with_text, json_t **ret_table);
};

/** Reads a file, "-" for stdin, or every profile in a directory. Each gets the label `file`. */
Resolver *file_resolver(void);

/** Adds the directory's entries, sorted. Hidden ones are editors' and file managers' own. */
Error *source_list_directory(const char *directory, GPtrArray *paths);
