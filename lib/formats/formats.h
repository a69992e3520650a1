/* Every file format that fleetprof reads or writes. Input is recognised by content, not by name. */
#pragma once

#include <stdio.h>

#include "lib/base/input.h"
#include "lib/profile/profile.h"

/**
 * Reads a profile in any supported format, also inside gzip, zstd or zip. Unless the options say
 * raw, .NET names are tidied. The origin's format and quality are filled in. A file that is no
 * profile at all fails with ERROR_BAD_DATA and says what it seems to be.
 */
Error *formats_read(const Input *input, const ReadOptions *options, Profile **ret);

/* Looks into a dump: a core file, or a stored one (lib/dotnet/dump.h). */
typedef struct {
    Error *(*make_gcdump)(const Input *dump, Input **ret);
    /** Sets the answer "dump": {runtime, signal, modules[], threads[]}. */
    Error *(*describe)(const Input *dump, Origin *origin);
} DumpReader;

/**
 * From now on a dump reads as its heap, or with `details` as its description. That takes a
 * runtime's own code, so only the CLI has a reader. Call it before there are threads.
 */
void formats_read_dumps_with(const DumpReader *reader);

/** The .gcdump of a dump. Sets nothing for any other file, or without a reader. */
Error *formats_convert_dump(const Input *input, Input **ret);

/** Makes a .gcdump of a trace of a heap walk, or unpacks one as it is. */
Error *formats_write_gcdump(const Input *input, FILE *out);

typedef struct {
    const char *name; /* as --format takes it */
    const char *media_type;
    const char *extension; /* with its dot */
    bool threads;          /* it can keep threads apart */
    bool timeline;         /* it can show samples in time order, given every_sample */

    /** Writes every row, waiting or not, weighted by the profile's default metric. */
    Error *(*write)(const Profile *profile, FILE *out);
} ExportFormat;

/** Ends with an empty row. */
extern const ExportFormat export_formats[];
