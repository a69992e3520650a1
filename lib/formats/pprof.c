/*
 * Decoded in place with Cursor: protobuf-c would build a tree of many times the file's size, and
 * cannot say where a file is damaged.
 */
#include "lib/formats/pprof.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/cursor.h"
#include "lib/formats/import.h"

/* A few bytes can refer to a location or a label again, so what one may hold is limited. */
enum { MAX_INLINED_FRAMES = 1000, LABEL_BYTES = 256 };

typedef struct {
    uint64_t number, value;
    bool is_bytes;
    Cursor bytes; /* the content, or the encoded value, so that packed and single read alike */
} Field;

/* The numbers in a small message, by field. */
typedef struct {
    uint64_t of[PPROF_LAST_FIELD + 1];
} Numbers;

typedef struct {
    uint32_t first, count;
} Range;

typedef struct {
    Profile *profile;
    Cursor whole;
    Error *error; /* the first; later ones are dropped */

    GStringChunk *text;
    GPtrArray *strings;
    IdMap mappings, functions; /* id to the index of its name, plus one */
    IdMap locations;           /* id to an index into `ranges`, plus one */
    GArray *ranges, *inlined;  /* the frames of each location, leaf first */
    GArray *frames;            /* of the sample being read */

    Numbers types[MAX_METRICS];
    uint32_t type_count;
    uint32_t metric_of[MAX_METRICS];
    double scale_of[MAX_METRICS];
    int count_type; /* the sample type that tells the number of samples, or -1 */
    double count_divisor;
} Reader;

static bool next_field(Cursor *in, Field *field)
{
    if (!cursor_more(in))
        return false;
    uint64_t tag = cursor_varint(in);
    *field = (Field){.number = tag >> 3, .is_bytes = (tag & 7) == WIRE_BYTES, .bytes = *in};
    if (field->is_bytes) {
        field->bytes = cursor_sub(in, cursor_varint(in));
    } else if ((tag & 7) == WIRE_VARINT) {
        field->value = cursor_varint(in);
        field->bytes = cursor_sub(&field->bytes, in->at - field->bytes.at);
    } else if ((tag & 7) == WIRE_FIXED64 || (tag & 7) == WIRE_FIXED32) {
        field->bytes = cursor_sub(in, (tag & 7) == WIRE_FIXED64 ? 8 : 4);
    } else {
        cursor_fail(in, 0);
    }
    return !cursor_failed(in);
}

/* There is no magic number: the fields must have the right shapes, and one must be a record. */
bool pprof_sniff(const uint8_t *head, size_t size)
{
    Cursor in = cursor_over(head, size, 0);
    bool has_record = false;
    for (Field field; next_field(&in, &field);) {
        bool record = field.number >= PPROF_SAMPLE_TYPE && field.number <= PPROF_FUNCTION;
        if (field.number == 0 || field.number > 2 * PPROF_LAST_FIELD || (record && !field.is_bytes))
            return false;
        if (!record)
            continue;
        for (Field inner; next_field(&field.bytes, &inner);)
            if (inner.number == 0)
                return false;
        if (cursor_failed(&field.bytes))
            return false;
        has_record = true;
    }
    return has_record && (!cursor_failed(&in) || in.failed_need > 0);
}

static void fail(Reader *reader, Error *error)
{
    if (reader->error)
        error_free(error);
    else
        reader->error = error;
}

static void check_cursor(Reader *reader, const Cursor *in, const char *what)
{
    if (cursor_failed(in))
        fail(reader, cursor_error(in, what));
}

static bool next(Reader *reader, Cursor *in, Field *field)
{
    if (!reader->error && next_field(in, field))
        return true;
    check_cursor(reader, in, "the file is damaged or cut off");
    return false;
}

static Numbers read_numbers(Reader *reader, Cursor in)
{
    Numbers numbers = {0};
    for (Field field; next(reader, &in, &field);)
        if (field.number <= PPROF_LAST_FIELD)
            numbers.of[field.number] = field.value;
    return numbers;
}

static void each_field(Reader *reader, uint64_t number, void (*visit)(Reader *, Cursor))
{
    Cursor in = reader->whole;
    for (Field field; next(reader, &in, &field);)
        if (field.number == number)
            visit(reader, field.bytes);
}

