/* Artefacts in a directory, which several collectors may share. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/store/artefacts/driver.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/wire/secret.h"

Error *directory_driver_open(const char *path, void **ret_self)
{
    g_autofree char *partial = g_build_filename(path, "partial", NULL);
    TRY(directory_ensure(partial, 0700));
    if (faccessat(AT_FDCWD, partial, W_OK, AT_EACCESS) < 0)
        return error_errno("writing to %s", partial);
    *ret_self = g_strdup(path);
    return NULL;
}

static Error *find_owners(void *root, json_t *owners)
{
    g_autofree char *path = g_build_filename(root, "owner", NULL);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        json_array_append_new(owners, json_text(name));
    return NULL;
}

static Error *add_owner(void *root, const char *deployment)
{
    g_autofree char *mark = g_build_filename(root, "owner", deployment, NULL);
    return directory_ensure(mark, 0700);
}

static char *partial_path(const char *root, const char *id)
{
    return g_build_filename(root, "partial", id, NULL);
}

static char *final_path(const char *root, const char *id)
{
    return g_strdup_printf("%s/%.2s/%s", root, id, id);
}

/* The lock keeps a late part from changing a file that is being verified, or has been. */
static Error *open_locked(const char *path, int flags, int *ret_fd)
{
    AUTO_FD fd = open(path, flags | O_CLOEXEC, 0600);
    struct stat opened, named;
    if (fd < 0 || flock(fd, LOCK_EX) < 0 || fstat(fd, &opened) < 0)
        return error_errno("opening %s", path);
    if (stat(path, &named) < 0 || named.st_ino != opened.st_ino)
        return error_new(ERROR_NOT_FOUND, "the upload has ended");
    *ret_fd = g_steal_fd(&fd);
    return NULL;
}

static Error *write_part(void *root, const char *id, uint64_t offset, const void *data, size_t size)
{
    g_autofree char *path = partial_path(root, id);
    AUTO_FD fd = -1;
    TRY(open_locked(path, O_WRONLY | O_CREAT, &fd));
    if (lseek(fd, (off_t)offset, SEEK_SET) < 0)
        return error_errno("writing %s", path);
    TRY(fd_write_all(fd, data, size, "to the collector's artefact store"));
    return fdatasync(fd) < 0 ? error_errno("writing %s", path) : NULL;
}

static Error *commit(void *root, const char *id, uint64_t size, const char *sha256)
{
    g_autofree char *partial = partial_path(root, id);
    g_autofree char *final = final_path(root, id);
    g_autofree char *shard = g_path_get_dirname(final);

    /* An earlier attempt may have died between the rename and the database's commit. */
    bool renamed = g_file_test(final, G_FILE_TEST_IS_REGULAR);
    AUTO_FD fd = -1;
    TRY(open_locked(renamed ? final : partial, O_RDONLY | (renamed ? 0 : O_CREAT), &fd));
    g_autofree char *found_sha256 = NULL;
    uint64_t found_size = 0;
    TRY(sha256_of_file(fd, &found_sha256, &found_size));
    if (found_size != size || strcmp(found_sha256, sha256) != 0)
        return artefact_differs();

    TRY(directory_ensure(shard, 0700));
    if (renamed)
        unlink(partial);
    else if (rename(partial, final) < 0)
        return error_errno("saving %s", final);
    TRY(directory_sync(shard));
    return directory_sync(root);
}

static Error *replace_through(char *root, const char *draft, const char *id, const Input *content,
                              Tick tick)
{
    g_autofree uint8_t *part = g_malloc(MIN(content->size, UPLOAD_PART_BYTES));
    for (uint64_t offset = 0; offset < content->size; offset += UPLOAD_PART_BYTES) {
        size_t size = MIN(content->size - offset, UPLOAD_PART_BYTES);
        TRY(input_read(content, offset, part, size));
        TRY(write_part(root, draft, offset, part, size) ?: tick_call(tick));
    }
    g_autofree char *partial = partial_path(root, draft);
    g_autofree char *final = final_path(root, id);
    g_autofree char *shard = g_path_get_dirname(final);
    if (access(final, F_OK) < 0) /* it was erased meanwhile, and must not come back */
        return artefact_is_gone(id);
    return rename(partial, final) < 0 ? error_errno("saving %s", final) : directory_sync(shard);
}

/* A draft that a crash leaves behind is swept up as an orphan. */
static Error *replace(void *root, const char *id, const Input *content, Tick tick)
{
    g_autofree char *draft = id_new();
    g_autofree char *partial = partial_path(root, draft);
    Error *error = replace_through(root, draft, id, content, tick);
    if (error)
        unlink(partial);
    return error;
}

static Error *open_file(void *root, const char *id, int *ret_fd)
{
    g_autofree char *path = final_path(root, id);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? artefact_is_gone(id) : error_errno("opening %s", path);
    *ret_fd = fd;
    return NULL;
}

typedef struct {
    ArtefactReader reader;
    Input file;
} FileReader;

static Error *read_file(ArtefactReader *self, uint64_t offset, void *data, size_t size)
{
    return input_read(&((FileReader *)self)->file, offset, data, size);
}

static void close_file(ArtefactReader *self)
{
    close(((FileReader *)self)->file.fd);
    g_free(self);
}

Error *artefact_reader_of_file(int fd, ArtefactReader **ret)
{
    AUTO_FD owned = fd;
    struct stat status;
    if (fstat(owned, &status) < 0)
        return error_errno("opening an artefact");
    FileReader *self = g_new(FileReader, 1);
    *self = (FileReader){{status.st_size, read_file, close_file},
                         {.fd = g_steal_fd(&owned), .size = status.st_size}};
    *ret = &self->reader;
    return NULL;
}

static Error *stream(void *root, const char *id, ArtefactReader **ret)
{
    int fd = -1;
    return open_file(root, id, &fd) ?: artefact_reader_of_file(fd, ret);
}

static Error *remove_path(const char *path)
{
    return unlink(path) < 0 && errno != ENOENT ? error_errno("removing %s", path) : NULL;
}

static Error *remove_parts(void *root, const char *id)
{
    g_autofree char *path = partial_path(root, id);
    return remove_path(path);
}

static Error *remove_file(void *root, const char *id)
{
    g_autofree char *path = final_path(root, id);
    return remove_path(path);
}

static Error *list(void *root, const char *folder, int64_t before_us, json_t *sizes)
{
    g_autofree char *path = g_build_filename(root, folder, NULL);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        struct stat status;
        if (text_is_hex(name, ID_LENGTH) && stat(file, &status) == 0 &&
            status.st_mtim.tv_sec < before_us / G_USEC_PER_SEC)
            json_object_set_new(sizes, name, json_integer(status.st_size));
    }
    return NULL;
}

const ArtefactDriver directory_driver = {
    find_owners, add_owner,    write_part,  commit, replace, stream,
    open_file,   remove_parts, remove_file, list,   g_free,
};
