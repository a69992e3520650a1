/*
 * Events lie in chunks, each of which decodes by itself and is dropped whole. They take about the
 * room that they will in a file, so the ring's size bounds that of its cuts too.
 */
#include "lib/dotnet/event_ring.h"

#include <xxhash.h>

#include "lib/base/units.h"
#include "lib/profile/idmap.h"

enum {
    CHUNKS_PER_RING = 32,
    MIN_CHUNK_BYTES = 16 * KIB,
    MAX_CHUNK_BYTES = 512 * KIB,
    MAX_FRAMING_BYTES = 192, /* of an event, besides its stack and its payload */
    MAX_TYPES = 50000,
    MAX_DEFINITION_BYTES = 16 * MIB,
    RENEW_STANDING_BYTES = 4 * MIB,
    MAX_STANDING_BYTES = 32 * MIB,
    EVENTS_PER_REPLAY = 50000,
};
enum { IS_SORTED = 1, HAS_ACTIVITY = 2, HAS_RELATED_ACTIVITY = 4 };

/* A cut may be asked for this long after its moment, and still have its whole window. */
#define GRACE_NS (60 * NS_PER_S)
#define MIN_RENEWAL_NS (60 * NS_PER_S)

/* A record is an event, or with type 0 a blob: a stack or a thread that later events refer to. */
typedef struct {
    GList link;
    uint32_t size, capacity, count;
    int64_t last_ns;                  /* of its last event, from which the next one's counts */
    int64_t latest_ns, latest_own_ns; /* of all its events, and of those of role RING_EVENT */
    _Alignas(uint64_t) uint8_t bytes[];
} Chunk;

typedef struct {
    GQueue chunks;
    uint64_t bytes;
    IdMap blobs; /* of the last chunk: by hash, their offset in words */

    /* The open cut has `unread` events to go, from this place on. */
    uint64_t unread, count;
    const Chunk *reading; /* NULL before the first chunk */
    uint32_t offset;
    int64_t read_ns;
} Track;

typedef struct {
    RingHandler *handle; /* NULL when no cut is open */
    void *context;
    int64_t start_ns, end_ns, standing_ns;
    bool complete;
    TraceSink sink;
    Error *failure, *refusal;
} Cut;

struct EventRing {
    uint64_t limit_bytes;
    int64_t before_ns, since_ns, oldest_ns, latest_ns;
    GArray *types;
    IdMap type_ids;
    uint64_t definition_bytes;
    Track events, standing;
    uint32_t retired_chunks; /* the first standing ones, needed only up to `renewed_ns` */
    uint64_t retired_bytes;
    int64_t renewed_ns;
    bool lacks_standing;
    Cut cut;
};

static void type_clear(void *type)
{
    g_bytes_unref(((RingType *)type)->definition);
}

EventRing *event_ring_new(uint64_t bytes, int64_t before_ns, int64_t since_ns)
{
    EventRing *ring = g_new(EventRing, 1);
    *ring = (EventRing){bytes,
                        before_ns,
                        since_ns,
                        since_ns,
                        since_ns,
                        g_array_new(false, false, sizeof(RingType)),
                        .renewed_ns = since_ns};
    g_array_set_clear_func(ring->types, type_clear);
    return ring;
}

static void track_clear(Track *track)
{
    for (GList *link; (link = g_queue_pop_head_link(&track->chunks));)
        g_free(link->data);
    idmap_clear(&track->blobs);
}

void event_ring_free(EventRing *ring)
{
    if (!ring)
        return;
    event_ring_close(ring);
    track_clear(&ring->events);
    track_clear(&ring->standing);
    g_array_unref(ring->types);
    idmap_clear(&ring->type_ids);
    g_free(ring);
}

uint32_t event_ring_define(EventRing *ring, RingRole role, int tag, Cursor definition)
{
    size_t size = cursor_left(&definition);
    uint64_t key = XXH3_64bits_withSeed(definition.at, size, idmap_seed() ^ idmap_pair(role, tag));
    uint32_t id = idmap_get(&ring->type_ids, key);
    if (id || ring->types->len == MAX_TYPES || ring->definition_bytes + size > MAX_DEFINITION_BYTES)
        return id;
    ring->definition_bytes += size;
    g_array_append_vals(ring->types, &(RingType){role, tag, g_bytes_new(definition.at, size)}, 1);
    return idmap_intern(&ring->type_ids, key, ring->types->len);
}

