#include "lib/dotnet/splitter.h"

#include "lib/dotnet/code_events.h"

Splitter *splitter_new(void)
{
    Splitter *splitter = g_new0(Splitter, 1);
    splitter->unread = g_byte_array_new();
    return splitter;
}

void splitter_free(Splitter *splitter)
{
    if (!splitter)
        return;
    g_byte_array_unref(splitter->unread);
    g_free(splitter);
}

static Error *read_header(Splitter *splitter, Cursor *in)
{
    const uint8_t *start = in->at;
    TRY(trace_header_read(in, &splitter->header));
    memcpy(splitter->header_bytes, start, NETTRACE_HEADER_BYTES);
    splitter->has_header = true;
    return NULL;
}

static Error *read_block(Splitter *splitter, Cursor *in, BlockHandler *handle, void *context)
{
    BlockOpening opening;
    TRY(block_opening_read(in, &opening));
    if (opening.kind == BLOCK_END) {
        splitter->ended = true;
        return NULL;
    }
    Block block = {opening.kind, cursor_sub(in, opening.size)};
    TRY(block_closing_read(in));
    block.end_offset = cursor_offset(in);
    return handle ? handle(context, &block) : NULL;
}

Error *splitter_feed(Splitter *splitter, const void *data, size_t size, BlockHandler *handle,
                     void *context)
{
    if (splitter->ended)
        return NULL;
    g_byte_array_append(splitter->unread, data, size);
    Cursor rest = cursor_over(splitter->unread->data, splitter->unread->len, splitter->offset);
    while (!splitter->ended) {
        Cursor in = rest;
        g_autoptr(Error) error = splitter->has_header ? read_block(splitter, &in, handle, context)
                                                      : read_header(splitter, &in);
        if (cursor_failed(&in))
            break; /* the rest is still to come */
        if (error)
            return g_steal_pointer(&error);
        rest = in;
    }
    size_t used = cursor_offset(&rest) - splitter->offset;
    if (used > 0) /* it would move a large block once for each piece that arrives */
        g_byte_array_remove_range(splitter->unread, 0, used);
    splitter->offset += used;
    return NULL;
}

/* Reads a UTF-16 string, and tells whether it spells `ascii`. */
static bool read_name_is(Cursor *in, const char *ascii)
{
    bool same = true;
    for (uint16_t unit; (unit = cursor_u16(in));) {
        same = same && unit == *ascii;
        ascii += same;
    }
    return same && !*ascii;
}

Error *event_identity_read(Cursor record, EventIdentity *ret)
{
    EventIdentity identity = {.id = cursor_u32(&record)};
    identity.is_rundown = read_name_is(&record, PROVIDER_RUNDOWN);
    identity.event_id = cursor_u32(&record);
    if (cursor_failed(&record))
        return cursor_error(&record, "metadata record");
    *ret = identity;
    return NULL;
}

Error *block_for_each_event(const Block *block, RecordHandler *handle, void *context)
{
    Cursor in = block->payload;
    bool compressed = event_block_header_read(&in).compressed;
    for (EventHeader event = {0}; cursor_more(&in);) {
        Cursor payload = event_read(&in, compressed, &event);
        if (!cursor_failed(&in))
            TRY(handle(context, &event, payload));
    }
    return cursor_failed(&in) ? cursor_error(&in, block_kind_name(block->kind)) : NULL;
}
