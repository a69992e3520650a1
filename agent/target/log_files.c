#include "agent/target/log_files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/target/process.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum {
    SEARCH_INTERVAL_MS = 500,
    LINGER_S = 10, /* a writer goes on with a renamed file until it is told to reopen */
    MAX_NAMES = 10000,
    MAX_READ_BYTES = 1 * MIB, /* of a file at a time */
    MAX_BEHIND_BYTES = 64 * MIB,
    MARK_BYTES = 64,
};

typedef struct {
    char *path;
    int fd;
    dev_t device;
    ino_t inode;
    off_t offset;
    GString *line;   /* begun */
    GString *mark;   /* the bytes before `offset`, which change when the file is written anew */
    int64_t seen_ns; /* when it last had a name that matched, or grew */
} LogFile;

struct LogFiles {
    const Proc *proc;
    LogHandler handler;
    GPtrArray *patterns, *open;
    int64_t now_ns, searched_ns;
    int64_t new_since_us; /* Unix time */
};

/* A file that may be worth following. */
typedef struct {
    char *path;
    struct stat status;
} Candidate;

Error *log_pattern_check(const char *pattern)
{
    g_autoptr(GString) plain = g_string_new(pattern);
    g_string_replace(plain, "{service}", "x", 0);
    g_string_replace(plain, "{pid}", "1", 0);
    if (*pattern != '/' || g_str_has_suffix(pattern, "/"))
        return error_new(ERROR_MISUSE, "'%s' is not the absolute path of a file", pattern);
    if (strpbrk(plain->str, "{}"))
        return error_new(ERROR_MISUSE, "'%s' may hold only {service} and {pid} in braces", pattern);
    const char *wildcard = strpbrk(pattern, "*?");
    if (wildcard && strchr(wildcard, '/'))
        return error_new(ERROR_MISUSE, "'%s' may hold * and ? only in the file's name", pattern);
    return NULL;
}

G_GNUC_PRINTF(2, 3) static void complain(const LogFiles *files, const char *format, ...)
{
    g_autofree char *problem = TEXT_FORMATTED(format);
    files->handler.trouble(files->handler.context, problem);
}

static void log_file_free(void *data)
{
    LogFile *file = data;
    fd_close(&file->fd);
    g_string_free(file->line, true);
    g_string_free(file->mark, true);
    g_free(file->path);
    g_free(file);
}

static void end_line(const LogFiles *files, LogFile *file)
{
    GString *line = file->line;
    if (line->len > 0 && line->str[line->len - 1] == '\r')
        g_string_truncate(line, line->len - 1);
    const char *start = line->str + (g_str_has_prefix(line->str, "\xef\xbb\xbf") ? 3 : 0);
    g_autofree char *valid = g_utf8_make_valid(start, line->str + line->len - start);
    if (*valid)
        files->handler.line(files->handler.context, file->path, valid);
    g_string_truncate(line, 0);
}

static void take_bytes(const LogFiles *files, LogFile *file, const char *at, const char *end)
{
    while (at < end) {
        size_t room = MIN((size_t)(end - at), MAX_LOG_LINE_BYTES - file->line->len);
        const char *newline = memchr(at, '\n', room);
        g_string_append_len(file->line, at, newline ? newline - at : (gssize)room);
        at = newline ? newline + 1 : at + room;
        if (newline || file->line->len == MAX_LOG_LINE_BYTES)
            end_line(files, file);
    }
}

static void read_mark(const LogFile *file, GString *mark)
{
    off_t wanted = MIN(file->offset, MARK_BYTES);
    g_string_set_size(mark, wanted);
    ssize_t size = pread(file->fd, mark->str, wanted, file->offset - wanted);
    g_string_truncate(mark, MAX(size, 0));
}

static void move_to(LogFile *file, off_t offset)
{
    file->offset = offset;
    read_mark(file, file->mark);
}

