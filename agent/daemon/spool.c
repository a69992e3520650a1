#include "agent/daemon/spool.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/capture/runner.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/wire/secret.h"

/* With less room than this a capture could not even hold its method names. */
#define ROOM_TO_BEGIN (256 * KIB)

/* Applications share the disk, and must not find it full because of a profiler. */
#define DISK_RESERVE (64 * MIB)

struct Spool {
    char *directory;
    uint64_t max_bytes;
    int64_t max_age_ms;
    _Atomic uint64_t used_bytes;
};

Error *spool_open(const char *directory, uint64_t max_bytes, int64_t max_age_ms, Spool **ret)
{
    TRY(directory_ensure(directory, 0700));
    *ret = g_new0(Spool, 1);
    **ret = (Spool){g_strdup(directory), max_bytes, max_age_ms};
    return NULL;
}

void spool_free(Spool *spool)
{
    if (spool)
        g_free(spool->directory);
    g_free(spool);
}

static char *path_of(const SpoolEntry *entry, const char *extension)
{
    return g_strconcat(entry->spool->directory, "/", entry->id, extension, NULL);
}

static SpoolEntry *entry_new(Spool *spool, char *id, const SpoolNote *note)
{
    char *labels = note->labels ? json_to_text(note->labels) : NULL;
    return g_memdup2(&(SpoolEntry){spool, id, g_strdup(note->run), note->keep_ms, labels,
                                   labels && !note->triggered, .fd = -1},
                     sizeof(SpoolEntry));
}

void spool_entry_free(SpoolEntry *entry)
{
    if (!entry)
        return;
    fd_close(&entry->fd);
    g_free(entry->id);
    g_free(entry->run);
    g_free(entry->labels);
    g_free(entry);
}

static void set_size(SpoolEntry *entry, uint64_t bytes)
{
    atomic_fetch_add(&entry->spool->used_bytes, bytes - entry->bytes);
    entry->bytes = bytes;
}

void spool_discard(SpoolEntry *entry)
{
    static const char *const extensions[] = {".part", ".nettrace", ".json"};
    for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++) {
        g_autofree char *path = path_of(entry, extensions[i]);
        unlink(path);
    }
    set_size(entry, 0);
    spool_entry_free(entry);
}

static Error *check_room(const Spool *spool, uint64_t used_bytes, uint64_t more_bytes)
{
    if (used_bytes + more_bytes > spool->max_bytes) {
        g_autofree char *used = size_format(used_bytes);
        g_autofree char *limit = size_format(spool->max_bytes);
        return error_hint(
            error_new(ERROR_NO_SPACE, "the agent's spool is full: it holds %s, and its limit is %s",
                      used, limit),
            "let uploads catch up, capture for less time, or raise the agent's --spool-size");
    }
    struct statvfs disk;
    if (statvfs(spool->directory, &disk) == 0 &&
        disk.f_bavail * disk.f_frsize <
            more_bytes + MIN(DISK_RESERVE, disk.f_blocks * disk.f_frsize / 20))
        return error_hint(error_new(ERROR_NO_SPACE,
                                    "the disk that holds the agent's spool, %s, is full",
                                    spool->directory),
                          "free some space there");
    return NULL;
}

Error *spool_reserve(void *context, uint64_t bytes)
{
    SpoolEntry *entry = context;
    Spool *spool = entry->spool;
    Error *full = check_room(spool, atomic_fetch_add(&spool->used_bytes, bytes), bytes);
    if (full)
        atomic_fetch_sub(&spool->used_bytes, bytes);
    else
        entry->bytes += bytes;
    return full;
}

uint64_t spool_used_bytes(const Spool *spool)
{
    return atomic_load(&spool->used_bytes);
}

bool spool_is_half_full(const Spool *spool)
{
    return atomic_load(&spool->used_bytes) > spool->max_bytes / 2;
}

static Error *write_note(const SpoolEntry *entry, const SpoolNote *note)
{
    g_autofree char *path = path_of(entry, ".json");
    g_autoptr(json_t) object =
        json_pack("{ss sI sO* so*}", "run", note->run, "keep_ms", (json_int_t)note->keep_ms,
                  "labels", note->labels, "triggered", note->triggered ? json_true() : NULL);
    g_autofree char *text = json_to_text(object);
    if (!entry->continuous)
        return file_replace(path, text, strlen(text), 0600);
    AUTO_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno("creating %s", path) : fd_write_all(fd, text, strlen(text), path);
}

uint64_t spool_room(void *context)
{
    const Spool *spool = ((const SpoolEntry *)context)->spool;
    uint64_t used_bytes = atomic_load(&spool->used_bytes);
    return spool->max_bytes - MIN(used_bytes, spool->max_bytes);
}

