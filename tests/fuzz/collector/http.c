/*
 * Whatever a client sends on one connection, through the real server: routing, query options,
 * tokens, cookies, ranges and JSON bodies. The store is a stand-in that knows the secret "good".
 */
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "collector/api/server.h"
#include "collector/store/sessions.h"
#include "lib/base/files.h"
#include "tests/fuzz/fuzz.h"

enum { ARTEFACT_BYTES = 1000 };

const char *const role_names[] = {"viewer", "ci", "admin", "agent", "host", NULL};
static Principal viewer = {ROLE_VIEWER, 1, "viewer"};

Error *store_authenticate(Store *store, const char *secret, Principal **ret)
{
    *ret = strcmp(secret, "good") == 0 ? &viewer : NULL;
    return *ret ? NULL : error_new(ERROR_UNAUTHENTICATED, "unknown");
}

Error *store_authenticate_session(Store *store, SessionKind kind, const char *secret,
                                  Principal **ret)
{
    return store_authenticate(store, secret, ret);
}

Error *store_audit(Store *store, const AuditEntry *entry)
{
    return NULL;
}

void principal_free(Principal *principal)
{
}

Db *db_sibling(const Db *db, unsigned connections, int64_t timeout_ms)
{
    return NULL;
}

void db_free(Db *db)
{
}

void artefact_reader_free(ArtefactReader *reader)
{
    g_free(reader);
}

static Error *read_zeros(ArtefactReader *reader, uint64_t offset, void *data, size_t size)
{
    g_assert(offset < ARTEFACT_BYTES && size <= ARTEFACT_BYTES - offset);
    memset(data, 0, size);
    return NULL;
}

static Error *download(Request *request)
{
    g_assert(request->principal && request->names->len == 1);
    request->artefact =
        g_memdup2(&(ArtefactReader){ARTEFACT_BYTES, read_zeros}, sizeof(ArtefactReader));
    request->answer = json_pack("{ss}", "sha256", "0");
    request->file_name = g_strdup(request_name(request, 0));
    return NULL;
}

static Error *list(Request *request)
{
    g_autoptr(Selector) selector = NULL;
    g_autofree char *time = NULL;
    return request_page(request, &(Page){0})
               ?: request_selector(request, &selector) ?: request_time(request, "cursor", &time);
}

static Error *change(Request *request)
{
    g_assert(request->principal && request->names->len == 2);
    return check_name("thing", request_name(request, 1))
               ?: request_check_members(request, (const char *[]){"count", "ttl", NULL})
               ?: request_count(request, "count", 9, &(int64_t){0})
               ?: request_lifetime(request, "ttl", &(int64_t){0});
}

static Error *never(Request *request)
{
    g_assert_not_reached();
}

static const Route routes[] = {
    {"GET", "/list", PUBLIC, list, "",
     OPTION_GROUPS(page_options, selector_options, consent_options)},
    {"GET", "/files/{id}", READERS, download, .lane = LANE_VIEWS},
    {"PUT", "/{a}/things/{b}", READERS, change, .body = "", .lane = LANE_CHANNELS},
    {"DELETE", "/files/{id}", ROLE_ADMIN, never},
    {0},
};
const Route *const route_tables[] = {routes, NULL};

static Server *server;
static struct sockaddr_un address = {AF_UNIX};
static socklen_t address_size = sizeof(address);

static void start(void)
{
    static Store store = {.fingerprint = "00000000"};
    static Api api = {&store, .url = "http://localhost", .max_connections = 100};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0); /* bound without a name, it is given one */
    if (bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t)) || listen(listener, 8) ||
        getsockname(listener, (struct sockaddr *)&address, &address_size) ||
        server_start(&api, listener, NULL, &server))
        g_error("the server did not start");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!server)
        start();
    AUTO_FD client = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(client, (struct sockaddr *)&address, address_size))
        g_error("the server takes no connection");
    send(client, data, size, MSG_NOSIGNAL);
    shutdown(client, SHUT_WR);
    for (char answer[4096]; recv(client, answer, sizeof(answer), 0) > 0;)
        continue;
    return 0;
}
