/* What the hooks share with the rest of the call tree: each thread's place in it. */
#pragma once

#include <stdatomic.h>

#include "agent/tracer/clr.h"

enum { THREAD_BITS = 13, MAX_THREADS = 1 << THREAD_BITS, MAX_PROBES = 256 };
enum { RECENT_BITS = 9, NODES_AT_ONCE = 32 };
enum { PARENT_MIXER = 40503, RECENT_MIXER = 0x61c88647 };
#define THREAD_MIXER UINT64_C(0x9e3779b97f4a7c15)

/* Where one thread is in its part of the tree. A later thread on the same stack carries on. */
typedef struct {
    _Alignas(64) _Atomic uintptr_t owner; /* its thread pointer; 0 when free */
    TracerNode *_Atomic top;              /* NULL when there was no node for its root */
    uint64_t charged_at;
    uint64_t cut_sp; /* calls below this place on the stack have no node */
    uint32_t next_node, end_node;
    bool unwinds_stranger; /* the frame that an exception is leaving has no hooks */
    uint32_t recent[1 << RECENT_BITS];
} Walker;

typedef struct {
    TracerMemory *shared;
    TracerNode *nodes;             /* those of `shared` */
    Walker *walkers;               /* MAX_THREADS of them, found by hashing */
    _Atomic bool running, untimed; /* the second is both `running` and `sampled` */
    bool sampled;
    _Atomic uint32_t walker_count;
    Walker *_Atomic walkers_in_use[MAX_THREADS];
} Walk;

extern __attribute__((visibility("hidden"))) Walk walk;

/** Has the JIT call the hooks. Fails on processors for which there are none. */
Result hooks_install(void);

/*
 * Hooks run between a call and its callee with the arguments still in their registers, on threads
 * that the garbage collector waits for. So they call nothing, not even for thread-local storage,
 * and the whole library is built without vector registers.
 */
#define IN_HOOK static inline __attribute__((always_inline))
#define RELAXED(variable) atomic_load_explicit(&(variable), memory_order_relaxed)

IN_HOOK uint64_t read_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

IN_HOOK TracerNode *take_node(Walker *walker)
{
    if (walker->next_node == walker->end_node) {
        if (__atomic_load_n(&walk.shared->node_count, __ATOMIC_RELAXED) >= TRACER_MAX_NODES)
            return NULL;
        uint64_t first =
            __atomic_fetch_add(&walk.shared->node_count, NODES_AT_ONCE, __ATOMIC_RELAXED);
        if (first >= TRACER_MAX_NODES)
            return NULL;
        walker->next_node = first;
        walker->end_node = first + NODES_AT_ONCE;
    }
    return &walk.nodes[walker->next_node++];
}

IN_HOOK void begin_walking(Walker *walker)
{
    TracerNode *root = take_node(walker);
    if (root)
        root->caller_sp = UINT64_MAX;
    walker->charged_at = read_ticks();
    walker->top = root;
    walk.walkers_in_use[walk.walker_count++] = walker;
}

/* NULL when the thread has no place in the tree. */
IN_HOOK Walker *find_walker(bool creates)
{
    uintptr_t self = (uintptr_t)__builtin_thread_pointer();
    uint32_t home = self * THREAD_MIXER >> (64 - THREAD_BITS);
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        Walker *walker = &walk.walkers[(home + probe) % MAX_THREADS];
        uintptr_t owner = RELAXED(walker->owner);
        if (__builtin_expect(owner != self, 0)) {
            if (!owner && !creates)
                return NULL;
            if (owner || !atomic_compare_exchange_strong(&walker->owner, &owner, self))
                continue;
            begin_walking(walker);
        }
        return RELAXED(walker->top) ? walker : NULL;
    }
    return NULL;
}

/* The counters of two processors can differ a little. */
IN_HOOK void charge(Walker *walker, TracerNode *node, uint64_t now)
{
    if (now > walker->charged_at)
        node->ticks += now - walker->charged_at;
    walker->charged_at = now;
}

IN_HOOK void move_to(Walker *walker, TracerNode *node)
{
    if (!walk.sampled)
        charge(walker, RELAXED(walker->top), read_ticks());
    atomic_store_explicit(&walker->top, node, memory_order_relaxed);
}
