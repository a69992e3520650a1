#include "lib/wire/http.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/files.h"
#include "lib/base/units.h"
#include "lib/wire/address.h"
#include "lib/wire/header_list.h"
#include "lib/wire/secret.h"
#include "lib/wire/status.h"

#define MAX_ANSWER_BYTES GIB
#define MAX_UNTRUSTED_ANSWER_BYTES MIB
enum { CONNECT_TIMEOUT_S = 10, DEFAULT_PATIENCE_S = 30, MAX_RETRY_AFTER_S = 300 };
enum { PARTIAL_CONTENT = 206 };

typedef enum { TRUST_UNDECIDED, TRUST_ORDINARY, TRUST_OWN_AUTHORITY } Trust;

struct HttpClient {
    CURL *curl;
    GPtrArray *urls, *hosts; /* of every collector */
    unsigned turn;           /* which of them, modulo their number */
    const char *url, *host;  /* that one */
    bool may_have_acted;     /* that one, on the last request */
    bool fed_sink;
    char *token, *ca_file;
    const atomic_bool *cancel;
    Trust trust, first_trust;
    int authority_fd;
    int64_t retry_after_ms;
};

/* Where a new client begins: at random, so that load spreads, and then where the last one got
 * through. */
static atomic_uint shared_turn;

/* The collector's last answer about its authority. Asking again would double each handshake. */
static struct {
    GMutex lock;
    char *url;
    json_t *answer;
} known_authority;

typedef struct {
    HttpClient *client;
    const HttpRequest *request;
    GString *body;
    Error *failure;
} Transfer;

static json_t *recall_authority(const char *url)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&known_authority.lock);
    return g_strcmp0(url, known_authority.url) == 0 ? json_deep_copy(known_authority.answer) : NULL;
}

/* With NULL for both, it forgets. */
static void remember_authority(const char *url, const json_t *answer)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&known_authority.lock);
    g_free(known_authority.url);
    json_decref(known_authority.answer);
    known_authority.url = g_strdup(url);
    known_authority.answer = json_deep_copy(answer);
}

static Error *check_token(const char *token)
{
    for (const char *at = token; *at; at++)
        if (!g_ascii_isgraph(*at))
            return error_hint(error_new(ERROR_UNAUTHENTICATED,
                                        "the token has a space or a character that no token has"),
                              "copy it again, whole and alone");
    return NULL;
}

static bool is_secure(const HttpClient *client)
{
    return g_ascii_strncasecmp(client->urls->pdata[0], "https", strlen("https")) == 0;
}

static Error *add_collector(HttpClient *client, const char *text)
{
    g_autofree char *url = g_strstrip(g_strdup(text));
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    bool secure = strcmp(scheme, "https") == 0;
    if ((!secure && strcmp(scheme, "http") != 0) || !host || !*host || strpbrk(url, "?#@"))
        return error_hint(error_new(ERROR_MISUSE, "'%s' is not a collector's URL", url),
                          "write it like https://collector.example:%d", DEFAULT_HTTP_PORT);
    if (!secure && !host_is_loopback(host))
        return error_hint(error_new(ERROR_MISUSE, "%s would send the token unencrypted", url),
                          "use https://; a collector serves TLS on every address but loopback");

    if (client->urls->len > 0 && secure != is_secure(client))
        return error_new(ERROR_MISUSE, "the collectors' URLs mix http and https");
    while (g_str_has_suffix(url, "/"))
        url[strlen(url) - 1] = '\0';
    g_ptr_array_add(client->urls, g_steal_pointer(&url));
    g_ptr_array_add(client->hosts, g_strdup(host));
    return NULL;
}

static void take_turn(HttpClient *client, unsigned turn)
{
    if (client->urls->len > 1 && client->first_trust == TRUST_UNDECIDED) {
        /* Collectors differ while their certificates are changed, one after the other. */
        client->trust = TRUST_UNDECIDED;
        g_clear_pointer(&client->ca_file, g_free);
    }
    client->turn = turn;
    atomic_store(&shared_turn, turn);
    client->url = client->urls->pdata[turn % client->urls->len];
    client->host = client->hosts->pdata[turn % client->urls->len];
}

