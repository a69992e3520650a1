/*
 * Artefacts in an S3 bucket. A file of less than a part waits as partial/ID. A larger one is a
 * multipart upload to its final key, whose id is kept in partial/ID.upload, so that any collector
 * can continue or abort it. Some servers store a body that contradicts its stated hash, so nothing
 * is acknowledged until it has been read back.
 */
#include <inttypes.h>
#include <string.h>

#include "collector/store/artefacts/driver.h"
#include "collector/store/artefacts/s3.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/wire/secret.h"

#define UPLOAD_SUFFIX ".upload"

typedef struct {
    char final[ID_LENGTH + 4], partial[ID_LENGTH + 16], upload[ID_LENGTH + 24];
} Keys;

static Keys keys_of(const char *id)
{
    Keys keys;
    g_snprintf(keys.final, sizeof(keys.final), "%.2s/%s", id, id);
    g_snprintf(keys.partial, sizeof(keys.partial), "partial/%s", id);
    g_snprintf(keys.upload, sizeof(keys.upload), "partial/%s" UPLOAD_SUFFIX, id);
    return keys;
}

Error *bucket_driver_open(const char *location, const Options *options, void **ret_self)
{
    return s3_open(location, options, (S3 **)ret_self);
}

static bool is_missing(const Error *error)
{
    return error && error->code == ERROR_NOT_FOUND;
}

static Error *unless_missing(Error *error)
{
    g_autoptr(Error) owned = error;
    return is_missing(error) ? NULL : g_steal_pointer(&owned);
}

static Error *put(S3 *s3, const char *key, const void *data, size_t size)
{
    return s3_send(s3, &(S3Request){"PUT", key, .body = data, .size = size}, NULL);
}

static Error *erase(S3 *s3, const char *key)
{
    return unless_missing(s3_send(s3, &(S3Request){"DELETE", key}, NULL));
}

static void note_owner(void *owners, const char *name, uint64_t size, int64_t written_us)
{
    if (*name)
        json_array_append_new(owners, json_text(name));
}

static Error *find_owners(void *s3, json_t *owners)
{
    return s3_list(s3, "owner", note_owner, owners);
}

static Error *add_owner(void *s3, const char *deployment)
{
    g_autofree char *key = g_strconcat("owner/", deployment, NULL);
    return put(s3, key, NULL, 0);
}

typedef struct {
    ArtefactReader reader;
    S3 *s3;
    Keys keys;
    char *etag;
    S3Answer held;
    uint64_t held_offset;
} ObjectReader;

static Error *fetch_range(ObjectReader *self, uint64_t offset)
{
    uint64_t size = MIN(self->reader.size - offset, UPLOAD_PART_BYTES);
    s3_answer_clear(&self->held);
    g_auto(S3Answer) answer = {0};
    TRY(s3_send(self->s3,
                &(S3Request){"GET", self->keys.final, .range_start = offset, .range_size = size},
                &answer));
    if (answer.body->len != size || strcmp(answer.etag, self->etag) != 0)
        return error_new(ERROR_UNAVAILABLE, "the artefact changed while it was being read");
    self->held.body = g_steal_pointer(&answer.body);
    self->held_offset = offset;
    return NULL;
}

static Error *read_object(ArtefactReader *reader, uint64_t offset, void *data, size_t size)
{
    ObjectReader *self = (ObjectReader *)reader;
    g_assert(offset + size <= reader->size);
    for (uint64_t end = offset + size; offset < end;) {
        if (!self->held.body || offset - self->held_offset >= self->held.body->len)
            TRY(fetch_range(self, offset));
        size_t skipped = offset - self->held_offset;
        size_t count = MIN(end - offset, self->held.body->len - skipped);
        data = mempcpy(data, self->held.body->str + skipped, count);
        offset += count;
    }
    return NULL;
}

static void close_object(ArtefactReader *reader)
{
    ObjectReader *self = (ObjectReader *)reader;
    s3_answer_clear(&self->held);
    g_free(self->etag);
    g_free(self);
}

static Error *stream(void *s3, const char *id, ArtefactReader **ret)
{
    Keys keys = keys_of(id);
    g_auto(S3Answer) answer = {0};
    g_autoptr(Error) error = s3_send(s3, &(S3Request){"HEAD", keys.final}, &answer);
    if (error)
        return is_missing(error) ? artefact_is_gone(id) : g_steal_pointer(&error);
    ObjectReader *self = g_new(ObjectReader, 1);
    *self = (ObjectReader){
        {answer.size, read_object, close_object, true}, s3, keys, g_steal_pointer(&answer.etag)};
    *ret = &self->reader;
    return NULL;
}

