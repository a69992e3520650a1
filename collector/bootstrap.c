#include "collector/bootstrap.h"

#include <string.h>

#include "collector/api/route.h"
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

static Error *ensure(Store *store, json_t *tokens, const char *name, const char *role)
{
    g_autoptr(Principal) principal = NULL;
    g_autoptr(Error) invalid =
        store_authenticate(store, json_get_text_or(tokens, role, ""), &principal);
    if (!invalid || invalid->code != ERROR_UNAUTHENTICATED)
        return g_steal_pointer(&invalid);
    g_autofree char *token = NULL;
    TRY(create(store, name, role, true, &token));
    json_object_set_new(tokens, role, json_string(token));
    return NULL;
}

Error *bootstrap_local(Store *store, const char *path, json_t **ret)
{
    g_autoptr(json_t) earlier = json_load_file(path, 0, NULL);
    g_autoptr(json_t) tokens = json_object();
    json_object_update(tokens, earlier);
    TRY(ensure(store, tokens, "local-admin", "admin"));
    TRY(ensure(store, tokens, "local-agent", "agent"));
    g_autofree char *text = json_to_text(tokens);
    TRY(file_replace(path, text, strlen(text), 0600));
    *ret = g_steal_pointer(&tokens);
    return NULL;
}
