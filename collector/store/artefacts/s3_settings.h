/* Where a bucket is and how to sign for it: from the config, else the standard variables. */
#pragma once

#include "lib/base/options.h"

typedef struct {
    char *name;       /* s3://BUCKET, for messages */
    char *bucket_url; /* without a trailing slash */
    char *prefix;     /* of every key: empty, or ending with a slash */
    char *region, *key_id, *secret;
    char *session_token, *ca_file; /* or NULL */
    bool on_loopback;
} S3Settings;

/** Every error is misuse. Clear *ret after a failure too. */
Error *s3_settings_read(const char *location, const Options *options, S3Settings *ret);
void s3_settings_clear(S3Settings *settings);
