#include "lib/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

char *fd_path(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

Error *fd_write_all(int fd, const void *data, size_t size, const char *name)
{
    for (const char *at = data; size > 0;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, at, size));
        if (written < 0)
            return error_errno("writing %s", name);
        at += written;
        size -= written;
    }
    return NULL;
}

Error *file_scratch(int *ret_fd)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "fleetprof-XXXXXX", NULL);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return error_hint(error_errno("creating a temporary file in %s", g_get_tmp_dir()),
                          "set TMPDIR to a writable directory");
    unlink(path);
    *ret_fd = fd;
    return NULL;
}

Error *file_read(const char *path, size_t limit, char **ret, size_t *ret_size)
{
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno("opening %s", path);

    g_autoptr(GString) text = g_string_new(NULL);
    char chunk[16 * 1024];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk))));) {
        if (size < 0)
            return error_errno("reading %s", path);
        if (text->len + size > limit)
            return error_new(ERROR_LIMIT, "%s is larger than %zu bytes", path, limit);
        g_string_append_len(text, chunk, size);
    }
    if (ret_size)
        *ret_size = text->len;
    *ret = g_string_free(g_steal_pointer(&text), false);
    return NULL;
}

Error *directory_sync(const char *path)
{
    AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fsync(fd) < 0)
        return error_errno("syncing %s", path);
    return NULL;
}

Error *file_replace(const char *path, const void *data, size_t size, mode_t mode)
{
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
    AUTO_FD fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, (int)mode);
    if (fd < 0)
        return error_errno("creating %s", path);

    Error *error = fd_write_all(fd, data, size, path);
    if (!error && (fsync(fd) < 0 || rename(temporary, path) < 0))
        error = error_errno("saving %s", path);
    if (error) {
        unlink(temporary);
        return error;
    }
    g_autofree char *directory = g_path_get_dirname(path);
    return directory_sync(directory);
}

Error *directory_ensure(const char *path, mode_t mode)
{
    if (g_mkdir_with_parents(path, (int)mode) < 0)
        return error_errno("creating the directory %s", path);
    return NULL;
}

Error *directory_lock(const char *path, int *ret_fd)
{
    AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_errno("opening %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? error_new(ERROR_CONFLICT, "%s is in use by another process", path)
                   : error_errno("locking %s", path);
    *ret_fd = g_steal_fd(&fd);
    return NULL;
}

Error *output_open(const char *path, OutputFile **ret)
{
    g_autoptr(OutputFile) output = g_new0(OutputFile, 1);
    output->path = g_strdup(path);

    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    if (strcmp(path, "-") == 0) {
        output->stream = stdout;
    } else if (exists && !S_ISREG(existing.st_mode)) {
        output->stream = fopen(path, "we");
    } else {
        char *resolved = exists ? realpath(path, NULL) : NULL;
        if (resolved) { /* replace what a symlink names, not the link */
            g_free(output->path);
            output->path = resolved;
        }
        g_autofree char *temporary = g_strconcat(output->path, ".XXXXXX", NULL);
        int fd = g_mkstemp_full(temporary, O_RDWR | O_CLOEXEC,
                                exists ? (int)(existing.st_mode & 0777) : 0666);
        if (fd >= 0) {
            output->temporary = g_steal_pointer(&temporary);
            output->stream = fdopen(fd, "w");
        }
    }
    if (!output->stream)
        return error_errno("creating %s", path);
    *ret = g_steal_pointer(&output);
    return NULL;
}

Error *output_commit(OutputFile *output)
{
    if (fflush(output->stream) != 0 || ferror(output->stream))
        return error_errno("writing %s", output->path);
    if (output->temporary && rename(output->temporary, output->path) < 0)
        return error_errno("saving %s", output->path);
    g_clear_pointer(&output->temporary, g_free);
    return NULL;
}

void output_free(OutputFile *output)
{
    if (!output)
        return;
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    g_free(output->temporary);
    g_free(output->path);
    g_free(output);
}

char *path_numbered(const char *path, unsigned number)
{
    if (number == 0)
        return g_strdup(path);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    const char *extension = dot && dot != name ? dot : name + strlen(name);
    return g_strdup_printf("%.*s.%u%s", (int)(extension - path), path, number, extension);
}
