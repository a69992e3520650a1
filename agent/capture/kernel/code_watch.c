#include "agent/capture/kernel/code_watch.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "agent/capture/session.h"
#include "lib/base/files.h"
#include "lib/base/units.h"
#include "lib/dotnet/code_events.h"
#include "lib/dotnet/splitter.h"
#include "lib/profile/idmap.h"

enum { BUFFER_MIB = 256, IDLE_MS = 1000, MAX_GOODBYE_MS = 1000, LAST_WORDS_MS = 500 };
enum { KEYWORD_IL_MAPS = 0x20000 };
enum { METHOD_COST_NS = 10000 }; /* to a runtime that lists one */

typedef enum { ROLE_NONE, ROLE_LOAD, ROLE_UNLOAD, ROLE_LISTED, ROLE_MODULE, ROLE_MAP } Role;

struct CodeWatch {
    Target *target;
    Methods *methods;
    GThread *thread;
    int wake_fd;
    uint32_t users; /* under the lock of `watches` */
    char *problem;  /* likewise */
    atomic_uint asked, answered;
    _Atomic int64_t released_ms, thread_ns, methods_seen;
    WatchSpan span;
};

typedef struct {
    CodeWatch *watch;
    Session *session;
    Splitter *splitter;
    IdMap roles; /* by metadata id */
    bool aligned;
    int64_t clock_offset_ns;
} Stream;

static GSList *watches;
G_LOCK_DEFINE_STATIC(watches);

static Error *read_type(void *context, const EventHeader *event, Cursor record)
{
    static const struct {
        bool is_rundown;
        uint32_t event_id;
        Role role;
    } known[] = {
        {false, EVENT_METHOD_LOAD, ROLE_LOAD},   {false, EVENT_METHOD_UNLOAD, ROLE_UNLOAD},
        {false, EVENT_MODULE_LOAD, ROLE_MODULE}, {true, RUNDOWN_METHOD, ROLE_LISTED},
        {true, RUNDOWN_MODULE, ROLE_MODULE},     {false, EVENT_IL_MAP, ROLE_MAP},
        {true, RUNDOWN_IL_MAP, ROLE_MAP},
    };
    Stream *stream = context;
    EventIdentity type;
    TRY(event_identity_read(record, &type));
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (known[i].is_rundown == type.is_rundown && known[i].event_id == type.event_id)
            idmap_intern(&stream->roles, type.id, known[i].role);
    return NULL;
}

static Error *read_event(void *context, const EventHeader *event, Cursor payload)
{
    Stream *stream = context;
    Methods *methods = stream->watch->methods;
    int64_t time_ns = (int64_t)((uint64_t)event->ticks + stream->clock_offset_ns);
    time_ns = CLAMP(time_ns, 0, INT64_MAX / 2);
    Role role = idmap_get(&stream->roles, event->metadata_id);
    if (role == ROLE_MAP)
        return methods_add_il_map(methods, payload);
    if (role == ROLE_UNLOAD)
        methods_remove(methods, payload, time_ns);
    else if (role == ROLE_MODULE)
        methods_add_module(methods, payload);
    if (role != ROLE_LOAD && role != ROLE_LISTED)
        return NULL;
    stream->watch->methods_seen++;
    return methods_add(methods, payload, role == ROLE_LOAD ? time_ns : 0, time_ns);
}

static Error *read_block(void *context, const Block *block)
{
    Stream *stream = context;
    if (!stream->aligned)
        stream->clock_offset_ns = session_clock_offset(stream->session, &stream->splitter->header);
    stream->aligned = true;
    if (block->kind != BLOCK_METADATA && block->kind != BLOCK_EVENTS)
        return NULL;
    return block_for_each_event(block, block->kind == BLOCK_EVENTS ? read_event : read_type,
                                stream);
}

static Error *consume(void *context, const void *data, size_t size, bool *ret_ended)
{
    Stream *stream = context;
    TRY(splitter_feed(stream->splitter, data, size, read_block, stream));
    *ret_ended = stream->splitter->ended;
    return NULL;
}

static Error *tick(void *context)
{
    const CodeWatch *watch = ((Stream *)context)->watch;
    if (watch->released_ms && monotonic_ms() > watch->released_ms + MAX_GOODBYE_MS)
        return error_new(ERROR_TIMEOUT, "the capture is over");
    return NULL;
}

static void stream_clear(Stream *stream)
{
    session_free(stream->session);
    splitter_free(stream->splitter);
    idmap_clear(&stream->roles);
    *stream = (Stream){stream->watch};
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stream, stream_clear)

static bool is_open(const Stream *stream)
{
    return stream->session && session_is_open(stream->session);
}

static Error *open_stream(Stream *stream, uint64_t keywords, Rundown rundown, Session *beside)
{
    stream_clear(stream);
    stream->splitter = splitter_new();
    const Provider providers[] = {{PROVIDER_RUNTIME, keywords, LEVEL_VERBOSE}, {0}};
    return session_start(stream->watch->target, providers, BUFFER_MIB, rundown,
                         (SessionHandler){consume, tick, stream, beside}, &stream->session);
}

/* The live session comes first, so that no method falls between the two. */
static Error *refresh(Stream *live)
{
    if (!is_open(live))
        TRY(open_stream(live, KEYWORDS_CODE | (live->watch->span.is_standing ? 0 : KEYWORD_IL_MAPS),
                        live->watch->span.to_exit ? WITH_RUNDOWN : WITHOUT_RUNDOWN, NULL));
    if (live->watch->span.from_start) {
        live->watch->span.from_start = false;
        return NULL;
    }
    g_auto(Stream) list = {live->watch};
    TRY(open_stream(&list, KEYWORD_LOADER, WITH_RUNDOWN, live->session));
    return session_end(list.session);
}

