/*
 * A .NET assembly's file, IL-only or ReadyToRun: its ids and its PDB. It trusts nothing in the file
 * and opens no path. Immutable, so safe in any thread.
 */
#pragma once

#include "lib/symbols/metadata.h"
#include "lib/symbols/pdb.h"

typedef struct Assembly Assembly;

/** Keeps a reference to `bytes`. ERROR_NOT_FOUND for a PE file of native code. */
Error *assembly_open(GBytes *bytes, Assembly **ret);
void assembly_free(Assembly *assembly);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Assembly, assembly_free)

/** The module's version id, as 32 digits. */
const char *assembly_mvid(const Assembly *assembly);

/**
 * The portable PDB that was built with it. The name has no directory, and lives as long as the
 * assembly. ERROR_NOT_FOUND, saying why, when it was built without one or with a Windows PDB.
 */
Error *assembly_pdb_reference(const Assembly *assembly, PdbId *ret_id, const char **ret_name);

/** Its id is checked. ERROR_NOT_FOUND when the assembly embeds none. */
Error *assembly_embedded_pdb(const Assembly *assembly, Pdb **ret);

/** The last part of a PDB's path from any system; NULL unless that is a plain file name. */
char *pdb_file_name(const char *path);
