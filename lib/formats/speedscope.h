/* speedscope's own JSON, of any version: https://www.speedscope.app/file-format-schema.json */
#pragma once

#include "lib/formats/formats.h"

bool speedscope_sniff(const char *text);

/** Each profile in the file, evented or sampled, becomes a thread. Only events have times. */
Error *speedscope_read(const Input *input, Profile *profile);

/** One sampled profile for each thread, in time order where the rows have times. */
Error *speedscope_write(const Profile *profile, FILE *out);