static Error *find_upload(S3 *s3, const Keys *keys, char **ret_upload)
{
    g_auto(S3Answer) answer = {0};
    TRY(s3_send(s3, &(S3Request){"GET", keys->upload}, &answer));
    *ret_upload = g_strdup(answer.body->str);
    return NULL;
}

static Error *abort_upload(S3 *s3, const Keys *keys)
{
    g_autofree char *upload = NULL;
    TRY(unless_missing(find_upload(s3, keys, &upload)));
    if (!upload)
        return NULL;
    TRY(unless_missing(
        s3_send(s3, &(S3Request){"DELETE", keys->final, {"uploadId", upload}}, NULL)));
    return erase(s3, keys->upload);
}

static Error *begin_upload(S3 *s3, const Keys *keys, char **ret_upload)
{
    g_auto(S3Answer) answer = {0};
    TRY(s3_send(s3, &(S3Request){"POST", keys->final, {"uploads", ""}, .answers_xml = true},
                &answer));
    const char *upload = json_get_text_or(answer.xml, "UploadId", "");
    if (!*upload) /* to abort an upload without an id could delete the object itself */
        return error_new(ERROR_UNAVAILABLE, "the bucket began an upload and gave it no id");
    TRY(put(s3, keys->upload, upload, strlen(upload)));
    *ret_upload = g_strdup(upload);
    return NULL;
}

static Error *put_part(S3 *s3, const Keys *keys, const char *upload, uint64_t offset,
                       const void *data, size_t size)
{
    const char *number = LOG_NUMBER(offset / UPLOAD_PART_BYTES + 1);
    return s3_send(
        s3,
        &(S3Request){"PUT", keys->final, {"partNumber", number, "uploadId", upload}, data, size},
        NULL);
}

static Error *write_part(void *s3, const char *id, uint64_t offset, const void *data, size_t size)
{
    Keys keys = keys_of(id);
    if (offset == 0 && size < UPLOAD_PART_BYTES)
        return put(s3, keys.partial, data, size);
    g_autofree char *upload = NULL;
    g_autoptr(Error) error =
        find_upload(s3, &keys, &upload) ?: put_part(s3, &keys, upload, offset, data, size);
    if (!is_missing(error))
        return g_steal_pointer(&error);
    /* Past the first part the server has dropped the upload. The commit will then start it over. */
    g_clear_pointer(&upload, g_free);
    return begin_upload(s3, &keys, &upload) ?: put_part(s3, &keys, upload, offset, data, size);
}

/* The server may hold more parts, of a longer file that was once offered under this id. */
static Error *list_parts(S3 *s3, const Keys *keys, const char *upload, uint64_t count, GString *xml)
{
    for (uint64_t listed = 0; listed < count;) {
        g_auto(S3Answer) answer = {0};
        S3Request request = {"GET",
                             keys->final,
                             {"part-number-marker", LOG_NUMBER(listed), "uploadId", upload},
                             .answers_xml = true};
        TRY(s3_send(s3, &request, &answer));
        const json_t *parts = json_object_get(answer.xml, "Part");
        for (size_t i = 0; listed < count && i < MAX(json_array_size(parts), 1); i++) {
            const json_t *part = json_array_get(parts, i);
            if (g_ascii_strtoull(json_get_text_or(part, "PartNumber", ""), NULL, 10) != ++listed)
                return error_new(ERROR_BAD_DATA,
                                 "the bucket lacks a part, so the upload starts over");
            g_autofree char *line = g_markup_printf_escaped(
                "<Part><PartNumber>%" PRIu64 "</PartNumber><ETag>%s</ETag></Part>", listed,
                json_get_text_or(part, "ETag", ""));
            g_string_append(xml, line);
        }
    }
    return NULL;
}

static Error *complete_upload(S3 *s3, const Keys *keys, uint64_t size)
{
    g_autofree char *upload = NULL;
    g_autoptr(GString) xml = g_string_new("<CompleteMultipartUpload>");
    TRY(find_upload(s3, keys, &upload));
    TRY(list_parts(s3, keys, upload, (size + UPLOAD_PART_BYTES - 1) / UPLOAD_PART_BYTES, xml));
    g_string_append(xml, "</CompleteMultipartUpload>");
    S3Request request = {"POST",   keys->final, {"uploadId", upload},
                         xml->str, xml->len,    .answers_xml = true};
    return s3_send(s3, &request, NULL);
}

