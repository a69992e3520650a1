/* Tokens, who a secret belongs to, and the audit log. Only hashes of secrets are stored. */
#pragma once

#include "collector/store/store.h"

typedef enum {
    ROLE_VIEWER = 1 << 0,
    ROLE_CI = 1 << 1,
    ROLE_ADMIN = 1 << 2,
    ROLE_AGENT = 1 << 3, /* a join token */
    ROLE_HOST = 1 << 4,  /* the credential of one enrolled agent */
} Role;

/** In the order of the bits, ending with NULL. */
extern const char *const role_names[];

typedef struct {
    Role role;
    int64_t id; /* of the token, or of the host */
    char *name, *hash;
    char *allow_capture; /* a selector, or NULL */
} Principal;

void principal_free(Principal *principal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Principal, principal_free)

/** {name, role, allow_capture} */
json_t *principal_to_json(const Principal *principal);

/** The error says why not. Only a revoked host gets ERROR_FORBIDDEN, which ends its agent. */
Error *store_authenticate(Store *store, const char *secret, Principal **ret);

/** The same for the token behind a download link or a session. */
Error *store_authenticate_id(Store *store, int64_t token_id, Principal **ret);

typedef struct {
    const char *name, *role;
    const char *allow_capture; /* or NULL */
    int64_t lifetime_ms;       /* 0 for no end */
} NewToken;

/** *ret describes the token, and has the secret in "token". */
Error *store_create_token(Store *store, const NewToken *token, json_t **ret);
Error *store_list_tokens(Store *store, const Page *page, json_t **ret);
Error *store_revoke_token(Store *store, const char *name);

typedef struct {
    const char *actor, *address; /* the address may be NULL */
    const char *action, *subject;
    const json_t *details; /* or NULL */
} AuditEntry;

Error *store_audit(Store *store, const AuditEntry *entry);

/** Newest first. `since` is RFC 3339, or NULL. */
Error *store_list_audit(Store *store, const char *since, const Page *page, json_t **ret);
