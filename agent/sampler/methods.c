#include "agent/sampler/methods.h"

#include <unistd.h>
#include <xxhash.h>

#include "lib/base/files.h"
#include "lib/base/units.h"
#include "lib/dotnet/encoder.h"
#include "lib/dotnet/payload.h"

enum {
    MAX_METHODS = 2000000,
    MAX_RETIRED = 50000,
    MAX_MODULES = 20000,
    MAX_MODULE_BYTES = 8 * KIB,
    MIN_WASTE_BYTES = 8 * MIB,
    MAX_EVENT_BYTES = 256 * KIB,
    RECENT_LOADS = 64, /* other threads' events come between a load and its map */
};
#define KEEP_RETIRED_NS (30 * NS_PER_S)

/* What ties a map to one compilation of a method. */
typedef struct {
    uint64_t method_id, version;
} BodyId;

/* Its record is the size of its event in four bytes, that event, and any IL-to-native map. */
typedef struct {
    MethodRange range;
    int64_t since_ns;
    uint64_t offset : 43, payload_size : 20; /* of its record in the scratch file */
    uint64_t awaits_map : 1;
    int64_t until_ns;
} Method;

struct Methods {
    GMutex lock;
    GTree *live;    /* of Method; they never overlap */
    GQueue retired; /* of Method, the latest first */
    GHashTable *modules;
    int fd;
    uint64_t file_bytes, wasted_bytes;

    GByteArray *record, *early_map;
    struct {
        BodyId id;
        MethodRange range;
    } recent[RECENT_LOADS];
    uint32_t loads;
};

int method_range_compare(const void *left, const void *right, void *unused)
{
    const MethodRange *a = left, *b = right;
    return a->start >= b->start + b->size ? 1 : b->start >= a->start + a->size ? -1 : 0;
}

Error *methods_new(Methods **ret)
{
    int fd = -1;
    TRY(file_scratch(&fd));
    Methods *methods = g_new0(Methods, 1);
    methods->fd = fd;
    methods->record = g_byte_array_new();
    methods->early_map = g_byte_array_new();
    methods->live = g_tree_new_full(method_range_compare, NULL, g_free, NULL);
    methods->modules = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
    *ret = methods;
    return NULL;
}

void methods_free(Methods *methods)
{
    if (!methods)
        return;
    g_tree_unref(methods->live);
    g_queue_clear_full(&methods->retired, g_free);
    g_hash_table_unref(methods->modules);
    g_byte_array_unref(methods->record);
    g_byte_array_unref(methods->early_map);
    close(methods->fd);
    g_mutex_clear(&methods->lock);
    g_free(methods);
}

static bool read_range(Cursor in, MethodRange *ret, BodyId *ret_id)
{
    ret_id->method_id = cursor_u64(&in);
    cursor_bytes(&in, 8); /* the id of its module */
    ret->start = cursor_u64(&in);
    ret->size = cursor_u32(&in);
    cursor_bytes(&in, 8); /* token and flags */
    const uint8_t *names = in.at;
    for (int i = 0; i < 3; i++)
        payload_utf16(&in);
    ret->identity = XXH3_64bits(names, in.at - names);
    Cursor rest = in;
    cursor_bytes(&rest, 2); /* the runtime's instance; the event of a first body may end here */
    ret_id->version = cursor_u64(&rest);
    return !cursor_failed(&in) && ret->size > 0 && ret->start < UINT64_MAX - ret->size;
}

static void retire(Methods *methods, Method *method, int64_t time_ns)
{
    g_tree_steal(methods->live, method);
    method->until_ns = time_ns;
    g_queue_push_head(&methods->retired, method);
    for (Method *oldest; (oldest = g_queue_peek_tail(&methods->retired));) {
        if (methods->retired.length <= MAX_RETIRED && oldest->until_ns >= time_ns - KEEP_RETIRED_NS)
            break;
        methods->wasted_bytes += oldest->payload_size;
        g_free(g_queue_pop_tail(&methods->retired));
    }
}

static GBytes *read_payload(int fd, const Method *method)
{
    size_t size = method->payload_size;
    g_autofree void *bytes = g_malloc(size);
    bool whole = pread(fd, bytes, size, (off_t)method->offset) == (ssize_t)size;
    return whole ? g_bytes_new_take(g_steal_pointer(&bytes), size) : NULL;
}