static void read_file(const LogFiles *files, LogFile *file)
{
    struct stat status;
    g_autoptr(GString) mark = g_string_new(NULL);
    read_mark(file, mark);
    if (fstat(file->fd, &status) < 0)
        return;
    if (status.st_size < file->offset || !g_string_equal(mark, file->mark)) {
        end_line(files, file);
        move_to(file, 0);
    }
    /* A writer that does not append leaves a hole after a truncation. */
    if (file->offset == 0 && status.st_size > 0) {
        off_t data = lseek(file->fd, 0, SEEK_DATA);
        move_to(file, MAX(data, 0));
    }
    if (status.st_size - file->offset > MAX_BEHIND_BYTES) {
        complain(files, "%s grows faster than it can be read, and lines were skipped", file->path);
        g_string_truncate(file->line, 0);
        move_to(file, status.st_size - MAX_READ_BYTES);
    }
    char chunk[16 * KIB];
    for (off_t stop = MIN(status.st_size, file->offset + MAX_READ_BYTES); file->offset < stop;) {
        ssize_t size = pread(file->fd, chunk, sizeof(chunk), file->offset);
        if (size <= 0)
            break;
        const char *text = chunk;
        while (file->line->len == 0 && text < chunk + size && !*text)
            text++;
        take_bytes(files, file, text, chunk + size);
        file->offset += size;
        file->seen_ns = files->now_ns;
        g_string_append_len(file->mark, chunk + size - MIN(size, MARK_BYTES),
                            MIN(size, MARK_BYTES));
        g_string_erase(file->mark, 0, MAX((gssize)file->mark->len - MARK_BYTES, 0));
    }
}

static LogFile *find_open(const LogFiles *files, const struct stat *status)
{
    for (unsigned i = 0; i < files->open->len; i++) {
        LogFile *file = files->open->pdata[i];
        if (file->device == status->st_dev && file->inode == status->st_ino)
            return file;
    }
    return NULL;
}

static int64_t modified_us(const struct stat *status)
{
    return status->st_mtim.tv_sec * G_USEC_PER_SEC + status->st_mtim.tv_nsec / NS_PER_US;
}

/* A rotation's copy is a new file too, but its lines are old. */
static bool is_copy(const char *path)
{
    return g_regex_match_simple("\\.(gz|xz|zst|bz2|zip)$|\\.log[.-][0-9-]+$", path, 0, 0);
}

/* An old file may turn up late, by being moved or written again. Its lines are no news. */
static bool is_new(const LogFiles *files, int fd)
{
    enum { CLOCK_GRAIN_US = 20000 }; /* files are stamped by a coarse clock */
    struct statx found;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &found) < 0 || !(found.stx_mask & STATX_BTIME))
        return true;
    return found.stx_btime.tv_sec * G_USEC_PER_SEC + found.stx_btime.tv_nsec / NS_PER_US >
           files->new_since_us - CLOCK_GRAIN_US;
}

static void follow(LogFiles *files, const Candidate *candidate, bool is_first)
{
    AUTO_FD fd = -1;
    struct stat status;
    g_autoptr(Error) error = proc_open_own_file(files->proc, candidate->path, &fd);
    if (error)
        complain(files, "%s", error->message);
    if (error || fstat(fd, &status) < 0 || find_open(files, &status))
        return;
    LogFile *file = g_new(LogFile, 1);
    *file = (LogFile){g_strdup(candidate->path),
                      g_steal_fd(&fd),
                      status.st_dev,
                      status.st_ino,
                      .line = g_string_new(NULL),
                      .mark = g_string_new(NULL),
                      .seen_ns = files->now_ns};
    move_to(file, !is_first && is_new(files, file->fd) ? 0 : status.st_size);
    g_ptr_array_add(files->open, file);
}

static void consider(const LogFiles *files, const char *path, GArray *candidates)
{
    AUTO_FD fd = -1;
    Candidate candidate;
    g_autoptr(Error) absent = proc_resolve(files->proc, path, S_IFREG, &fd);
    if (absent || fstat(fd, &candidate.status) < 0)
        return;
    candidate.path = g_strdup(path);
    g_array_append_val(candidates, candidate);
}

static void list_matches(const LogFiles *files, const char *pattern, GArray *candidates)
{
    if (!strpbrk(pattern, "*?")) {
        consider(files, pattern, candidates);
        return;
    }
    g_autofree char *folder = g_path_get_dirname(pattern), *wanted = g_path_get_basename(pattern);
    AUTO_FD fd = -1;
    g_autoptr(Error) absent = proc_resolve(files->proc, folder, S_IFDIR, &fd);
    g_autofree char *handle = fd_path(fd);
    g_autoptr(GDir) names = absent ? NULL : g_dir_open(handle, 0, NULL);
    const char *name;
    for (int count = 0; names && (name = g_dir_read_name(names)); count++) {
        if (count == MAX_NAMES) {
            complain(files, "%s holds more than %d files, so logs may be missed", folder, count);
            break;
        }
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (fnmatch(wanted, name, FNM_PERIOD) == 0 && !is_copy(name))
            consider(files, path, candidates);
    }
}

