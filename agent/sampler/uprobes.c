/*
 * They are made through tracefs. The uprobe PMU would need no clean-up, but an event of it that new
 * threads inherit reads its path from the target's memory, and makes the target's clone fail.
 */
#include "agent/sampler/uprobes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/sampler/mappings.h"
#include "agent/sampler/tracefs.h"
#include "lib/base/files.h"
#include "lib/base/units.h"

#define GROUP "fleetprof"

struct Uprobes {
    int tracefs, file;
    char *path;
    Image *image;
    GArray *offsets;
    GPtrArray *names;
};

static Error *command(int tracefs, const char *line)
{
    AUTO_FD fd = openat(tracefs, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0 || write(fd, line, strlen(line)) < 0)
        return error_hint(error_errno("making a uprobe"),
                          "that needs root, and CONFIG_UPROBE_EVENTS");
    return NULL;
}

static void remove_probe(int tracefs, const char *name)
{
    g_autofree char *line = g_strdup_printf("-:" GROUP "/%s\n", name);
    error_free(command(tracefs, line));
}

/* What the names of a process's probes begin with. An agent in a container always has one pid. */
static char *name_owner(pid_t pid)
{
    g_autoptr(Proc) owner = NULL;
    error_free(proc_open(pid, &owner));
    return g_strdup_printf("p%d_%" PRIu64 "_", pid, owner ? owner->stat.start_ticks : 0);
}

/* The kernel refuses to remove one that is in use. */
static void remove_orphans(int tracefs)
{
    g_autoptr(GString) list = proc_read(tracefs, "uprobe_events", MIB);
    for (const char *at = list ? list->str : ""; (at = strstr(at, ":" GROUP "/p"));) {
        at += strlen(":" GROUP "/");
        g_autofree char *name = g_strndup(at, strcspn(at, " \n"));
        g_autofree char *owner = name_owner((pid_t)g_ascii_strtoll(name + 1, NULL, 10));
        if (!g_str_has_prefix(name, owner))
            remove_probe(tracefs, name);
    }
}

void uprobes_sweep(void)
{
    AUTO_FD tracefs = -1;
    g_autoptr(Error) error = tracefs_open(&tracefs);
    if (!error)
        remove_orphans(tracefs);
}

/* There a return probe makes a system call of its own, for which a filter kills the process. */
static Error *check_seccomp(const Proc *proc)
{
    struct utsname system;
    uname(&system);
    g_autoptr(GString) status = proc_read_status(proc);
    if (strverscmp(system.release, "6.11") >= 0 && strverscmp(system.release, "6.14") < 0 &&
        (!status || proc_status_number(status, "Seccomp", 0) > 0))
        return error_new(ERROR_FAILED, "on Linux 6.11 to 6.13 a return probe can crash a process "
                                       "that has a seccomp filter, as this one does");
    return NULL;
}

/* Another allocator, such as jemalloc, takes the C library's place; the loader's is no real one. */
static int allocator_rank(const char *path)
{
    const char *name = strrchr(path, '/') ?: "";
    return g_str_has_prefix(name, "/ld-linux") ? 0 : mapping_is_c_library(path) ? 1 : 2;
}

Error *uprobes_open(const Proc *proc, bool before_exec, Uprobes **ret)
{
    Uprobes *uprobes = *ret = g_new(Uprobes, 1);
    *uprobes = (Uprobes){-1, -1, .offsets = g_array_new(false, false, sizeof(uint64_t)),
                         .names = g_ptr_array_new_with_free_func(g_free)};
    TRY(check_seccomp(proc));
    TRY(tracefs_open(&uprobes->tracefs));
    remove_orphans(uprobes->tracefs);

    g_autoptr(Mappings) mappings = mappings_new(proc);
    Mapping *best = NULL;
    for (Mapping *mapping = NULL; (mapping = mappings_next(mappings, mapping));) {
        if (allocator_rank(mapping->file.path) <= (best ? allocator_rank(best->file.path) : 0))
            continue;
        if (before_exec && !mapping_is_c_library(mapping->file.path))
            continue;
        const Image *image = mappings_image(mappings, mapping);
        if (image && image_find_entry(image, "malloc", &(uint64_t){0}))
            best = mapping;
    }
    if (!best)
        return error_new(ERROR_FAILED, "no file of the process has a function named malloc");
    uprobes->path = g_strdup(best->file.path);
    uprobes->image = image_ref((Image *)mappings_image(mappings, best));
    g_autofree char *path =
        g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, best->file.start, best->file.end);
    uprobes->file = openat(proc->fd, path, O_PATH | O_CLOEXEC);
    return uprobes->file < 0 ? error_errno("opening %s", best->file.path) : NULL;
}

const char *uprobes_path(const Uprobes *uprobes)
{
    return uprobes->path;
}

void uprobes_free(Uprobes *uprobes)
{
    if (!uprobes)
        return;
    for (uint32_t i = 0; i < uprobes->names->len; i++)
        remove_probe(uprobes->tracefs, uprobes->names->pdata[i]);
    fd_close(&uprobes->tracefs);
    fd_close(&uprobes->file);
    if (uprobes->image)
        image_unref(uprobes->image);
    g_array_unref(uprobes->offsets);
    g_ptr_array_unref(uprobes->names);
    g_free(uprobes->path);
    g_free(uprobes);
}

static Error *add_probe(Uprobes *uprobes, char kind, uint64_t offset, uint64_t *ret_id)
{
    static atomic_uint count;
    g_autofree char *owner = name_owner(getpid());
    g_autofree char *name = g_strdup_printf("%s%u_%08x", owner, ++count, g_random_int());
    g_autofree char *line = g_strdup_printf("%c:" GROUP "/%s /proc/self/fd/%d:0x%" PRIx64 "\n",
                                            kind, name, uprobes->file, offset);
    TRY(command(uprobes->tracefs, line));
    g_autofree char *whole_name = g_strconcat(GROUP ":", name, NULL);
    g_ptr_array_add(uprobes->names, g_steal_pointer(&name));
    g_autoptr(Tracepoint) point = NULL;
    TRY(tracepoint_find(whole_name, &point));
    *ret_id = point->id;
    return NULL;
}

Error *uprobes_add(Uprobes *uprobes, const char *function, uint64_t *ret_entry,
                   uint64_t *ret_return)
{
    uint64_t offset, start;
    if (!image_find_entry(uprobes->image, function, &offset))
        return NULL;
    for (uint32_t i = 0; i < uprobes->offsets->len; i++)
        if (g_array_index(uprobes->offsets, uint64_t, i) == offset)
            return NULL;
    /* A breakpoint anywhere but on an instruction would crash the process. */
    if (!image_find_function(uprobes->image, offset, &start) || start != offset)
        return error_new(ERROR_BAD_DATA,
                         "the symbols and the unwinding tables disagree on where "
                         "%s begins",
                         function);
    g_array_append_val(uprobes->offsets, offset);
    TRY(add_probe(uprobes, 'p', offset, ret_entry));
    return ret_return ? add_probe(uprobes, 'r', offset, ret_return) : NULL;
}
