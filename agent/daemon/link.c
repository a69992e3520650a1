#include "agent/daemon/link.h"

#include <errno.h>
#include <nanomsg/nn.h>
#include <nanomsg/reqrep.h>
#include <nanomsg/tcp.h>
#include <sodium.h>
#include <string.h>

#include "lib/spec/spec.h"
#include "lib/wire/address.h"
#include "lib/wire/envelope.h"
#include "lib/wire/messages.h"

enum { MOMENT_MS = 250, REDIAL_MAX_MS = 2000 };

struct Link {
    int socket;
    char *address;
    ChannelKeys keys;
    uint64_t counter;
    int64_t overdue_ms, listened_ms;
};

static json_t *abilities(void)
{
    json_t *list = json_pack("[ss]", ABILITY_CONTINUOUS, ABILITY_TRIGGERS);
    for (const CaptureKind *kind = capture_kinds; kind->name; kind++)
        json_append_once(list, "kind:%s", kind->name);
    return list;
}

static void set_option(const Link *link, int level, int name, int value)
{
    nn_setsockopt(link->socket, level, name, &value, sizeof(value));
}

static Error *dial(Link *link, const Address *address)
{
    /* Resolved here, since nanomsg would try only the name's first address, and only IPv4. */
    struct sockaddr_storage place;
    Address numeric;
    TRY(address_resolve(address, &place, &numeric));
    link->address = address_format(&numeric);
    link->socket = nn_socket(AF_SP, NN_REQ);
    set_option(link, NN_SOL_SOCKET, NN_IPV4ONLY, place.ss_family == AF_INET);
    set_option(link, NN_SOL_SOCKET, NN_RCVTIMEO, MOMENT_MS);
    set_option(link, NN_SOL_SOCKET, NN_SNDTIMEO, MOMENT_MS);
    set_option(link, NN_SOL_SOCKET, NN_RCVMAXSIZE, MAX_FRAME_BYTES);
    set_option(link, NN_SOL_SOCKET, NN_RECONNECT_IVL_MAX, REDIAL_MAX_MS);
    set_option(link, NN_TCP, NN_TCP_NODELAY, true);
    g_autofree char *endpoint = g_strconcat("tcp://", link->address, NULL);
    if (link->socket < 0 || nn_connect(link->socket, endpoint) < 0)
        return error_errno("dialling the collector's control socket at %s", link->address);
    return NULL;
}

Error *link_open(HttpClient *client, const json_t *labels, Link **ret)
{
    g_autoptr(json_t) hello =
        json_pack("{ss si sO so}", "version", FLEETPROF_VERSION, "protocol", PROTOCOL_VERSION,
                  "labels", labels, "abilities", abilities());
    g_autoptr(json_t) channel = NULL;
    TRY(http_send(client, &(HttpRequest){"POST", "/channels", .json = hello, .repeatable = true},
                  &channel));

    g_autoptr(Link) link = g_new0(Link, 1);
    link->socket = -1;
    TRY(channel_keys_from_json(channel, &link->keys));
    Address address = {.port = json_get_integer(channel, "control_port")};
    g_strlcpy(address.host, json_get_text_or(channel, "control_host", http_client_host(client)),
              sizeof(address.host));
    TRY(dial(link, &address));
    *ret = g_steal_pointer(&link);
    return NULL;
}

void link_free(Link *link)
{
    if (!link)
        return;
    if (link->socket >= 0)
        nn_close(link->socket);
    sodium_memzero(&link->keys, sizeof(link->keys));
    g_free(link->address);
    g_free(link);
}

Error *link_send(Link *link, const Pb__Poll *poll)
{
    g_autoptr(GBytes) frame =
        envelope_seal(&link->keys, TO_COLLECTOR, ++link->counter, &poll->base);
    link->listened_ms = monotonic_ms();
    link->overdue_ms = monotonic_ms() + poll_patience_ms(poll);
    if (nn_send(link->socket, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame), 0) < 0)
        return error_new(ERROR_UNAVAILABLE, "sending to %s: %s", link->address, nn_strerror(errno));
    return NULL;
}

static Error *open_answer(const Link *link, const void *frame, size_t size, Pb__Orders **ret)
{
    FrameHeader header;
    TRY(envelope_peek(frame, size, &header));
    if (header.type == FRAME_UNKNOWN_CHANNEL)
        return error_hint(
            error_new(ERROR_UNAVAILABLE, "the collector at %s no longer knows this channel",
                      link->address),
            "if this keeps happening, another agent has a copy of this one's credential.json");
    if (header.counter != link->counter)
        return error_new(ERROR_BAD_DATA, "the control frame answers another poll");
    return envelope_open(&link->keys, TO_AGENT, frame, size, &pb__orders__descriptor,
                         (ProtobufCMessage **)ret);
}

Error *link_receive(Link *link, Pb__Orders **ret)
{
    void *frame = NULL;
    int size = nn_recv(link->socket, &frame, NN_MSG, 0);
    bool was_paused = monotonic_ms() - link->listened_ms > ANSWER_TIMEOUT_MS;
    link->listened_ms = monotonic_ms();
    if (size >= 0) {
        Error *error = was_paused ? error_new(ERROR_TIMEOUT,
                                              "the agent was paused, so these orders may be stale")
                                  : open_answer(link, frame, size, ret);
        nn_freemsg(frame);
        return error;
    }
    return link_check(link);
}

int link_descriptor(const Link *link)
{
    int fd = -1;
    nn_getsockopt(link->socket, NN_SOL_SOCKET, NN_RCVFD, &fd, &(size_t){sizeof(fd)});
    return fd;
}

Error *link_check(Link *link)
{
    link->listened_ms = monotonic_ms();
    if (nn_get_statistic(link->socket, NN_STAT_BROKEN_CONNECTIONS) > 0)
        return error_new(ERROR_UNAVAILABLE, "the control connection to %s broke", link->address);
    if (monotonic_ms() > link->overdue_ms)
        return error_hint(error_new(ERROR_UNAVAILABLE,
                                    "the collector's control socket at %s does not answer",
                                    link->address),
                          "check that a firewall lets this port through, and the collector's "
                          "--control-advertise");
    return NULL;
}
