#include "lib/wire/secret.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"

enum { TOKEN_SECRET_BYTES = 20 };

__attribute__((constructor)) static void start_sodium(void)
{
    if (sodium_init() < 0)
        g_error("libsodium cannot start");
}

static char *sha256_of(const char *text, size_t size)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, (const uint8_t *)text, size);
    return text_hex(digest, sizeof(digest));
}

char *id_new(void)
{
    uint8_t bytes[ID_LENGTH / 2];
    randombytes_buf(bytes, sizeof(bytes));
    return text_hex(bytes, sizeof(bytes));
}

char *token_new(const char *fingerprint)
{
    uint8_t bytes[TOKEN_SECRET_BYTES];
    randombytes_buf(bytes, sizeof(bytes));
    g_autofree char *secret = text_hex(bytes, sizeof(bytes));
    return g_strconcat("fp_", secret, ".", fingerprint, NULL);
}

/* The secret is random, so a fast unsalted hash gives nothing away. */
char *token_hash(const char *token)
{
    return sha256_of(token, strlen(token));
}

const char *token_fingerprint(const char *token)
{
    const char *dot = strrchr(token, '.');
    return dot && text_is_hex(dot + 1, FINGERPRINT_LENGTH) ? dot + 1 : NULL;
}

char *certificate_fingerprint(const char *pem)
{
    char *hex = sha256_of(pem, strlen(pem));
    hex[FINGERPRINT_LENGTH] = '\0';
    return hex;
}

Error *sha256_of_file(int fd, char **ret_hex, uint64_t *ret_size)
{
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    uint8_t chunk[64 * 1024];
    off_t offset = 0;
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(pread(fd, chunk, sizeof(chunk), offset)));) {
        if (size < 0)
            return error_errno("reading the file");
        crypto_hash_sha256_update(&state, chunk, size);
        offset += size;
    }
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_final(&state, digest);
    *ret_hex = text_hex(digest, sizeof(digest));
    *ret_size = offset;
    return NULL;
}
