/*
 * Sends an artefact in numbered parts, for agents and for imports alike. Calling it again with the
 * same id resumes where the collector's copy ends, and is harmless once that is whole.
 */
#pragma once

#include "lib/wire/http.h"

/** `details` goes into the request that opens the upload. Returns once the file is durable. */
Error *upload_file(HttpClient *client, const char *id, int fd, const json_t *details);
