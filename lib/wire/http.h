/*
 * The client of a collector's HTTP API. One client belongs to one thread, and keeps its connection.
 *
 * Its URL may list several collectors, between commas. When one is away or busy it moves on to the
 * next: at once, unless the request may have changed something there.
 *
 * Over HTTPS it trusts `ca_file` if there is one; else the deployment's own authority, fetched and
 * checked against the token's fingerprint; else, when the collector has a supplied certificate, the
 * system's authorities. A token is never sent in the clear beyond loopback.
 */
#pragma once

#include <stdatomic.h>

#include "lib/base/json.h"

#define API_ROOT "/api/v1"

/** On a view that answers with a file, this header carries the report as JSON. */
#define REPORT_HEADER "Fleetprof-Report"

typedef struct HttpClient HttpClient;

typedef struct {
    const char *url, *token;
    const char *ca_file;       /* or NULL */
    const atomic_bool *cancel; /* once true, requests fail within a second; or NULL */
} HttpSettings;

Error *http_client_new(const HttpSettings *settings, HttpClient **ret);
void http_client_free(HttpClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpClient, http_client_free)

/** All of its URLs, between commas. */
char *http_client_urls(const HttpClient *client);

/** Moves to any one of its collectors, as later clients of this process then do. */
void http_client_choose_again(HttpClient *client);

/** Of the collector that it talks to now. The URL has no trailing slash. */
const char *http_client_url(const HttpClient *client);
const char *http_client_host(const HttpClient *client);

typedef Error *(*HttpSink)(const void *data, size_t size, void *context);

typedef struct {
    const char *method;
    const char *path;    /* below API_ROOT; see http_path */
    const json_t *query; /* name to string, or to an array of strings; or NULL */
    const json_t *json;  /* the body, or: */
    const void *bytes;
    size_t size;
    HttpSink sink; /* takes a successful answer in place of the JSON parser */
    void *context;
    uint64_t resume_at; /* how much of the answer the sink has had already */
    int patience_s;     /* how long the collector may be silent; 0 for 30 seconds */
    bool repeatable;    /* harmless to send twice, though it is no GET */
} HttpRequest;

/** *ret is the JSON answer, or with a sink REPORT_HEADER's object. `ret` may be NULL. */
Error *http_send(HttpClient *client, const HttpRequest *request, json_t **ret);

/** The common case: JSON in, if any, and JSON out. */
Error *http_call(HttpClient *client, const char *method, const char *path, const json_t *body,
                 json_t **ret);

/** If a collector answered the last request with Retry-After: a random time from that to twice
 * that. Else, or for NULL, 0.
 */
int64_t http_retry_after_ms(const HttpClient *client);

/** "/COLLECTION/NAME" and `suffix`, with the name escaped. */
char *http_path(const char *collection, const char *name, const char *suffix);
