#include "lib/dumps/layout.h"

#include <inttypes.h>

#include "lib/dumps/object_types.h"

enum { MAX_SEGMENTS = 1000000, OLDEST = 2 };

static Error *no_heap(void)
{
    return error_hint(error_new(ERROR_BAD_DATA, "it is a mini or triage dump, which has no heap"),
                      "`fleetprof info` shows its threads; for objects, take one with --dump-type "
                      "with-heap (createdump --withheap, DOTNET_DbgMiniDumpType=2)");
}

/* The collector leaves room behind each for the free object that will fill it. */
static void add_gap(GcLayout *layout, uint64_t start, uint64_t limit)
{
    if (start && start <= limit)
        g_array_append_val(layout->gaps, ((Span){start, limit + MIN_OBJECT_BYTES}));
}

static void add_range(GcLayout *layout, uint64_t start, uint64_t end, int generation)
{
    if (start < end)
        g_array_append_val(layout->ranges, ((HeapRange){start, end, generation}));
}

static bool read_segments(const Dac *dac, const SosHeap *heap, const SosGeneration *generations,
                          int generation, GcLayout *layout)
{
    /* Without regions, the young generations are the end of the oldest one's last segment. */
    bool has_regions = generations[0].first_segment != generations[1].first_segment;
    if (!has_regions && generation < OLDEST)
        return true;
    SosSegment segment = {.next = generations[generation].first_segment};
    for (int count = 0; segment.next; count++) {
        uint64_t address = segment.next;
        if (count == MAX_SEGMENTS || layout->ranges->len > MAX_SEGMENTS ||
            !COM_WORKS(dac->sos, SOS_SEGMENT, address, AT(segment)))
            return false;
        bool is_ephemeral = address == heap->ephemeral_segment;
        uint64_t end = is_ephemeral ? heap->allocated : segment.allocated;
        for (int young = 0; is_ephemeral && !has_regions && young < OLDEST; young++) {
            add_range(layout, generations[young].start, end, young);
            end = generations[young].start;
        }
        add_range(layout, segment.start, end,
                  segment.flags & SEGMENT_FROZEN ? GENERATION_UNKNOWN : generation);
    }
    return true;
}

/* `address` is 0 for the one heap of a workstation collector. */
static bool read_heap(const Dac *dac, uint64_t address, GcLayout *layout)
{
    SosHeap heap = {0};
    SosGeneration generations[SOS_GENERATION_COUNT] = {0};
    uint64_t queue[SOS_QUEUE_BOUNDS] = {0};
    uint32_t count = 0;
    bool is_read = address ? COM_WORKS(dac->sos, SOS_SERVER_HEAP, address, AT(heap)) &&
                                 COM_WORKS(dac->sos8, SOS8_SERVER_GENERATIONS, address,
                                           SOS_GENERATION_COUNT, AT(generations), AT(count)) &&
                                 COM_WORKS(dac->sos8, SOS8_SERVER_QUEUE, address, SOS_QUEUE_BOUNDS,
                                           AT(queue), AT(count))
                           : COM_WORKS(dac->sos, SOS_WORKSTATION_HEAP, AT(heap)) &&
                                 COM_WORKS(dac->sos8, SOS8_GENERATIONS, SOS_GENERATION_COUNT,
                                           AT(generations), AT(count)) &&
                                 COM_WORKS(dac->sos8, SOS8_FINALIZER_QUEUE, SOS_QUEUE_BOUNDS,
                                           AT(queue), AT(count));
    for (int generation = 0; is_read && generation < SOS_GENERATION_COUNT; generation++)
        is_read = read_segments(dac, &heap, generations, generation, layout);
    add_gap(layout, generations[0].context_start, generations[0].context_limit);
    /* Each generation's finalizable objects come first, and then the two lists of dead ones. */
    Span waiting = {queue[SOS_GENERATION_COUNT - 1], queue[SOS_QUEUE_BOUNDS - 1]};
    g_array_append_val(layout->queues, waiting);
    return is_read;
}

static bool read_heaps(const Dac *dac, const SosGc *gc, GcLayout *layout)
{
    if (!gc->is_server)
        return read_heap(dac, 0, layout);
    uint64_t heaps[MAX_HEAPS];
    uint32_t count = 0;
    bool is_read = gc->heap_count <= MAX_HEAPS &&
                   COM_WORKS(dac->sos, SOS_SERVER_HEAPS, gc->heap_count, AT(heaps), AT(count));
    for (uint32_t i = 0; is_read && i < gc->heap_count; i++)
        is_read = read_heap(dac, heaps[i], layout);
    return is_read;
}

static Error *check_ranges(const Core *core, const GArray *ranges)
{
    uint64_t end = 0;
    for (uint32_t i = 0; i < ranges->len; i++) {
        const HeapRange *range = &g_array_index(ranges, HeapRange, i);
        if (range->start < end)
            return error_new(ERROR_BAD_DATA, "the heap is damaged: its parts overlap at 0x%" PRIx64,
                             range->start);
        end = range->end;
        if (core_count_held(core, range->start, end) < end - range->start)
            return no_heap();
    }
    return ranges->len ? NULL : dac_failure("any part of the heap");
}

Error *gc_layout_read(const Dac *dac, const GArray *threads, GcLayout *layout)
{
    *layout = (GcLayout){g_array_new(false, false, sizeof(HeapRange)),
                         g_array_new(false, false, sizeof(Span)),
                         g_array_new(false, false, sizeof(Span))};
    SosGc gc = {0};
    if (!dac->sos8)
        return error_new(ERROR_BAD_DATA,
                         "it is of a runtime before .NET 5, whose heap is not read");
    if (!COM_WORKS(dac->sos, SOS_GC, AT(gc)))
        return no_heap();
    if (!gc.is_consistent)
        return error_hint(error_new(ERROR_BAD_DATA, "it was taken in the middle of a garbage "
                                                    "collection, while objects were being moved"),
                          "take another dump; `fleetprof info` still shows this one's threads");
    layout->is_server = gc.is_server;
    if (!read_heaps(dac, &gc, layout))
        return error_hint(error_new(ERROR_BAD_DATA, "the collector's lists of memory are missing: "
                                                    "it is a mini or triage dump, or damaged"),
                          "take one with --dump-type with-heap");

    Span shared = {0};
    if (COM_WORKS(dac->sos12, SOS12_SHARED_CONTEXT, AT(shared.start), AT(shared.end)))
        add_gap(layout, shared.start, shared.end);
    for (uint32_t i = 0; i < threads->len; i++) {
        const SosThread *thread = &g_array_index(threads, DacThread, i).about;
        add_gap(layout, thread->context_start, thread->context_limit);
    }
    g_array_sort(layout->gaps, core_compare_starts);
    g_array_sort(layout->ranges, core_compare_starts);
    return check_ranges(dac->core, layout->ranges);
}

void gc_layout_clear(GcLayout *layout)
{
    g_clear_pointer(&layout->ranges, g_array_unref);
    g_clear_pointer(&layout->gaps, g_array_unref);
    g_clear_pointer(&layout->queues, g_array_unref);
}
