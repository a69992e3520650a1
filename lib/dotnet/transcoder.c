#include "lib/dotnet/transcoder.h"

#include "lib/base/units.h"
#include "lib/dotnet/event_types.h"
#include "lib/dotnet/payload.h"
#include "lib/dotnet/splitter.h"
#include "lib/profile/idmap.h"

enum { MAX_TYPES = 100000, MAX_THREADS = 1000000, MAX_STACK_BYTES = 32 * MIB };
enum { MIN_THREADS_FORGOTTEN = 16384 };

struct Transcoder {
    TranscoderOutput output;
    TranscodedHandler *handle;
    void *context;
    Splitter *splitter;
    IdMap types;           /* the stream's ids to the file's */
    IdMap stacks;          /* ids to positions in `words`, plus one */
    GArray *words;         /* for each stack its depth and its addresses */
    GHashTable *sequences; /* by capturing thread */
};

Transcoder *transcoder_new_into(TranscoderOutput output, TranscodedHandler *handle, void *context)
{
    Transcoder transcoder = {output,
                             handle,
                             context,
                             splitter_new(),
                             .words = g_array_new(false, false, sizeof(uint64_t)),
                             .sequences = g_hash_table_new(NULL, NULL)};
    return g_memdup2(&transcoder, sizeof(transcoder));
}

void transcoder_free(Transcoder *transcoder)
{
    if (!transcoder)
        return;
    splitter_free(transcoder->splitter);
    idmap_clear(&transcoder->types);
    idmap_clear(&transcoder->stacks);
    g_array_unref(transcoder->words);
    g_hash_table_unref(transcoder->sequences);
    g_free(transcoder);
}

static Error *define_in_file(void *file, Cursor in, uint32_t *ret_type)
{
    g_autofree char *provider = payload_text(&in);
    uint32_t event_id = cursor_u32(&in);
    g_autofree char *name = payload_text(&in);
    g_autoptr(Field) fields = schema_read(in, false);
    EventShape shape = {provider, name, event_id, .opcode = fields->opcode,
                        .keywords = cursor_u64(&in)};
    shape.version = cursor_u32(&in);
    shape.level = cursor_u32(&in);
    if (cursor_failed(&in))
        return cursor_error(&in, "metadata record");
    *ret_type = universal_define(file, &shape, fields);
    return NULL;
}

static void lose_in_file(void *file, uint64_t count)
{
    universal_lose(file, count);
}

static void warn_in_file(void *file, const char *text)
{
    universal_warn(file, text);
}

Transcoder *transcoder_new(UniversalWriter *file, TranscodedHandler *handle, void *context)
{
    TranscoderOutput output = {define_in_file, lose_in_file, warn_in_file, .context = file};
    return transcoder_new_into(output, handle, context);
}

static Error *read_type(void *context, const EventHeader *unused, Cursor in)
{
    Transcoder *self = context;
    uint32_t id = cursor_u32(&in), type = 0;
    if (self->types.used < MAX_TYPES)
        TRY(self->output.define(self->output.context, in, &type));
    if (!type)
        return error_new(ERROR_LIMIT, "the runtime described too many events, or too large a one");
    idmap_intern(&self->types, id, type);
    return NULL;
}

static Error *read_stacks(Transcoder *self, Cursor in)
{
    /* Past the limit the older stacks go, and their events have none. */
    if (self->words->len > MAX_STACK_BYTES / sizeof(uint64_t)) {
        idmap_clear(&self->stacks);
        g_array_set_size(self->words, 0);
        self->output.warn(self->output.context,
                          "the runtime sent so many stacks that some events lost theirs");
    }
    size_t pointer_size = self->splitter->header.pointer_size;
    uint32_t id = cursor_u32(&in);
    for (uint32_t count = cursor_u32(&in); count > 0 && !cursor_failed(&in); count--) {
        Cursor addresses = cursor_sub(&in, cursor_u32(&in));
        uint64_t depth = cursor_left(&addresses) / pointer_size;
        idmap_intern(&self->stacks, id++, g_array_append_val(self->words, depth)->len);
        while (depth-- > 0)
            g_array_append_vals(self->words,
                                &(uint64_t){cursor_little_endian(&addresses, pointer_size)}, 1);
    }
    return cursor_failed(&in) ? cursor_error(&in, "stack block") : NULL;
}

