/* What the reader and the writer of .gcdump files share, after TraceEvent's FastSerialization. */
#pragma once

#define GCDUMP_SIGNATURE "!FastSerialization.1"

#define CLASS_DUMP "GCHeapDump"
#define CLASS_GRAPH "Graphs.MemoryGraph"
#define CLASS_SCRIPT_HEAP "JSHeapInfo"
#define CLASS_DOTNET_HEAP "DotNetHeapInfo"
#define CLASS_SEGMENT "GCHeapDumpSegment"

/** Starts our line of the collection log. */
#define GCDUMP_NOTE_PREFIX "fleetprof-origin: "

enum {
    GCDUMP_NULL = 1,
    GCDUMP_REFERENCE = 2,
    GCDUMP_BEGIN = 4,
    GCDUMP_END = 6,
    GCDUMP_BYTE = 8,
    GCDUMP_STRING = 13,
};

enum { GCDUMP_VERSION = 10, GCDUMP_TAGGED_VERSION = 8, GCDUMP_GENERATIONS = 5 };

/* .NET's DateTime counts tenths of a microsecond from the year 1. */
#define TICKS_PER_US 10
#define UNIX_EPOCH_TICKS INT64_C(621355968000000000)
