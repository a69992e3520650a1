/* The roots in a dump's handle tables. */
#include "lib/dumps/survey.h"

enum { BATCH = 256 };

static uint32_t count_heaps_as(Dac *dac, uint64_t address, uint32_t count)
{
    dac->target.feigned_at = address;
    dac->target.feigned = count;
    COM_CALL(dac->process, PROCESS_FLUSH, 0);
    SosGc gc = {0};
    return COM_WORKS(dac->sos, SOS_GC, AT(gc)) ? gc.heap_count : 0;
}

/* It is the one of the numbers that the library reads which changes its answer. */
static uint64_t find_heap_count(Dac *dac, uint32_t *ret_count)
{
    g_autoptr(GArray) read = g_array_new(false, false, sizeof(uint64_t));
    dac->target.numbers_read = read;
    *ret_count = count_heaps_as(dac, 0, 0);
    dac->target.numbers_read = NULL;
    for (uint32_t i = 0; i < read->len; i++)
        if (count_heaps_as(dac, g_array_index(read, uint64_t, i), MAX_HEAPS) == MAX_HEAPS)
            return g_array_index(read, uint64_t, i);
    return 0;
}

/* What follows the collector's list of heaps is no heap with the first one's bounds. */
static bool has_heaps(Dac *dac, uint64_t count_address, uint32_t count)
{
    uint64_t heaps[MAX_HEAPS];
    uint32_t unused = 0;
    SosHeap first = {0}, last = {0};
    return count_heaps_as(dac, count_address, count) == count &&
           COM_WORKS(dac->sos, SOS_SERVER_HEAPS, count, AT(heaps), AT(unused)) &&
           heaps[count - 1] != heaps[0] &&
           COM_WORKS(dac->sos, SOS_SERVER_HEAP, heaps[0], AT(first)) &&
           COM_WORKS(dac->sos, SOS_SERVER_HEAP, heaps[count - 1], AT(last)) &&
           last.lowest == first.lowest && last.highest == first.highest &&
           last.card_table == first.card_table;
}

/*
 * A server collector that adapts its number of heaps (the default since .NET 9) keeps the handle
 * tables of the heaps that it has retired, and the library reads only as many tables as there are
 * heaps at work. So it is told that all of them are.
 */
static void reveal_retired_heaps(Dac *dac)
{
    uint32_t count = 0;
    uint64_t address = find_heap_count(dac, &count);
    while (address && count < MAX_HEAPS && has_heaps(dac, address, count + 1))
        count++;
    count_heaps_as(dac, address, count);
}

static void add_handle(HeapSurvey *survey, const SosHandle *handle)
{
    uint64_t object = core_word(survey->dac->core, handle->address);
    if (handle->type == HANDLE_DEPENDENT) {
        DependentHandle nodes = {address_index_find(&survey->index, object),
                                 address_index_find(&survey->index, handle->dependent)};
        if (nodes.key != NO_NODE)
            g_array_append_val(survey->dependents, nodes);
    } else if (handle->is_strong || handle->type == HANDLE_COUNTED) {
        /* On Linux the library cannot read such a count, and takes every one for zero. */
        bool pins = handle->type == HANDLE_PINNED || handle->type == HANDLE_ASYNC_PINNED;
        root_tree_add(survey->roots, object, ROOT_HANDLE,
                      handle->type == HANDLE_COUNTED ? ROOT_COUNTED : pins * ROOT_PINNING);
    }
}

static Error *read_handles(HeapSurvey *survey)
{
    g_autoptr(Com) list = NULL;
    if (!COM_WORKS(survey->dac->sos, SOS_HANDLES, AT(list)))
        return dac_failure("the handles");
    SosHandle handles[BATCH];
    for (uint32_t count = BATCH; count == BATCH;) {
        if (!COM_WORKS(list, LIST_NEXT, BATCH, AT(handles), AT(count)))
            return dac_failure("the handles");
        for (uint32_t i = 0; i < MIN(count, BATCH); i++)
            add_handle(survey, &handles[i]);
    }
    return NULL;
}

static int compare_keys(const void *a, const void *b)
{
    NodeId left = ((const DependentHandle *)a)->key, right = ((const DependentHandle *)b)->key;
    return (left > right) - (left < right);
}

Error *heap_survey_handles(HeapSurvey *survey)
{
    if (survey->layout.is_server)
        reveal_retired_heaps(survey->dac);
    TRY(read_handles(survey));
    if (survey->layout.is_server)
        count_heaps_as(survey->dac, 0, 0);
    g_array_sort(survey->dependents, compare_keys);
    return NULL;
}
