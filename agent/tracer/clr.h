/*
 * The few parts of the runtime's profiling and metadata interfaces that the library uses. An object
 * points to a table of functions, and a method is its position there, as corprof.idl and cor.h
 * order them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agent/tracer/protocol.h"

typedef int32_t Result; /* negative for a failure */
typedef uintptr_t ModuleId, FunctionId;
typedef uint32_t Token;
typedef void (*ClrMethod)(void);

typedef struct {
    const ClrMethod *methods;
} ClrObject;

#define RESULT_FAILED ((Result)0x80004005)
#define RESULT_NO_INTERFACE ((Result)0x80004002)

/* Every argument is an integer or a pointer, and is passed as a whole word. */
Result clr_call(ClrObject *object, unsigned method, const uintptr_t arguments[10]);

#define CLR_WORDS_(a, b, c, d, e, f, g, h, i, j, ...)                                              \
    (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d), (uintptr_t)(e),                \
        (uintptr_t)(f), (uintptr_t)(g), (uintptr_t)(h), (uintptr_t)(i), (uintptr_t)(j)
#define CLR_CALL(object, method, ...)                                                              \
    clr_call(object, method,                                                                       \
             (const uintptr_t[]){CLR_WORDS_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)})

void clr_release(ClrObject **object);
#define AUTO_CLR __attribute__((cleanup(clr_release))) ClrObject *

/** The runtime's ICorProfilerInfo10. */
extern ClrObject *clr_info;

enum { OBJECT_QUERY = 0, OBJECT_RELEASE = 2 };

enum {
    INFO_FUNCTION = 15,
    INFO_METADATA = 21,
    INFO_IL_BODY = 22,
    INFO_ASSEMBLY = 26,
    INFO_SET_MAPPER = 59,
    INFO_SET_HOOKS = 61,
    INFO_LIST_MODULES = 66,
    INFO_RUNTIME = 67,
    INFO_MODULE = 70,
    INFO_REVERT = 74,
    INFO_SET_EVENTS = 82,
    INFO_APPLY_METADATA = 84,
    INFO_REJIT_WITH_INLINERS = 96,
};

enum {
    EVENTS_MODULES = 0x4,
    EVENTS_JIT = 0x20,
    EVENTS_EXCEPTIONS = 0x40,
    EVENTS_HOOKS = 0x1000,
    EVENTS_PRECOMPILED_SEARCHES = 0x20000,
    EVENTS_REJIT = 0x40000,

    EVENTS_AFTER_ATTACH = EVENTS_MODULES | EVENTS_REJIT,
    EVENTS_AT_START_UP = EVENTS_AFTER_ATTACH | EVENTS_PRECOMPILED_SEARCHES,
};
#define EVENTS_NO_PRECOMPILED_CODE 0x80000000u

enum { MODULE_PRECOMPILED = 0x2, MODULE_DYNAMIC = 0x4, MODULE_COLLECTIBLE = 0x8 };

/** Any MODULE_ flags; MODULE_DYNAMIC when the runtime does not say. */
uint32_t clr_module_flags(ModuleId module);

/* Text that is cut off, at a whole character, when it gets too long. */
typedef struct {
    char bytes[TRACER_MAX_NAME_BYTES]; /* ends with NUL */
    size_t length;
} Name;

enum { MAX_NAME_UNITS = 1024 };

void name_add(Name *name, const char *text);

/** Reads up to a NUL, or MAX_NAME_UNITS. */
void name_add_utf16(Name *name, const uint16_t *units);

int64_t clock_now_ms(void);

/** Starts a thread that nobody joins, and that takes none of the process's signals. */
bool thread_start(void *(*run)(void *unused));
