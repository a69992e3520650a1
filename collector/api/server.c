#include "collector/api/server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <stdatomic.h>
#include <string.h>

#include "collector/api/admission.h"
#include "collector/api/browser.h"
#include "collector/api/download.h"
#include "collector/store/sessions.h"
#include "collector/store/uploads.h"
#include "lib/base/files.h"
#include "lib/base/input.h"
#include "lib/base/metrics.h"
#include "lib/profile/origin.h"
#include "lib/wire/status.h"

enum { IDLE_TIMEOUT_S = 60, MAX_QUERY_OPTIONS = 200, READER_CONNECTIONS = 12, DRAIN_MS = 10000 };
enum { SPARE_CONNECTIONS = 200 }; /* on which to say that there are too many */
#define MAX_JSON_BODY_BYTES MIB
#define MAX_PUBLIC_BODY_BYTES (16 * KIB) /* anyone can send one on every connection */
#define MAX_HEADER_BYTES (64 * KIB)

const OptionSpec server_options[] = {
    {"max-connections", "N", "how many HTTP connections to serve at once (default 4000)"},
    {"query-timeout", "D", "the longest that a view or a list may take (default 5m)"},
    {0},
};

static const Meter answered = {"fleetprof_http_requests_total", "Requests", {"route", "status"}};
static const Meter busy = {
    "fleetprof_http_request_seconds_total", "Time until their answers began", {"route"}};

struct Server {
    const Api *api;
    /* The same with a pool of its own, so that no query leaves dispatch or ingest without one. */
    Api for_readers;
    Store readers_store;
    Admission *admission;
    struct MHD_Daemon *daemon;
    atomic_uint exchanges;
    atomic_bool stopping;
};

typedef struct MHD_Connection Connection;

typedef struct {
    Request request;
    const Route *route;
    GByteArray *received;
    int scratch_fd; /* holds a part in place of `received`; or -1 */
    uint64_t body_bytes;
    Server *server;
    int64_t arrived_ms;
    Lane lane; /* once it has a place there */
    bool was_handled;
    Error *refusal; /* found while the body was still coming */
} Exchange;

static const char *header_of(Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* A NUL would cut a path or a selector short, and so widen it. SUB stands in, and names nothing. */
static size_t unescape(void *context, Connection *connection, char *text)
{
    size_t size = MHD_http_unescape(text);
    for (size_t i = 0; i < size; i++)
        if (!text[i])
            text[i] = '\x1a';
    return size;
}

static enum MHD_Result add_to_query(void *query, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    if (!json_object_get(query, name))
        json_object_set_new_nocheck(query, name, json_array());
    json_array_append_new(json_object_get(query, name), json_text(value ?: ""));
    return MHD_YES;
}

static char *client_address(Connection *connection)
{
    char host[NI_MAXHOST] = "";
    const struct sockaddr *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    getnameinfo(
        peer, peer->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6),
        host, sizeof(host), NULL, 0, NI_NUMERICHOST);
    return g_strdup(host);
}

