/*
 * A .NET assembly's file, IL-only or ReadyToRun: its ids, its PDB and its methods. It trusts
 * nothing in the file and opens no path. Immutable, so safe in any thread. Methods are MethodDef
 * tokens: METHOD_TOKEN(1) to METHOD_TOKEN(assembly_method_count).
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

bool assembly_is_ready_to_run(const Assembly *assembly);

/**
 * The portable PDB that was built with it. The name has no directory, and lives as long as the
 * assembly. ERROR_NOT_FOUND, saying why, when it was built without one or with a Windows PDB.
 */
Error *assembly_pdb_reference(const Assembly *assembly, PdbId *ret_id, const char **ret_name);

/** Its id is checked. ERROR_NOT_FOUND when the assembly embeds none. */
Error *assembly_embedded_pdb(const Assembly *assembly, Pdb **ret);

/** The last part of a PDB's path from any system; NULL unless that is a plain file name. */
char *pdb_file_name(const char *path);

uint32_t assembly_method_count(const Assembly *assembly);

/** "Add", and "Shop.Cart+Line" as the runtime spells types. Valid UTF-8; NULL when damaged. */
char *assembly_method_name(const Assembly *assembly, uint32_t method);
char *assembly_method_type(const Assembly *assembly, uint32_t method);

/**
 * The method's header, IL and exception clauses (ECMA-335, II.25.4), borrowed from the file.
 * ERROR_NOT_FOUND when it has no IL, as an abstract or imported method has none.
 */
Error *assembly_method_body(const Assembly *assembly, uint32_t method, const uint8_t **ret,
                            size_t *ret_size);
