#include "collector/control/channels.h"

#include <nanomsg/nn.h>
#include <nanomsg/reqrep.h>
#include <nanomsg/tcp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sodium.h>
#include <stdatomic.h>
#include <string.h>

#include "lib/base/files.h"
#include "lib/wire/messages.h"

enum { RECEIVE_TIMEOUT_MS = 200, KEY_LIFETIME_MS = 24 * 3600 * 1000, BIND_ATTEMPTS = 5 };

/* nanomsg's ancillary data, which holds the way back to the requester. */
typedef union {
    struct nn_cmsghdr aligned;
    uint8_t bytes[128];
} Route;

typedef struct {
    ChannelKeys keys;
    int64_t host_id, expires_ms;
    char *credential_hash;

    /* The latest request. */
    uint64_t counter;
    uint8_t digest[16];
    Route route, repeat_route;
    bool repeated;
    GBytes *answer; /* NULL until it is answered */
} Channel;

struct Channels {
    int socket;
    GThread *thread;
    atomic_bool stopping;
    InquiryHandler handler;
    void *context;

    GMutex lock;
    GHashTable *by_id; /* owns the channels */
    GHashTable *by_host;
};

void inquiry_free(Inquiry *inquiry)
{
    if (!inquiry)
        return;
    g_free(inquiry->credential_hash);
    pb__poll__free_unpacked(inquiry->poll, NULL);
    g_free(inquiry);
}

static void channel_free(void *data)
{
    Channel *channel = data;
    sodium_memzero(&channel->keys, sizeof(channel->keys));
    g_free(channel->credential_hash);
    g_bytes_unref(channel->answer);
    g_free(channel);
}

static unsigned hash_id(const void *id)
{
    unsigned hash;
    memcpy(&hash, id, sizeof(hash)); /* ids are random */
    return hash;
}

static gboolean equal_ids(const void *left, const void *right)
{
    return memcmp(left, right, CHANNEL_ID_BYTES) == 0;
}

static void forget(Channels *channels, Channel *channel)
{
    g_hash_table_remove(channels->by_host, &channel->host_id);
    g_hash_table_remove(channels->by_id, channel->keys.id);
}

/* A send that succeeds proves nothing either, so failures are left to the agent's deadline. */
static void send_frame(const Channels *channels, Route route, GBytes *frame)
{
    struct nn_iovec body = {(void *)g_bytes_get_data(frame, NULL), g_bytes_get_size(frame)};
    nn_sendmsg(channels->socket, &(struct nn_msghdr){&body, 1, &route, sizeof(route)}, NN_DONTWAIT);
}

static void send_unknown_channel(const Channels *channels, const Route *route,
                                 const FrameHeader *header)
{
    g_autoptr(GBytes) frame = envelope_unknown_channel(header);
    send_frame(channels, *route, frame);
}

/*
 * REQ repeats its request after a reconnect, and so could an eavesdropper. A repeat is never acted
 * on and never replaces the route; it only gets a copy of the one sealed answer.
 */
static void handle_repeat(const Channels *channels, Channel *channel, const Route *route)
{
    if (channel->answer)
        send_frame(channels, *route, channel->answer);
    channel->repeat_route = *route;
    channel->repeated = true;
}

static Inquiry *admit(Channels *channels, const void *frame, size_t size, const Route *route)
{
    FrameHeader header;
    g_autoptr(Error) junk = envelope_peek(frame, size, &header);
    if (junk || header.type != FRAME_SEALED)
        return NULL;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channels->lock);
    Channel *channel = g_hash_table_lookup(channels->by_id, header.channel);
    if (!channel || monotonic_ms() > channel->expires_ms) {
        send_unknown_channel(channels, route, &header);
        return NULL;
    }
    uint8_t digest[sizeof(channel->digest)];
    crypto_generichash(digest, sizeof(digest), frame, size, NULL, 0);
    if (header.counter <= channel->counter) {
        if (memcmp(digest, channel->digest, sizeof(digest)) == 0)
            handle_repeat(channels, channel, route);
        return NULL;
    }

    ProtobufCMessage *poll = NULL;
    g_autoptr(Error) forged =
        envelope_open(&channel->keys, TO_COLLECTOR, frame, size, &pb__poll__descriptor, &poll);
    if (forged)
        return NULL;
    channel->counter = header.counter;
    memcpy(channel->digest, digest, sizeof(digest));
    channel->route = *route;
    channel->repeated = false;
    g_clear_pointer(&channel->answer, g_bytes_unref);

    Inquiry inquiry = {header,
                       channel->host_id,
                       g_strdup(channel->credential_hash),
                       (Pb__Poll *)poll,
                       monotonic_ms() + POLL_HOLD_MS,
                       monotonic_ms() + poll_patience_ms((Pb__Poll *)poll)};
    return g_memdup2(&inquiry, sizeof(inquiry));
}

static void *receive(void *data)
{
    Channels *channels = data;
    while (!atomic_load(&channels->stopping)) {
        void *frame = NULL;
        Route route = {.bytes = {0}};
        struct nn_msghdr message = {&(struct nn_iovec){&frame, NN_MSG}, 1, &route, sizeof(route)};
        int size = nn_recvmsg(channels->socket, &message, 0);
        if (size < 0)
            continue;
        Inquiry *inquiry = admit(channels, frame, size, &route);
        nn_freemsg(frame);
        if (inquiry)
            channels->handler(inquiry, channels->context);
    }
    return NULL;
}