static char *base_url_of(const Api *api, Connection *connection)
{
    const char *host = header_of(connection, MHD_HTTP_HEADER_HOST);
    if (!host || !*host || host[strspn(host, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_:[]")])
        return g_strdup(api->url);
    return g_strconcat(api->secure ? "https://" : "http://", host, NULL);
}

static Error *forbidden(const Principal *principal, unsigned allowed)
{
    g_autoptr(GString) roles = g_string_new(NULL);
    for (unsigned bit = 0; role_names[bit]; bit++)
        if (allowed & (1U << bit))
            g_string_append_printf(roles, "%s%s", roles->len ? " or " : "", role_names[bit]);
    return error_new(ERROR_FORBIDDEN, "'%s' has the role %s, and this needs %s", principal->name,
                     role_names[g_bit_nth_lsf(principal->role, -1)], roles->str);
}

static Error *authenticate(Request *request)
{
    static const char scheme[] = "Bearer ";
    const char *header = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    const char *session = header ? NULL : browser_session(request);
    if (session)
        return store_authenticate_session(request->api->store, SESSION_COOKIE, session,
                                          &request->principal)
                   ?: browser_check_origin(request);
    if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0)
        return error_hint(error_new(ERROR_UNAUTHENTICATED, "the request has no token"),
                          "send 'Authorization: Bearer TOKEN'");
    g_autofree char *secret = g_strstrip(g_strdup(header + strlen(scheme)));
    return store_authenticate(request->api->store, secret, &request->principal);
}

static Error *authorise(Request *request, unsigned roles)
{
    if (roles == PUBLIC)
        return NULL;
    TRY(authenticate(request));
    return request->principal->role & roles ? NULL : forbidden(request->principal, roles);
}

static uint64_t stated_body_bytes(const Request *request)
{
    return g_ascii_strtoull(request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH) ?: "0", NULL,
                            10);
}

static Error *check_body_size(const Route *route, uint64_t size)
{
    if (route->roles == PUBLIC && size > MAX_PUBLIC_BODY_BYTES)
        return error_new(ERROR_LIMIT, "the body is larger than the limit of %u KiB",
                         (unsigned)(MAX_PUBLIC_BODY_BYTES / KIB));
    uint64_t limit = route->lane == LANE_PARTS ? UPLOAD_PART_BYTES : MAX_JSON_BODY_BYTES;
    return size <= limit ? NULL
                         : error_new(ERROR_LIMIT, "the body is larger than the limit of %u MiB",
                                     (unsigned)(limit / MIB));
}

/* A whole fleet can come at once, and must not queue for the database just to be recognised. */
static bool is_for_crowds(Lane lane)
{
    return lane == LANE_PROFILES || lane == LANE_CHANNELS;
}

static Error *enter_lane(Exchange *exchange, Lane lane)
{
    TRY(admission_enter(exchange->server->admission, lane));
    exchange->lane = lane;
    return NULL;
}

static void leave_lane(Exchange *exchange)
{
    admission_leave(exchange->server->admission, exchange->lane);
    exchange->lane = LANE_FREE;
}

/* A body comes at its sender's pace, so it is awaited outside the few places of its route's lane.
 */
static Error *await_body(Exchange *exchange)
{
    Lane lane = exchange->route->lane;
    if (lane == LANE_PARTS)
        return enter_lane(exchange, LANE_INCOMING) ?: file_scratch(&exchange->scratch_fd);
    Error *refusal = is_for_crowds(lane) ? NULL : enter_lane(exchange, lane);
    if (request_header(&exchange->request, MHD_HTTP_HEADER_TRANSFER_ENCODING) ||
        stated_body_bytes(&exchange->request) > 0)
        leave_lane(exchange);
    return refusal;
}

static Error *take_piece(Exchange *exchange, const char *piece, size_t size)
{
    TRY(check_body_size(exchange->route, exchange->body_bytes += size));
    if (exchange->scratch_fd >= 0)
        return fd_write_all(exchange->scratch_fd, piece, size, "a temporary copy of the part");
    g_byte_array_append(exchange->received, (const uint8_t *)piece, size);
    return NULL;
}

static Error *finish_body(Exchange *exchange)
{
    Lane lane = exchange->route->lane;
    if (exchange->lane != lane) {
        TRY(admission_resume(exchange->server->admission, lane));
        leave_lane(exchange);
        exchange->lane = lane;
    }
    if (exchange->scratch_fd < 0)
        return NULL;
    AUTO_FD fd = g_steal_fd(&exchange->scratch_fd);
    Input part = {.fd = fd, .size = exchange->body_bytes};
    g_byte_array_set_size(exchange->received, part.size);
    return input_read(&part, 0, exchange->received->data, part.size);
}

/* All that can refuse a request before its body is read. */
static Error *admit(Server *server, Connection *connection, const char *method, const char *path,
                    Exchange *exchange)
{
    Request *request = &exchange->request;
    request->method = method;
    TRY(route_find(strcmp(method, "HEAD") == 0 ? "GET" : method, path, request->names,
                   &exchange->route));
    const Route *route = exchange->route;
    if (server->stopping)
        return error_new(ERROR_UNAVAILABLE, "the collector is stopping");
    if (g_str_has_prefix(route->path, API_ROOT)) /* probes and metrics matter most under load */
        TRY(admission_check_connections(server->admission));
    if (strcmp(route->method, "GET") == 0 && route->roles != PUBLIC)
        request->api = &server->for_readers;
    if (is_for_crowds(route->lane))
        TRY(enter_lane(exchange, route->lane));
    TRY(authorise(request, route->roles));
    TRY(check_body_size(route, stated_body_bytes(request)));

    if (MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_to_query, request->query) >
        MAX_QUERY_OPTIONS)
        return error_new(ERROR_LIMIT, "the query has more than %d options", MAX_QUERY_OPTIONS);
    if (route->query)
        TRY(options_add_json(request->options, route->query, request->query));
    return await_body(exchange);
}