static const RingType *type_of(const EventRing *ring, const RingEvent *event)
{
    return &g_array_index(ring->types, RingType, event->event.type - 1);
}

static void put_bytes(Chunk *chunk, const void *data, size_t size)
{
    memcpy(chunk->bytes + chunk->size, data, size);
    chunk->size += size;
}

static void put_varint(Chunk *chunk, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        chunk->bytes[chunk->size++] = value | 0x80;
    chunk->bytes[chunk->size++] = value;
}

static uint32_t put_blob(Track *track, Chunk *chunk, const void *data, size_t size)
{
    uint64_t key = XXH3_64bits_withSeed(data, size, idmap_seed());
    uint32_t word = idmap_get(&track->blobs, key);
    if (word)
        return word;
    put_varint(chunk, 0);
    put_varint(chunk, size);
    chunk->size += -chunk->size % sizeof(uint64_t);
    word = chunk->size / sizeof(uint64_t);
    put_bytes(chunk, data, size);
    return idmap_intern(&track->blobs, key, word);
}

static bool put_event(Track *track, Chunk *chunk, const RingEvent *from)
{
    const UniversalEvent *event = &from->event;
    uint32_t thread = put_blob(track, chunk, &from->thread, sizeof(RingThread));
    uint32_t size_before = chunk->size;
    uint32_t stack = event->depth
                         ? put_blob(track, chunk, event->addresses, event->depth * sizeof(uint64_t))
                         : 0;
    bool stack_is_new = chunk->size > size_before;
    uint64_t step_ns = (uint64_t)event->time_ns - (uint64_t)chunk->last_ns;

    put_varint(chunk, event->type);
    put_varint(chunk, (step_ns << 1) ^ -(step_ns >> 63));
    put_varint(chunk, thread);
    put_varint(chunk, event->depth);
    put_varint(chunk, stack);
    put_varint(chunk, (uint32_t)(event->processor + 1)); /* runtimes write -1 */
    put_varint(chunk, (from->sorted ? IS_SORTED : 0) | (event->activity ? HAS_ACTIVITY : 0) |
                          (event->related_activity ? HAS_RELATED_ACTIVITY : 0));
    if (event->activity)
        put_bytes(chunk, event->activity, GUID_BYTES);
    if (event->related_activity)
        put_bytes(chunk, event->related_activity, GUID_BYTES);
    put_varint(chunk, cursor_left(&from->payload));
    put_bytes(chunk, from->payload.at, cursor_left(&from->payload));
    chunk->last_ns = event->time_ns;
    return stack_is_new;
}

static void read_from(Track *track, const GList *link)
{
    track->reading = link ? link->data : NULL;
    track->offset = 0;
    track->read_ns = 0;
}

/* There must be an unread event. */
static RingEvent read_event(Track *track)
{
    if (!track->reading || track->offset == track->reading->size)
        read_from(track, track->reading ? track->reading->link.next : track->chunks.head);
    const Chunk *chunk = track->reading;
    const uint64_t *words = (const uint64_t *)chunk->bytes;
    Cursor in =
        cursor_over(chunk->bytes + track->offset, chunk->size - track->offset, track->offset);
    RingEvent read = {0};
    UniversalEvent *event = &read.event;
    while ((event->type = cursor_varint(&in)) == 0) {
        uint64_t size = cursor_varint(&in);
        cursor_bytes(&in, -cursor_offset(&in) % sizeof(uint64_t) + size);
    }
    uint64_t step = cursor_varint(&in);
    event->time_ns = (int64_t)((uint64_t)track->read_ns + ((step >> 1) ^ -(step & 1)));
    memcpy(&read.thread, words + cursor_varint(&in), sizeof(RingThread));
    event->depth = cursor_varint(&in);
    event->addresses = words + cursor_varint(&in);
    event->processor = cursor_varint(&in) - 1;
    uint64_t flags = cursor_varint(&in);
    read.sorted = flags & IS_SORTED;
    event->activity = flags & HAS_ACTIVITY ? cursor_bytes(&in, GUID_BYTES) : NULL;
    event->related_activity = flags & HAS_RELATED_ACTIVITY ? cursor_bytes(&in, GUID_BYTES) : NULL;
    read.payload = cursor_sub(&in, cursor_varint(&in));
    track->offset = cursor_offset(&in);
    track->read_ns = event->time_ns;
    track->unread--;
    return read;
}

