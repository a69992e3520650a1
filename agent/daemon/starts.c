#include "agent/daemon/starts.h"

#include "lib/base/json_file.h"

/* A collector offers a run for 30 s. A count, unlike an age, holds when the clock jumps. */
enum { MAX_REMEMBERED = 2000 };

struct Starts {
    char *path;
    GMutex lock;
    json_t *runs; /* its keys, oldest first */
};

Starts *starts_open(const char *directory)
{
    Starts *starts = g_new0(Starts, 1);
    starts->path = g_build_filename(directory, "starts.json", NULL);
    g_mutex_init(&starts->lock);
    starts->runs = json_file_load(starts->path);
    return starts;
}

void starts_free(Starts *starts)
{
    if (!starts)
        return;
    json_decref(starts->runs);
    g_mutex_clear(&starts->lock);
    g_free(starts->path);
    g_free(starts);
}

Error *starts_claim(Starts *starts, const char *run)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&starts->lock);
    if (json_object_get(starts->runs, run))
        return error_new(ERROR_CONFLICT, "the agent restarted, and starts no run twice");
    if (json_object_set_new(starts->runs, run, json_true()) < 0)
        return error_new(ERROR_BAD_DATA, "the run's id is not UTF-8");
    if (json_object_size(starts->runs) > MAX_REMEMBERED)
        json_object_del(starts->runs, json_object_iter_key(json_object_iter(starts->runs)));
    return error_wrap(json_file_save(starts->path, starts->runs),
                      "noting the run's start beside the agent's spool");
}
