/* A server that hands out PDBs by the Simple Symbol Query Protocol. Safe in any thread. */
#pragma once

#include "lib/symbols/symbol_cache.h"

typedef struct SymbolServer SymbolServer;

/** `url` may hold a user and password, which no message repeats. Nothing is contacted yet. */
Error *symbol_server_new(const char *url, SymbolServer **ret);
void symbol_server_free(SymbolServer *server);

/** Where a store has a PDB: "app.pdb/IDFFFFFFFF/app.pdb". */
char *symbol_store_key(const PdbId *id, const char *name);

/** Puts the answer into the cache. After ERROR_UNAVAILABLE the server is left alone for a minute.
 */
Error *symbol_server_fetch(SymbolServer *server, const SymbolCache *cache, const PdbId *id,
                           const char *name, Pdb **ret);
