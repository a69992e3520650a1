#include "lib/dotnet/spare_rundown.h"

#include <zstd.h>

#include "lib/base/units.h"

/* A piece holds records: u8 type, u8 is_metadata, u16 size, then the bytes. */
enum {
    RECORD_HEADER_BYTES = 4,
    /* A piece becomes one event, and TraceEvent counts an event's bytes in 16 bits. */
    MAX_PIECE_BYTES = 60 * 1024,
    MAX_PACKED_BYTES = 32 * MIB,
    /* Each record's and each piece's share of nettrace headers, at most. */
    EVENT_OVERHEAD_BYTES = 6,
    PIECE_OVERHEAD_BYTES = 160,
    COMPRESSION_LEVEL = 1,
};

struct SpareRundown {
    Splitter *splitter;
    GHashTable *types; /* the stream's metadata id to our type */
    GByteArray *records;
    GPtrArray *pieces;
    uint64_t packed_bytes, unpacked_bytes;
};

SpareRundown *spare_rundown_new(void)
{
    SpareRundown *spare = g_new0(SpareRundown, 1);
    spare->splitter = splitter_new();
    spare->types = g_hash_table_new(NULL, NULL);
    spare->records = g_byte_array_new();
    spare->pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    return spare;
}

void spare_rundown_free(SpareRundown *spare)
{
    if (!spare)
        return;
    splitter_free(spare->splitter);
    g_hash_table_unref(spare->types);
    g_byte_array_unref(spare->records);
    g_ptr_array_unref(spare->pieces);
    g_free(spare);
}

static void close_piece(SpareRundown *spare)
{
    if (spare->records->len == 0)
        return;
    size_t room = ZSTD_compressBound(spare->records->len);
    g_autofree void *packed = g_malloc(room);
    size_t size =
        ZSTD_compress(packed, room, spare->records->data, spare->records->len, COMPRESSION_LEVEL);
    g_assert(!ZSTD_isError(size));
    g_ptr_array_add(spare->pieces, g_bytes_new(packed, size));
    spare->packed_bytes += size;
    spare->unpacked_bytes += PIECE_OVERHEAD_BYTES;
    g_byte_array_set_size(spare->records, 0);
}

static bool add_record(SpareRundown *spare, uint8_t type, bool is_metadata, Cursor record)
{
    size_t size = cursor_left(&record);
    if (RECORD_HEADER_BYTES + size > MAX_PIECE_BYTES || spare->packed_bytes > MAX_PACKED_BYTES)
        return false;
    if (spare->records->len + RECORD_HEADER_BYTES + size > MAX_PIECE_BYTES)
        close_piece(spare);
    g_byte_array_append(spare->records, (const uint8_t[]){type, is_metadata}, 2);
    append_little_endian(spare->records, size, 2);
    g_byte_array_append(spare->records, record.at, size);
    spare->unpacked_bytes += EVENT_OVERHEAD_BYTES + size;
    return true;
}

static Error *keep_metadata(void *context, const EventHeader *event, Cursor record)
{
    SpareRundown *spare = context;
    EventIdentity identity;
    TRY(event_identity_read(record, &identity));
    void *id = GUINT_TO_POINTER(cursor_u32(&record));
    unsigned type = g_hash_table_size(spare->types) + 1;
    if (identity.is_rundown && type <= MAX_SPARE_RUNDOWN_TYPES &&
        !g_hash_table_contains(spare->types, id) && add_record(spare, type, true, record))
        g_hash_table_insert(spare->types, id, GUINT_TO_POINTER(type));
    return NULL;
}

static Error *keep_event(void *context, const EventHeader *event, Cursor payload)
{
    SpareRundown *spare = context;
    void *type = g_hash_table_lookup(spare->types, GUINT_TO_POINTER(event->metadata_id));
    if (type)
        add_record(spare, GPOINTER_TO_UINT(type), false, payload);
    return NULL;
}

static Error *keep_block(void *context, const Block *block)
{
    if (block->kind == BLOCK_METADATA)
        return block_for_each_event(block, keep_metadata, context);
    return block->kind == BLOCK_EVENTS ? block_for_each_event(block, keep_event, context) : NULL;
}

Error *spare_rundown_feed(SpareRundown *spare, const void *data, size_t size)
{
    TRY(splitter_feed(spare->splitter, data, size, keep_block, spare));
    if (spare->splitter->ended)
        close_piece(spare);
    return NULL;
}

bool spare_rundown_stream_ended(const SpareRundown *spare)
{
    return spare->splitter->ended;
}

const GPtrArray *spare_rundown_pieces(const SpareRundown *spare)
{
    return spare->pieces;
}

uint64_t spare_rundown_unpacked_bytes(const SpareRundown *spare)
{
    return spare->unpacked_bytes;
}

Error *spare_rundown_unpack(Cursor piece, SpareRecordHandler *handle, void *context)
{
    g_autofree void *records = g_malloc(MAX_PIECE_BYTES);
    size_t size = ZSTD_decompress(records, MAX_PIECE_BYTES, piece.at, cursor_left(&piece));
    if (ZSTD_isError(size))
        return error_new(ERROR_BAD_DATA, "unpacking the spare rundown: %s",
                         ZSTD_getErrorName(size));
    for (Cursor in = cursor_over(records, size, 0); cursor_more(&in);) {
        uint8_t type = cursor_u8(&in);
        bool is_metadata = cursor_u8(&in);
        Cursor record = cursor_sub(&in, cursor_u16(&in));
        if (cursor_failed(&in))
            return cursor_error(&in, "spare rundown");
        handle(context, type, is_metadata, record);
    }
    return NULL;
}
