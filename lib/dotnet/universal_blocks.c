#include "lib/dotnet/universal_blocks.h"

#include "lib/base/units.h"
#include "lib/dotnet/agent_events.h"
#include "lib/dotnet/trace_file.h"

enum { MAJOR_VERSION = 6, MAX_TEXT_BYTES = 16 * KIB, ENDING_ID = 1 << 30, MAX_ID_BYTES = 5 };
enum { ROW_OPCODE = 1, ROW_KEYWORDS = 3, ROW_LEVEL = 8, ROW_VERSION = 9 };
enum { THREAD_NAME = 1, THREAD_PID = 2, THREAD_TID = 3 };

static void append_all(GByteArray *out, const GByteArray *bytes)
{
    g_byte_array_append(out, bytes->data, bytes->len);
}

static void append_sized(GByteArray *out, const GByteArray *bytes)
{
    append_little_endian(out, bytes->len, 2);
    append_all(out, bytes);
}

void append_utf8(GByteArray *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, MAX_TEXT_BYTES));
    append_little_endian(out, strlen(valid), 2);
    g_byte_array_append(out, (const uint8_t *)valid, strlen(valid));
}

static void append_counted(GByteArray *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    append_varint(out, strlen(valid));
    g_byte_array_append(out, (const uint8_t *)valid, strlen(valid));
}

void append_table(GByteArray *out, BlockTable table, GByteArray *payload)
{
    if (payload->len == 0)
        return;
    append_little_endian(out, payload->len, 3);
    append_little_endian(out, table, 1);
    append_all(out, payload);
    g_byte_array_set_size(payload, 0);
}

void append_event_table(GByteArray *out, EventEncoder *events)
{
    event_encoder_seal(events);
    append_table(out, TABLE_EVENTS, events->bytes);
}

static void append_property(GByteArray *out, const char *key, uint32_t value)
{
    g_autofree char *text = g_strdup_printf("%u", value);
    append_counted(out, key);
    append_counted(out, text);
}

void append_opening(GByteArray *out, const TraceHeader *header)
{
    g_byte_array_append(out, (const uint8_t *)NETTRACE_MAGIC, strlen(NETTRACE_MAGIC));
    append_little_endian(out, 0, 4);
    append_little_endian(out, MAJOR_VERSION, 4);
    append_little_endian(out, 0, 4);

    g_autoptr(GByteArray) block = g_byte_array_new();
    append_trace_clock(block, &(TraceHeader){header->sync_unix_us, header->sync_ticks, NS_PER_S,
                                             .pointer_size = sizeof(uint64_t)});
    append_little_endian(block, header->pid ? 3 : 2, 4);
    append_property(block, "HardwareThreadCount", header->processors);
    append_property(block, "ExpectedCPUSamplingRate", header->sample_interval_ns);
    if (header->pid)
        append_property(block, "ProcessId", header->pid);
    append_table(out, TABLE_HEADER, block);
}

static void append_fields(GByteArray *out, const Field *object);

/* Version 6 has no type for a FILETIME or a decimal, which runtimes write, or for counted text. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a schema */
static void append_type(GByteArray *out, const Field *field)
{
    if (field->type == FIELD_DECIMAL)
        g_byte_array_append(out, (const uint8_t[]){FIELD_FIXED_ARRAY, FIELD_UINT_8, 16, 0}, 4);
    else if (field->type == FIELD_UTF8_TEXT)
        g_byte_array_append(out, (const uint8_t[]){FIELD_ARRAY, FIELD_UTF8_UNIT}, 2);
    else if (field->type == FIELD_FILE_TIME)
        append_little_endian(out, FIELD_INT_64, 1);
    else
        append_little_endian(out, MIN(field->type, UINT8_MAX), 1);

    if (field->type == FIELD_OBJECT)
        append_fields(out, field);
    else if (field->children->len > 0)
        append_type(out, field->children->pdata[0]);
    if (field->type == FIELD_FIXED_ARRAY)
        append_little_endian(out, field->length, 2);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a schema */
static void append_fields(GByteArray *out, const Field *object)
{
    append_little_endian(out, object->children->len, 2);
    for (uint32_t i = 0; i < object->children->len; i++) {
        const Field *field = object->children->pdata[i];
        g_autoptr(GByteArray) row = g_byte_array_new();
        append_counted(row, field->name);
        append_type(row, field);
        append_sized(out, row);
    }
}

GByteArray *type_row_new(const EventShape *shape, const Field *fields)
{
    g_autoptr(GByteArray) row = g_byte_array_new(), optional = g_byte_array_new();
    append_counted(row, shape->provider);
    append_varint(row, shape->id);
    append_counted(row, shape->name);
    append_fields(row, fields);

    if (shape->opcode)
        g_byte_array_append(optional, (const uint8_t[]){ROW_OPCODE, shape->opcode}, 2);
    g_byte_array_append(
        optional,
        (const uint8_t[]){ROW_LEVEL, shape->level, ROW_VERSION, shape->version, ROW_KEYWORDS}, 5);
    append_little_endian(optional, shape->keywords, 8);
    append_sized(row, optional);
    return row->len > UINT16_MAX - MAX_ID_BYTES ? NULL : g_steal_pointer(&row);
}

void append_type_row(GByteArray *rows, uint32_t id, Cursor row)
{
    g_autoptr(GByteArray) numbered = g_byte_array_new();
    append_varint(numbered, id);
    g_byte_array_append(numbered, row.at, cursor_left(&row));
    if (rows->len == 0)
        append_little_endian(rows, 0, 2); /* the size of the block's own header */
    append_sized(rows, numbered);
}

void append_thread_row(GByteArray *rows, uint32_t index, uint32_t pid, uint32_t tid,
                       const char *name)
{
    g_autoptr(GByteArray) row = g_byte_array_new();
    append_varint(row, index);
    append_little_endian(row, THREAD_PID, 1);
    append_varint(row, pid);
    append_little_endian(row, THREAD_TID, 1);
    append_varint(row, tid);
    if (name && *name) {
        append_little_endian(row, THREAD_NAME, 1);
        append_counted(row, name);
    }
    append_sized(rows, row);
}

void append_ending(GByteArray *out, uint32_t pid, int64_t time_ns, uint32_t lost,
                   const char *reason)
{
    g_autoptr(GByteArray) rows = g_byte_array_new(), bytes = g_byte_array_new();
    g_autoptr(Field) fields = field_add(NULL, NULL, FIELD_OBJECT);
    field_add(fields, g_strdup("Json"), FIELD_UTF16_TEXT);
    g_autoptr(GByteArray) row =
        type_row_new(&(EventShape){AGENT_PROVIDER, AGENT_EVENT_END, 4}, fields);
    append_type_row(rows, ENDING_ID, cursor_over_array(row));
    append_table(out, TABLE_METADATA, rows);
    append_thread_row(rows, ENDING_ID, pid, AGENT_THREAD_ID, NULL);
    append_table(out, TABLE_THREADS, rows);

    g_autoptr(json_t) end = json_pack("{sb so}", "complete", !reason, "reason", json_text(reason));
    g_autofree char *text = json_to_text(end);
    append_utf16(bytes, text);
    g_autoptr(EventEncoder) events = event_encoder_new();
    event_encoder_add(events,
                      &(EventHeader){ENDING_ID, .sequence = lost + 1, .thread_id = ENDING_ID,
                                     .capture_thread_id = ENDING_ID, .ticks = time_ns},
                      cursor_over_array(bytes));
    append_event_table(out, events);
    append_little_endian(out, TABLE_END, 4);
}