/* nanomsg refuses port 0, and hides why a bind failed. Binding once by hand answers both. */
static Error *try_port(const Address *address, Address *ret_numeric)
{
    AUTO_FD probe = -1;
    return error_hint(address_listen(address, &probe, ret_numeric),
                      "that is the port for agents; choose another with --control-listen");
}

/*
 * nanomsg has no keepalive and a backlog of 100, so vanished agents would hold descriptors for
 * ever. On Linux, accepted connections inherit these options from the listening descriptor.
 */
static void tune_listener(uint16_t port)
{
    for (int fd = 0; fd < 1024; fd++) {
        int listening = 0;
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof(int)});
        if (!listening || socket_port(fd) != port)
            continue;
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){10}, sizeof(int));
        listen(fd, SOMAXCONN);
    }
}

static Error *bind_socket(int socket, Address *address)
{
    for (int attempt = 1;; attempt++) {
        Address numeric;
        TRY(try_port(address, &numeric));
        g_autofree char *text = address_format(&numeric);
        g_autofree char *endpoint = g_strconcat("tcp://", text, NULL);
        nn_setsockopt(socket, NN_SOL_SOCKET, NN_IPV4ONLY, &(int){!strchr(numeric.host, ':')},
                      sizeof(int));
        if (nn_bind(socket, endpoint) >= 0) {
            address->port = numeric.port;
            tune_listener(numeric.port);
            return NULL;
        }
        if (attempt == BIND_ATTEMPTS)
            return error_errno("listening for agents on %s", text);
    }
}

Error *channels_listen(Address *address, InquiryHandler handler, void *context, Channels **ret)
{
    int socket = nn_socket(AF_SP_RAW, NN_REP);
    if (socket < 0)
        return error_errno("opening the control socket");
    nn_setsockopt(socket, NN_SOL_SOCKET, NN_RCVMAXSIZE, &(int){MAX_FRAME_BYTES}, sizeof(int));
    nn_setsockopt(socket, NN_SOL_SOCKET, NN_RCVTIMEO, &(int){RECEIVE_TIMEOUT_MS}, sizeof(int));
    nn_setsockopt(socket, NN_TCP, NN_TCP_NODELAY, &(int){1}, sizeof(int));
    Error *error = bind_socket(socket, address);
    if (error) {
        nn_close(socket);
        return error;
    }

    Channels *channels = g_new0(Channels, 1);
    channels->socket = socket;
    channels->handler = handler;
    channels->context = context;
    g_mutex_init(&channels->lock);
    channels->by_id = g_hash_table_new_full(hash_id, equal_ids, NULL, channel_free);
    channels->by_host = g_hash_table_new(g_int64_hash, g_int64_equal);
    channels->thread = g_thread_new("control", receive, channels);
    *ret = channels;
    return NULL;
}

void channels_stop_receiving(Channels *channels)
{
    if (channels && !atomic_exchange(&channels->stopping, true))
        g_thread_join(channels->thread);
}

void channels_free(Channels *channels)
{
    if (!channels)
        return;
    channels_stop_receiving(channels);
    nn_close(channels->socket);
    g_hash_table_unref(channels->by_host);
    g_hash_table_unref(channels->by_id);
    g_mutex_clear(&channels->lock);
    g_free(channels);
}

void channels_open(Channels *channels, int64_t host_id, const char *credential_hash,
                   ChannelKeys *ret)
{
    Channel *channel = g_new0(Channel, 1);
    channel_keys_generate(&channel->keys);
    channel->host_id = host_id;
    channel->credential_hash = g_strdup(credential_hash);
    channel->expires_ms = monotonic_ms() + g_random_int_range(KEY_LIFETIME_MS / 2, KEY_LIFETIME_MS);
    *ret = channel->keys;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channels->lock);
    Channel *earlier = g_hash_table_lookup(channels->by_host, &host_id);
    if (earlier)
        forget(channels, earlier);
    g_hash_table_insert(channels->by_id, channel->keys.id, channel);
    g_hash_table_insert(channels->by_host, &channel->host_id, channel);
}

void channels_answer(Channels *channels, const Inquiry *inquiry, const Pb__Orders *orders)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channels->lock);
    Channel *channel = g_hash_table_lookup(channels->by_id, inquiry->header.channel);
    if (!channel || channel->counter != inquiry->header.counter || channel->answer)
        return;
    channel->answer = envelope_seal(&channel->keys, TO_AGENT, channel->counter, &orders->base);
    send_frame(channels, channel->route, channel->answer);
    if (channel->repeated)
        send_frame(channels, channel->repeat_route, channel->answer);
}

void channels_close(Channels *channels, const Inquiry *inquiry)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channels->lock);
    Channel *channel = g_hash_table_lookup(channels->by_id, inquiry->header.channel);
    if (!channel)
        return;
    send_unknown_channel(channels, &channel->route, &inquiry->header);
    forget(channels, channel);
}
