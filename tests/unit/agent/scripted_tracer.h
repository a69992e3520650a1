/* A roster whose tracer gives prepared answers, one for each request, and then hangs up. */
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include "agent/capture/counting/harvest.h"

typedef struct {
    Roster roster;
    GQueue answers; /* of GByteArray */
    int peer;
} ScriptedTracer;

static Error *answer_next(void *context, int fd)
{
    ScriptedTracer *tracer = context;
    g_autoptr(GByteArray) answer = g_queue_pop_head(&tracer->answers);
    recv(tracer->peer, NULL, 0, MSG_DONTWAIT);
    if (answer && answer->len)
        send(tracer->peer, answer->data, answer->len, MSG_NOSIGNAL);
    else
        shutdown(tracer->peer, SHUT_WR);
    return NULL;
}

static void scripted_tracer_init(ScriptedTracer *tracer, const char *patterns)
{
    static const Target target = {.patience_ms = INT32_MAX};
    *tracer = (ScriptedTracer){{.kind = &calls_counting, .is_tree = true, .limit = 100}};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) < 0 ||
        method_choice_new(patterns, &tracer->roster.choice) ||
        channel_new(&target, (Waiter){answer_next, tracer}, &tracer->roster.channel))
        abort();
    tracer->roster.channel->socket = ends[0];
    tracer->peer = ends[1];
    roster_init(&tracer->roster);
}

static void scripted_tracer_clear(ScriptedTracer *tracer)
{
    g_queue_clear_full(&tracer->answers, (GDestroyNotify)g_byte_array_unref);
    channel_free(tracer->roster.channel);
    method_choice_free(tracer->roster.choice);
    roster_clear(&tracer->roster);
    close(tracer->peer);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ScriptedTracer, scripted_tracer_clear)

static GByteArray *add_answer(ScriptedTracer *tracer, TracerReply head, const void *data,
                              size_t size)
{
    GByteArray *answer = g_byte_array_append(g_byte_array_new(), (void *)&head, sizeof(head));
    g_queue_push_tail(&tracer->answers, answer);
    return g_byte_array_append(answer, data, size);
}

static void write_nodes(ScriptedTracer *tracer, uint64_t count, const void *nodes, size_t size)
{
    int memory = tracer->roster.channel->memory;
    if (pwrite(memory, &count, sizeof(count), offsetof(TracerMemory, node_count)) < 0 ||
        pwrite(memory, nodes, size, offsetof(TracerMemory, nodes)) < 0)
        abort();
}
