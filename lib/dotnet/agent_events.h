/*
 * What the agent knows beside the runtime's stream. It goes into the nettrace as ordinary
 * self-describing events, so that a download reads the same as the stored capture. Readers match
 * the events by name. Timestamps are on the trace's own clock.
 */
#pragma once

#define AGENT_PROVIDER "FleetProf-Agent"

/** The traces of a process tree lie under this name in a tar archive that holds nothing else. */
#define BUNDLE_DIRECTORY "fleetprof-processes/"

/**
 * Once, when sampling has begun. One string field, Json: {"kind", "labels", "settings",
 * "providers", "warnings"}, where the providers are the names given with --provider. A heap
 * snapshot adds "pause_ms", and the "trigger" that fired it.
 */
#define AGENT_EVENT_START "CaptureStart"

/**
 * A thread's CPU time since it began, from /proc. Fields: UInt64 ThreadId (as the trace numbers
 * threads), UInt64 CpuNs, String Name (empty when unchanged). Written for every thread, native ones
 * too, at the start, and then at each poll for those that are new or whose time changed.
 */
#define AGENT_EVENT_THREAD_CPU "ThreadCpu"

/**
 * Ends each poll, with the same timestamp as its ThreadCpu events: a thread that the poll does not
 * mention used no CPU since the previous one, or has exited. Field: UInt64 CpuNs, the whole
 * process's CPU time, exited threads included. The last poll comes just before sampling stops.
 */
#define AGENT_EVENT_PROCESS_CPU "ProcessCpu"

/**
 * The process as /proc shows it, at each --interval and at both ends of the capture. Every field is
 * a UInt64, and UINT64_MAX when it could not be read. The first four are levels, and the others
 * totals since the process began. ReadBytes and WrittenBytes count storage only.
 */
#define AGENT_EVENT_PROC_COUNTERS "ProcCounters"
#define AGENT_PROC_COUNTER_FIELDS                                                                  \
    "ResidentBytes", "SwappedBytes", "Threads", "OpenFiles", "UserCpuNs", "SystemCpuNs",           \
        "MinorFaults", "MajorFaults", "ReadBytes", "WrittenBytes"
enum { AGENT_PROC_COUNTER_COUNT = 10 };

/**
 * A line that a launched command wrote with Debug.Write or Trace.Write, or to stderr. Field: String
 * Text. Its thread is not known.
 */
#define AGENT_EVENT_DEBUG_OUTPUT "DebugOutput"

/**
 * What fired the capture, at the moment when it did. One string field, Json: the object given to
 * flight_mark.
 */
#define AGENT_EVENT_TRIGGER "Trigger"

/** What every view should warn of, when it was not known at the start. Field: String Text. */
#define AGENT_EVENT_WARNING "Warning"

/**
 * After CaptureEnd, any number of times: a piece of the compressed source lines of the code that
 * the stacks run through. See line_tables.h.
 */
#define AGENT_EVENT_LINE_TABLES "LineTables"

/**
 * Ends the recording. One string field, Json: {"complete": bool, "reason": text for people or
 * null}. A trace that has CaptureStart but lacks this event is incomplete.
 */
#define AGENT_EVENT_END "CaptureEnd"

/**
 * Early in the trace, any number of times: a compressed piece of a rundown taken as the capture
 * began. Only the writer reads it, to splice it in when the runtime's own rundown is missing.
 */
#define AGENT_EVENT_SPARE_RUNDOWN "SpareRundown"
