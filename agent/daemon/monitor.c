#include "agent/daemon/monitor.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/loop.h"
#include "lib/base/metrics.h"
#include "lib/base/units.h"
#include "lib/wire/address.h"

enum { PATIENCE_MS = 2000, ACCEPT_WAIT_MS = 1000, MAX_REQUEST_BYTES = 8192 };

struct Monitor {
    int listener;
    MonitorMeasure measure;
    void *context;
    Loop *loop;
};

static bool await(int fd, short events, int64_t until_ms)
{
    int64_t left_ms = until_ms - monotonic_ms();
    return left_ms > 0 && poll(&(struct pollfd){fd, events}, 1, (int)left_ms) > 0;
}

/* To its end, since closing with bytes unread would reset the connection and lose the answer. */
static bool read_request(int client, char request[MAX_REQUEST_BYTES], int64_t until_ms)
{
    for (size_t size = 0; !strstr(request, "\r\n\r\n");) {
        ssize_t more = await(client, POLLIN, until_ms)
                           ? recv(client, request + size, MAX_REQUEST_BYTES - 1 - size, 0)
                           : -1;
        if (more <= 0)
            return false;
        size += more;
    }
    return true;
}

static bool asks_for(const char *request, const char *path)
{
    g_autofree char *start = g_strconcat("GET ", path, NULL);
    return g_str_has_prefix(request, start) && strchr(" ?", request[strlen(start)]);
}

static GString *answer_to(const Monitor *monitor, const char *request)
{
    bool is_ready = monitor->measure(monitor->context);
    g_autoptr(GBytes) metrics = asks_for(request, "/metrics") ? metrics_text() : NULL;
    const char *status = metrics || asks_for(request, "/healthz") ? "200 OK"
                         : !asks_for(request, "/readyz")          ? "404 Not Found"
                         : is_ready                               ? "200 OK"
                                                                  : "503 Service Unavailable";
    size_t size = strlen(status);
    const char *body = metrics ? g_bytes_get_data(metrics, &size) : status;
    GString *answer = g_string_new(NULL);
    g_string_printf(answer,
                    "HTTP/1.1 %s\r\nContent-Type: " METRICS_MEDIA_TYPE
                    "\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
                    status, size);
    return g_string_append_len(answer, body, (gssize)size);
}

static int64_t step(void *context)
{
    const Monitor *monitor = context;
    if (!await(monitor->listener, POLLIN, monotonic_ms() + ACCEPT_WAIT_MS))
        return 0;
    AUTO_FD client = accept4(monitor->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client < 0)
        return ACCEPT_WAIT_MS;
    char request[MAX_REQUEST_BYTES] = "";
    int64_t until_ms = monotonic_ms() + PATIENCE_MS;
    if (!read_request(client, request, until_ms))
        return 0;
    g_autoptr(GString) answer = answer_to(monitor, request);
    until_ms = monotonic_ms() + PATIENCE_MS;
    for (ssize_t sent = 0; answer->len > 0 && sent >= 0 && await(client, POLLOUT, until_ms);) {
        sent = send(client, answer->str, answer->len, MSG_NOSIGNAL);
        g_string_erase(answer, 0, MAX(sent, 0));
    }
    return 0;
}

Error *monitor_start(const char *address, MonitorMeasure measure, void *context, Monitor **ret)
{
    Address wanted, bound;
    int listener = -1;
    TRY(error_wrap(address_parse(address, &wanted) ?: address_listen(&wanted, &listener, &bound),
                   "--metrics-listen"));
    g_autofree char *where = address_format(&bound);
    log_info("serving metrics", "address", where);
    Monitor *monitor = *ret = g_new(Monitor, 1);
    *monitor = (Monitor){listener, measure, context};
    monitor->loop = loop_start("monitor", step, monitor);
    return NULL;
}

void monitor_stop(Monitor *monitor)
{
    if (!monitor)
        return;
    loop_stop(monitor->loop);
    fd_close(&monitor->listener);
    g_free(monitor);
}
