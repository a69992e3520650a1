#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/base/cursor.h"
#include "lib/base/labels.h"
#include "lib/heap/gcdump.h"
#include "lib/heap/gcdump_layout.h"

#define MAX_GCDUMP_BYTES (4 * GIB) /* its offsets have 32 bits */
#define MAX_MULTIPLIER 1e12
#define LATEST_TICKS INT64_C(3155378975999999999)

enum { MIN_TYPE_BYTES = 12, MIN_SEGMENT_BYTES = 55, MAX_PACKED_BYTES = 5 };

typedef struct {
    Cursor in;
    HeapGraph *graph;
    Origin *origin;
    GArray *usual_sizes;  /* of int32_t, by type */
    uint64_t stated_size; /* of all objects */
} Reader;

typedef struct {
    uint32_t version, reader_version;
} ClassInfo;

static Error *damaged(uint64_t offset, const char *what)
{
    return error_new(ERROR_BAD_DATA, "the file is damaged at offset %" PRIu64 ": %s", offset, what);
}

static Error *check(const Cursor *in, const char *what)
{
    return cursor_failed(in) ? error_wrap(cursor_error(in, what), "the file is cut off or damaged")
                             : NULL;
}

static Error *expect_tag(Cursor *in, uint8_t tag, const char *what)
{
    uint8_t found = cursor_u8(in);
    TRY(check(in, what));
    return found == tag ? NULL
                        : error_wrap(damaged(cursor_offset(in) - 1, "a wrong tag"), "in %s", what);
}

/* Refuses a count of entries that the rest of the file could not hold. */
static Error *read_count(Cursor *in, size_t entry_bytes, const char *what, uint32_t *ret)
{
    *ret = cursor_u32(in);
    if ((uint64_t)*ret * entry_bytes > cursor_left(in))
        cursor_fail(in, (uint64_t)*ret * entry_bytes);
    return check(in, what);
}

