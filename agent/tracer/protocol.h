/*
 * What the agent and the tracer library say to each other. The library listens on a SOCK_SEQPACKET
 * socket in its process's temporary directory. A connection is one capture: the agent asks, and the
 * library answers each request once. Counts go through shared memory, so they outlive the process.
 *
 * When the connection closes or a request's time limit passes, the library ends the capture alone.
 */
#pragma once

#include <stdint.h>

/* A library stays loaded while agents are upgraded. Raise this at any change to this file. */
enum { TRACER_VERSION = 1 };

#define TRACER_LIBRARY "libfleetprof-tracer.so"
#define TRACER_THREAD "fleetprof-count"

/** Takes the pid as the process knows it, and the link /proc/PID/ns/pid. */
#define TRACER_SOCKET_FORMAT "fleetprof-tracer-%d-%s"

typedef struct {
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
} Guid;

static const Guid tracer_class_id = {
    0x6f1d52c7, 0x83ab, 0x4e09, {0xb5, 0x4c, 0x17, 0xe2, 0x9a, 0x60, 0xd8, 0x3f}};

enum {
    TRACER_MESSAGE_BYTES = 64 * 1024,
    TRACER_MAX_OFFSETS = 16000, /* of one method */
    TRACER_MAX_NAME_BYTES = 4096,
    TRACER_MAX_MODULES = 65536,
    TRACER_MAX_COUNTERS = 1 << 21,
    TRACER_LATE_COUNTER = 1, /* of modules that ran on before the agent was done with them */
    TRACER_FIRST_COUNTER = 8,
    TRACER_MAX_NODES = 1 << 20,
    TRACER_MAX_DEPTH = 10000,
};

typedef enum {
    /* With TRACER_TREE and the like as flags, and the shared memory as a descriptor. */
    TRACER_START = 1,
    /*
     * Waits briefly for a module that has not been told yet. Answers with its number, from 1, or 0,
     * and "NAME\0PATH\0". The agent is then done with all earlier ones.
     */
    TRACER_NEXT_MODULE,
    /* Lists methods from `token` on: a TracerMethod each. Answers with the next token, or 0. */
    TRACER_LIST,
    /*
     * Counts a method at the uint32_t IL offsets that follow, from `counter` on. In a tree
     * `counter` is the method's id. A refusal means that the method is skipped.
     */
    TRACER_CHOOSE,
    TRACER_APPLY, /* puts the methods chosen since the last time to work */
    /*
     * Restores the code. Answers with the first counter, as uint32_t, of each method that the
     * runtime would not recompile.
     */
    TRACER_STOP,
} TracerVerb;

enum {
    TRACER_TREE = 1,        /* hooks in place of rewritten IL; only in a starting process */
    TRACER_SAMPLED = 2,     /* the tree's times come from a timer */
    TRACER_INLINING = 4,    /* the JIT may inline the tree's methods */
    TRACER_CORE = 8,        /* the tree may have methods of the core library */
    TRACER_HOLD_LOADS = 16, /* a module that loads waits until the agent is done with it */
};

typedef struct {
    uint32_t version, verb;
    uint32_t limit_ms; /* the capture ends this long from now; 0 for never */
    uint32_t flags, module, token, counter;
} TracerRequest;

typedef enum { TRACER_OK, TRACER_REFUSED /* a reason follows */ } TracerStatus;

enum { TRACER_MODULE_COLLECTIBLE = 1 };

typedef struct {
    uint32_t status, value, flags;
    uint8_t mvid[16]; /* in a list: of the loaded module */
} TracerReply;

/* Its name follows, as "Namespace.Type+Nested.Method(IL types)" without a NUL. */
typedef struct {
    uint32_t token, name_bytes;
} TracerMethod;

/*
 * One path of calls on one thread. A parent comes before its children. Unused nodes and the root of
 * each thread have method 0.
 */
typedef struct {
    uint32_t method, parent;
    uint64_t calls;
    uint64_t ticks; /* of the time stamp counter, without the children's */

    /* The library's own. */
    uint64_t caller_sp;
    uint32_t first_child, sibling, depth, unwinding;
} TracerNode;

typedef struct {
    /* In a tree, a method's counter has the calls for which there was no node. */
    uint64_t counters[TRACER_MAX_COUNTERS];
    uint64_t node_count; /* may be past the limit */
    _Alignas(64) TracerNode nodes[TRACER_MAX_NODES];
} TracerMemory;