static void replay_one(EventRing *ring, Track *track)
{
    Cut *cut = &ring->cut;
    RingEvent event = read_event(track);
    const RingType *type = type_of(ring, &event);
    int64_t *time_ns = &event.event.time_ns;
    /* Each at a time of its own, so that of two names for one address the later holds. */
    if (type->role == RING_STANDING && *time_ns < cut->standing_ns)
        *time_ns = cut->standing_ns++;
    if (type->role == RING_STANDING || type->role == RING_LATE)
        *time_ns = MIN(*time_ns, cut->end_ns);
    else if (cut->refusal)
        return;
    if (!cut->failure && *time_ns >= cut->start_ns && *time_ns <= cut->end_ns)
        cut->failure = cut->handle(cut->context, type, &event);
}

static void replay_standing(EventRing *ring)
{
    while (ring->standing.unread > 0)
        replay_one(ring, &ring->standing);
}

static void drop_first(EventRing *ring, Track *track)
{
    Chunk *chunk = g_queue_peek_head(&track->chunks);
    replay_standing(ring);
    while (track->unread > 0 &&
           (!track->reading || (track->reading == chunk && track->offset < chunk->size)))
        replay_one(ring, track);
    if (track->reading == chunk)
        read_from(track, NULL);
    g_queue_pop_head_link(&track->chunks);
    track->bytes -= chunk->capacity;
    track->count -= chunk->count;
    g_free(chunk);
}

static void drop_retired(EventRing *ring)
{
    for (; ring->retired_chunks > 0; ring->retired_chunks--)
        drop_first(ring, &ring->standing);
    ring->retired_bytes = 0;
}

static void make_room(EventRing *ring, uint64_t bytes)
{
    for (const Chunk *chunk; (chunk = g_queue_peek_head(&ring->events.chunks));) {
        bool is_old =
            ring->before_ns && chunk->latest_ns < ring->latest_ns - ring->before_ns - GRACE_NS;
        if (!is_old && ring->events.bytes + bytes <= ring->limit_bytes)
            break;
        int64_t gone_ns =
            chunk->latest_own_ns > INT64_MIN ? chunk->latest_own_ns : chunk->latest_ns;
        ring->oldest_ns = MAX(ring->oldest_ns, gone_ns + 1);
        drop_first(ring, &ring->events);
    }
    if (ring->oldest_ns > ring->renewed_ns)
        drop_retired(ring);
}

