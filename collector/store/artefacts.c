#include "collector/store/artefacts.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/store/artefacts/driver.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/wire/secret.h"

enum { REPLACE_ATTEMPTS = 3, TICK_MS = 1000 };

struct Artefacts {
    const ArtefactDriver *driver;
    void *self;
    char *location;
    bool is_ours;
};

Error *artefacts_open(const char *location, const Options *options, Artefacts **ret)
{
    bool is_bucket = g_ascii_strncasecmp(location, "s3://", strlen("s3://")) == 0;
    if (!is_bucket && strstr(location, "://"))
        return error_hint(
            error_new(ERROR_MISUSE, "--artefacts takes a directory or s3://BUCKET/PREFIX"),
            "the address of an S3 server goes into --s3-endpoint");
    void *self = NULL;
    TRY(is_bucket ? bucket_driver_open(location, options, &self)
                  : directory_driver_open(location, &self));
    *ret = g_new(Artefacts, 1);
    **ret = (Artefacts){is_bucket ? &bucket_driver : &directory_driver, self, g_strdup(location)};
    return NULL;
}

void artefacts_free(Artefacts *artefacts)
{
    if (!artefacts)
        return;
    artefacts->driver->free(artefacts->self);
    g_free(artefacts->location);
    g_free(artefacts);
}

static Error *look_for_mark(Artefacts *artefacts, const char *deployment, bool *ret_unmarked)
{
    g_autoptr(json_t) owners = json_array();
    TRY(artefacts->driver->find_owners(artefacts->self, owners));
    for (size_t i = 0; json_nth_text(owners, i); i++)
        artefacts->is_ours |= strcmp(json_nth_text(owners, i), deployment) == 0;
    *ret_unmarked = json_array_size(owners) == 0;
    return NULL;
}

Error *artefacts_claim(Artefacts *artefacts, const char *deployment)
{
    bool unmarked = false;
    TRY(look_for_mark(artefacts, deployment, &unmarked));
    if (unmarked)
        TRY(artefacts->driver->add_owner(artefacts->self, deployment));
    artefacts->is_ours |= unmarked;
    g_autofree char *marks = g_build_filename(artefacts->location, "owner", NULL);
    if (!artefacts->is_ours)
        log_warn("the artefact store belongs to another database, so orphan files stay",
                 "to_take_it_over_remove", marks);
    return NULL;
}

Error *artefacts_recognise(Artefacts *artefacts, const char *deployment)
{
    bool unmarked = false;
    TRY(look_for_mark(artefacts, deployment, &unmarked));
    if (artefacts->is_ours)
        return NULL;
    return error_hint(error_new(ERROR_CONFLICT, "%s %s", artefacts->location,
                                unmarked ? "has never been this database's artefact store"
                                         : "is the artefact store of another database"),
                      "check --artefacts and --database");
}

static const char *checked(const char *id)
{
    g_assert(text_is_hex(id, ID_LENGTH));
    return id;
}

/* A fault of the store is the collector's own, whatever errno suggests about the client. */
static Error *own_fault(Error *error)
{
    if (error && error->code != ERROR_NO_SPACE && error->code != ERROR_BAD_DATA &&
        error->code != ERROR_UNAVAILABLE)
        error->code = ERROR_FAILED;
    return error;
}

static Error *own_fault_unless_gone(Error *error)
{
    return error && error->code == ERROR_NOT_FOUND ? error : own_fault(error);
}

Error *artefact_is_gone(const char *id)
{
    return error_new(ERROR_NOT_FOUND, "the artefact of capture %s is no longer in the store", id);
}

Error *artefact_differs(void)
{
    return error_new(ERROR_BAD_DATA, "the upload does not match its SHA-256, and starts over");
}

Error *artefacts_write_part(Artefacts *artefacts, const char *id, uint64_t offset, const void *data,
                            size_t size)
{
    return own_fault(
        artefacts->driver->write_part(artefacts->self, checked(id), offset, data, size));
}

Error *artefacts_commit(Artefacts *artefacts, const char *id, uint64_t size, const char *sha256)
{
    return own_fault(artefacts->driver->commit(artefacts->self, checked(id), size, sha256));
}

Error *artefacts_replace(Artefacts *artefacts, const char *id, int fd, const char *sha256,
                         Tick tick)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return own_fault(error_errno("replacing the artefact %s", id));
    Input content = {.fd = fd, .size = status.st_size};
    for (int attempt = 0; attempt < REPLACE_ATTEMPTS; attempt++) {
        g_autoptr(ArtefactReader) stored = NULL;
        g_autofree char *found = NULL;
        TRY(own_fault_unless_gone(
            artefacts->driver->replace(artefacts->self, checked(id), &content, tick)));
        TRY(artefacts_stream(artefacts, id, &stored));
        TRY(artefact_reader_sha256(stored, tick, &found));
        if (strcmp(found, sha256) == 0)
            return NULL;
    }
    return error_new(ERROR_FAILED, "the store keeps returning something else than it was given");
}

