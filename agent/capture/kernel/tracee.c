#include "agent/capture/kernel/tracee.h"

#include "agent/capture/kernel/namer.h"
#include "lib/base/units.h"
#include "lib/dotnet/code_events.h"
#include "lib/dotnet/encoder.h"
#include "lib/dotnet/kernel_events.h"

enum { MAX_STATUS_BYTES = 16 * KIB, MAX_THREADS_KNOWN = 100000, NAME_BYTES = 16 };

/* A rundown costs the target tens of milliseconds, so they come ever more rarely. */
enum { TEND_MS = 500, FIRST_REST_MS = 2000, LONGEST_REST_MS = 300000 };

static const EventShape process_shape = {UNIVERSAL_SYSTEM, "ExistingProcess", 0,
                                         FIELDS({FIELD_VARUINT, "NamespaceId"},
                                                {FIELD_UTF8_TEXT, "Name"},
                                                {FIELD_UTF8_TEXT, "NamespaceName"})};

static const EventShape command_shape = {PROVIDER_EVENTPIPE, "ProcessInfo", 1,
                                         FIELDS({FIELD_UTF16_TEXT, "CommandLine"})};

typedef struct {
    pid_t inner_id;
    char name[NAME_BYTES];
} KnownThread;

struct Tracee {
    CodeSpace code;
    Proc *proc; /* NULL when it had gone before it was first seen */
    char name[NAME_BYTES];
    Unwinder *unwinder;
    Namer *namer;
    GHashTable *threads; /* by the host's id */
    UniversalWriter *file;

    CodeWatch *watch;
    char *unreachable; /* why its runtime has no watch */
    WatchSpan span;
    int64_t next_tend_ms, rested_ms, rest_ms, former_cost_ns;
};

static void seek_runtime(Tracee *tracee)
{
    if (!tracee->proc || !mappings_have_runtime(tracee->code.mappings))
        return;
    Target *target = NULL;
    g_autoptr(Error) error = target_open(tracee->code.pid, tracee->proc->stat.start_ticks, &target)
                                 ?: code_watch_acquire(target, tracee->span, &tracee->watch);
    g_free(tracee->unreachable);
    tracee->unreachable = error ? g_strdup(error->message) : NULL;
    tracee->code.methods = error ? NULL : code_watch_methods(tracee->watch);
    tracee->rest_ms = FIRST_REST_MS;
    tracee->rested_ms = monotonic_ms() + FIRST_REST_MS;
}

static void leave_runtime(Tracee *tracee)
{
    if (tracee->watch)
        tracee->former_cost_ns += code_watch_cost_ns(tracee->watch);
    g_clear_pointer(&tracee->watch, code_watch_release);
    g_clear_pointer(&tracee->unreachable, g_free);
    tracee->code.methods = NULL;
}

Tracee *tracee_new(pid_t pid, const Image *kernel, WatchSpan span)
{
    Tracee *tracee = g_new0(Tracee, 1);
    error_free(proc_open(pid, &tracee->proc));
    g_strlcpy(tracee->name, tracee->proc ? tracee->proc->stat.name : "", NAME_BYTES);
    tracee->code = (CodeSpace){pid, mappings_new(tracee->proc)};
    tracee->unwinder = unwinder_new(&tracee->code);
    tracee->namer = namer_new(&tracee->code, kernel, !span.names_only);
    tracee->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tracee->span = span;
    seek_runtime(tracee);
    tracee->span.from_start = false;
    return tracee;
}

void tracee_free(Tracee *tracee)
{
    if (!tracee)
        return;
    leave_runtime(tracee);
    unwinder_free(tracee->unwinder);
    namer_free(tracee->namer);
    mappings_free(tracee->code.mappings);
    g_hash_table_unref(tracee->threads);
    proc_free(tracee->proc);
    g_free(tracee);
}

void tracee_reload(Tracee *tracee)
{
    mappings_load(tracee->code.mappings);
    g_hash_table_remove_all(tracee->threads);
}