static const char *string_at(Reader *reader, uint64_t index)
{
    if (index < reader->strings->len)
        return reader->strings->pdata[index];
    fail(reader,
         error_new(ERROR_BAD_DATA,
                   "the file is damaged or cut off: it refers to string %" PRIu64 " but has %u",
                   index, reader->strings->len));
    return "";
}

static void read_string(Reader *reader, Cursor in)
{
    /* A longer one is either unused or too long for a name all the same. */
    size_t length = MIN(cursor_left(&in), MAX_FRAME_NAME_BYTES + 1);
    g_ptr_array_add(reader->strings,
                    g_string_chunk_insert_len(reader->text, (const char *)in.at, (gssize)length));
    fail(reader, import_check_count(reader->strings->len, "strings"));
}

static void name_record(Reader *reader, IdMap *map, uint64_t id, uint64_t name)
{
    string_at(reader, name);
    fail(reader, import_check_count(map->used, "functions"));
    if (!reader->error)
        idmap_intern(map, id, name + 1);
}

static void read_mapping(Reader *reader, Cursor in)
{
    Numbers mapping = read_numbers(reader, in);
    name_record(reader, &reader->mappings, mapping.of[PPROF_ID], mapping.of[PPROF_MAPPING_FILE]);
}

static void read_function(Reader *reader, Cursor in)
{
    Numbers function = read_numbers(reader, in);
    name_record(reader, &reader->functions, function.of[PPROF_ID],
                function.of[PPROF_FUNCTION_NAME] ?: function.of[PPROF_FUNCTION_SYSTEM_NAME]);
}

static uint32_t look_up(Reader *reader, const IdMap *map, uint64_t id, const char *what)
{
    uint32_t found = idmap_get(map, id);
    if (!found)
        fail(reader,
             error_new(ERROR_BAD_DATA, "it refers to %s %" PRIu64 ", which it lacks", what, id));
    return found ? found - 1 : 0;
}

static void add_inlined(Reader *reader, const char *module, const char *function)
{
    Profile *profile = reader->profile;
    FrameId frame = *module && *function && !strchr(function, '!')
                        ? frames_intern(profile->frames, module, function, FRAME_OTHER)
                        : import_frame(profile, function);
    g_array_append_val(reader->inlined, frame);
    fail(reader, profile_check(profile) ?: import_check_count(reader->inlined->len, "lines"));
}

static void read_location(Reader *reader, Cursor in)
{
    Numbers location = read_numbers(reader, in);
    uint32_t file = idmap_get(&reader->mappings, location.of[PPROF_LOCATION_MAPPING]);
    const char *module = file ? path_leaf(string_at(reader, file - 1)) : "";
    Range range = {reader->inlined->len};
    for (Field field; next(reader, &in, &field);) {
        if (field.number != PPROF_LOCATION_LINE)
            continue;
        uint64_t function = read_numbers(reader, field.bytes).of[PPROF_LINE_FUNCTION];
        if (function)
            add_inlined(
                reader, module,
                string_at(reader, look_up(reader, &reader->functions, function, "function")));
    }
    if (range.first == reader->inlined->len) {
        g_autofree char *address =
            g_strdup_printf("0x%" PRIx64, location.of[PPROF_LOCATION_ADDRESS]);
        add_inlined(reader, module, address);
    }
    range.count = reader->inlined->len - range.first;
    if (range.count > MAX_INLINED_FRAMES)
        fail(reader,
             error_new(ERROR_LIMIT, "a location has more inlined lines than the limit of %d",
                       MAX_INLINED_FRAMES));
    g_array_append_val(reader->ranges, range);
    idmap_intern(&reader->locations, location.of[PPROF_ID], reader->ranges->len);
}

static void read_sample_type(Reader *reader, Cursor in)
{
    if (reader->type_count == MAX_METRICS - 1)
        fail(reader, error_new(ERROR_LIMIT, "there are more sample types than the limit of %d",
                               MAX_METRICS - 1));
    else
        reader->types[reader->type_count++] = read_numbers(reader, in);
}

static void read_period_type(Reader *reader, Cursor in)
{
    Numbers period = read_numbers(reader, in);
    for (uint32_t i = 0; i < reader->type_count; i++)
        if (reader->types[i].of[PPROF_TYPE_NAME] == period.of[PPROF_TYPE_NAME] &&
            unit_nanoseconds(string_at(reader, reader->types[i].of[PPROF_TYPE_UNIT])))
            reader->count_type = (int)i;
}