static Error *publish_whole(S3 *s3, const Keys *keys, uint64_t size, const char *sha256)
{
    if (size == 0)
        return put(s3, keys->final, NULL, 0);
    g_auto(S3Answer) answer = {0};
    TRY(s3_send(s3, &(S3Request){"GET", keys->partial}, &answer));
    g_autofree char *found =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, (void *)answer.body->str, answer.body->len);
    return strcmp(found, sha256) == 0 ? put(s3, keys->final, answer.body->str, answer.body->len)
                                      : artefact_differs();
}

static Error *verify(S3 *s3, const char *id, uint64_t size, const char *sha256)
{
    g_autoptr(ArtefactReader) reader = NULL;
    g_autofree char *found = NULL;
    TRY(stream(s3, id, &reader));
    if (reader->size == size)
        TRY(artefact_reader_sha256(reader, (Tick){0}, &found));
    return g_strcmp0(found, sha256) == 0 ? NULL : artefact_differs();
}

static Error *commit(void *s3, const char *id, uint64_t size, const char *sha256)
{
    Keys keys = keys_of(id);
    bool is_whole = size < UPLOAD_PART_BYTES;
    /* An earlier attempt may have published it, and died before the database's commit. */
    g_autoptr(Error) error = verify(s3, id, size, sha256);
    if (is_missing(error)) {
        g_clear_pointer(&error, error_free);
        TRY(unless_missing(is_whole ? publish_whole(s3, &keys, size, sha256)
                                    : complete_upload(s3, &keys, size)));
        error = verify(s3, id, size, sha256);
    }
    if (error)
        return is_missing(error) ? artefact_differs() : g_steal_pointer(&error);
    return is_whole ? erase(s3, keys.partial) : abort_upload(s3, &keys);
}

static Error *send_replacement(S3 *s3, const char *id, const Input *content, Tick tick)
{
    Keys keys = keys_of(id);
    g_autofree char *upload = NULL;
    g_autofree uint8_t *part = g_malloc(MIN(content->size, UPLOAD_PART_BYTES));
    TRY(abort_upload(s3, &keys) ?: begin_upload(s3, &keys, &upload));
    for (uint64_t offset = 0; offset < content->size; offset += UPLOAD_PART_BYTES) {
        size_t size = MIN(content->size - offset, UPLOAD_PART_BYTES);
        TRY(input_read(content, offset, part, size));
        TRY(put_part(s3, &keys, upload, offset, part, size) ?: tick_call(tick));
    }
    g_autoptr(ArtefactReader) present = NULL; /* what was erased meanwhile must not come back */
    return stream(s3, id, &present) ?: complete_upload(s3, &keys, content->size);
}

static Error *replace(void *s3, const char *id, const Input *content, Tick tick)
{
    Keys keys = keys_of(id);
    Error *error = send_replacement(s3, id, content, tick);
    log_failure("could not end a multipart upload", abort_upload(s3, &keys));
    return error;
}

static Error *remove_parts(void *s3, const char *id)
{
    Keys keys = keys_of(id);
    return abort_upload(s3, &keys) ?: erase(s3, keys.partial);
}

static Error *remove_object(void *s3, const char *id)
{
    Keys keys = keys_of(id);
    return erase(s3, keys.final);
}

typedef struct {
    int64_t before_us;
    json_t *sizes;
} Listing;

static void note_object(void *context, const char *name, uint64_t size, int64_t written_us)
{
    const Listing *listing = context;
    g_autofree char *id = g_strndup(name, ID_LENGTH);
    if (text_is_hex(id, ID_LENGTH) && written_us < listing->before_us &&
        (!name[ID_LENGTH] || strcmp(name + ID_LENGTH, UPLOAD_SUFFIX) == 0))
        json_object_set_new(listing->sizes, id, json_integer((json_int_t)size));
}

static Error *list(void *s3, const char *folder, int64_t before_us, json_t *sizes)
{
    return s3_list(s3, folder, note_object, &(Listing){before_us, sizes});
}

static void close_bucket(void *s3)
{
    s3_free(s3);
}

const ArtefactDriver bucket_driver = {
    find_owners, add_owner,    write_part,    commit, replace,      stream,
    NULL,        remove_parts, remove_object, list,   close_bucket,
};
