/*
 * Signed requests to one S3 bucket, through libcurl. Safe in any thread. What may pass is tried a
 * few times. A missing key or upload is ERROR_NOT_FOUND, parts that do not fit together are
 * ERROR_BAD_DATA, and every other failure is ERROR_UNAVAILABLE: the data may well be there.
 */
#pragma once

#include "lib/base/options.h"

typedef struct S3 S3;

Error *s3_open(const char *location, const Options *options, S3 **ret);
void s3_free(S3 *s3);

typedef struct {
    const char *method;
    const char *key; /* below the prefix; NULL for the bucket itself */
    /* Names and values in turn, sorted by name, as signing needs. A NULL value is left out. */
    const char *query[8];
    const void *body;
    size_t size;
    uint64_t range_start, range_size; /* of a GET; a size of 0 asks for all */
    bool answers_xml;
} S3Request;

typedef struct {
    GString *body;
    json_t *xml;   /* if asked for; see s3_xml_parse */
    uint64_t size; /* of the whole object, also after HEAD or a range */
    char *etag;
} S3Answer;

void s3_answer_clear(S3Answer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(S3Answer, s3_answer_clear)

/** `ret` may be NULL. */
Error *s3_send(S3 *s3, const S3Request *request, S3Answer *ret);

/** Shows `visit` each object in a folder, by its name within that. */
typedef void (*S3Visit)(void *context, const char *name, uint64_t size, int64_t written_us);
Error *s3_list(S3 *s3, const char *folder, S3Visit visit, void *context);
