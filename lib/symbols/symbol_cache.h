/*
 * What symbol servers have answered, in a directory of bounded size. The files that were used
 * longest ago go first. Safe in any thread and among processes. A cache that cannot be written
 * only costs time.
 */
#pragma once

#include "lib/symbols/pdb.h"

typedef struct {
    char *directory;
    uint64_t max_bytes;
} SymbolCache;

/** NULL unless it holds a sound PDB with this id. */
Pdb *symbol_cache_get(const SymbolCache *cache, const PdbId *id);
void symbol_cache_put(const SymbolCache *cache, const Pdb *pdb);

/** That `url` has no file is remembered for five minutes. */
void symbol_cache_note_missing(const SymbolCache *cache, const char *url);
bool symbol_cache_is_missing(const SymbolCache *cache, const char *url);
