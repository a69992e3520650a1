/*
 * Turns the stacks of events into stacks of a profile. Each distinct stack is named once, and again
 * only when one of its addresses may have changed hands.
 */
#pragma once

#include "lib/dotnet/code_map.h"

/** The runtime keeps this many of a stack's innermost frames, and does not say when it drops any.
 */
#define RUNTIME_STACK_LIMIT 100

/** Unless raw, the stack of a sample that has none. */
#define NO_STACK_MARKER "[no stack]"

/* What the innermost frames say about whether the thread was running. */
typedef enum {
    LEAF_USER,
    LEAF_FRAMEWORK,
    LEAF_BLOCKING, /* a method of the framework that is known to wait */
    LEAF_BUSY,     /* the GC poll, or a native call of the framework that only computes */
} LeafKind;

typedef struct {
    uint32_t identity; /* the same for the same addresses; not 0 */
    StackId stack;
    uint64_t methods; /* the same for the same frames, whatever their sites */
    LeafKind leaf;
    bool cut;

    /* Private. */
    uint64_t pid;
    Period valid;
} NamedStack;

typedef struct StackNamer StackNamer;

/**
 * Borrows all three. `from_runtime` says that the stacks are subject to RUNTIME_STACK_LIMIT, and
 * `all_listed` that the runtime also listed its methods at the end.
 */
StackNamer *stack_namer_new(const EventStream *stream, CodeMap *code, Profile *profile,
                            bool from_runtime, bool all_listed);
void stack_namer_free(StackNamer *namer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackNamer, stack_namer_free)

/** Uses the memo of the event's stack. The result is valid until the next call. */
Error *stack_namer_find(StackNamer *namer, const Event *event, const NamedStack **ret);