static Error *store(Methods *methods, Method *method, const void *payload)
{
    size_t size = method->payload_size;
    if (pwrite(methods->fd, payload, size, (off_t)methods->file_bytes) != (ssize_t)size)
        return error_errno("keeping method names in a scratch file");
    method->offset = methods->file_bytes;
    methods->file_bytes += size;
    return NULL;
}

static gboolean list_method(void *method, void *unused, void *all)
{
    g_ptr_array_add(all, method);
    return false;
}

static int by_offset(const void *left, const void *right)
{
    uint64_t a = (*(Method *const *)left)->offset, b = (*(Method *const *)right)->offset;
    return (a > b) - (a < b);
}

/* Moves each payload down, so that a process that keeps making code never fills the disk. */
static Error *compact(Methods *methods)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_tree_foreach(methods->live, list_method, all);
    for (const GList *link = methods->retired.head; link; link = link->next)
        g_ptr_array_add(all, link->data);
    g_ptr_array_sort(all, by_offset);
    methods->file_bytes = methods->wasted_bytes = 0;
    for (uint32_t i = 0; i < all->len; i++) {
        g_autoptr(GBytes) payload = read_payload(methods->fd, all->pdata[i]);
        if (!payload)
            return error_errno("reading method names from a scratch file");
        TRY(store(methods, all->pdata[i], g_bytes_get_data(payload, NULL)));
    }
    return NULL;
}

static bool is_map_of(Cursor map, BodyId id)
{
    return cursor_u64(&map) == id.method_id && cursor_u64(&map) == id.version &&
           !cursor_failed(&map);
}

static Error *store_record(Methods *methods, Method *method, Cursor event, Cursor map)
{
    GByteArray *record = g_byte_array_set_size(methods->record, 0);
    append_little_endian(record, cursor_left(&event), 4);
    g_byte_array_append(record, event.at, cursor_left(&event));
    g_byte_array_append(record, map.at, cursor_left(&map));
    Method stored = {.payload_size = record->len};
    TRY(store(methods, &stored, record->data));
    methods->wasted_bytes += method->payload_size;
    method->offset = stored.offset;
    method->payload_size = stored.payload_size;
    return NULL;
}

static Cursor event_in(GBytes *record)
{
    Cursor in = cursor_over(g_bytes_get_data(record, NULL), g_bytes_get_size(record), 0);
    return cursor_sub(&in, cursor_u32(&in));
}

Error *methods_add_il_map(Methods *methods, Cursor payload)
{
    if (cursor_left(&payload) > MAX_EVENT_BYTES)
        return NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&methods->lock);
    for (uint32_t age = 1; age <= MIN(methods->loads, RECENT_LOADS); age++) {
        __auto_type load = &methods->recent[(methods->loads - age) % RECENT_LOADS];
        if (!load->id.method_id || !is_map_of(payload, load->id))
            continue;
        load->id.method_id = 0;
        Method *method = g_tree_lookup(methods->live, &load->range);
        if (!method || memcmp(&method->range, &load->range, sizeof(load->range)) != 0)
            return NULL;
        method->awaits_map = false;
        g_autoptr(GBytes) record = read_payload(methods->fd, method);
        return record ? store_record(methods, method, event_in(record), payload) : NULL;
    }
    g_byte_array_append(g_byte_array_set_size(methods->early_map, 0), payload.at,
                        cursor_left(&payload));
    return NULL;
}

/* A rundown lists a method that was known already. */
static Error *take_listed_map(Methods *methods, Method *method, Cursor event, BodyId id)
{
    Cursor map = cursor_over_array(methods->early_map);
    bool takes = method->awaits_map && is_map_of(map, id);
    method->awaits_map = false;
    return takes ? store_record(methods, method, event, map) : NULL;
}

