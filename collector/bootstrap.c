#include "collector/bootstrap.h"

#include <string.h>

#include "collector/api/route.h"
#include "lib/base/config.h"
#include "lib/base/files.h"

static Error *create(Store *store, const char *name, const char *role, bool or_next,
                     char **ret_token)
{
    for (unsigned number = 1;; number++) {
        g_autofree char *numbered =
            number == 1 ? g_strdup(name) : g_strdup_printf("%s-%u", name, number);
        g_autoptr(json_t) token = NULL;
        g_autoptr(Error) error = store_create_token(store, &(NewToken){numbered, role}, &token);
        if (error && error->code == ERROR_CONFLICT && or_next)
            continue;
        TRY(g_steal_pointer(&error));
        g_autoptr(json_t) details = json_pack("{ss}", "role", role);
        *ret_token = g_strdup(json_get_text(token, "token"));
        return store_audit(store,
                           &(AuditEntry){"(collector)", NULL, "token.create", numbered, details});
    }
}

Error *bootstrap_admin(Store *store, const char *name, char **ret_token)
{
    if (name)
        TRY(check_name("token", name));
    return create(store, name ?: "admin", "admin", !name, ret_token);
}

Error *bootstrap_local(Store *store, const char *path, json_t **ret)
{
    g_autofree char *admin = NULL;
    g_autoptr(Principal) principal = NULL;
    g_autoptr(Error) invalid =
        config_read_secret(path, &admin) ?: store_authenticate(store, admin, &principal);
    if (invalid) {
        g_clear_pointer(&admin, g_free);
        TRY(create(store, "local-admin", "admin", true, &admin));
        TRY(file_replace(path, admin, strlen(admin), 0600));
    }

    /* A new one at each start, so that a restart lets the local host back in after a revocation. */
    g_autofree char *join = NULL;
    error_free(store_revoke_token(store, "local-agent"));
    TRY(create(store, "local-agent", "agent", false, &join));
    *ret = json_pack("{ss ss}", "admin", admin, "agent", join);
    return NULL;
}
