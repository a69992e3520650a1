#include "lib/dotnet/universal_ring.h"

#include <xxhash.h>

#include "lib/base/units.h"
#include "lib/dotnet/code_events.h"
#include "lib/dotnet/encoder.h"
#include "lib/dotnet/kernel_events.h"
#include "lib/dotnet/payload.h"
#include "lib/profile/idmap.h"
#include "lib/spec/catalogue.h"

enum { MAX_THREADS = 16384 };
#define FLOOR_EVERY_NS (100 * NS_PER_MS)

typedef enum { TAG_PLAIN, TAG_WAIT, TAG_WARNING, TAG_FLOOR, TAG_LOSS } Tag;

static const struct {
    const char *provider, *name; /* a name of NULL is any */
    uint32_t id;                 /* likewise 0 */
    RingRole role;
    Tag tag;
} special_types[] = {
    {UNIVERSAL_SYSTEM, .role = RING_STANDING},
    {PROVIDER_EVENTPIPE, "ProcessInfo", .role = RING_STANDING},
    {PROVIDER_RUNDOWN, .id = RUNDOWN_MODULE, RING_STANDING},
    {PROVIDER_RUNDOWN, .role = RING_LATE},
    {PROVIDER_RUNTIME, .id = EVENT_TYPE_NAMES, RING_STANDING}, /* names of types, each sent once */
    {UNIVERSAL_EVENTS, "cswitch", .tag = TAG_WAIT},
    {AGENT_PROVIDER, AGENT_EVENT_WARNING, .role = RING_LATE, TAG_WARNING},
    {AGENT_PROVIDER, AGENT_EVENT_PROCESS_CPU, .role = RING_READING},
    {AGENT_PROVIDER, AGENT_EVENT_PROC_COUNTERS, .role = RING_READING},
};

struct UniversalRing {
    EventRing *ring;
    uint32_t pid, floor_type, loss_type, warning_type;
    GArray *threads; /* of RingThread; an index is good until the next flush */
    IdMap thread_indexes;
    json_t *warnings;
    bool flushed;
    int64_t floor_ns;

    /* Of the latest cut. */
    UniversalWriter *file;
    int64_t start_ns;
    IdMap types;    /* the ring's to the file's */
    IdMap standing; /* by hash; a renewal repeats them */
};

static uint32_t define(void *context, const EventShape *shape, Cursor row)
{
    UniversalRing *self = context;
    for (size_t i = 0; i < G_N_ELEMENTS(special_types); i++) {
        __auto_type special = &special_types[i];
        if (strcmp(special->provider, shape->provider) != 0 ||
            (special->name && strcmp(special->name, shape->name) != 0) ||
            (special->id && special->id != shape->id))
            continue;
        uint32_t type = event_ring_define(self->ring, special->role, special->tag, row);
        if (special->tag == TAG_WARNING)
            self->warning_type = type;
        return type;
    }
    return event_ring_define(self->ring, RING_EVENT, TAG_PLAIN, row);
}

static uint32_t find_thread(void *context, uint32_t pid, uint32_t tid, const char *name)
{
    UniversalRing *self = context;
    uint32_t index =
        idmap_intern(&self->thread_indexes, idmap_pair(pid, tid), self->threads->len + 1);
    if (index > self->threads->len)
        g_array_append_vals(self->threads, &(RingThread){pid, tid}, 1);
    RingThread *thread = &g_array_index(self->threads, RingThread, index - 1);
    if (name)
        strncpy(thread->name, name, sizeof(thread->name) - 1);
    return index;
}

static void lose(void *context, uint64_t count)
{
    UniversalRing *self = context;
    uint64_t bytes = htole64(count);
    if (count > 0)
        event_ring_note(self->ring, self->loss_type, event_ring_latest_ns(self->ring),
                        cursor_over(&bytes, sizeof(bytes), 0));
}

static void add(void *context, const UniversalEvent *event, Cursor payload)
{
    UniversalRing *self = context;
    RingEvent kept = {*event, g_array_index(self->threads, RingThread, event->thread - 1),
                      .payload = payload};
    if (!event->type) { /* the runtime has used them all up */
        lose(self, 1);
        return;
    }
    if (event->type == self->warning_type && !self->flushed) {
        g_autofree char *text = payload_text(&payload);
        json_append_once(self->warnings, "%s", text);
        return;
    }
    if (event->type == self->warning_type)
        kept.event.time_ns = event_ring_latest_ns(self->ring);
    event_ring_add(self->ring, &kept);
}

