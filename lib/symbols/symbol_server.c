#include "lib/symbols/symbol_server.h"

#include <curl/curl.h>
#include <string.h>

enum { CONNECT_S = 5, SILENCE_S = 15, DOWNLOAD_S = 120, REST_MS = 60000, MAX_REDIRECTS = 5 };

struct SymbolServer {
    char *url, *shown; /* the latter without a password */
    bool is_secure, is_local;

    GMutex lock;
    Error *failure;
    int64_t resting_until_ms;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

Error *symbol_server_new(const char *url, SymbolServer **ret)
{
    g_autoptr(GUri) parsed = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = parsed ? g_uri_get_scheme(parsed) : "";
    const char *host = parsed ? g_uri_get_host(parsed) : NULL;
    if (!g_strv_contains((const char *[]){"http", "https", NULL}, scheme) || !host || !*host ||
        g_uri_get_query(parsed) || g_uri_get_fragment(parsed))
        return error_new(ERROR_MISUSE, "a symbol server is an http or https URL without a query");

    SymbolServer *server = g_new0(SymbolServer, 1);
    server->url = g_strconcat(url, g_str_has_suffix(url, "/") ? "" : "/", NULL);
    server->shown = g_uri_to_string_partial(parsed, G_URI_HIDE_USERINFO);
    server->is_secure = g_str_equal(scheme, "https");
    server->is_local =
        g_strv_contains((const char *[]){"localhost", "127.0.0.1", "::1", NULL}, host);
    g_mutex_init(&server->lock);
    *ret = server;
    return NULL;
}

void symbol_server_free(SymbolServer *server)
{
    if (!server)
        return;
    g_free(server->url);
    g_free(server->shown);
    error_free(server->failure);
    g_mutex_clear(&server->lock);
    g_free(server);
}

char *symbol_store_key(const PdbId *id, const char *name)
{
    g_autofree char *digits = pdb_id_format(id), *lower = g_utf8_strdown(name, -1);
    return g_strdup_printf("%s/%sFFFFFFFF/%s", lower, digits, lower);
}

static size_t receive(char *data, size_t one, size_t size, void *context)
{
    GByteArray *body = context;
    if (body->len + size > PDB_MAX_BYTES)
        return 0;
    g_byte_array_append(body, (uint8_t *)data, size);
    return size;
}

static Error *download(const SymbolServer *server, const char *url, GBytes **ret)
{
    g_autoptr(GByteArray) body = g_byte_array_new();
    g_autoptr(CURL) curl = curl_easy_init();
    if (!curl)
        return error_new(ERROR_FAILED, "libcurl could not start");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "fleetprof/" FLEETPROF_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION,
                     1L); /* hosted servers send us to their storage */
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, server->is_secure ? "https" : "http,https");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_S);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)DOWNLOAD_S);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)PDB_MAX_BYTES);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    if (server->is_local)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");

    CURLcode code = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (code == CURLE_FILESIZE_EXCEEDED || code == CURLE_WRITE_ERROR)
        return error_new(ERROR_LIMIT, "its answer is larger than %d MiB",
                         (int)(PDB_MAX_BYTES / MIB));
    /* 403 is how a bucket that cannot be listed says 404, so it must not stop other lookups. */
    if (code == CURLE_HTTP_RETURNED_ERROR)
        return error_new(status == 404                    ? ERROR_NOT_FOUND
                         : status == 400 || status == 403 ? ERROR_FORBIDDEN
                                                          : ERROR_UNAVAILABLE,
                         "it answered with status %ld", status);
    if (code != CURLE_OK)
        return error_new(ERROR_UNAVAILABLE, "%s", curl_easy_strerror(code));
    *ret = g_byte_array_free_to_bytes(g_steal_pointer(&body));
    return NULL;
}

static Error *recent_failure(SymbolServer *server)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    return monotonic_ms() < server->resting_until_ms ? error_copy(server->failure) : NULL;
}

static void rest(SymbolServer *server, const Error *failure)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    error_free(server->failure);
    server->failure = error_copy(failure);
    server->resting_until_ms = monotonic_ms() + REST_MS;
}

static Error *fetch(SymbolServer *server, const SymbolCache *cache, const PdbId *id,
                    const char *url, Pdb **ret)
{
    if (symbol_cache_is_missing(cache, url))
        return error_new(ERROR_NOT_FOUND, "it had none a moment ago");
    TRY(recent_failure(server));
    g_autoptr(GBytes) bytes = NULL;
    Error *error = download(server, url, &bytes);
    if (error && error->code == ERROR_NOT_FOUND)
        symbol_cache_note_missing(cache, url);
    if (error && error->code == ERROR_UNAVAILABLE)
        rest(server, error);
    TRY(error);

    g_autoptr(Pdb) pdb = NULL;
    TRY(pdb_open(bytes, &pdb) ?: pdb_check_id(pdb, id));
    symbol_cache_put(cache, pdb);
    *ret = g_steal_pointer(&pdb);
    return NULL;
}

Error *symbol_server_fetch(SymbolServer *server, const SymbolCache *cache, const PdbId *id,
                           const char *name, Pdb **ret)
{
    g_autofree char *key = symbol_store_key(id, name);
    g_autofree char *escaped = g_uri_escape_string(key, "/", false);
    g_autofree char *url = g_strconcat(server->url, escaped, NULL);
    return error_wrap(fetch(server, cache, id, url, ret), "asking %s for %s", server->shown, name);
}
