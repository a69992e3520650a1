/* All of the collector's state: PostgreSQL and the artefacts. Safe in any thread. */
#pragma once

#include "collector/store/artefacts.h"
#include "collector/store/authority.h"
#include "collector/store/db.h"
#include "collector/store/dictionary.h"

typedef struct {
    Db *db;
    Artefacts *artefacts; /* NULL when opened without */
    Dictionary *dictionary;

    /* The deployment's secrets, the same in all its collectors. */
    KeyPair authority;
    char *fingerprint;
    char *link_key;
} Store;

/** Migrates the database, and makes the secrets on first use. Takes `artefacts`, or NULL. */
Error *store_open(const char *dsn, Artefacts *artefacts, Store **ret);
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

Error *store_ping(Store *store);