void http_client_choose_again(HttpClient *client)
{
    take_turn(client, g_random_int_range(1, INT32_MAX));
}

Error *http_client_new(const HttpSettings *settings, HttpClient **ret)
{
    g_autoptr(HttpClient) client = g_new0(HttpClient, 1);
    client->authority_fd = -1;
    client->urls = g_ptr_array_new_null_terminated(1, g_free, true);
    client->hosts = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) urls = g_strsplit(*settings->url ? settings->url : " ", ",", -1);
    for (char **url = urls; *url; url++)
        TRY(add_collector(client, *url));
    if (shared_turn)
        take_turn(client, shared_turn);
    else
        http_client_choose_again(client);
    client->token = g_strstrip(g_strdup(settings->token));
    TRY(check_token(client->token));
    client->ca_file = g_strdup(settings->ca_file);
    client->cancel = settings->cancel;
    if (!is_secure(client) || client->ca_file || !token_fingerprint(client->token))
        client->trust = client->first_trust = TRUST_ORDINARY;
    client->curl = curl_easy_init();
    if (!client->curl)
        return error_new(ERROR_FAILED, "libcurl cannot start");
    *ret = g_steal_pointer(&client);
    return NULL;
}

void http_client_free(HttpClient *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    fd_close(&client->authority_fd);
    g_ptr_array_unref(client->urls);
    g_ptr_array_unref(client->hosts);
    g_free(client->token);
    g_free(client->ca_file);
    g_free(client);
}

const char *http_client_url(const HttpClient *client)
{
    return client->url;
}

char *http_client_urls(const HttpClient *client)
{
    return g_strjoinv(",", (char **)client->urls->pdata);
}

const char *http_client_host(const HttpClient *client)
{
    return client->host;
}

char *http_path(const char *collection, const char *name, const char *suffix)
{
    g_autofree char *escaped = g_uri_escape_string(name, NULL, false);
    return g_strconcat("/", collection, "/", escaped, suffix, NULL);
}

static char *url_of(const HttpClient *client, const HttpRequest *request)
{
    GString *url = g_string_new(NULL);
    g_string_printf(url, "%s" API_ROOT "%s", client->url, request->path);
    char separator = '?';
    const char *name;
    json_t *values;
    json_object_foreach ((json_t *)request->query, name, values) {
        for (size_t i = 0; json_nth_text(values, i); i++) {
            g_string_append_printf(url, "%c%s=", separator, name);
            g_string_append_uri_escaped(url, json_nth_text(values, i), NULL, false);
            separator = '&';
        }
    }
    return g_string_free(url, false);
}

static long status_of(const HttpClient *client)
{
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static Error *feed_sink(const Transfer *transfer, const char *data, size_t size)
{
    const HttpRequest *request = transfer->request;
    if (request->resume_at && status_of(transfer->client) != PARTIAL_CONTENT)
        return error_hint(
            error_new(ERROR_FAILED, "the download was cut off, and cannot be resumed"),
            "a proxy in between seems to drop the Range header");
    transfer->client->fed_sink = true;
    return request->sink(data, size, request->context);
}

static size_t receive(char *data, size_t one, size_t size, void *context)
{
    Transfer *transfer = context;
    bool trusted = transfer->client->trust != TRUST_UNDECIDED;
    if (transfer->request->sink && status_of(transfer->client) / 100 == 2)
        transfer->failure = feed_sink(transfer, data, size);
    else if (transfer->body->len + size > (trusted ? MAX_ANSWER_BYTES : MAX_UNTRUSTED_ANSWER_BYTES))
        transfer->failure = error_new(ERROR_LIMIT, "the collector's answer is too large");
    else
        g_string_append_len(transfer->body, data, (gssize)size);
    return transfer->failure ? 0 : size;
}

static int is_cancelled(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                        curl_off_t sent)
{
    const HttpClient *client = context;
    return client->cancel && atomic_load(client->cancel);
}

static void configure_trust(const HttpClient *client)
{
    if (client->ca_file) {
        curl_easy_setopt(client->curl, CURLOPT_CAINFO, client->ca_file);
        curl_easy_setopt(client->curl, CURLOPT_CAPATH, NULL);
    }
    /* The own authority signs only this deployment's collectors, so any name may reach them. */
    if (client->trust != TRUST_ORDINARY)
        curl_easy_setopt(client->curl, CURLOPT_SSL_VERIFYHOST, 0L);
    if (client->trust == TRUST_UNDECIDED) {
        curl_easy_setopt(client->curl, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(client->curl, CURLOPT_FORBID_REUSE, 1L);
        curl_easy_setopt(client->curl, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    }
}

static bool must_come_once(const HttpRequest *request)
{
    return strcmp(request->method, "POST") == 0 && !request->repeatable;
}

static void configure(Transfer *transfer)
{
    HttpClient *client = transfer->client;
    CURL *curl = client->curl;
    g_autofree char *url = url_of(client, transfer->request);
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, transfer->request->method);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "fleetprof/" FLEETPROF_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME,
                     (long)(transfer->request->patience_s ?: DEFAULT_PATIENCE_S));
    /* With CURLOPT_RESUME_FROM, libcurl would report any refusal as a lack of ranges. */
    g_autofree char *range = g_strdup_printf("%" PRIu64 "-", transfer->request->resume_at);
    curl_easy_setopt(curl, CURLOPT_RANGE, transfer->request->resume_at ? range : NULL);
    /* When a reused connection dies unanswered, libcurl silently sends the request again. */
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)must_come_once(transfer->request));
    curl_easy_setopt(curl, CURLOPT_MAXCONNECTS, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    if (host_is_loopback(client->host))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    configure_trust(client);
}

