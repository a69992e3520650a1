/* pprof's profile.proto. Its gzip wrapper is taken off before reading, and put on when writing. */
#pragma once

#include "lib/formats/formats.h"

#define MAX_PPROF_BYTES (1 * GIB) /* unpacked; it is read into memory */

bool pprof_sniff(const uint8_t *head, size_t size);

/** Every sample type becomes a metric. */
Error *pprof_read(const Input *input, Profile *profile);

/** Writes every metric, and threads as labels. */
Error *pprof_write(const Profile *profile, FILE *out);

/* The field numbers in use, by message. */
enum {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE = 2,
    PPROF_MAPPING = 3,
    PPROF_LOCATION = 4,
    PPROF_FUNCTION = 5,
    PPROF_STRING = 6,
    PPROF_TIME_NANOS = 9,
    PPROF_DURATION_NANOS = 10,
    PPROF_PERIOD_TYPE = 11,
    PPROF_PERIOD = 12,
    PPROF_DEFAULT_SAMPLE_TYPE = 14,
    PPROF_LAST_FIELD = 15,
};
enum { PPROF_ID = 1 }; /* of a mapping, location or function */
enum { PPROF_TYPE_NAME = 1, PPROF_TYPE_UNIT = 2 };
enum { PPROF_SAMPLE_LOCATION = 1, PPROF_SAMPLE_VALUE = 2, PPROF_SAMPLE_LABEL = 3 };
enum { PPROF_LABEL_KEY = 1, PPROF_LABEL_TEXT = 2, PPROF_LABEL_NUMBER = 3 };
enum { PPROF_MAPPING_FILE = 5 };
enum { PPROF_LOCATION_MAPPING = 2, PPROF_LOCATION_ADDRESS = 3, PPROF_LOCATION_LINE = 4 };
enum { PPROF_LINE_FUNCTION = 1 };
enum { PPROF_FUNCTION_NAME = 2, PPROF_FUNCTION_SYSTEM_NAME = 3 };

/* Protobuf's wire types. */
enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