/* NULL for CPU time and for what is not known. */
static const char *kind_of(const char *type)
{
    static const char *const kinds[][2] = {
        {"inuse", "heap"},       {"alloc", "alloc"},          {"space", "heap"},
        {"objects", "heap"},     {"bytes", "alloc"},          {"contention", "contention"},
        {"delay", "contention"}, {"lock", "contention"},      {"wall", "wall"},
        {"goroutine", "wall"},   {"exception", "exceptions"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_has_prefix(type, kinds[i][0]))
            return kinds[i][1];
    return NULL;
}

static void declare_metric(Reader *reader, uint32_t type)
{
    const char *name = string_at(reader, reader->types[type].of[PPROF_TYPE_NAME]);
    const char *unit = string_at(reader, reader->types[type].of[PPROF_TYPE_UNIT]);
    if (strcmp(name, METRIC_SAMPLES) == 0 || strcmp(name, "sample") == 0) {
        reader->count_type = (int)type;
        reader->count_divisor = 1;
        return;
    }
    reader->scale_of[type] = import_metric(reader->profile, name, unit);
    reader->metric_of[type] = reader->profile->default_metric;
}

/* Without a count of samples, a time and the period that it was sampled at give one. */
static void declare_metrics(Reader *reader, const Numbers *header)
{
    Profile *profile = reader->profile;
    reader->count_type = -1;
    reader->count_divisor = (double)(int64_t)header->of[PPROF_PERIOD];
    if (reader->count_divisor > 1)
        each_field(reader, PPROF_PERIOD_TYPE, read_period_type);

    uint32_t chosen = reader->type_count - 1;
    const char *wanted = string_at(reader, header->of[PPROF_DEFAULT_SAMPLE_TYPE]);
    for (uint32_t i = 0; *wanted && i < reader->type_count; i++)
        if (strcmp(string_at(reader, reader->types[i].of[PPROF_TYPE_NAME]), wanted) == 0)
            chosen = i;
    declare_metric(reader, chosen); /* first, so that it is the one to become METRIC_TIME */
    for (uint32_t i = 0; i < reader->type_count; i++)
        if (i != chosen)
            declare_metric(reader, i);
    profile->default_metric = reader->metric_of[chosen];
    profile->origin.kind =
        g_strdup(kind_of(string_at(reader, reader->types[chosen].of[PPROF_TYPE_NAME])));
    if (reader->count_type < 0)
        import_warn_uncounted(profile);
}

static void read_sample_locations(Reader *reader, Cursor in)
{
    while (cursor_more(&in) && !reader->error) {
        uint32_t index = look_up(reader, &reader->locations, cursor_varint(&in), "location");
        if (reader->error)
            return;
        Range range = g_array_index(reader->ranges, Range, index);
        g_array_append_vals(reader->frames, &g_array_index(reader->inlined, FrameId, range.first),
                            range.count);
        fail(reader, import_check_depth(reader->frames->len));
    }
    check_cursor(reader, &in, "a sample's locations");
}

/* Returns how many values the sample has so far. */
static size_t read_sample_values(Reader *reader, Cursor in, size_t count, double *values)
{
    for (; cursor_more(&in); count++) {
        double value = (double)(int64_t)cursor_varint(&in);
        if (count < reader->type_count && reader->metric_of[count] > 0)
            values[reader->metric_of[count]] = import_weight(value, reader->scale_of[count]);
        if ((int64_t)count == reader->count_type)
            values[0] = import_weight(value, 1 / reader->count_divisor);
    }
    check_cursor(reader, &in, "a sample's values");
    return count;
}

typedef struct {
    uint64_t pid, tid;
    char process[LABEL_BYTES], name[LABEL_BYTES];
} ThreadLabels;

/* Profilers spell the keys as "thread id", "thread_id", "thread.id" or "threadId". */
static bool key_is(const char *key, const char *letters)
{
    for (; *key; key++) {
        if (*key == ' ' || *key == '_' || *key == '.')
            key++;
        if (!*key || g_ascii_tolower(*key) != *letters++)
            return false;
    }
    return !*letters;
}

static void read_label(Reader *reader, Cursor in, ThreadLabels *thread)
{
    Numbers label = read_numbers(reader, in);
    const char *key = string_at(reader, label.of[PPROF_LABEL_KEY]);
    g_autofree char *text = g_strndup(string_at(reader, label.of[PPROF_LABEL_TEXT]), LABEL_BYTES);
    uint64_t number = label.of[PPROF_LABEL_NUMBER] ?: g_ascii_strtoull(text, NULL, 10);
    if (key_is(key, "pid") || key_is(key, "processid"))
        thread->pid = number;
    else if (key_is(key, "tid") || key_is(key, "threadid") || (key_is(key, "thread") && !*text))
        thread->tid = number;
    else if (key_is(key, "process") || key_is(key, "processname") || key_is(key, "comm"))
        g_strlcpy(thread->process, text, sizeof(thread->process));
    else if (key_is(key, "thread") || key_is(key, "threadname"))
        g_strlcpy(thread->name, text, sizeof(thread->name));
}

static void read_sample(Reader *reader, Cursor in)
{
    uint64_t offset = cursor_offset(&in);
    double values[MAX_METRICS] = {1};
    size_t count = 0;
    ThreadLabels thread = {0};
    g_array_set_size(reader->frames, 0);
    for (Field field; next(reader, &in, &field);) {
        if (field.number == PPROF_SAMPLE_LOCATION)
            read_sample_locations(reader, field.bytes);
        else if (field.number == PPROF_SAMPLE_VALUE)
            count = read_sample_values(reader, field.bytes, count, values);
        else if (field.number == PPROF_SAMPLE_LABEL)
            read_label(reader, field.bytes, &thread);
    }
    if (count != reader->type_count)
        fail(reader, error_new(ERROR_BAD_DATA, "it has %zu values for %u sample types", count,
                               reader->type_count));
    Sample sample = {
        .stack = import_leaf_first(reader->profile, reader->frames),
        .thread =
            profile_thread(reader->profile, thread.pid, thread.tid, thread.process, thread.name),
        .time_ns = NO_TIME,
        .values = values,
    };
    profile_add(reader->profile, &sample);
    fail(reader, profile_check(reader->profile));
    reader->error = error_wrap(reader->error, "the sample at offset %" PRIu64, offset);
}

/* Records come in any order, so each kind is read in a pass of its own. */
static void read_profile(Reader *reader)
{
    Numbers header = read_numbers(reader, reader->whole);
    Origin *origin = &reader->profile->origin;
    origin->started_at_us = MAX((int64_t)header.of[PPROF_TIME_NANOS], 0) / NS_PER_US;
    origin->duration_ns = CLAMP((int64_t)header.of[PPROF_DURATION_NANOS], 0, MAX_TIME_NS);

    each_field(reader, PPROF_STRING, read_string);
    each_field(reader, PPROF_SAMPLE_TYPE, read_sample_type);
    if (reader->type_count == 0) {
        fail(reader,
             error_new(ERROR_BAD_DATA, "the file is damaged or cut off: it has no sample type"));
        return;
    }
    declare_metrics(reader, &header);
    each_field(reader, PPROF_MAPPING, read_mapping);
    each_field(reader, PPROF_FUNCTION, read_function);
    each_field(reader, PPROF_LOCATION, read_location);
    each_field(reader, PPROF_SAMPLE, read_sample);
}

Error *pprof_read(const Input *input, Profile *profile)
{
    if (input->size > MAX_PPROF_BYTES)
        return error_new(ERROR_LIMIT, "it is larger than the limit of %" PRIu64 " GiB",
                         MAX_PPROF_BYTES / GIB);
    g_autofree uint8_t *data = g_malloc(input->size);
    TRY(input_read(input, 0, data, input->size));

    g_autoptr(GStringChunk) text = g_string_chunk_new(64 * KIB);
    g_autoptr(GPtrArray) strings = g_ptr_array_new();
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(Range));
    g_autoptr(GArray) inlined = g_array_new(false, false, sizeof(FrameId));
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(FrameId));
    Reader reader = {
        .profile = profile,
        .whole = cursor_over(data, input->size, 0),
        .text = text,
        .strings = strings,
        .ranges = ranges,
        .inlined = inlined,
        .frames = frames,
    };
    read_profile(&reader);
    idmap_clear(&reader.mappings);
    idmap_clear(&reader.functions);
    idmap_clear(&reader.locations);
    return reader.error;
}
