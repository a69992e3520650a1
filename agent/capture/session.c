#include "agent/capture/session.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/units.h"

enum { QUIET_MS = 300, SILENT_MS = 1000, MAX_STOP_MS = 60000, MAX_ABANDON_MS = 25000 };
enum { CHUNK_BYTES = 64 * KIB };

/* A session, from the start that is sent until it is freed, which may be after its target. */
typedef struct {
    Session *session;
    pid_t pid;
    uint64_t start_ticks;
} Entry;

static GSList *entries;
G_LOCK_DEFINE_STATIC(entries);

static Entry entry_for(Session *session, const Target *target)
{
    return (Entry){session, target->proc->pid, target->proc->stat.start_ticks};
}

static bool same_process(const Entry *first, const Entry *second)
{
    return first->pid == second->pid && first->start_ticks == second->start_ticks;
}

static unsigned count_ours(const Target *target)
{
    Entry wanted = entry_for(NULL, target);
    unsigned count = 0;
    G_LOCK(entries);
    for (const GSList *link = entries; link; link = link->next)
        count += same_process(link->data, &wanted);
    G_UNLOCK(entries);
    return count;
}

typedef struct {
    const char *path;
    unsigned count;
} Connections;

/* The columns are Num, RefCount, Protocol, Flags, Type, St, Inode and Path; state 3 is connected.
 */
static bool count_connection(void *context, char *line)
{
    Connections *connections = context;
    connections->count += g_str_has_suffix(line, connections->path) && strstr(line, " 0001 03 ");
    return false;
}

unsigned session_count_foreign(const Target *target)
{
    Connections connections = {strrchr(target->socket, '/') ?: target->socket};
    unsigned ours = count_ours(target);
    proc_find_line(target->proc, "net/unix", count_connection, &connections);
    ours = MAX(ours, count_ours(target));
    return MAX(connections.count, ours) - ours;
}

static void enter(Session *session)
{
    Entry entry = entry_for(session, session->target);
    G_LOCK(entries);
    entries = g_slist_prepend(entries, g_memdup2(&entry, sizeof(entry)));
    G_UNLOCK(entries);
}

static void leave(const Session *session)
{
    G_LOCK(entries);
    g_autofree Entry *own = NULL;
    for (const GSList *link = entries; link && !own; link = link->next)
        own = ((Entry *)link->data)->session == session ? link->data : NULL;
    entries = g_slist_remove(entries, own);
    for (const GSList *link = entries; link && own && session->reads_logs; link = link->next)
        if (same_process(link->data, own))
            ((Entry *)link->data)->session->lost_logs = true;
    G_UNLOCK(entries);
}

/*
 * The socket alone does not tell when a stream is over: a child that the target forks during the
 * session inherits it and holds it open. So the end tag and the target's death count too.
 */
static Error *drain(Session *session)
{
    uint8_t chunk[CHUNK_BYTES];
    bool quiet = monotonic_ms() > MAX(session->heard_ms, session->checked_ms) + QUIET_MS;
    bool dead = quiet && !target_is_alive(session->target);
    if (quiet && !dead)
        session->checked_ms = monotonic_ms();
    ssize_t size = read(session->stream, chunk, sizeof(chunk));
    bool closed = size == 0 || (size < 0 && (dead || errno != EAGAIN));
    if (size > 0) {
        session->heard_ms = monotonic_ms();
        first_reading_feed(session->first_reading, chunk, size, session->heard_ms);
        TRY(session->handler.consume(session->handler.context, chunk, size, &session->ended));
    }
    if (closed || session->ended)
        fd_close(&session->stream);
    return NULL;
}

static Error *wait_and_drain(void *context, int fd)
{
    Session *session = context, *beside = session->handler.beside;
    struct pollfd watched[] = {
        {session->stream, POLLIN}, {fd, POLLIN}, {beside ? beside->stream : -1, POLLIN}};
    if (poll(watched, G_N_ELEMENTS(watched), session->tick_ms) < 0 && errno != EINTR)
        return error_errno("waiting for the process");
    if (session_is_open(session))
        TRY(drain(session));
    if (beside && session_is_open(beside))
        TRY(drain(beside));
    return session->handler.tick(session->handler.context);
}

int64_t session_clock_offset(const Session *session, const TraceHeader *header)
{
    if (header->sync_ticks >= session->asked_ns && header->sync_ticks <= monotonic_ns())
        return 0;
    return (int64_t)((uint64_t)session->asked_ns - (uint64_t)header->sync_ticks);
}

/* The runtime sends what it has every 100 ms. */
int64_t session_silent_until_ns(const Session *session)
{
    int64_t until_ms = monotonic_ms() - SILENT_MS;
    bool silent =
        until_ms >= session->heard_ms && poll(&(struct pollfd){session->stream, POLLIN}, 1, 0) == 0;
    return silent ? until_ms * NS_PER_MS : INT64_MIN;
}

Error *session_pump(Session *session)
{
    return wait_and_drain(session, -1);
}

Error *session_check(const Session *session)
{
    return session_is_open(session) || session->ended
               ? NULL
               : error_new(ERROR_FAILED, "the runtime broke off the trace");
}

Error *session_await_turn(Session *session, Turn **ret)
{
    return target_await_turn(session->target, (Waiter){wait_and_drain, session}, ret);
}

