#include "agent/launch/port.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/target/ipc.h"
#include "lib/base/files.h"

/* A greeting is a magic of 8 bytes, the runtime's cookie, its own idea of its pid and 2 spare. */
enum { GREETING_BYTES = 34, COOKIE_OFFSET = 8, COOKIE_BYTES = 16 };
enum { SET_PROCESS = 0x04, RESUME_RUNTIME = 0x01 };

typedef struct {
    int fd;
    pid_t pid;
    uint8_t greeting[GREETING_BYTES];
    size_t greeting_size;
    bool held;
} Caller;

struct Port {
    int listener;
    char *directory, *path;
    GArray *callers;
    /* A runtime calls again after each command, and at once when it is hung up on. */
    GHashTable *cookies;
};

static void caller_clear(void *caller)
{
    fd_close(&((Caller *)caller)->fd);
}

/* A child may change its user, and would wait for ever at a port that it cannot open. */
static Error *listen_for_all(Port *port)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, port->path, sizeof(address.sun_path));
    port->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (port->listener < 0 ||
        bind(port->listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(port->listener, SOMAXCONN) < 0 || chmod(port->path, 0666) < 0 ||
        chmod(port->directory, 0711) < 0)
        return error_errno("listening on %s", port->path);
    return NULL;
}

Error *port_open(Port **ret)
{
    enum { LONGEST_PARENT_BYTES = 70 };
    /* The variable's value splits at commas and semicolons, and a socket's path is short. */
    const char *parent = g_get_tmp_dir();
    if (*parent != '/' || strpbrk(parent, ",;") || strlen(parent) > LONGEST_PARENT_BYTES)
        parent = "/tmp";
    g_autoptr(Port) port = g_new(Port, 1);
    *port = (Port){
        .listener = -1,
        .directory = g_build_filename(parent, "fleetprof-XXXXXX", NULL),
        .callers = g_array_new(false, false, sizeof(Caller)),
        .cookies =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
    };
    g_array_set_clear_func(port->callers, caller_clear);
    if (!g_mkdtemp(port->directory))
        return error_errno("making a directory in %s", parent);
    port->path = g_build_filename(port->directory, "port", NULL);
    Error *error = listen_for_all(port);
    if (error)
        port_remove(port);
    else
        *ret = g_steal_pointer(&port);
    return error;
}

void port_free(Port *port)
{
    if (!port)
        return;
    fd_close(&port->listener);
    g_array_unref(port->callers);
    g_hash_table_unref(port->cookies);
    g_free(port->directory);
    g_free(port->path);
    g_free(port);
}

const char *port_path(const Port *port)
{
    return port->path;
}

int port_listener(const Port *port)
{
    return port->listener;
}

void port_remove(const Port *port)
{
    unlink(port->path);
    rmdir(port->directory);
}

static Caller *caller_at(const Port *port, size_t index)
{
    return &g_array_index(port->callers, Caller, index);
}

void port_watch(const Port *port, GArray *watched)
{
    g_array_append_vals(watched, &(struct pollfd){port->listener, POLLIN}, 1);
    for (size_t i = 0; i < port->callers->len; i++)
        g_array_append_vals(watched, &(struct pollfd){caller_at(port, i)->fd, POLLIN}, 1);
}

static void accept_callers(Port *port)
{
    for (int fd; (fd = accept4(port->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        struct ucred peer = {0};
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
        g_array_append_vals(port->callers, &(Caller){fd, peer.pid}, 1);
    }
}

static void resume(Caller *caller)
{
    g_autoptr(GByteArray) nothing = g_byte_array_new();
    g_autoptr(GByteArray) command = ipc_message(SET_PROCESS, RESUME_RUNTIME, nothing);
    send(caller->fd, command->data, command->len, MSG_NOSIGNAL);
    caller->held = false;
}

static void welcome(Port *port, Caller *caller, RuntimeHandler *hold, void *context)
{
    if (!g_hash_table_add(port->cookies,
                          g_bytes_new(caller->greeting + COOKIE_OFFSET, COOKIE_BYTES)))
        return;
    caller->held = hold && hold(context, caller->pid);
    if (!caller->held)
        resume(caller);
}

/* False once it has hung up. What follows the greeting is the answer to the resume. */
static bool hear(Port *port, Caller *caller, RuntimeHandler *hold, void *context)
{
    uint8_t ignored[256];
    size_t missing = GREETING_BYTES - caller->greeting_size;
    ssize_t size = missing ? read(caller->fd, caller->greeting + caller->greeting_size, missing)
                           : read(caller->fd, ignored, sizeof(ignored));
    if (size <= 0)
        return size < 0 && (errno == EAGAIN || errno == EINTR);
    caller->greeting_size += missing ? size : 0;
    if (missing == (size_t)size)
        welcome(port, caller, hold, context);
    return true;
}

void port_serve(Port *port, RuntimeHandler *hold, void *context)
{
    accept_callers(port);
    for (size_t i = port->callers->len; i-- > 0;)
        if (!hear(port, caller_at(port, i), hold, context))
            g_array_remove_index_fast(port->callers, i);
}

void port_resume(Port *port, pid_t pid)
{
    for (size_t i = 0; i < port->callers->len; i++)
        if (caller_at(port, i)->held && caller_at(port, i)->pid == pid)
            resume(caller_at(port, i));
}
