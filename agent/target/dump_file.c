#include "agent/target/dump_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/units.h"
#include "lib/wire/secret.h"

char *dump_file_choose_directory(const char *parent)
{
    g_autofree char *id = id_new();
    g_autofree char *name = g_strconcat("fleetprof-dump-", id, NULL);
    return g_build_filename(parent, name, NULL);
}

static GArray *parse_groups(const char *status)
{
    static const char label[] = "\nGroups:";
    GArray *groups = g_array_new(false, false, sizeof(gid_t));
    const char *line = strstr(status, label);
    for (char *at = line ? (char *)line + strlen(label) : "";;) {
        at += strspn(at, " \t");
        if (!g_ascii_isdigit(*at))
            return groups;
        gid_t group = g_ascii_strtoull(at, &at, 10);
        g_array_append_val(groups, group);
    }
}

/* Changes only the calling thread, which glibc's setgroups would not. */
static Error *take_file_identity(const Proc *proc)
{
    g_autoptr(GString) status = proc_read_status(proc);
    if (!status)
        return error_new(ERROR_NOT_FOUND, "the process has exited");
    g_autoptr(GArray) groups = parse_groups(status->str);
    bool has_groups = syscall(SYS_setgroups, groups->len, groups->data) == 0;
    if (proc->uid == geteuid())
        return NULL;
    setfsgid(proc_status_number(status, "Gid", -1));
    setfsuid(proc->uid);
    if (!has_groups || (uid_t)setfsuid(-1) != proc->uid)
        return error_hint(error_new(ERROR_FORBIDDEN, "it runs as uid %u", proc->uid),
                          "run as that user, or as root with CAP_SETUID and CAP_SETGID");
    return NULL;
}

static int open_directory(const DumpFile *file)
{
    return openat(file->parent, file->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

typedef struct {
    const Proc *proc;
    DumpFile *file;
} Creation;

static void *create_as_process(void *data)
{
    const Creation *creation = data;
    DumpFile *file = creation->file;
    TRY(take_file_identity(creation->proc));
    if (mkdirat(file->parent, file->name, 0700) < 0 || (file->directory = open_directory(file)) < 0)
        return error_errno("making a directory");
    file->fd =
        openat(file->directory, file->file_name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file->fd < 0 ? error_errno("making a file") : NULL;
}

static DumpFile *dump_file_new(const char *directory)
{
    return g_memdup2(&(DumpFile){-1, -1, -1, g_path_get_basename(directory), DUMP_FILE_NAME},
                     sizeof(DumpFile));
}

Error *dump_file_create_named(const Proc *proc, const char *directory, const char *file_name,
                              DumpFile **ret)
{
    g_autoptr(DumpFile) file = dump_file_new(directory);
    file->file_name = file_name;
    g_autofree char *parent = g_path_get_dirname(directory);
    TRY(proc_resolve(proc, parent, S_IFDIR, &file->parent));
    TRY(g_thread_join(g_thread_new("dump", create_as_process, &(Creation){proc, file})));
    *ret = g_steal_pointer(&file);
    return NULL;
}

Error *dump_file_create(const Proc *proc, const char *directory, DumpFile **ret)
{
    g_autofree char *parent = g_path_get_dirname(directory);
    return error_wrap(dump_file_create_named(proc, directory, DUMP_FILE_NAME, ret),
                      "the process cannot write a dump in %s", parent);
}

static void dump_file_unlink(DumpFile *file)
{
    if (file->directory < 0)
        return;
    unlinkat(file->directory, file->file_name, 0);
    if (unlinkat(file->parent, file->name, AT_REMOVEDIR) == 0)
        fd_close(&file->directory);
}

void dump_file_free(DumpFile *file)
{
    if (!file)
        return;
    dump_file_unlink(file);
    fd_close(&file->fd);
    fd_close(&file->directory);
    fd_close(&file->parent);
    g_free(file->name);
    g_free(file);
}

/* Wherever links lead, only a directory with our own random name can be hit. */
void dump_file_remove(const Proc *proc, const char *directory)
{
    g_autoptr(DumpFile) file = dump_file_new(directory);
    g_autofree char *parent = g_path_get_dirname(directory);
    if (proc)
        error_free(proc_resolve(proc, parent, S_IFDIR, &file->parent));
    if (file->parent < 0)
        file->parent = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    file->directory = open_directory(file);
}
