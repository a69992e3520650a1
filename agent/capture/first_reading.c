#include "agent/capture/first_reading.h"

#include "lib/dotnet/payload.h"
#include "lib/dotnet/splitter.h"

/* Around the time that the reading is due. */
enum {
    EARLIEST_MS = 2000, /* a stop takes effect only after its rundown */
    LATEST_MS = 10000,
    LATEST_UNLISTED_MS = 1000, /* the process has no Meters, or its stream is late */
};

typedef enum { STEP_LISTED, STEP_BEGAN, STEP_ENDED, STEP_COUNT } Step;

/* InitialInstrumentEnumerationComplete, CollectionStart and CollectionStop. */
static const uint32_t event_ids[STEP_COUNT] = {10, 2, 3};

struct FirstReading {
    Splitter *splitter; /* NULL once the stream has no more to tell */
    uint32_t metadata_ids[STEP_COUNT];
    int64_t interval_ms, due_ms, fed_ms;
    bool is_listed, has_begun, has_ended;
};

FirstReading *first_reading_new(const Provider *providers, int64_t now_ms)
{
    const Provider *meters = provider_find(providers, PROVIDER_METRICS);
    if (!meters)
        return NULL;
    g_autofree char *given = provider_argument(meters, "RefreshInterval");
    double interval_s = given ? g_ascii_strtod(given, NULL) : 0;
    FirstReading reading = {
        splitter_new(),
        .interval_ms = interval_s > 0 ? (int64_t)(MIN(interval_s, INT32_MAX) * 1000) : 1000,
    };
    reading.due_ms = now_ms + reading.interval_ms;
    /* Without the events only the clock is left. */
    reading.is_listed =
        !(meters->keywords & KEYWORD_METER_VALUES) || meters->level < LEVEL_INFORMATIONAL;
    return g_memdup2(&reading, sizeof(reading));
}

void first_reading_free(FirstReading *reading)
{
    if (reading)
        splitter_free(reading->splitter);
    g_free(reading);
}

static Error *define(void *context, const EventHeader *event, Cursor record)
{
    FirstReading *reading = context;
    uint32_t id = cursor_u32(&record);
    g_autofree char *provider = payload_text(&record);
    uint32_t event_id = cursor_u32(&record);
    if (cursor_failed(&record) || g_ascii_strcasecmp(provider, PROVIDER_METRICS) != 0)
        return NULL;
    for (Step step = 0; step < STEP_COUNT; step++)
        if (event_id == event_ids[step])
            reading->metadata_ids[step] = id;
    return NULL;
}

/* A session that joins another's takes over its schedule, so a reading may begin early. */
static Error *follow(void *context, const EventHeader *event, Cursor payload)
{
    FirstReading *reading = context;
    if (event->metadata_id == reading->metadata_ids[STEP_LISTED] && !reading->is_listed) {
        reading->is_listed = true;
        reading->due_ms = reading->fed_ms + reading->interval_ms;
    }
    if (event->metadata_id == reading->metadata_ids[STEP_BEGAN] && !reading->has_begun) {
        reading->is_listed = reading->has_begun = true;
        reading->due_ms = reading->fed_ms;
    }
    reading->has_ended |= event->metadata_id == reading->metadata_ids[STEP_ENDED];
    return NULL;
}

static Error *read_block(void *context, const Block *block)
{
    if (block->kind == BLOCK_METADATA)
        return block_for_each_event(block, define, context);
    return block->kind == BLOCK_EVENTS ? block_for_each_event(block, follow, context) : NULL;
}

void first_reading_feed(FirstReading *reading, const void *data, size_t size, int64_t now_ms)
{
    if (!reading || !reading->splitter)
        return;
    reading->fed_ms = now_ms;
    g_autoptr(Error) error = splitter_feed(reading->splitter, data, size, read_block, reading);
    if (error || reading->has_ended)
        g_clear_pointer(&reading->splitter, splitter_free);
}

bool first_reading_is_pending(const FirstReading *reading)
{
    return reading && !reading->has_ended;
}

bool first_reading_is_near(const FirstReading *reading, int64_t now_ms)
{
    return first_reading_is_pending(reading) && now_ms > reading->due_ms - EARLIEST_MS &&
           now_ms < reading->due_ms + (reading->is_listed ? LATEST_MS : LATEST_UNLISTED_MS);
}
