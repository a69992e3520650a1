/*
 * Sends an artefact in numbered parts, for agents and for imports alike. Calling it again with the
 * same id resumes where the collector's copy ends, and is harmless once that is whole.
 */
#pragma once

#include "lib/base/input.h"
#include "lib/wire/http.h"

/** `details` goes into the request that opens the upload. Returns once the file is durable. */
Error *upload_file(HttpClient *client, const char *id, int fd, const json_t *details);

/** The middle step alone: the parts that `upload`, the answer to opening `path`, asks for. */
Error *upload_parts(HttpClient *client, const char *path, const Input *file, const json_t *upload);

/**
 * Sends a continuous profile in one request: `details` as a line of JSON, then the packed profile.
 * Returns once it is durable, and is harmless to repeat. After ERROR_NOT_FOUND, send the file.
 */
Error *upload_profile(HttpClient *client, const char *id, GBytes *packed, const json_t *details);
