/* Finds the portable PDBs in what a build made, and checks each against its assembly. */
#pragma once

#include "lib/symbols/pdb.h"

typedef struct {
    /** An error ends the search. `name` is the PDB's file name, also where `path` embeds it. */
    Error *(*found)(const char *path, const char *name, Pdb *pdb, void *context);

    /** Takes the error. It is only a warning for others' files that lie in a directory. */
    void (*refused)(const char *path, Error *why, bool is_warning, void *context);

    void *context;
} PdbVisitor;

/** `path` is a PDB, an assembly, or a directory, which is searched to any depth. */
Error *build_output_search(const char *path, const PdbVisitor *visitor);
