#include "lib/dotnet/blocks.h"

#include <inttypes.h>

#include "lib/dotnet/payload.h"

enum { VERSION_6_HEADER_BYTES = 20 };

static const BlockTable tables[] = {
    [BLOCK_END] = TABLE_END,
    [BLOCK_EVENTS] = TABLE_EVENTS,
    [BLOCK_METADATA] = TABLE_METADATA,
    [BLOCK_STACKS] = TABLE_STACKS,
    [BLOCK_SEQUENCE_POINT] = TABLE_SEQUENCE_POINT,
    [BLOCK_UNKNOWN] = TABLE_UNKNOWN,
};

/* Reads up to `size` bytes. */
static Error *peek(const Input *input, uint64_t offset, uint8_t *bytes, size_t size, Cursor *ret)
{
    size = MIN(size, input->size - offset);
    *ret = cursor_over(bytes, size, offset);
    return input_read(input, offset, bytes, size);
}

static Error *cut_in_header(const Input *input)
{
    return error_new(ERROR_BAD_DATA, "the nettrace is cut off at offset %" PRIu64 ", in its header",
                     input->size);
}

static Error *read_version_6_header(Cursor *in, TraceHeader *header)
{
    TRY(trace_clock_read(in, header));
    for (uint32_t count = cursor_u32(in); count > 0 && !cursor_failed(in); count--) {
        g_autofree char *key = payload_utf8(in, cursor_varint(in));
        g_autofree char *value = payload_utf8(in, cursor_varint(in));
        uint32_t number = g_ascii_strtoull(value, NULL, 10);
        if (strcmp(key, "ProcessId") == 0)
            header->pid = number;
        else if (strcmp(key, "HardwareThreadCount") == 0)
            header->processors = number;
        else if (strcmp(key, "ExpectedCPUSamplingRate") == 0)
            header->sample_interval_ns = number;
    }
    return cursor_failed(in) ? cursor_error(in, "nettrace header") : NULL;
}

static Error *open_version_6(BlockFile *file, uint32_t version)
{
    if (version != 6)
        return error_new(ERROR_BAD_DATA, "the nettrace has version %u; versions 4 to 6 can be read",
                         version);
    file->version_6 = true;
    file->next_offset = VERSION_6_HEADER_BYTES;
    TRY(block_file_next(file));
    if (file->cut_off)
        return cut_in_header(file->input);
    if (file->table != TABLE_HEADER)
        return error_new(ERROR_BAD_DATA, "the first block of the nettrace is not its header");

    g_autoptr(GByteArray) buffer = g_byte_array_new();
    Cursor in;
    TRY(block_file_read(file, buffer, &in));
    return read_version_6_header(&in, &file->header);
}

Error *block_file_open(const Input *input, BlockFile *ret)
{
    uint8_t bytes[NETTRACE_HEADER_BYTES];
    Cursor in;
    TRY(peek(input, 0, bytes, sizeof(bytes), &in));
    if (input->size < VERSION_6_HEADER_BYTES)
        return cut_in_header(input);

    BlockFile file = {.input = input, .next_offset = NETTRACE_HEADER_BYTES};
    Cursor versions = in;
    cursor_bytes(&versions, strlen(NETTRACE_MAGIC));
    if (cursor_u32(&versions) == 0)
        TRY(open_version_6(&file, cursor_u32(&versions)));
    else if (input->size < NETTRACE_HEADER_BYTES)
        return cut_in_header(input);
    else
        TRY(trace_header_read(&in, &file.header));
    *ret = file;
    return NULL;
}

static Error *read_opening(BlockFile *file, Cursor *in)
{
    if (file->version_6) {
        file->size = cursor_little_endian(in, 3);
        file->table = cursor_u8(in);
        return NULL;
    }
    BlockOpening opening = {0};
    g_autoptr(Error) error = block_opening_read(in, &opening);
    file->table = tables[opening.kind];
    file->size = opening.size;
    return cursor_failed(in) ? NULL : g_steal_pointer(&error);
}

Error *block_file_next(BlockFile *file)
{
    /* In versions 4 and 5 a tag closes each payload; it is checked with the next opening. */
    bool after_tag = !file->version_6 && file->next_offset > NETTRACE_HEADER_BYTES;
    uint8_t bytes[1 + MAX_BLOCK_OPENING_BYTES];
    Cursor in;
    TRY(peek(file->input, file->next_offset - after_tag, bytes, sizeof(bytes), &in));
    if (after_tag)
        TRY(block_closing_read(&in));
    TRY(read_opening(file, &in));

    file->offset = cursor_offset(&in);
    uint64_t end = file->offset + file->size + (!file->version_6 && file->table != TABLE_END);
    if (cursor_failed(&in) || end > file->input->size) {
        file->cut_off = true;
        file->table = TABLE_END;
        file->offset = file->next_offset;
    } else {
        file->next_offset = end;
    }
    return NULL;
}

Error *block_file_read(const BlockFile *file, GByteArray *buffer, Cursor *ret)
{
    size_t start = buffer->len;
    if (file->size > 0) {
        g_byte_array_set_size(buffer, start + file->size);
        TRY(input_read(file->input, file->offset, buffer->data + start, file->size));
    }
    *ret = cursor_over(file->size ? buffer->data + start : NULL, file->size, file->offset);
    return NULL;
}