char *artefact_spare_id(const char *id)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, id, -1);
    return g_strndup(hash, ID_LENGTH);
}

/* An empty file is replaced, since the commit of a large one would not tick. */
Error *artefacts_put(Artefacts *artefacts, const char *id, int fd, const char *sha256, Tick tick)
{
    g_autofree char *of_nothing = g_compute_checksum_for_string(G_CHECKSUM_SHA256, "", 0);
    TRY(artefacts_remove(artefacts, id) ?: artefacts_commit(artefacts, id, 0, of_nothing));
    Error *error = artefacts_replace(artefacts, id, fd, sha256, tick);
    if (error)
        log_failure("could not remove an unfinished artefact", artefacts_remove(artefacts, id));
    return error;
}

Error *artefacts_stream(Artefacts *artefacts, const char *id, ArtefactReader **ret)
{
    return own_fault_unless_gone(artefacts->driver->stream(artefacts->self, checked(id), ret));
}

void artefact_reader_free(ArtefactReader *reader)
{
    if (reader)
        reader->free(reader);
}

static Error *read_through(ArtefactReader *reader, Tick tick,
                           Error *(*take)(void *context, const void *data, size_t size),
                           void *context)
{
    g_autofree uint8_t *piece = g_malloc(MIN(reader->size, MIB));
    int64_t ticked_ms = monotonic_ms();
    for (uint64_t offset = 0; offset < reader->size; offset += MIB) {
        size_t size = MIN(reader->size - offset, MIB);
        TRY(reader->read(reader, offset, piece, size) ?: take(context, piece, size));
        if (monotonic_ms() - ticked_ms >= TICK_MS) {
            ticked_ms = monotonic_ms();
            TRY(tick_call(tick));
        }
    }
    return NULL;
}

static Error *hash_piece(void *state, const void *data, size_t size)
{
    crypto_hash_sha256_update(state, data, size);
    return NULL;
}

Error *artefact_reader_sha256(ArtefactReader *reader, Tick tick, char **ret_hex)
{
    crypto_hash_sha256_state state;
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_init(&state);
    TRY(read_through(reader, tick, hash_piece, &state));
    crypto_hash_sha256_final(&state, digest);
    *ret_hex = text_hex(digest, sizeof(digest));
    return NULL;
}

Error *artefact_file_sha256(int fd, Tick tick, char **ret_hex, uint64_t *ret_size)
{
    g_autoptr(ArtefactReader) reader = NULL;
    TRY(artefact_reader_of_file(fcntl(fd, F_DUPFD_CLOEXEC, 0), &reader));
    *ret_size = reader->size;
    return artefact_reader_sha256(reader, tick, ret_hex);
}

static Error *copy_piece(void *fd, const void *data, size_t size)
{
    return fd_write_all(*(int *)fd, data, size, "a temporary copy of the artefact");
}

Error *artefacts_read(Artefacts *artefacts, const char *id, Tick tick, int *ret_fd)
{
    if (artefacts->driver->open)
        return own_fault_unless_gone(artefacts->driver->open(artefacts->self, checked(id), ret_fd));
    g_autoptr(ArtefactReader) reader = NULL;
    AUTO_FD fd = -1;
    TRY(artefacts_stream(artefacts, id, &reader) ?: own_fault(file_scratch(&fd)));
    TRY(read_through(reader, tick, copy_piece, &fd));
    lseek(fd, 0, SEEK_SET);
    *ret_fd = g_steal_fd(&fd);
    return NULL;
}

Error *artefacts_remove_parts(Artefacts *artefacts, const char *id)
{
    return own_fault(artefacts->driver->remove_parts(artefacts->self, checked(id)));
}

Error *artefacts_remove(Artefacts *artefacts, const char *id)
{
    TRY(artefacts_remove_parts(artefacts, id));
    return own_fault(artefacts->driver->remove(artefacts->self, checked(id)));
}

Error *artefacts_list(Artefacts *artefacts, unsigned shard, int64_t before_us, json_t **ret)
{
    g_autofree char *folder =
        shard == PARTIAL_SHARD ? g_strdup("partial") : g_strdup_printf("%02x", shard);
    g_autoptr(json_t) sizes = json_object();
    if (artefacts->is_ours)
        TRY(own_fault(artefacts->driver->list(artefacts->self, folder, before_us, sizes)));
    *ret = g_steal_pointer(&sizes);
    return NULL;
}