Error *methods_add(Methods *methods, Cursor payload, int64_t since_ns, int64_t now_ns)
{
    Method fresh = {.since_ns = since_ns};
    BodyId id;
    if (!read_range(payload, &fresh.range, &id) || cursor_left(&payload) > MAX_EVENT_BYTES)
        return NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&methods->lock);
    for (Method *old; (old = g_tree_lookup(methods->live, &fresh));) {
        if (memcmp(&old->range, &fresh.range, sizeof(fresh.range)) == 0)
            return since_ns ? NULL : take_listed_map(methods, old, payload, id);
        if (old->since_ns > now_ns) /* two sessions' streams lag differently */
            return NULL;
        retire(methods, old, now_ns);
        fresh.since_ns = now_ns;
    }
    if (g_tree_nnodes(methods->live) >= MAX_METHODS)
        return error_new(ERROR_LIMIT, "the process has more than %d methods", MAX_METHODS);
    if (methods->wasted_bytes > MAX(methods->file_bytes / 2, MIN_WASTE_BYTES))
        TRY(compact(methods));
    Cursor map = cursor_over_array(methods->early_map);
    bool has_map = !since_ns && is_map_of(map, id);
    TRY(store_record(methods, &fresh, payload, has_map ? map : cursor_over(NULL, 0, 0)));
    if (since_ns) {
        fresh.awaits_map = true;
        __auto_type load = &methods->recent[methods->loads++ % RECENT_LOADS];
        load->id = id;
        load->range = fresh.range;
    }
    Method *method = g_memdup2(&fresh, sizeof(fresh));
    g_tree_insert(methods->live, method, method);
    return NULL;
}

void methods_remove(Methods *methods, Cursor payload, int64_t time_ns)
{
    MethodRange range;
    if (!read_range(payload, &range, &(BodyId){0}))
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&methods->lock);
    Method *method = g_tree_lookup(methods->live, &range);
    if (method && method->since_ns <= time_ns)
        retire(methods, method, time_ns);
}

void methods_add_module(Methods *methods, Cursor payload)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&methods->lock);
    size_t size = cursor_left(&payload);
    const uint8_t *bytes = payload.at;
    void *id = GSIZE_TO_POINTER(cursor_u64(&payload));
    if (size <= MAX_MODULE_BYTES && (g_hash_table_size(methods->modules) < MAX_MODULES ||
                                     g_hash_table_contains(methods->modules, id)))
        g_hash_table_insert(methods->modules, id, g_bytes_new(bytes, size));
}

static const Method *find(const Methods *methods, uint64_t address, int64_t time_ns)
{
    MethodRange place = {address, 1};
    const Method *found = g_tree_lookup(methods->live, &place);
    for (const GList *link = methods->retired.head; link; link = link->next) {
        const Method *old = link->data;
        if ((found && found->since_ns <= time_ns) || old->until_ns < time_ns)
            break;
        if (method_range_compare(&place, old, NULL) == 0)
            found = old;
    }
    return found;
}

bool methods_find(Methods *methods, uint64_t address, int64_t time_ns, MethodRange *ret)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&methods->lock);
    const Method *method = find(methods, address, time_ns);
    if (method)
        *ret = method->range;
    return method;
}

bool methods_awaits_map(Methods *methods, uint64_t address, int64_t time_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&methods->lock);
    const Method *method = find(methods, address, time_ns);
    return method && method->awaits_map && !method->until_ns;
}

static GBytes *read_record(Methods *methods, uint64_t address, int64_t time_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&methods->lock);
    const Method *method = find(methods, address, time_ns);
    return method ? read_payload(methods->fd, method) : NULL;
}

GBytes *methods_describe(Methods *methods, uint64_t address, int64_t time_ns)
{
    g_autoptr(GBytes) record = read_record(methods, address, time_ns);
    Cursor event = record ? event_in(record) : (Cursor){0};
    return record ? g_bytes_new(event.at, cursor_left(&event)) : NULL;
}

GBytes *methods_describe_il_map(Methods *methods, uint64_t address, int64_t time_ns)
{
    g_autoptr(GBytes) record = read_record(methods, address, time_ns);
    size_t start = record ? event_in(record).end_offset : 0;
    return record && start < g_bytes_get_size(record)
               ? g_bytes_new_from_bytes(record, start, g_bytes_get_size(record) - start)
               : NULL;
}

GBytes *methods_describe_module(Methods *methods, GBytes *method)
{
    Cursor in = cursor_over(g_bytes_get_data(method, NULL), g_bytes_get_size(method), 0);
    cursor_bytes(&in, 8); /* the method's id */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&methods->lock);
    GBytes *module = g_hash_table_lookup(methods->modules, GSIZE_TO_POINTER(cursor_u64(&in)));
    return module ? g_bytes_ref(module) : NULL;
}