static Chunk *chunk_with_room(EventRing *ring, Track *track, size_t bytes)
{
    Chunk *chunk = g_queue_peek_tail(&track->chunks);
    bool is_retired = track == &ring->standing && track->chunks.length == ring->retired_chunks;
    if (chunk && !is_retired && chunk->size + bytes <= chunk->capacity)
        return chunk;
    size_t capacity = CLAMP(ring->limit_bytes / CHUNKS_PER_RING, MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
    capacity = MAX(capacity, bytes);
    if (track == &ring->events)
        make_room(ring, capacity);
    chunk = g_malloc(sizeof(Chunk) + capacity);
    *chunk =
        (Chunk){{chunk}, .capacity = capacity, .latest_ns = INT64_MIN, .latest_own_ns = INT64_MIN};
    g_queue_push_tail_link(&track->chunks, &chunk->link);
    track->bytes += capacity;
    idmap_clear(&track->blobs);
    return chunk;
}

bool event_ring_add(EventRing *ring, const RingEvent *event)
{
    RingRole role = type_of(ring, event)->role;
    Track *track = role == RING_STANDING ? &ring->standing : &ring->events;
    if (role == RING_STANDING && track->bytes - ring->retired_bytes > MAX_STANDING_BYTES) {
        ring->lacks_standing = true;
        return false;
    }
    int64_t time_ns = event->event.time_ns;
    ring->latest_ns = MAX(ring->latest_ns, time_ns);
    Chunk *chunk = chunk_with_room(ring, track,
                                   MAX_FRAMING_BYTES + event->event.depth * sizeof(uint64_t) +
                                       cursor_left(&event->payload));
    chunk->latest_ns = MAX(chunk->latest_ns, time_ns);
    if (role == RING_EVENT)
        chunk->latest_own_ns = MAX(chunk->latest_own_ns, time_ns);
    chunk->count++;
    track->count++;
    track->unread += ring->cut.handle && !ring->cut.complete;
    return put_event(track, chunk, event);
}

void event_ring_note(EventRing *ring, uint32_t type, int64_t time_ns, Cursor payload)
{
    event_ring_add(ring, &(RingEvent){{type, .time_ns = time_ns}, .payload = payload});
}

int64_t event_ring_latest_ns(const EventRing *ring)
{
    return ring->latest_ns;
}

int64_t event_ring_oldest_ns(const EventRing *ring)
{
    return ring->oldest_ns;
}

uint64_t event_ring_bytes(const EventRing *ring)
{
    return ring->events.bytes + ring->standing.bytes;
}

bool event_ring_wants_renewal(const EventRing *ring)
{
    return ring->standing.bytes - ring->retired_bytes > RENEW_STANDING_BYTES &&
           ring->latest_ns > ring->renewed_ns + MIN_RENEWAL_NS;
}

void event_ring_renew(EventRing *ring)
{
    /* Two sets are the most that it keeps, so what needs a third is given up. */
    if (ring->retired_chunks > 0)
        ring->oldest_ns = MAX(ring->oldest_ns, ring->renewed_ns + 1);
    drop_retired(ring);
    ring->retired_chunks = ring->standing.chunks.length;
    ring->retired_bytes = ring->standing.bytes;
    ring->renewed_ns = ring->latest_ns;
}

static void warn_of_short_window(const EventRing *ring, int64_t held_ns, json_t *warnings)
{
    g_autofree char *size = size_format(ring->limit_bytes);
    g_autofree char *asked = duration_format(ring->before_ns);
    json_append_once(warnings,
                     "the ring of %s was too small for --before %s, and held only %.1fs of it; "
                     "give a larger --ring",
                     size, asked, (double)MAX(held_ns, 0) / NS_PER_S);
}

int64_t event_ring_open(EventRing *ring, int64_t moment_ns, RingHandler *handle, void *context,
                        json_t *warnings)
{
    int64_t wanted_ns = MAX(ring->before_ns ? moment_ns - ring->before_ns : 0, ring->since_ns);
    int64_t start_ns = MAX(wanted_ns, ring->oldest_ns);
    if (ring->before_ns && start_ns > wanted_ns)
        warn_of_short_window(ring, moment_ns - start_ns, warnings);
    if (ring->lacks_standing)
        json_append_once(warnings, "the ring had no room for all names, so some are missing");
    ring->cut = (Cut){handle, context, start_ns, INT64_MAX, start_ns};

    ring->standing.unread = ring->standing.count;
    read_from(&ring->standing, NULL);
    ring->events.unread = ring->events.count;
    const GList *first = ring->events.chunks.head;
    for (; first && first->next && ((Chunk *)first->data)->latest_ns < start_ns;
         first = first->next)
        ring->events.unread -= ((Chunk *)first->data)->count;
    read_from(&ring->events, first);
    return start_ns;
}

void event_ring_end_window(EventRing *ring, int64_t end_ns)
{
    ring->cut.end_ns = MAX(end_ns, ring->cut.start_ns);
}

static Error *note_refusal(void *context, uint64_t bytes)
{
    Cut *cut = context;
    if (cut->handle && cut->sink.reserve && !cut->refusal)
        cut->refusal = cut->sink.reserve(cut->sink.context, bytes);
    return NULL;
}

TraceSink event_ring_guard(EventRing *ring, TraceSink sink)
{
    ring->cut.sink = sink;
    return (TraceSink){sink.fd, note_refusal, &ring->cut};
}

void event_ring_complete(EventRing *ring)
{
    ring->cut.complete = true;
}

bool event_ring_is_behind(const EventRing *ring)
{
    return !ring->cut.failure && ring->standing.unread + ring->events.unread > 0;
}

Error *event_ring_replay(EventRing *ring)
{
    replay_standing(ring);
    for (int i = 0; i < EVENTS_PER_REPLAY && ring->events.unread > 0; i++)
        replay_one(ring, &ring->events);
    return error_copy(ring->cut.failure ?: ring->cut.refusal);
}

Error *event_ring_replay_rest(EventRing *ring)
{
    event_ring_complete(ring);
    while (event_ring_is_behind(ring))
        error_free(event_ring_replay(ring));
    return event_ring_replay(ring);
}

void event_ring_close(EventRing *ring)
{
    error_free(ring->cut.failure);
    error_free(ring->cut.refusal);
    ring->cut = (Cut){0};
    ring->standing.unread = ring->events.unread = 0;
}