/* NULL for a null string, and after a failure. The length counts UTF-16 units. */
static char *read_string(Cursor *in)
{
    int32_t length = (int32_t)cursor_u32(in);
    if (length < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    for (gunichar high = 0; length > 0 && !cursor_failed(in); length--) {
        gunichar unit = cursor_u8(in);
        int more = (unit >= 0xc0) + (unit >= 0xe0) + (unit >= 0xf0);
        unit &= more ? 0x3f >> more : 0xff;
        length -= more == 3;
        while (more-- > 0)
            unit = unit << 6 | (cursor_u8(in) & 0x3f);
        if (high && (unit & ~0x3ffU) == 0xdc00)
            unit = 0x10000 + ((high & 0x3ff) << 10) + (unit & 0x3ff);
        high = (unit & ~0x3ffU) == 0xd800 ? unit : 0;
        if (!high)
            g_string_append_unichar(text, unit && g_unichar_validate(unit) ? unit : 0xfffd);
    }
    return g_string_free(text, cursor_failed(in));
}

static float read_float(Cursor *in)
{
    uint32_t bits = cursor_u32(in);
    float value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

/* Signed, seven bits a byte, most significant first. */
static inline int32_t read_packed(Cursor *in)
{
    uint8_t byte = cursor_u8(in);
    uint32_t value = (byte & 0x3f) - (byte & 0x40);
    for (int size = 1; byte & 0x80; size++) {
        if (size == MAX_PACKED_BYTES)
            cursor_fail(in, 0);
        byte = cursor_u8(in);
        value = value << 7 | (byte & 0x7f);
    }
    return (int32_t)value;
}

/* A class is described once; *info stays as it is for a later object of it. */
static Error *begin_object(Cursor *in, const char *class_name, ClassInfo *info)
{
    TRY(expect_tag(in, GCDUMP_BEGIN, class_name));
    if (cursor_more(in) && *in->at == GCDUMP_REFERENCE) {
        cursor_bytes(in, 5);
        return check(in, class_name);
    }
    TRY(expect_tag(in, GCDUMP_BEGIN, class_name) ?: expect_tag(in, GCDUMP_NULL, class_name));
    info->version = cursor_u32(in);
    info->reader_version = cursor_u32(in);
    uint64_t offset = cursor_offset(in);
    g_autofree char *name = read_string(in);
    TRY(check(in, class_name));
    if (!name || !g_str_has_suffix(name, class_name))
        return error_wrap(damaged(offset, "another class"), "in place of %s", class_name);
    return expect_tag(in, GCDUMP_END, class_name);
}

static bool skip_null(Cursor *in)
{
    return cursor_more(in) && *in->at == GCDUMP_NULL && cursor_bytes(in, 1);
}

static Error *read_types(Reader *reader)
{
    Cursor *in = &reader->in;
    uint32_t count;
    TRY(read_count(in, MIN_TYPE_BYTES, "the types", &count));
    if (count > MAX_HEAP_TYPES)
        return error_new(ERROR_LIMIT, "there are more types than the limit of %d", MAX_HEAP_TYPES);
    for (uint32_t i = 0; i < count; i++) {
        char *name = read_string(in) ?: g_strdup("");
        int32_t size = (int32_t)cursor_u32(in);
        heap_graph_add_type(reader->graph, name, read_string(in));
        g_array_append_val(reader->usual_sizes, size);
        TRY(check(in, "a type"));
    }
    return NULL;
}

static inline Error *read_node(Reader *reader, Cursor in, NodeId node, uint32_t edge_capacity)
{
    HeapGraph *graph = reader->graph;
    uint64_t offset = cursor_offset(&in);
    uint32_t head = read_packed(&in), type = head / 2;
    if (type >= graph->types->len)
        return damaged(offset, "an object of a type that the file lacks");
    int32_t size = head & 1 ? read_packed(&in) : g_array_index(reader->usual_sizes, int32_t, type);
    uint32_t edge = graph->first_edges[node], count = read_packed(&in);
    if (size < 0)
        return damaged(offset, "an object of negative size");
    if (count > edge_capacity - edge)
        return damaged(offset, "an object with more references than the file holds");
    graph->node_types[node] = type;
    graph->sizes[node] = size;
    graph->first_edges[node + 1] = edge + count;
    for (; count > 0; count--, edge++)
        if ((graph->edges[edge] = node + read_packed(&in)) >= graph->node_count)
            return damaged(offset, "a reference to an object that the file lacks");
    return check(&in, "an object");
}

static Error *read_nodes(Reader *reader)
{
    Cursor *in = &reader->in;
    HeapGraph *graph = reader->graph;
    uint32_t count;
    TRY(read_count(in, sizeof(uint32_t) + sizeof(uint64_t), "the objects", &count));
    Cursor offsets = cursor_sub(in, (uint64_t)count * sizeof(uint32_t));
    Cursor blob = cursor_sub(in, cursor_u32(in));
    TRY(check(in, "the objects"));

    /* A reference takes a byte at least. What stays unused is never resident. */
    uint32_t edge_capacity = MIN(cursor_left(&blob), MAX_HEAP_EDGES);
    heap_graph_resize(graph, count);
    graph->edges = g_new(NodeId, edge_capacity);
    graph->first_edges[0] = 0;
    for (NodeId node = 0; node < count; node++) {
        Cursor object = blob;
        if (!cursor_bytes(&object, cursor_u32(&offsets)))
            return damaged(cursor_offset(&offsets) - 4, "an object outside the graph");
        TRY(read_node(reader, object, node, edge_capacity));
    }
    graph->edges = g_renew(NodeId, graph->edges, graph->first_edges[count]);
    return NULL;
}

static Error *read_addresses(Cursor *in, HeapGraph *graph)
{
    uint64_t offset = cursor_offset(in);
    uint32_t count;
    TRY(read_count(in, sizeof(uint64_t), "the addresses", &count));
    if (count > graph->node_count)
        return damaged(offset, "more addresses than objects");
    for (NodeId node = 0; node < graph->node_count; node++)
        graph->addresses[node] = node < count ? cursor_u64(in) : 0;
    return NULL;
}

static Error *read_graph(Reader *reader)
{
    Cursor *in = &reader->in;
    HeapGraph *graph = reader->graph;
    ClassInfo info = {0};
    uint64_t offset = cursor_offset(in);
    TRY(begin_object(in, CLASS_GRAPH, &info));
    if (info.reader_version > 0)
        return error_new(ERROR_BAD_DATA,
                         "the graph at offset %" PRIu64 " is of .NET Native, whose type names "
                         "are in Windows symbol files",
                         offset);
    reader->stated_size = cursor_u64(in);
    offset = cursor_offset(in);
    graph->root = cursor_u32(in);
    TRY(read_types(reader) ?: read_nodes(reader) ?: read_addresses(in, graph));
    if (graph->root >= graph->node_count)
        return damaged(offset, "the graph has no root");
    if (cursor_more(in) && *in->at == GCDUMP_BYTE)
        graph->is_64_bit = cursor_u16(in) >> 8;
    return expect_tag(in, GCDUMP_END, CLASS_GRAPH);
}

/* Within a segment the older generations come first. */
static Error *read_segment(Cursor *in, ClassInfo *info, GArray *ranges)
{
    TRY(begin_object(in, CLASS_SEGMENT, info));
    uint64_t start = cursor_u64(in), end = cursor_u64(in), ends[GCDUMP_GENERATIONS] = {0};
    for (int generation = 0; generation < GCDUMP_GENERATIONS - (info->version == 0); generation++)
        ends[generation] = cursor_u64(in);
    for (int generation = GCDUMP_GENERATIONS; generation-- > 0;) {
        HeapRange range = {start, MIN(ends[generation], end), generation};
        if (range.end > range.start) {
            g_array_append_val(ranges, range);
            start = range.end;
        }
    }
    return expect_tag(in, GCDUMP_END, CLASS_SEGMENT);
}

static Error *read_heaps(Cursor *in, HeapGraph *graph)
{
    ClassInfo info = {0};
    if (!skip_null(in))
        TRY(begin_object(in, CLASS_SCRIPT_HEAP, &info)
                ?: expect_tag(in, GCDUMP_END, CLASS_SCRIPT_HEAP));
    if (skip_null(in))
        return NULL;
    TRY(begin_object(in, CLASS_DOTNET_HEAP, &info));
    cursor_bytes(in, 8); /* the size of all segments */
    uint32_t count;
    TRY(read_count(in, MIN_SEGMENT_BYTES, "the segments", &count));
    while (count-- > 0)
        TRY(read_segment(in, &info, graph->ranges));
    heap_graph_sort_ranges(graph);
    return expect_tag(in, GCDUMP_END, CLASS_DOTNET_HEAP);
}

static Error *read_note(Reader *reader, const char *text, uint64_t offset)
{
    g_autoptr(json_t) note = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);
    origin_from_json(reader->origin, note);
    json_object_clear(reader->origin->answer);
    g_autoptr(Error) bad_labels = labels_check(reader->origin->labels);
    if (!json_is_object(note) || bad_labels)
        return damaged(offset, "fleetprof's note in the log");
    size_t index;
    json_t *huge;
    json_array_foreach (json_object_get(note, "huge_objects"), index, huge) {
        uint64_t node = json_get_integer(huge, "node"), bytes = json_get_integer(huge, "bytes");
        if (node >= reader->graph->node_count || bytes > MAX_OBJECT_BYTES)
            return damaged(offset, "the size of a huge object");
        reader->stated_size += bytes - reader->graph->sizes[node];
        reader->graph->sizes[node] = bytes;
    }
    return NULL;
}

static Error *read_description(Reader *reader)
{
    Cursor *in = &reader->in;
    Origin *origin = reader->origin;
    uint64_t offset = cursor_offset(in);
    g_autofree char *log = read_string(in);
    int64_t ticks = (int64_t)cursor_u64(in);
    g_autofree char *machine = read_string(in);
    g_autofree char *process = read_string(in);
    uint32_t pid = cursor_u32(in);
    cursor_bytes(in, 16); /* committed memory and working set */
    TRY(check(in, "the description of the process"));
    if (log && g_str_has_prefix(log, GCDUMP_NOTE_PREFIX))
        return read_note(reader, log + strlen(GCDUMP_NOTE_PREFIX), offset);

    if (ticks > UNIX_EPOCH_TICKS && ticks <= LATEST_TICKS)
        origin->started_at_us = (ticks - UNIX_EPOCH_TICKS) / TICKS_PER_US;
    labels_set(origin->labels, "host", machine);
    if (pid)
        json_array_append_new(origin->processes,
                              json_pack("{sI ss}", "pid", (json_int_t)pid, "name", process ?: ""));
    return NULL;
}

static Error *read_multiplier(Cursor *in, double *ret)
{
    float value = read_float(in);
    TRY(check(in, "a multiplier"));
    if (!(value >= 0 && value <= MAX_MULTIPLIER))
        return damaged(cursor_offset(in) - 4, "a multiplier out of range");
    *ret = value > 0 ? value : 1; /* it is 0 where it was never set */
    return NULL;
}

static Error *read_sampling(Reader *reader, double count_scale, double size_scale)
{
    uint32_t count;
    TRY(read_count(&reader->in, sizeof(float), "the multipliers", &count));
    bool sampled = false;
    for (uint32_t i = 0; i < reader->graph->types->len; i++) {
        HeapType *type = heap_type(reader->graph, i);
        if (i < count) {
            TRY(read_multiplier(&reader->in, &type->size_scale));
            type->count_scale = type->size_scale;
        } else if (count == 0) {
            type->count_scale = count_scale;
            type->size_scale = size_scale;
        }
        sampled |= type->count_scale != 1 || type->size_scale != 1;
    }
    if (sampled)
        json_append_once(reader->origin->warnings,
                         "the snapshot is a sample of the heap, scaled up by type: counts, paths "
                         "and retained sizes are estimates");
    return NULL;
}

/* What follows the fields that we read is of no use here, but must be there to its end. */
static Error *check_trailer(Cursor in)
{
    uint64_t size = in.end_offset, read_until = cursor_offset(&in);
    cursor_bytes(&in, MAX(cursor_left(&in), 8) - 8);
    uint32_t references_at = cursor_u32(&in), field_at = cursor_u32(&in);
    if (cursor_failed(&in) || field_at != size - 8 || references_at >= field_at ||
        references_at < read_until)
        return error_new(ERROR_BAD_DATA,
                         "the file is cut off or damaged: it lacks its trailer at offset %" PRIu64,
                         size);
    return NULL;
}

static void check_size(const Reader *reader)
{
    uint64_t size = 0;
    for (NodeId node = 0; node < reader->graph->node_count; node++)
        size += reader->graph->sizes[node];
    if (size != reader->stated_size)
        json_append_once(reader->origin->warnings,
                         "the objects add up to %" PRIu64 " bytes, but the file states %" PRIu64
                         ": it may be damaged",
                         size, reader->stated_size);
}

static Error *read_file(Reader *reader)
{
    Cursor *in = &reader->in;
    g_autofree char *signature = read_string(in);
    TRY(check(in, "the signature"));
    if (g_strcmp0(signature, GCDUMP_SIGNATURE) != 0)
        return damaged(0, "a wrong signature");
    ClassInfo info = {0};
    TRY(begin_object(in, CLASS_DUMP, &info));
    if (info.reader_version > GCDUMP_VERSION)
        return error_new(ERROR_BAD_DATA,
                         "by offset %" PRIu64 " it asks for a reader of version %" PRIu32
                         ", and this one is %d",
                         cursor_offset(in), info.reader_version, GCDUMP_VERSION);
    TRY(read_graph(reader));

    /* Files from before 2013 have other fields here, and none that matters. */
    if (info.version > GCDUMP_TAGGED_VERSION) {
        double count_scale = 1, size_scale = 1;
        cursor_bytes(in, 1); /* whether it is 64-bit, again */
        TRY(read_multiplier(in, &count_scale) ?: read_multiplier(in, &size_scale));
        TRY(read_heaps(in, reader->graph) ?: read_description(reader));
        TRY(read_sampling(reader, count_scale, size_scale));
    }
    check_size(reader);
    return check_trailer(*in);
}

bool gcdump_sniff(const uint8_t *head, size_t size)
{
    enum { SIGNATURE_AT = 4, CLASS_WITHIN = 64 };
    return size > SIGNATURE_AT + strlen(GCDUMP_SIGNATURE) &&
           memcmp(head + SIGNATURE_AT, GCDUMP_SIGNATURE, strlen(GCDUMP_SIGNATURE)) == 0 &&
           (size < CLASS_WITHIN || memmem(head, CLASS_WITHIN, CLASS_DUMP, strlen(CLASS_DUMP)));
}

Error *gcdump_read(const Input *input, Origin *origin, HeapGraph **ret)
{
    if (input->size > MAX_GCDUMP_BYTES)
        return error_new(ERROR_LIMIT, "it is larger than the 4 GiB that a .gcdump can address");
    g_autofree uint8_t *bytes = g_malloc(input->size);
    TRY(input_read(input, 0, bytes, input->size));
    g_autoptr(HeapGraph) graph = heap_graph_new();
    g_autoptr(GArray) usual_sizes = g_array_new(false, false, sizeof(int32_t));
    origin->quality.complete = true;
    TRY(read_file(&(Reader){cursor_over(bytes, input->size, 0), graph, origin, usual_sizes}));
    *ret = g_steal_pointer(&graph);
    return NULL;
}
