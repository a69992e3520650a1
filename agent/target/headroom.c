#include "agent/target/headroom.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/units.h"

enum { MAX_TABLE_BYTES = 1 * MIB, MAX_MOUNTS_BYTES = 16 * MIB, MAX_CGROUP_DEPTH = 64 };

/* The number after the line that starts with `key`, or `fallback` when there is none. */
static uint64_t read_number(int directory, const char *name, const char *key, uint64_t fallback)
{
    g_autoptr(GString) text = proc_read(directory, name, MAX_TABLE_BYTES);
    return proc_labelled_number(text, key, fallback);
}

static bool add_mapping(void *context, char *line)
{
    Footprint *footprint = context;
    char *at;
    uint64_t start = g_ascii_strtoull(line, &at, 16);
    uint64_t end = *at == '-' ? g_ascii_strtoull(at + 1, &at, 16) : start;
    if (g_str_has_prefix(at, " r"))
        footprint->readable_bytes += end - start;
    if (g_str_has_prefix(at, " rw"))
        footprint->writable_bytes += end - start;
    return false;
}

Footprint footprint_read(const Proc *proc)
{
    Footprint footprint = {KIB * (read_number(proc->fd, "status", "RssAnon:", 0) +
                                  read_number(proc->fd, "status", "VmSwap:", 0) +
                                  read_number(proc->fd, "status", "HugetlbPages:", 0))};
    proc_find_line(proc, "maps", add_mapping, &footprint);
    return footprint;
}

static const struct {
    const char *limit, *usage, *active_cache, *inactive_cache;
} cgroup_files[] = {
    {"memory.max", "memory.current", "active_file ", "inactive_file "},
    /* Past this one the kernel stalls the process, in the middle of its pause. */
    {"memory.high", "memory.current", "active_file ", "inactive_file "},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
     "total_inactive_file "},
};

static uint64_t less(uint64_t amount, uint64_t taken)
{
    return amount - MIN(amount, taken);
}

static void narrow_by_one(MemoryRoom *room, int directory)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cgroup_files); i++) {
        uint64_t limit = read_number(directory, cgroup_files[i].limit, "", UINT64_MAX);
        if (limit == UINT64_MAX)
            continue;
        uint64_t cache = read_number(directory, "memory.stat", cgroup_files[i].active_cache, 0) +
                         read_number(directory, "memory.stat", cgroup_files[i].inactive_cache, 0);
        uint64_t used = less(read_number(directory, cgroup_files[i].usage, "", 0), cache);
        if (less(limit, used) < room->free_bytes)
            *room = (MemoryRoom){limit, less(limit, used), .is_cgroup = true};
    }
}

void memory_room_narrow(MemoryRoom *room, int directory)
{
    AUTO_FD level = openat(directory, ".", O_PATH | O_CLOEXEC);
    for (int i = 0; i < MAX_CGROUP_DEPTH && faccessat(level, "cgroup.procs", F_OK, 0) == 0; i++) {
        narrow_by_one(room, level);
        AUTO_FD below = level;
        level = openat(below, "..", O_PATH | O_CLOEXEC);
    }
}

static bool lists_memory(const char *commas)
{
    g_auto(GStrv) names = g_strsplit(commas, ",", 0);
    return g_strv_contains((const char *const *)names, "memory");
}

/* A host that has both versions keeps the memory controller in the first. */
static char *find_membership(const char *cgroups, bool *ret_unified)
{
    char *path = NULL;
    g_auto(GStrv) lines = g_strsplit(cgroups, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) == 3 && (lists_memory(fields[1]) || (!*fields[1] && !path))) {
            g_free(path);
            path = g_strdup(fields[2]);
            *ret_unified = !*fields[1];
        }
    }
    return path;
}

/* What is left of `path` below `root`, or NULL. */
static const char *path_below(const char *path, const char *root)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    const char *rest = strncmp(path, root, length) == 0 ? path + length : NULL;
    return rest && (!*rest || *rest == '/') && !g_str_has_prefix(rest, "/..") ? rest : NULL;
}

char *memory_cgroup_path(const char *cgroups, const char *mounts)
{
    enum { ROOT = 3, POINT = 4, MIN_FIELDS = 10 }; /* proc(5); type, source and options end it */
    bool unified = false;
    g_autofree char *path = find_membership(cgroups, &unified);
    g_auto(GStrv) lines = g_strsplit(mounts, "\n", 0);
    for (char **line = lines; path && *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", 0);
        size_t count = g_strv_length(fields);
        if (count < MIN_FIELDS || strcmp(fields[count - 3], unified ? "cgroup2" : "cgroup") != 0 ||
            (!unified && !lists_memory(fields[count - 1])))
            continue;
        g_autofree char *root = g_strcompress(fields[ROOT]), *point = g_strcompress(fields[POINT]);
        if (path_below(path, root))
            return g_strconcat(point, path_below(path, root), NULL);
    }
    return NULL;
}

/* An agent in a container may not see the process's cgroup, which the process's own mount shows. */
static void narrow_by_own_view(MemoryRoom *room, const Proc *proc, const char *path)
{
    AUTO_FD directory = -1;
    g_autoptr(Error) absent = proc_resolve(proc, path, S_IFDIR, &directory);
    struct statfs system;
    if (!absent && fstatfs(directory, &system) == 0 &&
        (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC))
        memory_room_narrow(room, directory);
}

MemoryRoom memory_room_of_host(void)
{
    return (MemoryRoom){
        KIB * read_number(AT_FDCWD, "/proc/meminfo", "MemTotal:", UINT64_MAX / KIB),
        KIB * read_number(AT_FDCWD, "/proc/meminfo", "MemAvailable:", UINT64_MAX / KIB),
    };
}

MemoryRoom memory_room_read(const Proc *proc)
{
    MemoryRoom room = memory_room_of_host();
    g_autoptr(GString) cgroups = proc_read(proc->fd, "cgroup", MAX_TABLE_BYTES);
    g_autoptr(GString) mounts = proc_read(AT_FDCWD, "/proc/self/mountinfo", MAX_MOUNTS_BYTES);
    g_autofree char *path =
        cgroups && mounts ? memory_cgroup_path(cgroups->str, mounts->str) : NULL;
    AUTO_FD directory = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (directory >= 0) {
        memory_room_narrow(&room, directory);
    } else {
        narrow_by_own_view(&room, proc, "/sys/fs/cgroup");
        narrow_by_own_view(&room, proc, "/sys/fs/cgroup/memory");
    }
    return room;
}

DiskRoom disk_room_read(int fd)
{
    struct statfs system;
    struct stat file;
    if (fstatfs(fd, &system) < 0 || fstat(fd, &file) < 0)
        return (DiskRoom){UINT64_MAX};
    return (DiskRoom){
        .free_bytes = system.f_blocks ? system.f_bavail * system.f_frsize : UINT64_MAX,
        .is_memory = system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC,
        .device = file.st_dev,
    };
}
