#include "agent/target/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/units.h"

enum { MAX_STAT_BYTES = 2048, MAX_STATUS_BYTES = 1 * MIB };
enum { FLAG_EXITING = 0x4, FLAG_KERNEL_THREAD = 0x00200000 };

static GString *read_up_to(int fd, size_t limit)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char chunk[4096];
    while (text->len < limit) {
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, chunk, MIN(sizeof(chunk), limit - text->len)));
        if (size < 0)
            return NULL;
        if (size == 0)
            break;
        g_string_append_len(text, chunk, size);
    }
    return g_steal_pointer(&text);
}

GString *proc_read(int directory, const char *path, size_t limit)
{
    AUTO_FD fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? NULL : read_up_to(fd, limit);
}

bool proc_read_stat_fields(int directory, const char *path, StatFields *ret)
{
    enum { FIRST_NUMBER = 4 };
    g_autoptr(GString) text = proc_read(directory, path, MAX_STAT_BYTES);
    /* The name may itself hold spaces and parentheses. */
    char *name = text ? strchr(text->str, '(') : NULL;
    char *at = name ? strrchr(name, ')') : NULL;
    if (!at || strlen(at) < strlen(") S "))
        return false;
    *ret = (StatFields){.state = at[2]};
    *at = '\0';
    g_strlcpy(ret->name, name + 1, sizeof(ret->name));
    at += strlen(") S");
    for (size_t i = FIRST_NUMBER; i < G_N_ELEMENTS(ret->numbers); i++)
        ret->numbers[i] = g_ascii_strtoull(at, &at, 10);
    return true;
}

bool proc_read_stat(int directory, const char *path, ProcStat *ret)
{
    StatFields fields;
    if (!proc_read_stat_fields(directory, path, &fields))
        return false;
    const uint64_t *field = fields.numbers;
    *ret = (ProcStat){
        .state = fields.state,
        .is_kernel = field[STAT_FLAGS] & FLAG_KERNEL_THREAD,
        .is_exiting = field[STAT_FLAGS] & FLAG_EXITING,
        .threads = field[STAT_THREADS],
        .cpu_ns =
            (field[STAT_USER_TICKS] + field[STAT_SYSTEM_TICKS]) * (NS_PER_S / sysconf(_SC_CLK_TCK)),
        .start_ticks = field[STAT_START_TICKS],
        .rss_bytes = field[STAT_RESIDENT_PAGES] * sysconf(_SC_PAGESIZE),
        .image = field[STAT_CODE_END] ^ field[STAT_STACK_START],
    };
    g_strlcpy(ret->name, fields.name, sizeof(ret->name));
    return true;
}

HostTicks proc_read_host_ticks(void)
{
    enum { IDLE = 3, IO_WAIT = 4, STEAL = 7 }; /* later columns repeat a part of the first */
    g_autoptr(GString) text = proc_read(AT_FDCWD, "/proc/stat", MAX_STAT_BYTES);
    HostTicks ticks = {0};
    char *at = text && g_str_has_prefix(text->str, "cpu ") ? text->str + strlen("cpu ") : NULL;
    for (int field = 0; at && field <= STEAL; field++) {
        uint64_t spent = g_ascii_strtoull(at, &at, 10);
        ticks.all += spent;
        ticks.busy += field == IDLE || field == IO_WAIT ? 0 : spent;
    }
    return ticks;
}

bool proc_stat_is_dead(const ProcStat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}

GString *proc_read_status(const Proc *proc)
{
    return proc_read(proc->fd, "status", MAX_STATUS_BYTES);
}

uint64_t proc_labelled_number(const GString *text, const char *label, uint64_t fallback)
{
    const char *line = text ? text->str : NULL;
    while (line && !g_str_has_prefix(line, label)) {
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    if (!line)
        return fallback;
    char *end;
    uint64_t number = g_ascii_strtoull(line + strlen(label), &end, 10);
    return end == line + strlen(label) ? fallback : number;
}

int64_t proc_status_number(const GString *status, const char *key, int64_t fallback)
{
    g_autofree char *label = g_strconcat("\n", key, ":", NULL);
    const char *line = status ? strstr(status->str, label) : NULL;
    if (!line)
        return fallback;
    line++;
    const char *tab = memrchr(line, '\t', strcspn(line, "\n"));
    return tab ? g_ascii_strtoll(tab, NULL, 10) : fallback;
}

Error *proc_open(pid_t pid, Proc **ret)
{
    g_autoptr(Proc) proc = g_new0(Proc, 1);
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    proc->pid = pid;
    proc->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (proc->fd < 0 && errno != ENOENT && errno != ESRCH)
        return error_errno("opening %s", path);
    if (proc->fd < 0 || !proc_read_stat(proc->fd, "stat", &proc->stat))
        return error_new(ERROR_NOT_FOUND, "no such process: pid %d", pid);
    if (proc_stat_is_dead(&proc->stat))
        return error_new(ERROR_NOT_FOUND, "no such process: pid %d has exited", pid);

    g_autoptr(GString) status = proc_read_status(proc);
    pid_t leader = proc_status_number(status, "Tgid", pid);
    if (leader != pid)
        return error_new(ERROR_NOT_FOUND, "no such process: %d is a thread of pid %d", pid, leader);
    proc->inner_pid = proc_status_number(status, "NSpid", pid);
    proc->uid = proc_status_number(status, "Uid", -1); /* the last is the one used for files */
    *ret = g_steal_pointer(&proc);
    return NULL;
}

void proc_free(Proc *proc)
{
    if (!proc)
        return;
    fd_close(&proc->fd);
    g_free(proc);
}

GArray *proc_list_ids(int directory, const char *path)
{
    GArray *ids = g_array_new(false, false, sizeof(pid_t));
    AUTO_FD fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return ids;
    fd = -1;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        pid_t id = g_ascii_strtoll(entry->d_name, NULL, 10);
        if (id > 0)
            g_array_append_val(ids, id);
    }
    closedir(entries);
    return ids;
}