void tracee_load_images(Tracee *tracee)
{
    Mappings *mappings = tracee->code.mappings;
    for (Mapping *mapping = NULL; (mapping = mappings_next(mappings, mapping));)
        mappings_image(mappings, mapping);
}

void tracee_inherit(Tracee *tracee, const Tracee *parent)
{
    mappings_inherit(tracee->code.mappings, parent->code.mappings);
    g_strlcpy(tracee->name, parent->name, NAME_BYTES);
}

static void announce(Tracee *tracee, int64_t time_ns)
{
    GByteArray *payload = universal_payload(tracee->file);
    append_varint(payload, tracee->proc ? tracee->proc->inner_pid : tracee->code.pid);
    append_utf8(payload, tracee->name);
    append_utf8(payload, "");
    universal_add(tracee->file,
                  &(UniversalEvent){universal_type(tracee->file, &process_shape),
                                    universal_process(tracee->file, tracee->code.pid), time_ns});
}

void tracee_begin(Tracee *tracee, UniversalWriter *file, int64_t time_ns)
{
    tracee->file = file;
    namer_begin(tracee->namer, file);
    announce(tracee, time_ns);
}

void tracee_add_command_line(Tracee *tracee, int64_t time_ns)
{
    g_autofree char *words = tracee->watch ? proc_command_line(tracee->proc) : NULL;
    if (!words)
        return;
    append_utf16(universal_payload(tracee->file), words);
    universal_add(tracee->file,
                  &(UniversalEvent){universal_type(tracee->file, &command_shape),
                                    universal_process(tracee->file, tracee->code.pid), time_ns});
}

static KnownThread *find_thread(Tracee *tracee, pid_t tid)
{
    KnownThread *thread = g_hash_table_lookup(tracee->threads, GINT_TO_POINTER(tid));
    if (thread)
        return thread;
    if (g_hash_table_size(tracee->threads) == MAX_THREADS_KNOWN)
        g_hash_table_remove_all(tracee->threads);
    thread = g_new0(KnownThread, 1);
    g_hash_table_insert(tracee->threads, GINT_TO_POINTER(tid), thread);

    g_autofree char *path = g_strdup_printf("task/%d/status", tid);
    g_autoptr(GString) status =
        tracee->proc ? proc_read(tracee->proc->fd, path, MAX_STATUS_BYTES) : NULL;
    thread->inner_id = status ? (pid_t)proc_status_number(status, "NSpid", tid) : tid;
    if (status && g_str_has_prefix(status->str, "Name:\t")) {
        const char *name = status->str + strlen("Name:\t");
        g_strlcpy(thread->name, name, MIN(strcspn(name, "\n") + 1, NAME_BYTES));
    }
    return thread;
}

void tracee_meet_thread(Tracee *tracee, pid_t tid)
{
    find_thread(tracee, tid);
}

uint32_t tracee_thread(Tracee *tracee, pid_t tid)
{
    const KnownThread *thread = find_thread(tracee, tid);
    return universal_thread(tracee->file, tracee->code.pid, thread->inner_id,
                            *thread->name ? thread->name : NULL);
}

static void warn(const Tracee *tracee, const char *what, const char *why)
{
    g_autofree char *text = g_strdup_printf("%s: %s", what, why);
    universal_warn(tracee->file, text);
}

static void conclude_names(Tracee *tracee, int64_t time_ns,
                           void (*conclude)(Namer *, int64_t, bool))
{
    g_autofree char *problem =
        tracee->watch ? code_watch_problem(tracee->watch) : g_strdup(tracee->unreachable);
    conclude(tracee->namer, time_ns,
             tracee->watch && !problem && !code_watch_is_busy(tracee->watch));
    if (problem)
        warn(tracee, "managed methods may have no names, and show as ?", problem);
}

static void follow_exec(Tracee *tracee, const Record *record)
{
    conclude_names(tracee, record->time_ns, namer_finish);
    leave_runtime(tracee);
    mappings_clear(tracee->code.mappings);
    g_strlcpy(tracee->name, record->name, NAME_BYTES);
    tracee_begin(tracee, tracee->file, record->time_ns);
}

