#include "collector/store/consistency.h"

#include <inttypes.h>
#include <string.h>

#include "collector/store/access.h"
#include "collector/store/erasure.h"
#include "lib/base/clock.h"
#include "lib/wire/secret.h"

/* A younger partial file may be a replacement that is being written. */
#define DRAFT_AGE_US G_TIME_SPAN_HOUR

typedef struct {
    Store *store;
    Inspection wanted;
    json_t *counts, *problems;
    json_t *sizes; /* of the files in `shard` */
    unsigned shard;
} Inspector;

Error *store_find_orphans(Store *store, const json_t *files, json_t **ret)
{
    /* An upload's row precedes its file, and becomes the capture's in one transaction. */
    static const char sql[] =
        "SELECT file.id\n"
        "  FROM json_object_keys($1) AS file (id)\n"
        " WHERE NOT EXISTS (SELECT FROM upload WHERE upload.id = file.id)\n"
        "   AND NOT EXISTS (SELECT FROM doomed_artefact WHERE doomed_artefact.id = file.id)\n"
        "   AND NOT EXISTS (SELECT FROM capture WHERE capture.id = file.id AND has_artefact)\n"
        "   AND file.id NOT IN (\n" /* as artefact_spare_id gives them */
        "       SELECT left(encode(sha256(id::bytea), 'hex'), length(id))\n"
        "         FROM capture WHERE state = 'ingesting')";
    if (json_object_size(files) == 0) {
        *ret = json_array();
        return NULL;
    }
    g_autofree char *text = json_to_text(files);
    return db_rows(store->db, sql, DB_ARGS(text), ret);
}

static Error *note(Inspector *self, const char *id, const char *problem, const char *detail,
                   bool repaired)
{
    json_t *row = json_pack("{ss ss ss sb}", "id", id, "problem", problem, "detail", detail,
                            "repaired", repaired);
    json_array_append_new(self->problems, row);
    return repaired
               ? store_audit(self->store, &(AuditEntry){"check", NULL, "check.repair", id, row})
               : NULL;
}

/* Retention may have erased it since its row was read. */
static Error *note_missing(Inspector *self, const char *id)
{
    static const char still[] = "SELECT FROM capture WHERE id = $1 AND has_artefact";
    static const char mark[] =
        "UPDATE capture\n"
        "   SET has_artefact = false, artefact_why = 'lost', artefact_expires_at = $2,\n"
        "       budgets = '[]'\n"
        " WHERE id = $1 AND has_artefact\n"
        "RETURNING id";
    g_autofree char *now = clock_now_text();
    g_autoptr(json_t) row = NULL;
    TRY(self->wanted.repair ? db_row(self->store->db, mark, DB_ARGS(id, now), &row)
                            : db_row(self->store->db, still, DB_ARGS(id), &row));
    return row ? note(self, id, "missing", "the capture's file is not in the store",
                      self->wanted.repair)
               : NULL;
}

static Error *inspect_file(Inspector *self, const json_t *capture)
{
    const char *id = json_get_text(capture, "id");
    uint64_t bytes = json_get_integer(capture, "bytes");
    g_autoptr(ArtefactReader) reader = NULL;
    g_autofree char *sha256 = NULL;
    g_autoptr(Error) error = artefacts_stream(self->store->artefacts, id, &reader);
    if (!error && reader->size == bytes && self->wanted.hashes)
        error = artefact_reader_sha256(reader, (Tick){0}, &sha256);
    if (error)
        return error->code == ERROR_NOT_FOUND ? note_missing(self, id) : g_steal_pointer(&error);

    g_autofree char *sizes =
        g_strdup_printf("it has %" PRIu64 " bytes, not %" PRIu64, reader->size, bytes);
    if (reader->size != bytes)
        return note(self, id, "damaged", sizes, false);
    if (sha256 && strcmp(sha256, json_get_text(capture, "sha256")) != 0)
        return note(self, id, "damaged", "it does not match its SHA-256", false);
    return NULL;
}

/* One listing tells the sizes of a whole shard, and the captures come in the order of their ids. */
static Error *inspect_capture(Inspector *self, const json_t *capture)
{
    const char *id = json_get_text(capture, "id");
    json_t *bytes = json_object_get(capture, "bytes");
    g_autoptr(json_t) counts = json_pack("{si sO}", "artefacts", 1, "bytes", bytes);
    counts_add(self->counts, counts);
    if (self->wanted.hashes)
        return inspect_file(self, capture);
    unsigned shard = 16 * g_ascii_xdigit_value(id[0]) + g_ascii_xdigit_value(id[1]);
    if (!self->sizes || shard != self->shard) {
        g_clear_pointer(&self->sizes, json_decref);
        self->shard = shard;
        TRY(artefacts_list(self->store->artefacts, shard, INT64_MAX, &self->sizes));
    }
    return json_equal(json_object_get(self->sizes, id), bytes) ? NULL : inspect_file(self, capture);
}

static Error *inspect_captures(Inspector *self)
{
    /* Ingest may be replacing a file, and reports a missing one itself. */
    static const char sql[] = "SELECT id, bytes, sha256\n"
                              "  FROM capture\n"
                              " WHERE id > $1 AND has_artefact AND state <> 'ingesting'\n"
                              " ORDER BY id\n"
                              " LIMIT 1000";
    for (char last[ID_LENGTH + 1] = "";;) {
        g_autoptr(json_t) captures = NULL;
        TRY(db_rows(self->store->db, sql, DB_ARGS(last), &captures));
        if (json_array_size(captures) == 0)
            return NULL;
        for (size_t i = 0; i < json_array_size(captures); i++) {
            TRY(inspect_capture(self, json_array_get(captures, i)));
            g_strlcpy(last, json_get_text(json_array_get(captures, i), "id"), sizeof(last));
        }
    }
}

static Error *inspect_orphans(Inspector *self, unsigned shard)
{
    int64_t before_us = shard == PARTIAL_SHARD ? clock_now_us() - DRAFT_AGE_US : INT64_MAX;
    g_autoptr(json_t) files = NULL, orphans = NULL;
    TRY(artefacts_list(self->store->artefacts, shard, before_us, &files));
    TRY(store_find_orphans(self->store, files, &orphans));
    for (size_t i = 0; i < json_array_size(orphans); i++) {
        const char *id = json_get_text(json_array_get(orphans, i), "id");
        g_autoptr(ArtefactReader) reader = NULL;
        g_autoptr(Error) gone = artefacts_stream(self->store->artefacts, id, &reader);
        if (gone && gone->code == ERROR_NOT_FOUND && shard != PARTIAL_SHARD)
            continue; /* retention has erased it since it was listed */
        if (self->wanted.repair)
            TRY(artefacts_remove(self->store->artefacts, id));
        TRY(note(self, id, "orphan", "no capture or upload refers to the file",
                 self->wanted.repair));
    }
    return NULL;
}

Error *store_inspect(Store *store, Inspection inspection, json_t **ret)
{
    g_autoptr(json_t) report = json_pack("{si si s[]}", "artefacts", 0, "bytes", 0, "problems");
    Inspector self = {store, inspection, report, json_object_get(report, "problems")};
    for (unsigned shard = 0; shard < ARTEFACT_SHARDS; shard++)
        TRY(inspect_orphans(&self, shard));
    Error *error = inspect_captures(&self);
    json_decref(self.sizes);
    TRY(error);
    *ret = g_steal_pointer(&report);
    return NULL;
}
