/*
 * Uploaded PDBs, by id. They are small and belong to no capture, so they live in PostgreSQL. One
 * goes when it has been neither uploaded nor used for its ttl, and is refused from then on.
 */
#pragma once

#include "collector/store/access.h"
#include "lib/symbols/pdb.h"

#define SYMBOLS_MAX_PARTS ((int64_t)(PDB_MAX_BYTES / UPLOAD_PART_BYTES))

typedef struct {
    PdbId id;
    const char *name, *sha256;
    int64_t bytes, ttl_ms; /* the latter may be FOREVER */
    const Principal *owner;
    Error *(*summarize)(GBytes *pdb, json_t **ret); /* as pdb_summary; the store parses nothing */
} SymbolUpload;

/**
 * If the file is stored already, renews it and gives its row; else *ret is NULL. Its ttl never gets
 * shorter. ERROR_CONFLICT when other bytes have this id.
 */
Error *store_renew_symbols(Store *store, const SymbolUpload *upload, json_t **ret);

Error *store_add_symbol_part(Store *store, const PdbId *id, const Principal *owner, int64_t number,
                             GBytes *bytes);

/** Checks that the parts make a portable PDB with this id and hash. Harmless to repeat. */
Error *store_complete_symbols(Store *store, const SymbolUpload *upload, bool *ret_fresh,
                              json_t **ret);

/** Counts as a use. */
Error *store_find_pdb(Store *store, const PdbId *id, GBytes **ret);

/** By name. `name` may be NULL, or any part of one. */
Error *store_list_symbols(Store *store, const char *name, const Page *page, json_t **ret);

/** Gives its row. */
Error *store_remove_symbols(Store *store, const PdbId *id, json_t **ret);

/** Erases a batch of expired files, and the parts that were abandoned. */
Error *store_sweep_symbols(Store *store, const char *actor, bool *more);
