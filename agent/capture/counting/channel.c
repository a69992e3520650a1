#include "agent/capture/counting/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/units.h"

enum { MAX_REASON_BYTES = 200 };

Error *channel_new(const Target *target, Waiter waiter, Channel **ret)
{
    g_autoptr(Channel) channel = g_new0(Channel, 1);
    channel->target = target;
    channel->waiter = waiter;
    channel->patience_ms = target->patience_ms;
    channel->socket = -1;
    channel->memory = memfd_create("fleetprof-counts", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (channel->memory < 0 || ftruncate(channel->memory, sizeof(TracerMemory)) < 0 ||
        fcntl(channel->memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return error_errno("making memory for the counts");
    *ret = g_steal_pointer(&channel);
    return NULL;
}

void channel_free(Channel *channel)
{
    if (!channel)
        return;
    fd_close(&channel->socket);
    fd_close(&channel->memory);
    g_free(channel);
}

Error *channel_connect(Channel *channel)
{
    const Target *target = channel->target;
    g_autofree char *pid_namespace = proc_read_link(target->proc, "ns/pid");
    g_autofree char *directory = g_path_get_dirname(target->socket);
    g_autofree char *path = g_strdup_printf("%s/" TRACER_SOCKET_FORMAT, directory,
                                            target->proc->inner_pid, pid_namespace ?: "");
    return target_connect(target, path, SOCK_SEQPACKET, "tracer", &channel->socket);
}

void channel_hang_up(Channel *channel)
{
    fd_close(&channel->socket);
    channel->closed = true;
}

/* A failure shows when the answer is awaited, and a refusal may already be there. */
static void send_request(const Channel *channel, TracerRequest *request, const GArray *offsets)
{
    struct iovec parts[] = {
        {request, sizeof(*request)},
        {offsets ? offsets->data : NULL, offsets ? offsets->len * sizeof(uint32_t) : 0},
    };
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts)};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    if (request->verb == TRACER_START) {
        message.msg_control = control;
        message.msg_controllen = sizeof(control);
        struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
        *rights = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), &channel->memory, sizeof(int));
    }
    sendmsg(channel->socket, &message, MSG_NOSIGNAL);
}

static Error *receive_answer(Channel *channel, size_t *ret_size)
{
    for (int64_t deadline_ms = monotonic_ms() + channel->patience_ms;;) {
        TRY(channel->waiter.wait(channel->waiter.context, channel->socket));
        ssize_t size = recv(channel->socket, channel->message, sizeof(channel->message), 0);
        if (size > 0) {
            *ret_size = size;
            return NULL;
        }
        /* A reset is told once, and before what was sent ahead of it. */
        if (size == 0 || (errno != EAGAIN && errno != EINTR && errno != ECONNRESET)) {
            channel_hang_up(channel);
            bool late = channel->deadline_ms && monotonic_ms() >= channel->deadline_ms;
            return error_new(ERROR_FAILED, "the tracer in the process ended the capture%s",
                             late ? ", since the agent had missed its deadline" : "");
        }
        if (monotonic_ms() > deadline_ms)
            return target_silence(channel->target);
    }
}

Error *channel_ask(Channel *channel, TracerRequest request, const GArray *offsets)
{
    request.version = TRACER_VERSION;
    if (channel->deadline_ms)
        request.limit_ms = CLAMP(channel->deadline_ms - monotonic_ms(), 1, INT32_MAX);
    send_request(channel, &request, offsets);
    size_t size = 0;
    TRY(receive_answer(channel, &size));
    if (size < sizeof(channel->reply))
        return error_new(ERROR_BAD_DATA, "the tracer's answer is cut short");
    memcpy(&channel->reply, channel->message, sizeof(channel->reply));
    channel->data = cursor_over(channel->message, size, 0);
    cursor_bytes(&channel->data, sizeof(channel->reply));
    return NULL;
}

char *channel_refusal(const Channel *channel)
{
    if (channel->reply.status == TRACER_OK)
        return NULL;
    return g_utf8_make_valid((const char *)channel->data.at,
                             MIN(cursor_left(&channel->data), MAX_REASON_BYTES));
}

Error *channel_demand(Channel *channel, TracerRequest request)
{
    TRY(channel_ask(channel, request, NULL));
    g_autofree char *refusal = channel_refusal(channel);
    return refusal ? error_new(ERROR_CONFLICT, "%s", refusal) : NULL;
}

Error *channel_read(const Channel *channel, size_t offset, void *buffer, size_t size)
{
    if (pread(channel->memory, buffer, size, (off_t)offset) != (ssize_t)size)
        return error_errno("reading the counts");
    return NULL;
}
