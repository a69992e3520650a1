#include "agent/target/family.h"

#include <fcntl.h>

#include "agent/target/procfs.h"
#include "lib/base/units.h"

enum { MAX_GENERATIONS = 1000, MAX_STATUS_BYTES = 16 * KIB };

struct Family {
    pid_t ancestor;
    GMutex lock;
    GHashTable *moved_out; /* times by pid */
};

Family *family_new(pid_t ancestor)
{
    Family *family = g_new0(Family, 1);
    family->ancestor = ancestor;
    family->moved_out = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_mutex_init(&family->lock);
    return family;
}

void family_free(Family *family)
{
    if (!family)
        return;
    g_mutex_clear(&family->lock);
    g_hash_table_unref(family->moved_out);
    g_free(family);
}

bool family_contains(const Family *family, pid_t pid)
{
    for (int generation = 0; pid > 1 && generation < MAX_GENERATIONS; generation++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
        g_autoptr(GString) status = proc_read(AT_FDCWD, path, MAX_STATUS_BYTES);
        pid = proc_status_number(status, "PPid", 0);
        if (pid == family->ancestor)
            return true;
    }
    return false;
}

void family_move_out(Family *family, pid_t pid)
{
    int64_t now_ns = monotonic_ns();
    g_mutex_lock(&family->lock);
    g_hash_table_insert(family->moved_out, GINT_TO_POINTER(pid),
                        g_memdup2(&now_ns, sizeof(now_ns)));
    g_mutex_unlock(&family->lock);
}

int64_t family_moved_out_ns(Family *family, pid_t pid)
{
    g_mutex_lock(&family->lock);
    const int64_t *found = g_hash_table_lookup(family->moved_out, GINT_TO_POINTER(pid));
    int64_t time_ns = found ? *found : 0;
    g_mutex_unlock(&family->lock);
    return time_ns;
}