static Error *transport_error(const Transfer *transfer, CURLcode code, const char *detail)
{
    const HttpClient *client = transfer->client;
    long number = 0;
    curl_easy_getinfo(client->curl, CURLINFO_OS_ERRNO, &number);
    const char *cause = code == CURLE_COULDNT_CONNECT && number ? g_strerror((int)number)
                        : *detail                               ? detail
                                                                : curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return error_hint(error_new(ERROR_UNAVAILABLE, "cannot trust the collector at %s: %s",
                                    client->url, cause),
                          "check that the token is whole; for a certificate from a private "
                          "authority, name that authority's file in FLEETPROF_CA_FILE");
    if (client->may_have_acted && must_come_once(transfer->request))
        return error_hint(error_new(ERROR_UNAVAILABLE, "the collector at %s gave no answer: %s",
                                    client->url, cause),
                          "the request may have taken effect; check that before you repeat it");
    return error_hint(
        error_new(ERROR_UNAVAILABLE, "cannot reach the collector at %s: %s", client->url, cause),
        "check that it is running, and that the URL has the right scheme and port");
}

static Error *read_answer(const Transfer *transfer, json_t **ret)
{
    long status = status_of(transfer->client);
    const char *text = transfer->body->str;
    struct curl_header *header = NULL;
    if (transfer->request->sink && status / 100 == 2) {
        curl_easy_header(transfer->client->curl, REPORT_HEADER, 0, CURLH_HEADER, -1, &header);
        text = header ? header->value : "{}";
    }
    g_autoptr(json_t) answer = json_loads(text, 0, NULL);
    if (json_get_flag(answer, PROBLEM_UNTOUCHED))
        transfer->client->may_have_acted = false;
    if (status / 100 != 2 || !json_is_object(answer))
        return error_of_problem(status, answer);
    if (ret)
        *ret = g_steal_pointer(&answer);
    return NULL;
}

