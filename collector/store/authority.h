/* The deployment's own certificate authority, and the certificates it gives to collectors. */
#pragma once

#include "lib/base/error.h"

typedef struct {
    char *certificate, *key; /* PEM */
} KeyPair;

void key_pair_clear(KeyPair *pair);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyPair, key_pair_clear)

Error *authority_create(KeyPair *ret);

/** A server certificate for `names`, host names or addresses, ending with NULL. */
Error *authority_issue(const KeyPair *authority, const char *const *names, KeyPair *ret);

/** Checks that a supplied certificate and key parse and belong together. */
Error *key_pair_check(const KeyPair *pair);
