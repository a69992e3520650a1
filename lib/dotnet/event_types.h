/*
 * What is known of an event type: its name, its fields and what it means to the views. The
 * runtime's own events carry neither name nor fields, so those come from a table.
 */
#pragma once

#include "lib/dotnet/events.h"

typedef enum {
    MEANS_NOTHING,
    MEANS_BOOKKEEPING, /* samples, names for code, and the agent's notes */

    MEANS_GC_START,
    MEANS_GC_END,
    MEANS_GC_HEAP_SIZES,
    MEANS_GC_HEAP_HISTORY,
    MEANS_SUSPEND_BEGIN,
    MEANS_SUSPEND_END,
    MEANS_RESTART_BEGIN,
    MEANS_RESTART_END,

    MEANS_JIT_START,
    MEANS_METHOD_LOAD,

    MEANS_ALLOCATION_TICK,
    MEANS_ALLOCATION_SAMPLE,
    MEANS_ALLOCATION,
    MEANS_TYPE_NAMES,
    MEANS_EXCEPTION,
    MEANS_LOCK_START,
    MEANS_LOCK_STOP,
    MEANS_HANDLE_WAIT_START,
    MEANS_HANDLE_WAIT_STOP,

    MEANS_TASK_SCHEDULED,
    MEANS_TASK_STARTED,
    MEANS_TASK_COMPLETED,
    MEANS_AWAIT_BEGIN,
    MEANS_AWAIT_END,
    MEANS_YIELD_BEGIN, /* also written for other continuations, which get no MEANS_YIELD_END */
    MEANS_YIELD_END,
    MEANS_CONTINUATION_END,
    MEANS_REQUEST_START,
    MEANS_REQUEST_STOP,
    MEANS_LOG,
    MEANS_DEBUG_OUTPUT,

    MEANS_EVENT_COUNTER,
    MEANS_METER,
    MEANS_PROC_COUNTERS,
    MEANING_COUNT,
} Meaning;

/** A set of meanings. */
typedef uint64_t Meanings;
#define MEANING(meaning) (UINT64_C(1) << (meaning))
#define MEANINGS_FROM(first, last) (2 * MEANING(last) - MEANING(first))
#define ALL_MEANINGS UINT64_MAX

Meaning event_meaning(EventType *type);

/** As PerfView has it for the runtime's events, such as GC/Start. "" when it has only its id. */
const char *event_name(EventType *type);

/** The payload as a JSON object; see schema_decode. */
json_t *event_fields(const EventStream *stream, const Event *event);
json_t *event_type_decode(EventType *type, Cursor payload, uint32_t pointer_size);

/** Whether there is an activity, and not one of all zeros. */
bool activity_is_set(const uint8_t *activity);
