#include "collector/store/artefacts.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/wire/secret.h"

struct Artefacts {
    char *root, *partial;
    bool is_ours;
};

Error *artefacts_open(const char *location, Artefacts **ret)
{
    if (strstr(location, "://"))
        return error_new(ERROR_MISUSE, "this version keeps artefacts in a directory, not at %s",
                         location);
    g_autofree char *partial = g_build_filename(location, "partial", NULL);
    TRY(directory_ensure(partial, 0700));
    if (faccessat(AT_FDCWD, partial, W_OK, AT_EACCESS) < 0)
        return error_errno("writing to %s", partial);
    *ret = g_new(Artefacts, 1);
    **ret = (Artefacts){g_strdup(location), g_steal_pointer(&partial)};
    return NULL;
}

void artefacts_free(Artefacts *artefacts)
{
    if (!artefacts)
        return;
    g_free(artefacts->root);
    g_free(artefacts->partial);
    g_free(artefacts);
}

Error *artefacts_claim(Artefacts *artefacts, const char *deployment)
{
    g_autofree char *owners = g_build_filename(artefacts->root, "owner", NULL);
    g_autofree char *mark = g_build_filename(owners, deployment, NULL);
    if (g_file_test(owners, G_FILE_TEST_IS_DIR) && !g_file_test(mark, G_FILE_TEST_IS_DIR)) {
        log_warn("the artefact directory belongs to another database, so orphan files stay",
                 "to_take_it_over_remove", owners);
        return NULL;
    }
    artefacts->is_ours = true;
    return directory_ensure(mark, 0700);
}

static char *partial_path(const Artefacts *artefacts, const char *id)
{
    g_assert(text_is_hex(id, ID_LENGTH));
    return g_build_filename(artefacts->partial, id, NULL);
}

static char *final_path(const Artefacts *artefacts, const char *id)
{
    g_assert(text_is_hex(id, ID_LENGTH));
    return g_strdup_printf("%s/%.2s/%s", artefacts->root, id, id);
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

/* A fault of the store is the collector's own, whatever errno suggests about the client. */
static Error *store_fault(Error *error)
{
    if (error && error->code != ERROR_NO_SPACE && error->code != ERROR_BAD_DATA)
        error->code = ERROR_FAILED;
    return error;
}

static Error *write_part(const char *path, uint64_t offset, const void *data, size_t size)
{
    AUTO_FD fd = -1;
    TRY(open_locked(path, O_WRONLY | O_CREAT, &fd));
    if (lseek(fd, (off_t)offset, SEEK_SET) < 0)
        return error_errno("writing %s", path);
    TRY(fd_write_all(fd, data, size, "to the collector's artefact store"));
    return fdatasync(fd) < 0 ? error_errno("writing %s", path) : NULL;
}

Error *artefacts_write_part(Artefacts *artefacts, const char *id, uint64_t offset, const void *data,
                            size_t size)
{
    g_autofree char *path = partial_path(artefacts, id);
    return store_fault(write_part(path, offset, data, size));
}

static Error *commit(Artefacts *artefacts, const char *id, uint64_t size, const char *sha256)
{
    g_autofree char *partial = partial_path(artefacts, id);
    g_autofree char *final = final_path(artefacts, id);
    g_autofree char *shard = g_path_get_dirname(final);

    /* An earlier attempt may have died between the rename and the database's commit. */
    bool renamed = g_file_test(final, G_FILE_TEST_IS_REGULAR);
    AUTO_FD fd = -1;
    TRY(open_locked(renamed ? final : partial, O_RDONLY | (renamed ? 0 : O_CREAT), &fd));
    g_autofree char *found_sha256 = NULL;
    uint64_t found_size = 0;
    TRY(sha256_of_file(fd, &found_sha256, &found_size));
    if (found_size != size || strcmp(found_sha256, sha256) != 0)
        return error_new(ERROR_BAD_DATA, "the upload does not match its SHA-256, and starts over");

    TRY(directory_ensure(shard, 0700));
    if (renamed)
        unlink(partial);
    else if (rename(partial, final) < 0)
        return error_errno("saving %s", final);
    TRY(directory_sync(shard));
    return directory_sync(artefacts->root);
}

Error *artefacts_commit(Artefacts *artefacts, const char *id, uint64_t size, const char *sha256)
{
    return store_fault(commit(artefacts, id, size, sha256));
}

Error *artefacts_draft(Artefacts *artefacts, char **ret_draft, int *ret_fd)
{
    *ret_draft = id_new();
    g_autofree char *path = partial_path(artefacts, *ret_draft);
    return store_fault(open_locked(path, O_WRONLY | O_CREAT | O_EXCL, ret_fd));
}

Error *artefacts_replace(Artefacts *artefacts, const char *id, const char *draft, int fd)
{
    g_autofree char *partial = partial_path(artefacts, draft);
    g_autofree char *final = final_path(artefacts, id);
    g_autofree char *shard = g_path_get_dirname(final);
    if (access(final, F_OK) < 0) /* it was erased meanwhile, and must not come back */
        return error_errno("replacing the artefact %s", id);
    if (fdatasync(fd) < 0 || rename(partial, final) < 0)
        return store_fault(error_errno("saving %s", final));
    return store_fault(directory_sync(shard));
}

Error *artefacts_read(Artefacts *artefacts, const char *id, int *ret_fd)
{
    g_autofree char *path = final_path(artefacts, id);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return error_new(ERROR_NOT_FOUND, "the artefact of capture %s is no longer in the store",
                         id);
    if (fd < 0)
        return store_fault(error_errno("opening %s", path));
    *ret_fd = fd;
    return NULL;
}

Error *artefacts_remove(Artefacts *artefacts, const char *id)
{
    g_autofree char *partial = partial_path(artefacts, id);
    g_autofree char *final = final_path(artefacts, id);
    if ((unlink(partial) < 0 && errno != ENOENT) || (unlink(final) < 0 && errno != ENOENT))
        return store_fault(error_errno("removing the artefact %s", id));
    return NULL;
}

json_t *artefacts_list(Artefacts *artefacts, unsigned shard, int64_t before_us)
{
    g_autofree char *path = shard == ARTEFACT_SHARDS - 1
                                ? g_strdup(artefacts->partial)
                                : g_strdup_printf("%s/%02x", artefacts->root, shard);
    g_autoptr(GDir) directory = artefacts->is_ours ? g_dir_open(path, 0, NULL) : NULL;
    json_t *ids = json_array();
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        struct stat status;
        if (text_is_hex(name, ID_LENGTH) && stat(file, &status) == 0 &&
            status.st_mtim.tv_sec < before_us / G_USEC_PER_SEC)
            json_array_append_new(ids, json_string(name));
    }
    return ids;
}