/* `written` is how many events the thread is known to have written before. */
static void count_lost(Transcoder *self, uint64_t thread, uint32_t written, bool is_event)
{
    void *key = GSIZE_TO_POINTER(thread);
    int32_t missing =
        (int32_t)(written - GPOINTER_TO_UINT(g_hash_table_lookup(self->sequences, key)));
    if (missing > 0)
        self->output.lose(self->output.context, missing);
    if ((is_event || missing > 0) && g_hash_table_size(self->sequences) < MAX_THREADS)
        g_hash_table_insert(self->sequences, key, GUINT_TO_POINTER(written + is_event));
}

static gboolean is_unlisted(void *thread, void *sequence, void *listed)
{
    return !g_hash_table_contains(listed, thread);
}

static Error *read_sequence_point(Transcoder *self, Cursor in)
{
    int64_t ticks = (int64_t)cursor_u64(&in);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (uint32_t count = cursor_u32(&in); count > 0 && !cursor_failed(&in); count--) {
        uint64_t thread = cursor_u64(&in);
        count_lost(self, thread, cursor_u32(&in), false);
        g_hash_table_add(listed, GSIZE_TO_POINTER(thread));
    }
    /* A runtime lists every thread that may still write. */
    if (g_hash_table_size(self->sequences) > MIN_THREADS_FORGOTTEN)
        g_hash_table_foreach_remove(self->sequences, is_unlisted, listed);
    if (self->output.settle && !cursor_failed(&in))
        self->output.settle(self->output.context, ticks);
    idmap_clear(&self->stacks);
    g_array_set_size(self->words, 0);
    return cursor_failed(&in) ? cursor_error(&in, "sequence point") : NULL;
}

static const uint8_t *unless_zero(const uint8_t *guid)
{
    return activity_is_set(guid) ? guid : NULL;
}

static Error *read_event(void *context, const EventHeader *header, Cursor payload)
{
    Transcoder *self = context;
    TranscodedEvent out = {
        {idmap_get(&self->types, header->metadata_id), .time_ns = header->ticks,
         .processor = header->processor, .activity = unless_zero(header->activity),
         .related_activity = unless_zero(header->related_activity)},
        header->thread_id,
        header->capture_thread_id,
        header->sorted,
        payload,
    };
    if (!out.event.type)
        return error_new(ERROR_BAD_DATA, "the runtime sent an event of no known type");
    count_lost(self, header->capture_thread_id, header->sequence - 1, true);
    uint32_t position = idmap_get(&self->stacks, header->stack_id);
    if (position) {
        const uint64_t *words = &g_array_index(self->words, uint64_t, position - 1);
        out.event.depth = words[0];
        out.event.addresses = words + 1;
    }
    self->handle(self->context, &out);
    return NULL;
}

static Error *read_block(void *context, const Block *block)
{
    switch (block->kind) {
    case BLOCK_EVENTS:
        return block_for_each_event(block, read_event, context);
    case BLOCK_METADATA:
        return block_for_each_event(block, read_type, context);
    case BLOCK_STACKS:
        return read_stacks(context, block->payload);
    case BLOCK_SEQUENCE_POINT:
        return read_sequence_point(context, block->payload);
    default:
        return error_new(ERROR_BAD_DATA, "the runtime sent an unknown kind of block");
    }
}

Error *transcoder_feed(Transcoder *transcoder, const void *data, size_t size)
{
    return splitter_feed(transcoder->splitter, data, size, read_block, transcoder);
}

const TraceHeader *transcoder_header(const Transcoder *transcoder)
{
    return transcoder->splitter->has_header ? &transcoder->splitter->header : NULL;
}

bool transcoder_stream_ended(const Transcoder *transcoder)
{
    return transcoder->splitter->ended;
}