static Error *perform(HttpClient *client, const HttpRequest *request, json_t **ret)
{
    g_autoptr(GString) body = g_string_new(NULL);
    Transfer transfer = {client, request, body};
    configure(&transfer);

    g_autoptr(HeaderList) headers = NULL;
    g_autofree char *bearer = g_strconcat("Authorization: Bearer ", client->token, NULL);
    if (client->trust != TRUST_UNDECIDED)
        headers = curl_slist_append(headers, bearer);
    g_autofree char *json = request->json ? json_to_text(request->json) : NULL;
    if (strcmp(request->method, "GET") != 0) {
        headers =
            curl_slist_append(headers, request->bytes ? "Content-Type: application/octet-stream"
                                                      : "Content-Type: application/json");
        const void *content = request->bytes ?: json ?: "";
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE,
                         (curl_off_t)(request->bytes ? request->size : strlen(content)));
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, content);
    }
    if (request->bytes) /* so that a refusal is heard, and costs no bandwidth */
        headers = curl_slist_append(headers, "Expect: 100-continue");
    char detail[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(client->curl, CURLOPT_ERRORBUFFER, detail);
    CURLcode code = curl_easy_perform(client->curl);
    curl_easy_setopt(client->curl, CURLOPT_ERRORBUFFER, NULL);
    long sent_bytes = 0;
    curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
    client->may_have_acted = sent_bytes > 0 && client->trust != TRUST_UNDECIDED;
    curl_off_t retry_after_s = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    client->retry_after_ms = CLAMP(retry_after_s, 0, MAX_RETRY_AFTER_S) * 1000;
    if (code != CURLE_OK) /* the collector may be back with another certificate */
        remember_authority(NULL, NULL);

    TRY(transfer.failure);
    return code == CURLE_OK ? read_answer(&transfer, ret)
                            : transport_error(&transfer, code, detail);
}

/* Asks without verification and without the token; the fingerprint vouches for the answer. */
static Error *decide_trust(HttpClient *client)
{
    g_autoptr(json_t) answer = recall_authority(client->url);
    if (!answer)
        TRY(perform(client, &(HttpRequest){"GET", "/authority"}, &answer));
    const char *pem = json_get_text(answer, "certificate");
    if (!pem) {
        client->trust = TRUST_ORDINARY;
        remember_authority(client->url, answer);
        return NULL;
    }
    g_autofree char *fingerprint = certificate_fingerprint(pem);
    if (strcmp(fingerprint, token_fingerprint(client->token)) != 0)
        return error_hint(error_new(ERROR_UNAUTHENTICATED,
                                    "the token was not issued by the collector at %s: its "
                                    "certificate authority is another",
                                    client->url),
                          "check the URL and the token; the token was not sent");

    /* With GnuTLS, libcurl takes an authority only as a file. */
    fd_close(&client->authority_fd);
    client->authority_fd = memfd_create("authority", MFD_CLOEXEC);
    if (client->authority_fd < 0)
        return error_errno("keeping the collector's authority");
    TRY(fd_write_all(client->authority_fd, pem, strlen(pem), "the collector's authority"));
    client->ca_file = fd_path(client->authority_fd);
    client->trust = TRUST_OWN_AUTHORITY;
    remember_authority(client->url, answer);
    return NULL;
}

static bool may_go_elsewhere(const HttpClient *client, const HttpRequest *request)
{
    bool is_harmless = request->repeatable || strcmp(request->method, "GET") == 0;
    return !(client->cancel && *client->cancel) && !client->fed_sink &&
           (is_harmless || !client->may_have_acted);
}

Error *http_send(HttpClient *client, const HttpRequest *request, json_t **ret)
{
    g_autoptr(Error) refusal = NULL; /* that a collector is busy says more than that one is away */
    int64_t refused_for_ms = 0;
    client->fed_sink = false;
    for (unsigned tried = 1;; tried++) {
        g_autoptr(Error) error = client->trust == TRUST_UNDECIDED ? decide_trust(client) : NULL;
        error = error ?: perform(client, request, ret);
        if (!error || error->code != ERROR_UNAVAILABLE)
            return g_steal_pointer(&error);
        take_turn(client, client->turn + 1);
        if (!may_go_elsewhere(client, request))
            return g_steal_pointer(&error);
        if (client->retry_after_ms >= refused_for_ms) {
            error_free(refusal);
            refusal = g_steal_pointer(&error);
            refused_for_ms = client->retry_after_ms;
        }
        if (tried == client->urls->len) {
            client->retry_after_ms = refused_for_ms;
            return g_steal_pointer(&refusal);
        }
    }
}

int64_t http_retry_after_ms(const HttpClient *client)
{
    return client ? (int64_t)(client->retry_after_ms * g_random_double_range(1, 2)) : 0;
}

Error *http_call(HttpClient *client, const char *method, const char *path, const json_t *body,
                 json_t **ret)
{
    return http_send(client, &(HttpRequest){method, path, .json = body}, ret);
}
