/*
 * The places where this process looks for PDBs: files, directories and symbol servers. There are
 * none until the user names some. Configure it before threads start; then it is safe in any.
 */
#pragma once

#include "lib/base/options.h"
#include "lib/symbols/pdb_files.h"

/** --symbol-path, --symbol-cache and --symbol-cache-size. */
extern const OptionSpec symbol_path_options[];

/** Replaces the places. Without --symbol-path, FLEETPROF_SYMBOL_PATH names them. */
Error *symbol_path_configure(const Options *options);

/**
 * Tries each place in order, and never the query's assembly_path. Without a match the error is
 * ERROR_NOT_FOUND, or says more: that a PDB is of another build, or a server is away.
 */
Error *symbol_path_find(const PdbQuery *query, Pdb **ret);

/** For a file that is read on the user's own machine: pdb_find_beside, then symbol_path_find. */
Error *pdb_find_locally(const PdbQuery *query, Pdb **ret);