Error *session_start_any(const Target *target, const Provider *providers, const GPtrArray *commands,
                         SessionHandler handler, Session **ret)
{
    g_autoptr(Session) session = g_new(Session, 1);
    *session = (Session){target, handler, .stream = -1, .tick_ms = SESSION_TICK_MS};
    g_autoptr(Turn) turn = NULL;
    TRY(session_await_turn(session, &turn));

    enter(session);
    g_autoptr(GByteArray) reply = g_byte_array_new();
    AUTO_FD fd = -1;
    session->asked_ns = monotonic_ns();
    for (unsigned i = 0; i < commands->len; i++) {
        fd_close(&fd);
        TRY(turn_send(turn, commands->pdata[i], &fd));
        TRY(turn_receive_reply(turn, fd, (Waiter){wait_and_drain, session},
                               g_byte_array_set_size(reply, 0)));
        if (!ipc_reply_is_unknown_command(cursor_over(reply->data, reply->len, 0)))
            break;
    }
    TRY(ipc_reply_session(cursor_over(reply->data, reply->len, 0), &session->id));
    session->stream = g_steal_fd(&fd);
    session->heard_ms = monotonic_ms();
    session->first_reading = first_reading_new(providers, session->heard_ms);
    *ret = g_steal_pointer(&session);
    return NULL;
}

Error *session_start(const Target *target, const Provider *providers, uint32_t buffer_mib,
                     Rundown rundown, SessionHandler handler, Session **ret)
{
    g_autoptr(GPtrArray) commands =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    g_ptr_array_add(commands, ipc_start_tracing(providers, buffer_mib, rundown));
    TRY(session_start_any(target, providers, commands, handler, ret));
    (*ret)->reads_logs = provider_find(providers, PROVIDER_LOGGING) != NULL;
    return NULL;
}

/* A runtime that exits has written all of its stream by the time that it stops listening. */
static Error *drain_remainder(Session *session)
{
    int64_t deadline_ms = monotonic_ms() + TARGET_SILENCE_MS;
    while (poll(&(struct pollfd){session->stream, POLLIN}, 1, 0) > 0 &&
           monotonic_ms() < deadline_ms)
        TRY(session_pump(session));
    return NULL;
}

static bool reading_is_near(const Session *session)
{
    return session_is_open(session) &&
           first_reading_is_near(session->first_reading, monotonic_ms());
}

Error *session_await_reading(Session *session)
{
    /* What tells of the reading may still be unread. */
    if (session_is_open(session) && first_reading_is_pending(session->first_reading))
        TRY(drain(session));
    while (reading_is_near(session))
        TRY(session_pump(session));
    return NULL;
}

Error *session_await_stop(Session *session, Turn **ret)
{
    while (true) {
        g_autoptr(Turn) turn = NULL;
        TRY(session_await_reading(session));
        TRY(session_await_turn(session, &turn));
        if (!reading_is_near(session)) {
            *ret = g_steal_pointer(&turn);
            return NULL;
        }
    }
}

Error *session_stop(Session *session, const Turn *turn)
{
    /* The id of a session that has ended may already be somebody else's. */
    if (!session_is_open(session))
        return session_check(session);
    session->stop_sent = true;
    g_autoptr(GByteArray) command = ipc_stop_tracing(session->id);
    AUTO_FD fd = -1;
    g_autoptr(Error) unsent = turn_send(turn, command, &fd);
    if (unsent)
        return drain_remainder(session)
                   ?: session_is_open(session) ? g_steal_pointer(&unsent)
                                               : session_check(session);

    /* The reply says nothing that the end of the stream does not. */
    int64_t asked_ms = monotonic_ms(), patience_ms = session->target->patience_ms;
    while (session_is_open(session)) {
        if (monotonic_ms() > MAX(asked_ms, session->heard_ms) + patience_ms)
            return target_silence(session->target);
        if (monotonic_ms() > asked_ms + MAX(MAX_STOP_MS, patience_ms))
            return error_new(ERROR_TIMEOUT, "timed out: the trace went on for %ds after the stop",
                             (int)(MAX(MAX_STOP_MS, patience_ms) / 1000));
        TRY(session_pump(session));
    }
    return session_check(session);
}

Error *session_end(Session *session)
{
    g_autoptr(Turn) turn = NULL;
    return session_await_stop(session, &turn) ?: session_stop(session, turn);
}

static Error *refuse_to_wait(void *context, int fd)
{
    return error_new(ERROR_UNAVAILABLE, "another command is under way");
}

static Error *discard(void *context, const void *data, size_t size, bool *ret_ended)
{
    return NULL;
}

typedef struct {
    const Session *session;
    int64_t deadline_ms;
} Abandonment;

static Error *check_abandonment(void *context)
{
    const Abandonment *abandonment = context;
    return session_is_open(abandonment->session) && monotonic_ms() < abandonment->deadline_ms
               ? NULL
               : error_new(ERROR_TIMEOUT, "no stop was sent");
}

static Error *send_last_stop(Session *session)
{
    g_autoptr(Turn) turn = NULL;
    /* A runtime notices a mere hang-up at its next write, which may be the first reading's. */
    TRY(first_reading_is_pending(session->first_reading)
            ? session_await_stop(session, &turn)
            : target_await_turn(session->target, (Waiter){refuse_to_wait}, &turn));
    /* After a hang-up, the id may already be somebody else's. */
    if (!session_is_open(session) || poll(&(struct pollfd){session->stream, POLLRDHUP}, 1, 0) != 0)
        return NULL;
    g_autoptr(GByteArray) command = ipc_stop_tracing(session->id);
    AUTO_FD fd = -1;
    return turn_send(turn, command, &fd);
}

void session_abandon(Session *session)
{
    Abandonment abandonment = {session, monotonic_ms() + MAX_ABANDON_MS};
    if (session && session_is_open(session) && !session->stop_sent) {
        session->handler = (SessionHandler){discard, check_abandonment, &abandonment};
        error_free(send_last_stop(session));
    }
    session_free(session);
}

void session_free(Session *session)
{
    if (!session)
        return;
    fd_close(&session->stream);
    leave(session);
    first_reading_free(session->first_reading);
    g_free(session);
}