char *proc_read_link(const Proc *proc, const char *name)
{
    static const char replaced[] = " (deleted)"; /* as after a deployment over the old files */
    char target[PATH_MAX];
    ssize_t length = readlinkat(proc->fd, name, target, sizeof(target) - 1);
    if (length <= 0)
        return NULL;
    target[length] = '\0';
    return g_strndup(target, length - (g_str_has_suffix(target, replaced) ? strlen(replaced) : 0));
}

void proc_find_line(const Proc *proc, const char *name, bool (*visit)(void *context, char *line),
                    void *context)
{
    AUTO_FD fd = openat(proc->fd, name, O_RDONLY | O_CLOEXEC);
    FILE *lines = fd < 0 ? NULL : fdopen(fd, "r");
    if (!lines)
        return;
    fd = -1;
    g_autofree char *line = NULL;
    for (size_t room = 0; getline(&line, &room, lines) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        if (visit(context, line))
            break;
    }
    fclose(lines);
}

const char *proc_variable(const GString *environment, const char *name)
{
    size_t length = strlen(name);
    for (size_t at = 0; environment && at < environment->len;) {
        const char *entry = environment->str + at;
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return entry[length + 1] ? entry + length + 1 : NULL;
        at += strlen(entry) + 1;
    }
    return NULL;
}

Error *proc_resolve(const Proc *proc, const char *path, mode_t type, int *ret_fd)
{
    AUTO_FD root = openat(proc->fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return error_errno("opening /proc/%d/root", proc->pid);
    struct open_how how = {
        /* A runtime's socket is never a link, and a link could lead to anybody's. */
        .flags = O_PATH | O_CLOEXEC | (type == S_IFSOCK ? O_NOFOLLOW : 0),
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    AUTO_FD fd = syscall(SYS_openat2, root, path, &how, sizeof(how));
    if (fd < 0 && errno == ENOSYS)
        return error_new(ERROR_FAILED, "opening its files safely needs Linux 5.6 or later");
    struct stat found;
    if (fd < 0 || fstat(fd, &found) < 0)
        return error_errno("opening %s", path);
    if ((found.st_mode & S_IFMT) != type)
        return error_new(ERROR_NOT_FOUND, "%s is another kind of file", path);
    *ret_fd = g_steal_fd(&fd);
    return NULL;
}

static bool is_in_group(const Proc *proc, gid_t group)
{
    g_autoptr(GString) status = proc_read_status(proc);
    g_autofree char *listed = g_strdup_printf("^Groups:.*\\b%u\\b", group);
    return status && (proc_status_number(status, "Gid", -1) == group ||
                      g_regex_match_simple(listed, status->str, G_REGEX_MULTILINE, 0));
}

Error *proc_open_own_file(const Proc *proc, const char *path, int *ret_fd)
{
    AUTO_FD handle = -1;
    TRY(proc_resolve(proc, path, S_IFREG, &handle));
    struct stat found;
    struct statfs system;
    if (fstat(handle, &found) < 0 || fstatfs(handle, &system) < 0)
        return error_errno("examining %s", path);
    /* The kernel's own files take no blocks, and opening some of them has effects. */
    if (found.st_size == 0 && system.f_blocks == 0 && system.f_type != TMPFS_MAGIC &&
        system.f_type != RAMFS_MAGIC)
        return error_new(ERROR_NOT_FOUND, "%s is another kind of file", path);
    if (!(found.st_mode & S_IROTH) && found.st_uid != proc->uid && proc->uid != 0 &&
        !(found.st_mode & S_IRGRP && is_in_group(proc, found.st_gid)))
        return error_new(ERROR_FORBIDDEN, "%s is not read, because the process may not read it",
                         path);
    g_autofree char *again = fd_path(handle);
    int fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_errno("opening %s", path);
    *ret_fd = fd;
    return NULL;
}

GString *proc_read_own_file(const Proc *proc, const char *path, size_t limit)
{
    AUTO_FD fd = -1;
    g_autoptr(Error) error = proc_open_own_file(proc, path, &fd);
    struct stat found;
    if (error || fstat(fd, &found) < 0 || found.st_size == 0)
        return NULL;
    return read_up_to(fd, limit);
}

char *proc_command_line(const Proc *proc)
{
    enum { MAX_COMMAND_BYTES = 16 * 1024 };
    GString *words = proc_read(proc->fd, "cmdline", MAX_COMMAND_BYTES);
    for (size_t i = 0; words && i + 1 < words->len; i++)
        words->str[i] = words->str[i] ?: ' ';
    return words ? g_string_free(words, false) : NULL;
}
