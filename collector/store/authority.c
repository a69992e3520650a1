#include "collector/store/authority.h"

#include <arpa/inet.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <string.h>

/*
 * A server's key lives only in its memory and is new at each start, and nobody wants to be woken
 * by an expired certificate, so both kinds outlast any deployment.
 */
enum { DAY_S = 86400, LIFETIME_S = 30 * 365 * DAY_S };

#define TRY_TLS(call)                                                                              \
    do {                                                                                           \
        int code_ = (call);                                                                        \
        if (code_ < 0)                                                                             \
            return error_new(ERROR_FAILED, "making a certificate: %s", gnutls_strerror(code_));    \
    } while (0)

typedef struct {
    gnutls_x509_crt_t certificate;
    gnutls_x509_privkey_t key;
} Identity;

static void identity_clear(Identity *identity)
{
    gnutls_x509_crt_deinit(identity->certificate);
    gnutls_x509_privkey_deinit(identity->key);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Identity, identity_clear)

void key_pair_clear(KeyPair *pair)
{
    g_free(pair->certificate);
    g_free(pair->key);
}

static gnutls_datum_t *datum_of(gnutls_datum_t *datum, const char *text)
{
    *datum = (gnutls_datum_t){(unsigned char *)text, strlen(text)};
    return datum;
}
#define DATUM(text) datum_of(&(gnutls_datum_t){0}, text)

static Error *identity_init(Identity *identity)
{
    TRY_TLS(gnutls_x509_crt_init(&identity->certificate));
    TRY_TLS(gnutls_x509_privkey_init(&identity->key));
    return NULL;
}

static Error *generate(Identity *identity, const char *common_name)
{
    TRY(identity_init(identity));
    TRY_TLS(gnutls_x509_privkey_generate(identity->key, GNUTLS_PK_ECDSA,
                                         GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0));
    gnutls_x509_crt_t certificate = identity->certificate;
    uint8_t key_id[32];
    size_t size = sizeof(key_id);
    TRY_TLS(gnutls_x509_crt_set_version(certificate, 3));
    TRY_TLS(gnutls_x509_crt_set_key(certificate, identity->key));
    TRY_TLS(gnutls_x509_crt_get_key_id(certificate, 0, key_id, &size));
    TRY_TLS(gnutls_x509_crt_set_subject_key_id(certificate, key_id, size));
    key_id[0] = 1; /* a serial number is positive */
    TRY_TLS(gnutls_x509_crt_set_serial(certificate, key_id, 16));
    TRY_TLS(gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, common_name,
                                          strlen(common_name)));
    TRY_TLS(
        gnutls_x509_crt_set_activation_time(certificate, time(NULL) - DAY_S)); /* clocks differ */
    TRY_TLS(gnutls_x509_crt_set_expiration_time(certificate, time(NULL) + LIFETIME_S));
    return NULL;
}

static char *take_pem(gnutls_datum_t *datum)
{
    char *pem = g_strndup((char *)datum->data, datum->size);
    gnutls_free(datum->data);
    return pem;
}

static Error *sign(const Identity *subject, const Identity *issuer, KeyPair *ret)
{
    gnutls_datum_t pem;
    TRY_TLS(gnutls_x509_crt_sign2(subject->certificate, issuer->certificate, issuer->key,
                                  GNUTLS_DIG_SHA256, 0));
    TRY_TLS(gnutls_x509_crt_export2(subject->certificate, GNUTLS_X509_FMT_PEM, &pem));
    ret->certificate = take_pem(&pem);
    TRY_TLS(gnutls_x509_privkey_export2(subject->key, GNUTLS_X509_FMT_PEM, &pem));
    ret->key = take_pem(&pem);
    return NULL;
}

Error *authority_create(KeyPair *ret)
{
    g_auto(Identity) authority = {0};
    TRY(generate(&authority, "fleetprof authority"));
    TRY_TLS(gnutls_x509_crt_set_basic_constraints(authority.certificate, true, 0));
    TRY_TLS(gnutls_x509_crt_set_key_usage(authority.certificate, GNUTLS_KEY_KEY_CERT_SIGN));
    return sign(&authority, &authority, ret);
}

static int add_name(gnutls_x509_crt_t certificate, const char *name)
{
    uint8_t address[16];
    unsigned size = inet_pton(AF_INET, name, address) == 1    ? 4
                    : inet_pton(AF_INET6, name, address) == 1 ? 16
                                                              : 0;
    if (size)
        return gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_IPADDRESS, address,
                                                    size, GNUTLS_FSAN_APPEND);
    return gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_DNSNAME, name, strlen(name),
                                                GNUTLS_FSAN_APPEND);
}

Error *authority_issue(const KeyPair *authority, const char *const *names, KeyPair *ret)
{
    g_auto(Identity) issuer = {0};
    TRY(identity_init(&issuer));
    TRY_TLS(gnutls_x509_crt_import(issuer.certificate, DATUM(authority->certificate),
                                   GNUTLS_X509_FMT_PEM));
    TRY_TLS(gnutls_x509_privkey_import(issuer.key, DATUM(authority->key), GNUTLS_X509_FMT_PEM));
    uint8_t issuer_id[32];
    size_t size = sizeof(issuer_id);
    TRY_TLS(gnutls_x509_crt_get_subject_key_id(issuer.certificate, issuer_id, &size, NULL));

    g_auto(Identity) server = {0};
    TRY(generate(&server, "fleetprof collector"));
    TRY_TLS(gnutls_x509_crt_set_authority_key_id(server.certificate, issuer_id, size));
    TRY_TLS(gnutls_x509_crt_set_basic_constraints(server.certificate, false, -1));
    TRY_TLS(gnutls_x509_crt_set_key_usage(server.certificate, GNUTLS_KEY_DIGITAL_SIGNATURE));
    TRY_TLS(gnutls_x509_crt_set_key_purpose_oid(server.certificate, GNUTLS_KP_TLS_WWW_SERVER, 0));
    for (; *names; names++)
        TRY_TLS(add_name(server.certificate, *names));
    return sign(&server, &issuer, ret);
}

Error *key_pair_check(const KeyPair *pair)
{
    gnutls_certificate_credentials_t credentials;
    TRY_TLS(gnutls_certificate_allocate_credentials(&credentials));
    int code = gnutls_certificate_set_x509_key_mem(credentials, DATUM(pair->certificate),
                                                   DATUM(pair->key), GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(credentials);
    if (code < 0)
        return error_hint(error_new(ERROR_BAD_DATA,
                                    "the TLS certificate and key cannot be used: %s",
                                    gnutls_strerror(code)),
                          "both must be PEM, belong together, and have no passphrase");
    return NULL;
}
