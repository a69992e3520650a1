#include "collector/store/store.h"

#include "collector/store/migrations.h"
#include "lib/wire/secret.h"

static Error *load_secrets(Store *store)
{
    static const char insert[] =
        "INSERT INTO deployment (authority_certificate, authority_key, link_key)\n"
        "VALUES ($1, $2, $3)\n"
        "    ON CONFLICT DO NOTHING";
    g_auto(KeyPair) fresh = {0};
    TRY(authority_create(&fresh));
    g_autofree char *link_key = token_new("link");
    TRY(db_execute(store->db, insert, DB_ARGS(fresh.certificate, fresh.key, link_key)));

    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, "SELECT * FROM deployment", DB_NO_ARGS, &row));
    store->authority.certificate = g_strdup(json_get_text(row, "authority_certificate"));
    store->authority.key = g_strdup(json_get_text(row, "authority_key"));
    store->link_key = g_strdup(json_get_text(row, "link_key"));
    store->fingerprint = certificate_fingerprint(store->authority.certificate);
    return NULL;
}

Error *store_open(const char *dsn, Artefacts *artefacts, Store **ret)
{
    g_autoptr(Store) store = g_new0(Store, 1);
    store->artefacts = artefacts;
    TRY(db_open(dsn, &store->db));
    TRY(migrate(store->db));
    TRY(load_secrets(store));
    if (artefacts)
        TRY(artefacts_claim(store->artefacts, store->fingerprint));
    store->dictionary = dictionary_new(store->db);
    *ret = g_steal_pointer(&store);
    return NULL;
}

void store_free(Store *store)
{
    if (!store)
        return;
    dictionary_free(store->dictionary);
    db_free(store->db);
    artefacts_free(store->artefacts);
    key_pair_clear(&store->authority);
    g_free(store->fingerprint);
    g_free(store->link_key);
    g_free(store);
}

Error *store_ping(Store *store)
{
    return db_execute(store->db, "SELECT FROM deployment", DB_NO_ARGS);
}
