/* PDBs and assemblies among this machine's files. They are parsed in the calling process. */
#pragma once

#include "lib/symbols/assembly.h"

/* The PDB that an assembly of a capture needs. */
typedef struct {
    PdbId id;
    const char *name;          /* the PDB's file name, or its path at the build; not trusted */
    const char *assembly_path; /* where the process had the assembly, or NULL; not trusted */
} PdbQuery;

/** Reads a regular file, and never waits for a pipe or opens a device. */
Error *symbol_file_read(const char *path, GBytes **ret);

/** Whether the bytes begin as an assembly's do. */
bool symbol_file_is_pe(GBytes *bytes);

/** The PDB that is at `path`, or that the assembly at `path` embeds, if it has this id. */
Error *pdb_read(const char *path, const PdbId *id, Pdb **ret);

/** Looks inside the query's assembly and beside it. */
Error *pdb_find_beside(const PdbQuery *query, Pdb **ret);

/**
 * For a search that goes from place to place: takes what one place said, and returns whether that
 * was success. *reason keeps the first error that says more than ERROR_NOT_FOUND.
 */
bool pdb_search_ends(Error *outcome, Error **reason);

/** How a search ends that found nothing: with *reason, which it takes, or ERROR_NOT_FOUND. */
NEVER_NULL Error *pdb_search_failure(const PdbQuery *query, Error **reason);