static void hide_trigger_payload(json_t *capture)
{
    const json_t *trigger = json_object_get(capture, "trigger");
    if (json_is_object(trigger))
        json_object_set_new(capture, "trigger", trigger_without_payload(trigger));
}

/* Here, because many routes answer with a capture, or with a list of them. */
static void hide_trigger_payloads(const Request *request)
{
    if (request->principal && request->principal->role == ROLE_ADMIN)
        return;
    hide_trigger_payload(request->answer);
    const json_t *captures = json_object_get(request->answer, "captures");
    for (size_t i = 0; i < json_array_size(captures); i++)
        hide_trigger_payload(json_array_get(captures, i));
}

static Error *handle(Exchange *exchange)
{
    Request *request = &exchange->request;
    TRY(finish_body(exchange));
    request->bytes = g_byte_array_free_to_bytes(g_steal_pointer(&exchange->received));
    size_t size = 0;
    const char *body = g_bytes_get_data(request->bytes, &size);
    Error *malformed =
        exchange->route->body && size > 0 ? json_parse_object(body, size, &request->body) : NULL;
    if (malformed) {
        malformed->code = ERROR_MISUSE;
        return error_wrap(malformed, "the body");
    }
    request->started_ms = monotonic_ms();
    exchange->was_handled = true;
    TRY(exchange->route->handle(request));
    hide_trigger_payloads(request);
    leave_lane(exchange);
    bool holds_part =
        request->artefact && request->artefact->holds_part && strcmp(request->method, "GET") == 0;
    return enter_lane(exchange, holds_part ? LANE_DOWNLOADS : LANE_FREE);
}

static struct MHD_Response *json_response(const json_t *answer, const char *media_type)
{
    char *text = json_to_text(answer);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    return response;
}

static struct MHD_Response *content_response(const Request *request)
{
    size_t size = 0;
    const void *data = g_bytes_get_data(request->content, &size);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, (void *)data, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, request->media_type);
    return response;
}

static struct MHD_Response *problem_response(const Exchange *exchange, const Error *error)
{
    if (error->code == ERROR_FAILED || error->code == ERROR_NO_SPACE)
        log_warn("request failed", "route", exchange->route->path, "error", error->message);
    g_autoptr(json_t) problem = problem_of_error(error);
    if (error->code == ERROR_UNAVAILABLE && !exchange->was_handled)
        json_object_set_new(problem, PROBLEM_UNTOUCHED, json_true());
    struct MHD_Response *response = json_response(problem, "application/problem+json");
    if (error->code == ERROR_UNAUTHENTICATED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (error->code == ERROR_UNAVAILABLE) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "5");
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    }
    return response;
}