/* Takes what a runtime that may be exiting still sends. */
static Error *hear_out(Stream *live)
{
    int64_t begun_ms = monotonic_ms();
    while (is_open(live) && monotonic_ms() < begun_ms + TARGET_SILENCE_MS &&
           monotonic_ms() < MAX(begun_ms, live->session->heard_ms) + LAST_WORDS_MS)
        TRY(session_pump(live->session));
    return NULL;
}

/* A runtime that exits ends its sessions in order, and refuses new ones. */
static Error *refresh_unless_exiting(Stream *live)
{
    if (live->splitter && live->splitter->ended)
        return NULL;
    g_autoptr(Error) error = refresh(live);
    if (error)
        TRY(hear_out(live));
    return live->splitter && live->splitter->ended ? NULL : g_steal_pointer(&error);
}

/* Takes `error`, which may be NULL. What goes wrong because the process exits is no problem. */
static void set_problem(CodeWatch *watch, Error *error)
{
    g_autoptr(Error) owned = error;
    if (error && !target_is_alive(watch->target) && watch->answered)
        return;
    G_LOCK(watches);
    g_free(watch->problem);
    watch->problem = error ? g_strdup(error->message) : NULL;
    G_UNLOCK(watches);
}

static void listen_briefly(Stream *live)
{
    CodeWatch *watch = live->watch;
    struct pollfd watched[] = {{watch->wake_fd, POLLIN},
                               {is_open(live) ? live->session->stream : -1, POLLIN}};
    poll(watched, G_N_ELEMENTS(watched), IDLE_MS);
    if (watched[0].revents)
        eventfd_read(watch->wake_fd, &(eventfd_t){0});
    if (!watched[1].revents)
        return;
    Error *error = session_pump(live->session) ?: session_check(live->session);
    if (error) {
        set_problem(watch, error);
        stream_clear(live);
    }
}

static void *run(void *context)
{
    CodeWatch *watch = context;
    g_auto(Stream) live = {watch};
    while (!watch->released_ms) {
        unsigned asked = watch->asked;
        if (asked != watch->answered)
            set_problem(watch, refresh_unless_exiting(&live));
        else
            listen_briefly(&live);
        watch->thread_ns = thread_cpu_ns();
        watch->answered = asked;
    }
    if (is_open(&live))
        error_free(session_end(live.session));
    return NULL;
}

static Error *start_watch(Target **target, WatchSpan span, CodeWatch **ret)
{
    CodeWatch watch = {.users = 1, .asked = 1, .span = span};
    AUTO_FD wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return error_errno("following the process's methods");
    TRY(methods_new(&watch.methods));
    watch.wake_fd = g_steal_fd(&wake_fd);
    watch.target = g_steal_pointer(target);
    *ret = g_memdup2(&watch, sizeof(watch));
    (*ret)->thread = g_thread_new("methods", run, *ret);
    watches = g_slist_prepend(watches, *ret);
    return NULL;
}

static int compare_process(const void *left, const void *right)
{
    const CodeWatch *watch = left, *wanted = right;
    const Proc *a = watch->target->proc, *b = wanted->target->proc;
    return watch->span.to_exit < wanted->span.to_exit ||
           watch->span.is_standing < wanted->span.is_standing || a->pid != b->pid ||
           a->stat.start_ticks != b->stat.start_ticks || a->stat.image != b->stat.image;
}

Error *code_watch_acquire(Target *target, WatchSpan span, CodeWatch **ret)
{
    g_autoptr(Target) owned = target;
    G_LOCK(watches);
    const GSList *link =
        g_slist_find_custom(watches, &(CodeWatch){target, .span = span}, compare_process);
    Error *error = link ? NULL : start_watch(&owned, span, ret);
    if (link) {
        *ret = link->data;
        (*ret)->users++;
    }
    G_UNLOCK(watches);
    return error;
}

void code_watch_release(CodeWatch *watch)
{
    G_LOCK(watches);
    bool last = --watch->users == 0;
    if (last)
        watches = g_slist_remove(watches, watch);
    G_UNLOCK(watches);
    if (!last)
        return;
    watch->released_ms = monotonic_ms();
    eventfd_write(watch->wake_fd, 1);
    g_thread_join(watch->thread);
    fd_close(&watch->wake_fd);
    methods_free(watch->methods);
    target_free(watch->target);
    g_free(watch->problem);
    g_free(watch);
}

Methods *code_watch_methods(const CodeWatch *watch)
{
    return watch->methods;
}

void code_watch_refresh(CodeWatch *watch)
{
    watch->asked++;
    eventfd_write(watch->wake_fd, 1);
}

bool code_watch_defers_maps(const CodeWatch *watch)
{
    return watch->span.is_standing;
}

bool code_watch_is_busy(const CodeWatch *watch)
{
    return watch->asked != watch->answered;
}

char *code_watch_problem(CodeWatch *watch)
{
    G_LOCK(watches);
    char *problem = g_strdup(watch->problem);
    G_UNLOCK(watches);
    return problem;
}

int64_t code_watch_cost_ns(const CodeWatch *watch)
{
    return watch->thread_ns + watch->methods_seen * METHOD_COST_NS;
}