void tracee_follow(Tracee *tracee, const Record *record)
{
    if (record->kind == RECORD_MAPPING)
        mappings_add(tracee->code.mappings, record->mapping);
    if (record->kind == RECORD_EXEC)
        follow_exec(tracee, record);
    if (record->kind == RECORD_NAME || record->kind == RECORD_EXEC)
        g_strlcpy(find_thread(tracee, record->tid)->name, record->name, NAME_BYTES);
    if (record->kind == RECORD_EXIT)
        g_hash_table_remove(tracee->threads, GINT_TO_POINTER(record->tid));
}

void tracee_unwind(Tracee *tracee, const Record *sample, Unwound *ret)
{
    unwind(tracee->unwinder, sample->sample, sample->time_ns, ret);
}

void tracee_add(Tracee *tracee, const UniversalEvent *event, Cursor payload)
{
    namer_note(tracee->namer, event->addresses, event->depth, event->time_ns);
    g_byte_array_append(universal_payload(tracee->file), payload.at, cursor_left(&payload));
    universal_add(tracee->file, event);
}

void tracee_tend(Tracee *tracee, double tolerance, bool last_chance)
{
    int64_t now_ms = monotonic_ms();
    if (now_ms < tracee->next_tend_ms && !last_chance)
        return;
    tracee->next_tend_ms = now_ms + (tracee->unreachable ? FIRST_REST_MS : TEND_MS);
    if (!tracee->watch) {
        seek_runtime(tracee);
        return;
    }
    if (code_watch_is_busy(tracee->watch) || (now_ms < tracee->rested_ms && !last_chance))
        return;
    g_autofree char *problem = code_watch_problem(tracee->watch);
    if (namer_unlisted_share(tracee->namer) <= tolerance && (!problem || last_chance) &&
        !(last_chance && !problem && code_watch_defers_maps(tracee->watch) &&
          namer_awaits_maps(tracee->namer)))
        return;
    namer_expect_list(tracee->namer);
    code_watch_refresh(tracee->watch);
    tracee->rest_ms = MIN(tracee->rest_ms * 2, LONGEST_REST_MS);
    tracee->rested_ms = now_ms + tracee->rest_ms;
}

bool tracee_is_managed(const Tracee *tracee)
{
    return tracee->watch;
}

bool tracee_is_busy(const Tracee *tracee)
{
    return tracee->watch && code_watch_is_busy(tracee->watch);
}

static void warn_of_files(const Tracee *tracee)
{
    const GPtrArray *problems = mappings_problems(tracee->code.mappings);
    for (uint32_t i = 0; i < problems->len; i++)
        warn(tracee, "a file's code has no names, and stacks through it may be cut",
             problems->pdata[i]);
}

void tracee_finish(Tracee *tracee, int64_t time_ns)
{
    conclude_names(tracee, time_ns, namer_finish);
    warn_of_files(tracee);
    tracee->file = NULL;
}

/* A ring lasts for days, so rundowns that have become rare become frequent again. */
void tracee_age(Tracee *tracee, int64_t oldest_ns)
{
    namer_age(tracee->namer, oldest_ns);
    tracee->rest_ms = MAX(tracee->rest_ms * 9 / 10, FIRST_REST_MS);
}

void tracee_restate(Tracee *tracee, int64_t time_ns)
{
    namer_restate(tracee->namer);
}

void tracee_settle(Tracee *tracee, int64_t time_ns)
{
    conclude_names(tracee, time_ns, namer_settle);
    warn_of_files(tracee);
}

void tracee_renew(Tracee *tracee, int64_t time_ns)
{
    namer_renew(tracee->namer);
    announce(tracee, time_ns);
}

int64_t tracee_cost_ns(const Tracee *tracee)
{
    return tracee->former_cost_ns + (tracee->watch ? code_watch_cost_ns(tracee->watch) : 0);
}