static Error *flush(void *context, int64_t floor_ns)
{
    UniversalRing *self = context;
    self->flushed = true;
    if (self->threads->len > MAX_THREADS) {
        g_array_set_size(self->threads, 0);
        idmap_clear(&self->thread_indexes);
    }
    if (floor_ns >= self->floor_ns + FLOOR_EVERY_NS) {
        self->floor_ns = floor_ns;
        event_ring_note(self->ring, self->floor_type, floor_ns, cursor_over(NULL, 0, 0));
    }
    return event_ring_replay(self->ring);
}

UniversalRing *universal_ring_new(EventRing *ring, uint32_t pid)
{
    UniversalRing self = {
        ring,
        pid,
        event_ring_define(ring, RING_READING, TAG_FLOOR, cursor_over(NULL, 0, 0)),
        event_ring_define(ring, RING_LATE, TAG_LOSS, cursor_over(NULL, 0, 0)),
        .threads = g_array_new(false, false, sizeof(RingThread)),
        .warnings = json_array(),
    };
    return g_memdup2(&self, sizeof(self));
}

static void end_cut(UniversalRing *self)
{
    event_ring_close(self->ring);
    idmap_clear(&self->types);
    idmap_clear(&self->standing);
}

void universal_ring_free(UniversalRing *self)
{
    if (!self)
        return;
    end_cut(self);
    universal_free(self->file);
    g_array_unref(self->threads);
    idmap_clear(&self->thread_indexes);
    json_decref(self->warnings);
    g_free(self);
}

UniversalWriter *universal_ring_tap(UniversalRing *self)
{
    static const UniversalTap tap = {define, find_thread, add, lose, flush};
    return universal_new_tapped(self->pid, &tap, self);
}

static bool is_repeated(UniversalRing *self, const RingEvent *kept)
{
    size_t before = self->standing.used;
    uint64_t seed = idmap_seed() ^ idmap_pair(kept->thread.pid, kept->event.type);
    idmap_intern(&self->standing,
                 XXH3_64bits_withSeed(kept->payload.at, cursor_left(&kept->payload), seed), 1);
    return self->standing.used == before;
}

static uint32_t file_type(UniversalRing *self, const RingType *type, uint32_t id)
{
    uint32_t known = idmap_get(&self->types, id);
    if (known)
        return known;
    size_t size;
    const void *row = g_bytes_get_data(type->definition, &size);
    return idmap_intern(&self->types, id,
                        universal_define_row(self->file, cursor_over(row, size, 0)));
}

/* A wait is written when it is over, and only its part within the window counts. */
static void append_wait(GByteArray *payload, Cursor in, uint64_t most_ns)
{
    while (cursor_more(&in)) {
        uint64_t length_ns = cursor_varint(&in);
        append_varint(payload, MIN(length_ns, most_ns));
    }
}

static Error *take(void *context, const RingType *type, const RingEvent *kept)
{
    UniversalRing *self = context;
    UniversalEvent event = kept->event;
    Cursor in = kept->payload;
    if (type->tag == TAG_FLOOR)
        return universal_flush(self->file, event.time_ns);
    if (type->tag == TAG_LOSS)
        universal_lose(self->file, cursor_u64(&in));
    if (type->tag == TAG_LOSS || (type->role == RING_STANDING && is_repeated(self, kept)))
        return NULL;

    const RingThread *thread = &kept->thread;
    event.type = file_type(self, type, event.type);
    event.thread =
        universal_thread(self->file, thread->pid, thread->tid, *thread->name ? thread->name : NULL);
    GByteArray *payload = universal_payload(self->file);
    if (type->tag == TAG_WAIT)
        append_wait(payload, in, event.time_ns - self->start_ns);
    else
        g_byte_array_append(payload, in.at, cursor_left(&in));
    universal_add(self->file, &event);
    return universal_flush(self->file, INT64_MIN); /* which writes only when too much is held */
}

int64_t universal_ring_open(UniversalRing *self, int64_t moment_ns, TraceHeader header,
                            TraceSink sink, json_t *start)
{
    json_t *warnings = json_object_get(start, "warnings");
    json_array_extend(warnings, self->warnings);
    self->start_ns = event_ring_open(self->ring, moment_ns, take, self, warnings);
    trace_header_move(&header, self->start_ns);
    universal_free(self->file);
    self->file = universal_new(event_ring_guard(self->ring, sink), &header, start);
    return self->start_ns;
}

UniversalWriter *universal_ring_file(const UniversalRing *self)
{
    return self->file;
}

Error *universal_ring_close(UniversalRing *self, int64_t end_ns, const char *reason)
{
    g_autoptr(Error) failure = event_ring_replay_rest(self->ring);
    end_cut(self);
    return universal_close(self->file, end_ns, reason ?: failure ? failure->message : NULL);
}
