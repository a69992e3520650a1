/*
 * The line tables (symbols/line_table.h) that the agent adds to a finished trace, so that the file
 * reads the same on any machine. Together they are one JSON object, by the "key" of each unit
 * (profile/sites.h). A unit whose files could not be used has {"problem": TEXT} for a table.
 */
#pragma once

#include "lib/base/input.h"
#include "lib/base/units.h"
#include "lib/dotnet/writer.h"

/** In place of a key: why some or all tables are missing. */
#define LINE_TABLES_PROBLEM "problem"

/** Of the JSON. */
#define MAX_LINE_TABLE_BYTES (32 * MIB)

/**
 * The units that the trace's stacks run through, each with "wanted": its tokens, or for a native
 * file its offsets. Memory follows the trace's code, and not its stacks.
 */
Error *line_tables_list_wanted(const Input *trace, json_t **ret_units);

/** Adds them to a closed trace of any version. After a failure the trace is as it was. */
Error *line_tables_append(TraceSink trace, const json_t *tables);

/** Takes the payloads of all AGENT_EVENT_LINE_TABLES, joined. */
Error *line_tables_unpack(const GByteArray *packed, json_t **ret);
