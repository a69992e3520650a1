#include "collector/policy/webhook.h"

#include <curl/curl.h>
#include <stdatomic.h>
#include <string.h>

#include "collector/policy/notices.h"
#include "collector/store/findings.h"
#include "collector/store/firings.h"
#include "lib/base/loop.h"
#include "lib/wire/address.h"
#include "lib/wire/header_list.h"

enum {
    TICK_MS = 1000,
    OUTAGE_WAIT_MS = 10000,
    TIMEOUT_MS = 10000,
    LEASE_MS = 3 * TIMEOUT_MS,
    MAX_URL_BYTES = 4096,
    /* From about 2 s to an hour apart, these last for about a day. */
    MAX_ATTEMPTS = 44,
    BACKOFF_HEAD_START = 3,
    MAX_RETRY_MS = 3600 * 1000,
};

struct Webhooks {
    Store *store;
    Loop *loop;
    atomic_bool stopping;
};

static GUri *parse(const char *url)
{
    return g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
}

Error *webhook_check(const char *url)
{
    bool plain = strlen(url) <= MAX_URL_BYTES;
    for (const char *at = url; *at; at++)
        plain &= g_ascii_isgraph(*at);
    g_autoptr(GUri) uri = plain ? parse(url) : NULL;
    if (uri && g_strv_contains((const char *[]){"http", "https", NULL}, g_uri_get_scheme(uri)) &&
        *(g_uri_get_host(uri) ?: ""))
        return NULL;
    return error_hint(
        error_new(ERROR_MISUSE, "--webhook must be an http or https URL"),
        "write it like https://hooks.example/TOKEN, in up to %d ASCII characters without spaces",
        MAX_URL_BYTES);
}

void webhook_redact(json_t *owner)
{
    const char *url = json_get_text(owner, "webhook");
    g_autoptr(GUri) uri = url ? parse(url) : NULL;
    g_autofree char *shown =
        uri ? g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri), NULL, g_uri_get_host(uri),
                         g_uri_get_port(uri), "/...", NULL, NULL)
            : NULL;
    json_object_set_new(owner, "webhook", json_text(shown));
}

static size_t discard(char *data, size_t one, size_t size, void *context)
{
    return size;
}

static int is_stopping(void *webhooks, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    return atomic_load(&((Webhooks *)webhooks)->stopping);
}

static Error *post(Webhooks *webhooks, const char *url, const char *payload)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return error_new(ERROR_FAILED, "libcurl cannot start");
    g_autoptr(HeaderList) headers = curl_slist_append(NULL, "Content-Type: application/json");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, payload);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "fleetprof/" FLEETPROF_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_stopping);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, webhooks);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    g_autoptr(GUri) uri = parse(url);
    if (host_is_loopback(g_uri_get_host(uri)))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");

    CURLcode code = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    if (status / 100 == 2)
        return NULL;
    if (code != CURLE_OK)
        return error_new(ERROR_UNAVAILABLE, "no answer: %s", curl_easy_strerror(code));
    return error_new(ERROR_UNAVAILABLE, "it answered with status %ld%s", status,
                     status / 100 == 3 ? ", and redirects are not followed" : "");
}

/* A sort of thing to post. */
typedef struct {
    const char *noun, *owner; /* which is also the member that names it */
    Error *(*claim)(Store *store, int64_t lease_ms, json_t **ret);
    json_t *(*describe)(const json_t *row);
    Error *(*finish)(Store *store, const char *id, const char *error, int64_t retry_ms);
} Postable;

static const Postable postables[] = {
    {"finding", "schedule", store_claim_delivery, notice_of_finding, store_finish_delivery},
    {"firing", "trigger", store_claim_firing_delivery, notice_of_firing,
     store_finish_firing_delivery},
};

static Error *deliver_next(Webhooks *webhooks, const Postable *sort, bool *found)
{
    g_autoptr(json_t) row = NULL;
    TRY(sort->claim(webhooks->store, LEASE_MS, &row));
    if (!row)
        return NULL;
    *found = true;
    const char *id = json_get_text(row, "id"), *url = json_get_text(row, "webhook");
    if (!url) {
        g_autofree char *why = g_strdup_printf("the %s no longer has a webhook", sort->owner);
        return sort->finish(webhooks->store, id, why, 0);
    }

    g_autoptr(json_t) notice = sort->describe(row);
    g_autofree char *payload = json_to_text(notice);
    g_autoptr(Error) error = post(webhooks, url, payload);
    unsigned attempts = json_get_integer(row, "attempts");
    bool last = attempts >= MAX_ATTEMPTS;
    if (error && (last || backoff_is_worth_logging(attempts)))
        log_warn(last ? "webhook failed, giving up" : "webhook failed, will retry", sort->owner,
                 json_get_text(row, sort->owner), sort->noun, id, "error", error->message);
    return sort->finish(webhooks->store, id, error ? error->message : NULL,
                        last ? 0 : backoff_ms(attempts + BACKOFF_HEAD_START, MAX_RETRY_MS));
}

static int64_t step(void *webhooks)
{
    bool found = false;
    for (size_t i = 0; i < G_N_ELEMENTS(postables); i++)
        if (log_failure("could not look for anything to post",
                        deliver_next(webhooks, &postables[i], &found)))
            return OUTAGE_WAIT_MS;
    return found ? 0 : TICK_MS;
}

Webhooks *webhooks_start(Store *store)
{
    Webhooks *webhooks = g_new0(Webhooks, 1);
    webhooks->store = store;
    webhooks->loop = loop_start("webhooks", step, webhooks);
    return webhooks;
}

void webhooks_stop(Webhooks *webhooks)
{
    if (!webhooks)
        return;
    atomic_store(&webhooks->stopping, true);
    loop_stop(webhooks->loop);
    g_free(webhooks);
}
