/*
 * The data access library's binary interface: where each method that we call is in its table, and
 * what it fills in. After dotnet/runtime's sospriv.idl, xclrdata.idl and dacprivate.h.
 */
#pragma once

#include <stdint.h>

enum { /* ISOSDacInterface */
       SOS_THREAD_STORE = 3,
       SOS_DOMAINS = 5,
       SOS_ASSEMBLIES = 9,
       SOS_ASSEMBLY_NAME = 11,
       SOS_MODULE_OBJECT = 12,
       SOS_MODULE = 13,
       SOS_VISIT_MODULE_MAP = 14,
       SOS_ASSEMBLY_MODULES = 15,
       SOS_THREAD = 17,
       SOS_STACK_LIMITS = 19,
       SOS_METHOD_AT = 21,
       SOS_METHOD_NAME = 22,
       SOS_METHOD_OF_FRAME = 23,
       SOS_TYPE_NAME = 36,
       SOS_TYPE = 37,
       SOS_TYPE_FIELDS = 39,
       SOS_FIELD = 42,
       SOS_GC = 46,
       SOS_SERVER_HEAPS = 47,
       SOS_SERVER_HEAP = 48,
       SOS_WORKSTATION_HEAP = 49,
       SOS_SEGMENT = 50,
       SOS_MODULE_STATICS = 57,
       SOS_MODULE_THREAD_STATICS = 58,
       SOS_HANDLES = 61,
       SOS_KNOWN_TYPES = 70,
       SOS_STACK_REFERENCES = 79,
};

/* Its successors, by their numbers. */
enum { SOS2_EXCEPTION = 3 };
enum { SOS6_COLLECTIBLE = 3 };
enum { SOS8_GENERATIONS = 4, SOS8_FINALIZER_QUEUE, SOS8_SERVER_GENERATIONS, SOS8_SERVER_QUEUE };
enum { SOS12_SHARED_CONTEXT = 3 };
enum { SOS14_STATICS = 3, SOS14_THREAD_STATICS };

enum { LIST_COUNT = 5, LIST_NEXT, LIST_ERRORS };
enum { PROCESS_FLUSH = 3, PROCESS_TASK = 7 };
enum { TASK_STACK_WALK = 11 };
enum { STACK_WALK_CONTEXT = 3, STACK_WALK_NEXT = 5, STACK_WALK_REQUEST = 9 };
enum { METADATA_TYPE = 12, METADATA_FIELD = 57 };

enum { SOS_GENERATION_COUNT = 5, SOS_QUEUE_BOUNDS = SOS_GENERATION_COUNT + 2 };

typedef struct {
    int32_t counts[5];
    uint64_t first_thread, finalizer_thread, gc_thread, unused;
} SosThreadStore;

typedef struct {
    uint32_t managed_id, tid, state, is_cooperative;
    uint64_t context_start, context_limit, unused[7], thrown_handle, next;
} SosThread;

typedef struct {
    uint64_t unused[5], assembly, more_unused[13], index;
} SosModule;

typedef struct {
    uint32_t is_free;
    uint64_t module, class, parent;
    uint16_t counts[4];
    uint32_t base_size, element_size, token, attributes;
    uint32_t is_shared, has_dynamic_statics, has_references;
} SosType;

typedef struct {
    uint64_t owner_handle;
    uint32_t is_collectible;
} SosCollectible;

typedef struct {
    uint16_t instance_count, static_count, thread_static_count;
    uint64_t first, unused;
} SosTypeFields;

typedef struct {
    uint32_t element_type, signature_type;
    uint64_t type, module;
    uint32_t type_token, token;
    uint64_t owner;
    uint32_t offset, is_of_thread, is_of_context, is_static;
    uint64_t next;
} SosField;

typedef struct {
    uint64_t unused[4], references, numbers;
} SosStatics;

typedef struct {
    uint64_t array, string, object, exception, free;
} SosKnownTypes;

typedef struct {
    uint32_t is_server, is_consistent, heap_count, oldest_generation;
} SosGc;

typedef struct {
    uint64_t first_segment, start, context_start, context_limit;
} SosGeneration;

typedef struct {
    uint64_t address, allocated, unused[7];
    SosGeneration generations[4];
    uint64_t ephemeral_segment, queue[7], lowest, highest, card_table;
} SosHeap;

enum { SEGMENT_FROZEN = 1 };

typedef struct {
    uint64_t address, allocated, committed, reserved, used, start, next, heap, mark, flags, unused;
} SosSegment;

enum { HANDLE_PINNED = 3, HANDLE_COUNTED = 5, HANDLE_DEPENDENT = 6, HANDLE_ASYNC_PINNED = 7 };

typedef struct {
    uint64_t domain, address, dependent;
    uint32_t type, is_strong, unused[3];
} SosHandle;

enum { REFERENCE_INTERIOR = 1, REFERENCE_PINNED = 2 };

typedef struct {
    int32_t place[3];
    uint64_t address, object;
    uint32_t flags, source_type;
    uint64_t source, stack_pointer;
} SosStackReference;

typedef struct {
    uint64_t message, inner, unused[4];
    int32_t result, code;
} SosException;
