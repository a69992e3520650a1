#include "agent/capture/source_lines.h"

#include <stdatomic.h>

#include "agent/sampler/image_helper.h"
#include "agent/sampler/line_helper.h"
#include "lib/dotnet/line_tables.h"
#include "lib/dotnet/universal.h"

enum { PATIENCE_MS = 10000 };

typedef struct {
    const Capture *capture;
    int fd;
    int64_t until_ms;
    json_t *tables;
    atomic_bool is_given_up, is_done;
} Job;

bool source_lines_are_wanted(const Capture *capture)
{
    const CaptureSpec *spec = capture->spec;
    return !capture->names_only && !spec->kind->pauses && !spec->kind->loads_code &&
           (spec->needs_rundown || spec->kind->native_memory);
}

static bool is_overdue(void *context)
{
    Job *job = context;
    return job->is_given_up || monotonic_ms() > job->until_ms;
}

/* Only the kernel engine's files hold other processes, and number them as the host does. */
static json_t *make_table(const Job *job, const json_t *unit)
{
    const Proc *proc = job->capture->target->proc;
    pid_t pid = (pid_t)json_get_integer(unit, "pid");
    g_autoptr(Proc) other = NULL;
    if (pid != proc->pid && universal_sniff(job->fd)) {
        error_free(proc_open(pid, &other));
        proc = other;
    } else if (!target_is_alive(job->capture->target)) {
        proc = NULL;
    }
    /* Once it has gone its paths mean nothing here, unless we started it or a file's inode agrees.
     */
    if (!proc && json_get_text(unit, "pdb_id") && !job->capture->spec->launched)
        return NULL;
    return line_helper_make_table(proc, unit);
}

static void *find_tables(void *context)
{
    Job *job = context;
    image_helper_set_deadline(is_overdue, job);
    g_autoptr(json_t) units = NULL;
    g_autoptr(Error) error = line_helper_list_units(job->fd, &units);
    if (error)
        json_object_set_new(job->tables, LINE_TABLES_PROBLEM, json_text(error->message));
    size_t room = MAX_LINE_TABLE_BYTES / 2;
    for (size_t i = 0; i < json_array_size(units) && !job->is_given_up; i++) {
        const json_t *unit = json_array_get(units, i);
        g_autoptr(json_t) table = make_table(job, unit);
        size_t size = table ? json_dumpb(table, NULL, 0, JSON_COMPACT) : 0;
        if (size > room) {
            json_object_set_new(job->tables, LINE_TABLES_PROBLEM,
                                json_text("they are past the limit of 16 MiB"));
            break;
        }
        room -= size;
        json_object_set(job->tables, json_get_text(unit, "key"), table);
    }
    job->is_done = true;
    return NULL;
}

void source_lines_add(const Capture *capture, TraceSink trace, bool (*wait)(void *context),
                      void *context)
{
    g_autoptr(json_t) tables = json_object();
    Job job = {capture, trace.fd, monotonic_ms() + PATIENCE_MS, tables};
    GThread *thread = g_thread_new("lines", find_tables, &job);
    while (!job.is_done && !job.is_given_up)
        job.is_given_up = !wait(context);
    g_thread_join(thread);
    if (json_object_size(tables) > 0 && !job.is_given_up)
        error_free(line_tables_append(trace, tables)); /* the capture is worth keeping without */
}