static int newest_first(const void *first, const void *second)
{
    int64_t first_us = modified_us(&((const Candidate *)first)->status),
            second_us = modified_us(&((const Candidate *)second)->status);
    return (first_us < second_us) - (first_us > second_us);
}

static void candidate_clear(void *data)
{
    g_free(((Candidate *)data)->path);
}

/* The newest files are followed. */
static void search(LogFiles *files, bool is_first)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(Candidate));
    int64_t now_us = g_get_real_time();
    g_array_set_clear_func(candidates, candidate_clear);
    for (unsigned i = 0; i < files->patterns->len; i++)
        list_matches(files, files->patterns->pdata[i], candidates);
    if (is_first && candidates->len == 0 && files->patterns->len > 0) {
        g_autofree char *all = g_strjoinv(", ", (char **)files->patterns->pdata);
        complain(files, "no log file is there yet: %s", all);
    }
    g_array_sort(candidates, newest_first);
    for (unsigned i = 0; i < MIN(candidates->len, MAX_LOG_FILES); i++) {
        const Candidate *candidate = &g_array_index(candidates, Candidate, i);
        LogFile *file = find_open(files, &candidate->status);
        if (file)
            file->seen_ns = files->now_ns;
        else if (files->open->len < 2 * MAX_LOG_FILES)
            follow(files, candidate, is_first);
    }
    files->searched_ns = files->now_ns;
    /* A new file may be handed to the process only a moment after it was made. */
    files->new_since_us = MAX(files->new_since_us, now_us - (int64_t)LINGER_S * G_USEC_PER_SEC);
}

LogFiles *log_files_new(const Proc *proc, char *const *patterns, LogHandler handler)
{
    LogFiles *files = g_new(LogFiles, 1);
    *files = (LogFiles){proc, handler, g_ptr_array_new_null_terminated(0, g_free, true),
                        g_ptr_array_new_with_free_func(log_file_free),
                        .new_since_us = g_get_real_time()};
    g_autoptr(Process) process = NULL;
    error_free(process_inspect(proc->pid, &process));
    /* The process chooses its own name. */
    const char *service = process ? json_get_text_or(process->labels, "service", "") : "";
    bool is_plain = *service && *service != '.' && !strpbrk(service, "/*?[\\{");
    for (; *patterns; patterns++) {
        if (!is_plain && strstr(*patterns, "{service}")) {
            complain(files, "the service's name cannot be part of %s", *patterns);
            continue;
        }
        GString *pattern = g_string_new(*patterns);
        g_autofree char *pid = g_strdup_printf("%d", proc->inner_pid);
        g_string_replace(pattern, "{service}", service, 0);
        g_string_replace(pattern, "{pid}", pid, 0);
        g_ptr_array_add(files->patterns, g_string_free(pattern, false));
    }
    search(files, true);
    return files;
}

void log_files_free(LogFiles *files)
{
    if (!files)
        return;
    g_ptr_array_unref(files->patterns);
    g_ptr_array_unref(files->open);
    g_free(files);
}

void log_files_read(LogFiles *files, int64_t now_ns)
{
    files->now_ns = now_ns;
    if (now_ns - files->searched_ns >= SEARCH_INTERVAL_MS * NS_PER_MS)
        search(files, false);
    for (unsigned i = 0; i < files->open->len;) {
        LogFile *file = files->open->pdata[i];
        read_file(files, file);
        if (now_ns - file->seen_ns <= LINGER_S * NS_PER_S) {
            i++;
            continue;
        }
        end_line(files, file);
        g_ptr_array_remove_index(files->open, i);
    }
}

void log_files_finish(LogFiles *files)
{
    for (unsigned i = 0; i < files->open->len; i++) {
        read_file(files, files->open->pdata[i]);
        end_line(files, files->open->pdata[i]);
    }
}
