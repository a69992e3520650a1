#include "agent/capture/cues.h"

#include "lib/dotnet/payload.h"
#include "lib/dotnet/splitter.h"

/* Each shape of an event gets a definition of its own. */
enum { MAX_CUE_DEFINITIONS = 10000 };

struct CueReader {
    Splitter *splitter;
    GHashTable *cues; /* by metadata id */
    CueHandler *handle;
    void *context;
};

CueReader *cue_reader_new(CueHandler *handle, void *context)
{
    return g_memdup2(&(CueReader){splitter_new(), g_hash_table_new(NULL, NULL), handle, context},
                     sizeof(CueReader));
}

void cue_reader_free(CueReader *reader)
{
    if (!reader)
        return;
    splitter_free(reader->splitter);
    g_hash_table_unref(reader->cues);
    g_free(reader);
}

static Error *define(void *context, const EventHeader *event, Cursor record)
{
    static const char *const names[] = {
        [CUE_START] = "Start", [CUE_SNAPSHOT] = "Snapshot", [CUE_STOP] = "Stop"};
    CueReader *reader = context;
    uint32_t id = cursor_u32(&record);
    g_autofree char *provider = payload_text(&record);
    cursor_bytes(&record, sizeof(uint32_t)); /* the event's id */
    g_autofree char *name = payload_text(&record);
    if (cursor_failed(&record))
        return cursor_error(&record, "metadata record");
    if (g_ascii_strcasecmp(provider, CUE_PROVIDER) != 0)
        return NULL;
    for (Cue cue = CUE_START; cue <= CUE_STOP; cue++)
        if (g_ascii_strcasecmp(name, names[cue]) == 0)
            g_hash_table_insert(reader->cues, GUINT_TO_POINTER(id), GUINT_TO_POINTER(cue));
    if (g_hash_table_size(reader->cues) > MAX_CUE_DEFINITIONS)
        return error_new(ERROR_LIMIT, "the program defined more than %d commands",
                         MAX_CUE_DEFINITIONS);
    return NULL;
}

static Error *announce(void *context, const EventHeader *event, Cursor payload)
{
    const CueReader *reader = context;
    Cue cue =
        GPOINTER_TO_UINT(g_hash_table_lookup(reader->cues, GUINT_TO_POINTER(event->metadata_id)));
    if (cue)
        reader->handle(reader->context, cue);
    return NULL;
}

static Error *read_block(void *reader, const Block *block)
{
    if (block->kind == BLOCK_METADATA)
        return block_for_each_event(block, define, reader);
    return block->kind == BLOCK_EVENTS ? block_for_each_event(block, announce, reader) : NULL;
}

Error *cue_reader_feed(CueReader *reader, const void *data, size_t size, bool *ret_ended)
{
    TRY(error_wrap(splitter_feed(reader->splitter, data, size, read_block, reader),
                   "reading the program's " CUE_PROVIDER " events"));
    *ret_ended = reader->splitter->ended;
    return NULL;
}