Error *spool_begin(Spool *spool, const SpoolNote *note, SpoolEntry **ret)
{
    TRY(check_room(spool, atomic_load(&spool->used_bytes), ROOM_TO_BEGIN));
    SpoolEntry *entry = entry_new(spool, note->id ? g_strdup(note->id) : id_new(), note);
    g_autofree char *part_path = path_of(entry, ".part");
    Error *error = write_note(entry, note);
    if (!error && (entry->fd = open(part_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
        error = error_errno("creating %s", part_path);
    if (error)
        spool_discard(entry);
    else
        *ret = entry;
    return error_wrap(error, "spooling");
}

Error *spool_finish(SpoolEntry *entry)
{
    g_autofree char *part_path = path_of(entry, ".part");
    g_autofree char *path = path_of(entry, ".nettrace");
    struct stat status;
    bool durable = !entry->continuous;
    if ((durable && fsync(entry->fd) < 0) || fstat(entry->fd, &status) < 0 ||
        rename(part_path, path) < 0)
        return error_errno("saving %s", path);
    fd_close(&entry->fd);
    set_size(entry, status.st_size);
    return durable ? directory_sync(entry->spool->directory) : NULL;
}

int64_t spool_age_ms(const SpoolEntry *entry)
{
    g_autofree char *path = path_of(entry, ".nettrace");
    struct stat status;
    if (stat(path, &status) < 0)
        return 0; /* the upload will say what is wrong */
    return MAX(g_get_real_time() / 1000 - (status.st_mtim.tv_sec + 1) * 1000, 0);
}

Error *spool_check_age(const SpoolEntry *entry)
{
    int64_t age_ms = spool_age_ms(entry);
    if (entry->keep_ms > 0 && age_ms > entry->keep_ms)
        return error_new(ERROR_TIMEOUT, "the capture expired before it could be uploaded");
    if (age_ms > entry->spool->max_age_ms)
        return error_new(ERROR_TIMEOUT,
                         "the capture could not be uploaded within the agent's --spool-age");
    return NULL;
}

Error *spool_read(const SpoolEntry *entry, int *ret_fd)
{
    g_autofree char *path = path_of(entry, ".nettrace");
    *ret_fd = open(path, O_RDONLY | O_CLOEXEC);
    return *ret_fd < 0 ? error_errno("opening %s", path) : NULL;
}

static Error *recover(SpoolEntry *entry)
{
    g_autofree char *path = path_of(entry, ".nettrace");
    g_autofree char *part_path = path_of(entry, ".part");
    struct stat status;
    if (stat(path, &status) == 0) {
        set_size(entry, status.st_size);
        return status.st_size ? NULL : error_new(ERROR_BAD_DATA, "%s is empty", path);
    }
    entry->fd = open(part_path, O_RDWR | O_CLOEXEC);
    if (entry->fd < 0)
        return error_errno("opening %s", part_path);
    /* On a full disk the file stays cut, which the collector reads too. */
    g_autoptr(Error) error = capture_salvage(entry->fd);
    return error && error->code != ERROR_NO_SPACE ? g_steal_pointer(&error) : spool_finish(entry);
}

GPtrArray *spool_recover(Spool *spool)
{
    GPtrArray *entries = g_ptr_array_new();
    g_autoptr(GDir) directory = g_dir_open(spool->directory, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(spool->directory, name, NULL);
        g_autofree char *id = g_strndup(name, ID_LENGTH);
        if (!text_is_hex(id, ID_LENGTH) || !g_str_has_prefix(name + ID_LENGTH, ".json"))
            continue;
        if (!g_str_has_suffix(name, ".json")) { /* a note that was still being written */
            unlink(path);
            continue;
        }
        g_autoptr(json_t) note = json_load_file(path, 0, NULL);
        SpoolNote read = {json_get_text(note, "run"), json_get_integer(note, "keep_ms"),
                          json_object_get(note, "labels"), json_get_flag(note, "triggered")};
        struct stat status;
        if (!read.run && stat(path, &status) == 0 && status.st_size == 0) { /* power was lost */
            spool_discard(entry_new(spool, g_steal_pointer(&id), &read));
            continue;
        }
        if (!read.run) {
            log_warn("left an unreadable spool entry alone", "path", path);
            continue;
        }
        SpoolEntry *entry = entry_new(spool, g_steal_pointer(&id), &read);
        if (log_failure("dropped a spool entry that holds nothing", recover(entry)))
            spool_discard(entry);
        else
            g_ptr_array_add(entries, entry);
    }
    return entries;
}
