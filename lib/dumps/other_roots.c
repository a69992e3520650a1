/* The roots of a dump that are neither handles nor static fields. */
#include <inttypes.h>

#include "lib/dumps/survey.h"

enum { BATCH = 256 };

#if defined(__x86_64__)
enum { STACK_POINTER = 19 }; /* among the kernel's registers */
#elif defined(__aarch64__)
enum { STACK_POINTER = 31 };
#endif

static void add_local(HeapSurvey *survey, const SosStackReference *reference)
{
    NodeId node = reference->flags & REFERENCE_INTERIOR
                      ? heap_survey_find_around(survey, reference->object)
                      : address_index_find(&survey->index, reference->object);
    if (node != NO_NODE)
        root_tree_add(survey->roots, survey->graph->addresses[node], ROOT_STACK,
                      reference->flags & REFERENCE_PINNED ? ROOT_PINNING : 0);
}

/* Whether every frame could be read. */
static bool add_stack(HeapSurvey *survey, uint32_t tid)
{
    g_autoptr(Com) list = NULL;
    if (!COM_WORKS(survey->dac->sos, SOS_STACK_REFERENCES, tid, AT(list)))
        return false;
    SosStackReference references[BATCH];
    for (uint32_t count = BATCH; count == BATCH;) {
        if (!COM_WORKS(list, LIST_NEXT, BATCH, AT(references), AT(count)))
            return false;
        for (uint32_t i = 0; i < MIN(count, BATCH); i++)
            add_local(survey, &references[i]);
    }
    g_autoptr(Com) errors = NULL;
    uint32_t error_count = 0;
    if (COM_WORKS(list, LIST_ERRORS, AT(errors)))
        COM_CALL(errors, LIST_COUNT, AT(error_count));
    return error_count == 0;
}

static void add_possible_local(HeapSurvey *survey, uint64_t word)
{
    add_local(survey, &(SosStackReference){.object = word, .flags = REFERENCE_INTERIOR});
}

/*
 * The runtime knows a method's references only at the places where a collection can stop it. A dump
 * stops a running thread anywhere, and there the library reports none, and no error. So every word
 * of such a thread that points into an object counts. Says whether all could be read.
 */
static bool add_running(HeapSurvey *survey, const DacThread *thread)
{
    const Core *core = survey->dac->core;
    const CoreThread *state = core_find_thread(core, thread->about.tid);
    uint64_t ends[2] = {0}, unused = 0;
    if (!state || !COM_WORKS(survey->dac->sos, SOS_STACK_LIMITS, thread->address, AT(ends[0]),
                             AT(ends[1]), AT(unused)))
        return false;
    for (size_t i = 0; i < CORE_REGISTERS; i++)
        add_possible_local(survey, state->registers[i]);
    Span stack = {MIN(ends[0], ends[1]), MAX(ends[0], ends[1])};
    uint64_t top = state->registers[STACK_POINTER];
    if (top >= stack.start && top < stack.end) /* a signal's handler may be on another stack */
        stack.start = top;
    uint64_t at = stack.end - WORD_BYTES;
    for (; at >= stack.start && core_view(core, at, WORD_BYTES); at -= WORD_BYTES)
        add_possible_local(survey, core_word(core, at));
    return at < stack.start;
}

static void add_stacks(HeapSurvey *survey)
{
    uint32_t unread = 0;
    for (uint32_t i = 0; i < survey->threads->len; i++) {
        const DacThread *thread = &g_array_index(survey->threads, DacThread, i);
        bool is_whole = add_stack(survey, thread->about.tid);
        unread += !(thread->about.is_cooperative ? add_running(survey, thread) : is_whole);
    }
    if (unread)
        json_append_once(survey->origin->warnings,
                         "the stacks of %" PRIu32 " of %u threads could not be read whole, so "
                         "what only their local variables hold shows as unreachable",
                         unread, survey->threads->len);
}

static void add_finalizer_queues(HeapSurvey *survey)
{
    const Core *core = survey->dac->core;
    for (uint32_t i = 0; i < survey->layout.queues->len; i++) {
        Span queue = g_array_index(survey->layout.queues, Span, i);
        for (uint64_t at = queue.start; at < queue.end && core_view(core, at, WORD_BYTES);
             at += WORD_BYTES)
            root_tree_add(survey->roots, core_word(core, at), ROOT_FINALIZER, 0);
    }
}

static void add_frozen(HeapSurvey *survey)
{
    const HeapGraph *graph = survey->graph;
    for (uint32_t i = 0; i < survey->layout.ranges->len; i++) {
        const HeapRange *range = &g_array_index(survey->layout.ranges, HeapRange, i);
        if (range->generation != GENERATION_UNKNOWN)
            continue;
        for (NodeId node = heap_survey_find_around(survey, range->start);
             node < graph->node_count && graph->addresses[node] < range->end; node++)
            root_tree_add_frozen(survey->roots, graph->addresses[node]);
    }
}

void heap_survey_other_roots(HeapSurvey *survey)
{
    add_stacks(survey);
    add_finalizer_queues(survey);
    add_frozen(survey);
}
