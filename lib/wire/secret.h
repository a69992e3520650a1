/*
 * Ids, tokens and hashes. A token is "fp_SECRET.FINGERPRINT": the fingerprint names the
 * deployment's certificate authority, so whoever holds a token can tell the real collector.
 */
#pragma once

#include "lib/base/error.h"

enum { ID_LENGTH = 20, FINGERPRINT_LENGTH = 32, SHA256_LENGTH = 64 }; /* in hexadecimal digits */

/** A random id for a capture, which needs no coordination to be unique. */
char *id_new(void);

char *token_new(const char *fingerprint);

/** What the collector stores in place of a token. */
char *token_hash(const char *token);

/** Points into `token`; NULL when it has none. */
const char *token_fingerprint(const char *token);

char *certificate_fingerprint(const char *pem);

/** The SHA-256 of a whole file, and its size. */
Error *sha256_of_file(int fd, char **ret_hex, uint64_t *ret_size);
