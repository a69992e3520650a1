/* What happened from when to when, put together from the events that begin and end it. */
#pragma once

#include "lib/dotnet/event_pass.h"

#define MAX_OPEN_INTERVALS 1000000

/** Stands for what the application wrote, where the reader may not see that. */
#define HIDDEN_TEXT "(hidden)"

typedef enum {
    INTERVAL_GC, /* a pause; it has no thread */
    INTERVAL_JIT,
    INTERVAL_LOCK,
    INTERVAL_TASK_WAIT, /* a thread is blocked in Task.Wait or Result */
    INTERVAL_HANDLE_WAIT,
    INTERVAL_REQUEST,
    INTERVAL_EXCEPTION, /* this and the rest take no time */
    INTERVAL_LOG,
    INTERVAL_DEBUG_OUTPUT,
    INTERVAL_KIND_COUNT,
} IntervalKind;

#define INTERVALS_OF(kind) (1U << (kind))
#define ALL_INTERVALS (INTERVALS_OF(INTERVAL_KIND_COUNT) - 1)

extern const char *const interval_kind_names[INTERVAL_KIND_COUNT];

/* Valid during the handler's call. */
typedef struct {
    IntervalKind kind;
    uint64_t pid, tid;
    int64_t start_ns, end_ns;
    StackId stack;      /* without the runtime's own innermost frames, unless raw */
    const char *name;   /* the method, exception type, request, logger or collection */
    const char *detail; /* a message, or a method's tier; or NULL */
    bool unfinished;    /* it went on when the capture ended */

    /* Of a compilation. */
    bool untimed, in_background;
    uint32_t il_bytes, native_bytes;
} Interval;

typedef Error *IntervalHandler(const Interval *interval, void *context);

/** Calls `handler` as each interval of the `kinds` ends, if it began inside the window. */
Error *intervals_read(const Survey *survey, unsigned kinds, bool with_stacks,
                      IntervalHandler *handler, void *context);

/** What the task events share: the task that they are about. */
typedef struct {
    uint32_t id;
    bool blocks; /* for MEANS_AWAIT_BEGIN: the thread waits, and does not go on to other work */
} TaskEvent;

TaskEvent task_event_read(const Event *event);
