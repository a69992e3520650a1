#include "agent/daemon/tallies.h"

#include <inttypes.h>
#include <string.h>

#include "agent/target/procfs.h"
#include "lib/base/json_file.h"
#include "lib/base/log.h"

struct Tallies {
    char *path, *boot;
    GMutex lock;
    json_t *counts; /* by key: {pid, start_ticks, used, suppressed, last_fired_at_us} */
};

Tallies *tallies_open(const char *directory)
{
    Tallies *tallies = g_new0(Tallies, 1);
    tallies->path = g_build_filename(directory, "tallies.json", NULL);
    g_mutex_init(&tallies->lock);
    /* After a reboot, another process can have the same pid and start. */
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &tallies->boot, NULL, NULL))
        tallies->boot = g_strdup("");
    g_strstrip(tallies->boot);
    g_autoptr(json_t) saved = json_file_load(tallies->path);
    json_t *counts = json_object_get(saved, "counts");
    if (!json_is_object(counts) && g_file_test(tallies->path, G_FILE_TEST_EXISTS))
        log_warn("the triggers' counts are damaged, and begin again", "path", tallies->path);
    bool holds =
        json_is_object(counts) && g_strcmp0(json_get_text(saved, "boot"), tallies->boot) == 0;
    tallies->counts = holds ? json_incref(counts) : json_object();
    return tallies;
}

void tallies_free(Tallies *tallies)
{
    if (!tallies)
        return;
    json_decref(tallies->counts);
    g_mutex_clear(&tallies->lock);
    g_free(tallies->boot);
    g_free(tallies->path);
    g_free(tallies);
}

static char *name_of(TallyKey key)
{
    return g_strdup_printf("%s %d %" PRIu64, key.tally, key.pid, key.start_ticks);
}

static Tally look_up(const Tallies *tallies, TallyKey key)
{
    g_autofree char *name = name_of(key);
    const json_t *count = json_object_get(tallies->counts, name);
    return (Tally){json_get_integer(count, "used"), json_get_integer(count, "suppressed"),
                   json_get_integer(count, "last_fired_at_us")};
}

static void put(Tallies *tallies, TallyKey key, Tally tally)
{
    g_autofree char *name = name_of(key);
    json_object_set_new(tallies->counts, name,
                        json_pack("{si sI sI sI sI}", "pid", key.pid, "start_ticks",
                                  (json_int_t)key.start_ticks, "used", (json_int_t)tally.used,
                                  "suppressed", (json_int_t)tally.suppressed, "last_fired_at_us",
                                  (json_int_t)tally.last_fired_at_us));
}

/* Only a process that is known to have gone loses its count. */
static bool has_gone(const json_t *count)
{
    g_autoptr(Proc) proc = NULL;
    g_autoptr(Error) error = proc_open((pid_t)json_get_integer(count, "pid"), &proc);
    return error ? error->code == ERROR_NOT_FOUND
                 : proc->stat.start_ticks != (uint64_t)json_get_integer(count, "start_ticks");
}

/* The key's own process may have just died, and its last firing must still be counted. */
static Error *save(Tallies *tallies, TallyKey key, Tally tally)
{
    const char *name;
    json_t *count;
    void *next;
    json_object_foreach_safe(tallies->counts, next, name, count) if (has_gone(count))
        json_object_del(tallies->counts, name);
    put(tallies, key, tally);
    g_autoptr(json_t) whole =
        json_pack("{so sO}", "boot", json_text(tallies->boot), "counts", tallies->counts);
    return error_wrap(json_file_save(tallies->path, whole), "saving the trigger's count");
}

Tally tallies_get(Tallies *tallies, TallyKey key)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tallies->lock);
    return look_up(tallies, key);
}

Error *tallies_use(Tallies *tallies, TallyKey key, unsigned limit)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tallies->lock);
    Tally before = look_up(tallies, key);
    if (before.used >= limit)
        return error_new(ERROR_LIMIT, "the process has used up its count");
    Error *error =
        save(tallies, key, (Tally){before.used + 1, before.suppressed, g_get_real_time()});
    if (error)
        put(tallies, key, before);
    return error;
}

void tallies_suppress(Tallies *tallies, TallyKey key)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tallies->lock);
    Tally tally = look_up(tallies, key);
    tally.suppressed++;
    log_failure("could not count a suppressed firing", save(tallies, key, tally));
}