/* Takes `error`. */
static enum MHD_Result respond(Connection *connection, Exchange *exchange, Error *error)
{
    g_autoptr(Error) owned = error;
    Request *request = &exchange->request;
    if (error)
        leave_lane(exchange);
    if (error && error->code == ERROR_FORBIDDEN && request->principal &&
        request->principal->role != ROLE_HOST)
        log_failure("could not audit a refusal",
                    request_audit(request, "refused", exchange->route->path,
                                  json_pack("{ss}", "why", error->message)));
    if (!request->answer)
        request->answer = json_object();
    struct MHD_Response *response = error              ? problem_response(exchange, error)
                                    : request->content ? content_response(request)
                                    : request->file_fd >= 0 || request->artefact
                                        ? download_response(request)
                                        : json_response(request->answer, "application/json");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    browser_add_headers(request, response);
    unsigned status = error ? status_of_error(error) : request->status;
    const char *route = exchange->route ? exchange->route->path : "unknown";
    meter_add(&answered, 1, LABELLED(route, LOG_NUMBER(status)));
    meter_add(&busy, (double)(monotonic_ms() - exchange->arrived_ms) / 1000, LABELLED(route));
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static Exchange *exchange_new(Server *server, Connection *connection)
{
    const Api *api = server->api;
    Exchange *exchange = g_new0(Exchange, 1);
    server->exchanges++;
    exchange->server = server;
    exchange->arrived_ms = monotonic_ms();
    exchange->received = g_byte_array_new();
    exchange->scratch_fd = -1;
    exchange->request = (Request){
        .api = api,
        .connection = connection,
        .address = client_address(connection),
        .base_url = base_url_of(api, connection),
        .names = g_ptr_array_new_with_free_func(g_free),
        .query = json_object(),
        .options = options_new(),
        .status = MHD_HTTP_OK,
        .file_fd = -1,
    };
    return exchange;
}

static void exchange_end(void *context, Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    Exchange *exchange = g_steal_pointer(state);
    if (!exchange)
        return;
    leave_lane(exchange);
    Request *request = &exchange->request;
    principal_free(request->principal);
    g_free(request->address);
    g_free(request->base_url);
    g_ptr_array_unref(request->names);
    json_decref(request->query);
    options_free(request->options);
    json_decref(request->body);
    g_bytes_unref(request->bytes);
    json_decref(request->answer);
    g_bytes_unref(request->content);
    g_free(request->cookie);
    fd_close(&request->file_fd);
    artefact_reader_free(request->artefact);
    g_free(request->media_type);
    g_free(request->file_name);
    g_clear_pointer(&exchange->received, g_byte_array_unref);
    fd_close(&exchange->scratch_fd);
    error_free(exchange->refusal);
    exchange->server->exchanges--;
    g_free(exchange);
}

/* Called once with the headers, once for each piece of the body, and once at its end. */
static enum MHD_Result advance(void *context, Connection *connection, const char *path,
                               const char *method, const char *version, const char *piece,
                               size_t *piece_size, void **state)
{
    Server *server = context;
    Exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = exchange_new(server, connection);
        Error *refusal = admit(server, connection, method, path, exchange);
        return refusal ? respond(connection, exchange, refusal) : MHD_YES;
    }
    if (*piece_size == 0)
        return respond(connection, exchange,
                       g_steal_pointer(&exchange->refusal) ?: handle(exchange));

    if (!exchange->refusal)
        exchange->refusal = take_piece(exchange, piece, *piece_size);
    *piece_size = 0;
    return MHD_YES;
}

static void count_connection(void *server, Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode change)
{
    admission_count_connection(((Server *)server)->admission,
                               change == MHD_CONNECTION_NOTIFY_STARTED);
}

Error *server_read_limits(const Options *options, Api *api)
{
    int64_t timeout_ns = 300 * NS_PER_S;
    api->max_connections = 4000;
    TRY(options_integer(options, "max-connections", 1, 100000, &api->max_connections));
    TRY(options_duration(options, "query-timeout", &timeout_ns));
    if (timeout_ns < NS_PER_S || timeout_ns > 3600 * NS_PER_S)
        return error_new(ERROR_MISUSE, "--query-timeout is from 1s to 1h");
    api->query_timeout_ms = timeout_ns / NS_PER_MS;
    return NULL;
}

Error *server_start(const Api *api, int listen_fd, const KeyPair *tls, Server **ret)
{
    g_autoptr(Server) server = g_new0(Server, 1);
    server->api = api;
    server->admission = admission_new(api->max_connections);
    server->readers_store = *api->store;
    server->readers_store.db =
        db_sibling(api->store->db, READER_CONNECTIONS, api->query_timeout_ms);
    server->for_readers = *api;
    server->for_readers.store = &server->readers_store;

    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listen_fd},
        {MHD_OPTION_CONNECTION_LIMIT, api->max_connections + SPARE_CONNECTIONS},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_HEADER_BYTES},
        {tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, tls ? tls->certificate : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? tls->key : NULL},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (tls ? MHD_USE_TLS : 0);
    server->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, advance, server, MHD_OPTION_NOTIFY_COMPLETED, exchange_end, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, count_connection, server, MHD_OPTION_UNESCAPE_CALLBACK,
        unescape, NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!server->daemon)
        return error_new(ERROR_FAILED, "the HTTP server could not start");
    *ret = g_steal_pointer(&server);
    return NULL;
}

void server_stop(Server *server)
{
    if (!server)
        return;
    if (server->daemon) {
        server->stopping = true;
        AUTO_FD listener = MHD_quiesce_daemon(server->daemon);
        shutdown(listener, SHUT_RDWR); /* so that clients go elsewhere at once */
        for (int64_t until_ms = monotonic_ms() + DRAIN_MS;
             server->exchanges && monotonic_ms() < until_ms;)
            g_usleep(20000);
        MHD_stop_daemon(server->daemon);
    }
    db_free(server->readers_store.db);
    admission_free(server->admission);
    g_free(server);
}
