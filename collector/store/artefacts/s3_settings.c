#include "collector/store/artefacts/s3_settings.h"

#include <string.h>

#include "collector/store/artefacts.h"
#include "lib/base/config.h"
#include "lib/wire/address.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

const OptionSpec s3_options[] = {
    {"s3-endpoint", "URL", "an S3 server other than Amazon's; or set AWS_ENDPOINT_URL"},
    {"s3-region", "NAME", "us-east-1 by default; or set AWS_REGION"},
    {"s3-access-key-id", "ID", "or set AWS_ACCESS_KEY_ID"},
    {"s3-secret-access-key", "KEY", "in the config file only; or set AWS_SECRET_ACCESS_KEY"},
    {"s3-ca-file", "FILE", "the authority of the server's certificate; or set AWS_CA_BUNDLE"},
    {0},
};

/* A secret that was mounted from a file often ends with a newline. */
static char *setting(const Options *options, const char *name, const char *variable)
{
    const char *text = options_text(options, name) ?: environment_text(variable);
    return text ? g_strstrip(g_strdup(text)) : NULL;
}

static bool consists_of(const char *text, const char *characters)
{
    return !text[strspn(text, characters)];
}

/* These characters need no escaping, over which servers and libcurl's signing disagree. */
static Error *read_location(const char *location, char **ret_bucket, char **ret_prefix)
{
    g_auto(GStrv) names = g_strsplit(location + strlen("s3://"), "/", -1);
    if (!names[0] || !*names[0])
        return error_new(ERROR_MISUSE, "%s names no bucket", location);
    g_autoptr(GString) prefix = g_string_new(NULL);
    for (char **name = names; *name; name++) {
        if (!consists_of(*name, NAME_CHARACTERS) || (**name && consists_of(*name, ".")))
            return error_hint(error_new(ERROR_MISUSE, "%s cannot have '%s' in it", location, *name),
                              "use letters, digits, '.', '_' and '-' between the slashes");
        if (name > names && **name)
            g_string_append_printf(prefix, "%s/", *name);
    }
    *ret_bucket = g_strdup(names[0]);
    *ret_prefix = g_strdup(prefix->str);
    return NULL;
}

static Error *read_endpoint(const Options *options, const char *bucket, S3Settings *settings)
{
    g_autofree char *endpoint = setting(options, "s3-endpoint", "AWS_ENDPOINT_URL_S3")
                                    ?: setting(options, "s3-endpoint", "AWS_ENDPOINT_URL");
    if (!endpoint) {
        /* Amazon's certificate does not cover a bucket's own host name if that has more dots. */
        settings->bucket_url =
            strchr(bucket, '.')
                ? g_strdup_printf("https://s3.%s.amazonaws.com/%s", settings->region, bucket)
                : g_strdup_printf("https://%s.s3.%s.amazonaws.com", bucket, settings->region);
        return NULL;
    }
    g_autoptr(GUri) uri = g_uri_parse(endpoint, G_URI_FLAGS_NONE, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    if ((strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0) || !g_uri_get_host(uri) ||
        !*g_uri_get_host(uri) || g_uri_get_userinfo(uri) || g_uri_get_query(uri) ||
        g_uri_get_fragment(uri) || !consists_of(g_uri_get_path(uri), "/"))
        return error_new(ERROR_MISUSE, "the S3 endpoint must look like https://HOST[:PORT]");
    settings->on_loopback = host_is_loopback(g_uri_get_host(uri));
    settings->bucket_url = g_build_path("/", endpoint, bucket, NULL);
    return NULL;
}

static Error *read_credentials(const Options *options, S3Settings *settings)
{
    settings->key_id = setting(options, "s3-access-key-id", "AWS_ACCESS_KEY_ID");
    settings->secret = setting(options, "s3-secret-access-key", "AWS_SECRET_ACCESS_KEY");
    if (!settings->key_id || !settings->secret)
        return error_hint(
            error_new(ERROR_MISUSE, "there are no credentials for %s", settings->name),
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put "
            "s3-access-key-id and s3-secret-access-key into the config file");
    const char *token = environment_text("AWS_SESSION_TOKEN"); /* it goes with the variables' key */
    if (token && !options_has(options, "s3-access-key-id"))
        settings->session_token = g_strstrip(g_strdup(token));
    if (strpbrk(settings->key_id, "\r\n") || strpbrk(settings->session_token ?: "", "\r\n"))
        return error_new(ERROR_MISUSE, "the credentials for %s have a line break in them",
                         settings->name);
    return NULL;
}

Error *s3_settings_read(const char *location, const Options *options, S3Settings *ret)
{
    g_autofree char *bucket = NULL;
    TRY(read_location(location, &bucket, &ret->prefix));
    g_assert(bucket);
    ret->name = g_strconcat("s3://", bucket, NULL);
    ret->ca_file = setting(options, "s3-ca-file", "AWS_CA_BUNDLE");
    ret->region = setting(options, "s3-region", "AWS_REGION")
                      ?: g_strdup(environment_text("AWS_DEFAULT_REGION") ?: "us-east-1");
    if (!consists_of(ret->region, NAME_CHARACTERS))
        return error_new(ERROR_MISUSE, "'%s' is not the name of an S3 region", ret->region);
    return read_endpoint(options, bucket, ret) ?: read_credentials(options, ret);
}

void s3_settings_clear(S3Settings *settings)
{
    char *texts[] = {settings->name,    settings->bucket_url,   settings->prefix,
                     settings->region,  settings->key_id,       settings->secret,
                     settings->ca_file, settings->session_token};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}
