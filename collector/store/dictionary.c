#include "collector/store/dictionary.h"

#include <inttypes.h>
#include <sodium.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/profile/compact.h"

enum { MAX_CACHED_FRAMES = 500000, FRAMES_PER_STATEMENT = 5000, HASH_BYTES = 16 };

struct Dictionary {
    Db *db;
    GMutex lock;
    GHashTable *ids; /* frame name to id */
    int64_t day;     /* that all of those are dated */
};

enum { PAGE_IDS = 64, FEW_MISSING = 16 };

typedef struct {
    FrameId frames[PAGE_IDS];
} IdPage;

struct DictionaryReader {
    Db *db;
    FrameTable *frames;
    /* A profile's ids come in runs, so most are found in the page of the one before. */
    IdMap page_numbers; /* an id over PAGE_IDS to a place in `pages`; the first page stays empty */
    GArray *pages;

    json_t *fetched;     /* rows of the table; null for one that is in `frames` */
    IdMap fetched_index; /* an id to its place there, from 1 */
};

Dictionary *dictionary_new(Db *db)
{
    Dictionary *dictionary = g_new0(Dictionary, 1);
    dictionary->db = db;
    dictionary->ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_mutex_init(&dictionary->lock);
    return dictionary;
}

void dictionary_free(Dictionary *dictionary)
{
    if (!dictionary)
        return;
    g_hash_table_unref(dictionary->ids);
    g_mutex_clear(&dictionary->lock);
    g_free(dictionary);
}

static json_t *describe(const FrameTable *table, FrameId id)
{
    const Frame *frame = &table->frames[id];
    uint8_t digest[HASH_BYTES];
    crypto_generichash(digest, sizeof(digest), (const uint8_t *)frame->name, strlen(frame->name),
                       NULL, 0);
    g_autofree char *hash = text_hex(digest, sizeof(digest));
    return json_pack("{sI ss ss ss si}", "place", (json_int_t)id, "hash", hash, "module",
                     frame->module, "function", frame->function, "kind", frame->kind);
}

#define DATE_FORWARD(condition)                                                                    \
    "UPDATE frame\n"                                                                               \
    "   SET day = $2\n"                                                                            \
    " WHERE id = ANY (ARRAY(SELECT id FROM frame WHERE day < $2 AND " condition "\n"               \
    "                        ORDER BY hash FOR UPDATE))"

static Error *enter(Dictionary *dictionary, const FrameTable *table, const FrameId *frames,
                    size_t count, int64_t day, int64_t *ids)
{
    /* In hash order, so that two ingests cannot deadlock. */
    static const char update[] = DATE_FORWARD(
        "hash = ANY (ARRAY(SELECT hash FROM json_to_recordset($1) AS given (hash uuid)))");
    /* Ids follow the order given, in which a callee tends to follow its caller; that packs well. */
    static const char insert[] =
        "WITH numbered AS MATERIALIZED (\n"
        "    SELECT nextval(pg_get_serial_sequence('frame', 'id')), given.*\n"
        "      FROM json_to_recordset($1)\n"
        "           AS given (hash uuid, module text, function text, kind smallint)\n"
        "     WHERE (SELECT id FROM frame WHERE frame.hash = given.hash) IS NULL\n"
        ")\n"
        "INSERT INTO frame (id, hash, module, function, kind, day) OVERRIDING SYSTEM VALUE\n"
        "SELECT *, $2::integer FROM numbered\n"
        " ORDER BY hash\n"
        "    ON CONFLICT DO NOTHING";
    static const char select[] =
        "SELECT place, (SELECT id FROM frame WHERE frame.hash = given.hash AND day >= $2)\n"
        "  FROM json_to_recordset($1) AS given (place bigint, hash uuid)";
    g_autoptr(json_t) given = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(given, describe(table, frames[i]));
    g_autofree char *text = json_to_text(given);
    g_autoptr(json_t) rows = NULL;
    DbArgs args = DB_ARGS(text, DB_NUMBER(day));
    TRY(db_execute(dictionary->db, update, args) ?: db_execute(dictionary->db, insert, args));
    TRY(db_rows(dictionary->db, select, args, &rows));

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&dictionary->lock);
    if (g_hash_table_size(dictionary->ids) > MAX_CACHED_FRAMES)
        g_hash_table_remove_all(dictionary->ids);
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        int64_t place = json_get_integer(row, "place");
        ids[place] = json_get_integer(row, "id");
        if (!ids[place])
            return error_new(ERROR_UNAVAILABLE,
                             "a frame left the dictionary while it was being entered");
        if (day == dictionary->day)
            g_hash_table_insert(dictionary->ids, g_strdup(table->frames[place].name),
                                GSIZE_TO_POINTER(ids[place]));
    }
    return NULL;
}

/* Fills in the cached ids of the frames in use, and lists the others. */
static GArray *look_in_cache(Dictionary *dictionary, const Profile *profile, int64_t day,
                             int64_t *ids)
{
    GArray *missing = g_array_new(false, false, sizeof(FrameId));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&dictionary->lock);
    if (dictionary->day != day)
        g_hash_table_remove_all(dictionary->ids);
    dictionary->day = day;
    for (StackId stack = 1; stack < profile->stack_count; stack++) {
        FrameId frame = profile->stacks[stack].frame;
        if (ids[frame])
            continue;
        ids[frame] = (int64_t)GPOINTER_TO_SIZE(
                         g_hash_table_lookup(dictionary->ids, profile_leaf(profile, stack)->name))
                         ?: -1;
        if (ids[frame] < 0)
            g_array_append_val(missing, frame);
    }
    return missing;
}

int64_t dictionary_day(int64_t unix_us)
{
    return unix_us / G_TIME_SPAN_DAY;
}

static Error *read_horizon(Db *db, int64_t *ret_day)
{
    g_autoptr(json_t) row = NULL;
    TRY(db_row(db, "SELECT frame_horizon FROM retention_state", DB_NO_ARGS, &row));
    *ret_day = json_get_integer(row, "frame_horizon");
    return NULL;
}

Error *dictionary_compact(Dictionary *dictionary, const Profile *profile, GBytes **ret,
                          int64_t *ret_day)
{
    int64_t day = 0;
    TRY(read_horizon(dictionary->db, &day)); /* another collector's clock may be ahead */
    day = MAX(day, dictionary_day(clock_now_us()));
    g_autofree int64_t *ids = g_new0(int64_t, profile->frames->count);
    g_autoptr(GArray) missing = look_in_cache(dictionary, profile, day, ids);
    for (unsigned at = 0; at < missing->len; at += FRAMES_PER_STATEMENT)
        TRY(enter(dictionary, profile->frames, &g_array_index(missing, FrameId, at),
                  MIN(FRAMES_PER_STATEMENT, missing->len - at), day, ids));
    *ret = compact_encode(profile, ids);
    *ret_day = day;
    return NULL;
}

Error *dictionary_check_day(Db *ledger, int64_t day)
{
    int64_t horizon = 0;
    TRY(read_horizon(ledger, &horizon));
    return day >= horizon ? NULL
                          : error_new(ERROR_UNAVAILABLE, "a sweep overtook the profile's frames");
}

Error *dictionary_renew(Db *ledger, GHashTable *blobs, int64_t day)
{
    g_auto(IdMap) seen = {0};
    g_autoptr(GString) list = g_string_new("{0");
    g_autoptr(GList) values = g_hash_table_get_values(blobs);
    for (const GList *blob = values; blob; blob = blob->next) {
        g_autoptr(GArray) ids = NULL;
        TRY(compact_frames(blob->data, &ids));
        for (unsigned i = 0; i < ids->len; i++) {
            uint32_t fresh = seen.used + 1;
            if (idmap_intern(&seen, g_array_index(ids, int64_t, i), fresh) == fresh)
                g_string_append_printf(list, ",%" PRId64, g_array_index(ids, int64_t, i));
        }
    }
    return db_execute(ledger, DATE_FORWARD("id = ANY ($1::bigint[])"),
                      DB_ARGS(g_string_append_c(list, '}')->str, DB_NUMBER(day)));
}

DictionaryReader *dictionary_reader_new(Db *db)
{
    DictionaryReader *reader = g_new0(DictionaryReader, 1);
    reader->db = db;
    reader->frames = frames_new();
    reader->fetched = json_array();
    reader->pages = g_array_set_size(g_array_new(false, true, sizeof(IdPage)), 1);
    return reader;
}

void dictionary_reader_free(DictionaryReader *reader)
{
    if (!reader)
        return;
    frames_unref(reader->frames);
    idmap_clear(&reader->page_numbers);
    g_array_unref(reader->pages);
    json_decref(reader->fetched);
    idmap_clear(&reader->fetched_index);
    g_free(reader);
}

static void remember(DictionaryReader *reader, uint64_t id, FrameId frame)
{
    uint32_t page = idmap_intern(&reader->page_numbers, id / PAGE_IDS, reader->pages->len);
    g_array_set_size(reader->pages, MAX(reader->pages->len, page + 1));
    g_array_index(reader->pages, IdPage, page).frames[id % PAGE_IDS] = frame;
}

/* Gives 0 for an id that has not been fetched, and returns whether there was none. */
static bool recall(const DictionaryReader *reader, const int64_t *ids, size_t count,
                   FrameId *ret_frames)
{
    bool all = true;
    for (size_t i = 0; i < count;) {
        uint64_t key = (uint64_t)ids[i] / PAGE_IDS;
        const IdPage *page =
            &g_array_index(reader->pages, IdPage, idmap_get(&reader->page_numbers, key));
        for (; i < count && (uint64_t)ids[i] / PAGE_IDS == key; i++)
            all &= (ret_frames[i] = page->frames[(uint64_t)ids[i] % PAGE_IDS]) != 0;
    }
    return all;
}

static Error *fetch(DictionaryReader *reader, const GArray *ids)
{
    static const char sql[] = "SELECT id, module, function, kind\n"
                              "  FROM frame\n"
                              " WHERE id = ANY ($1::bigint[])";
    /* Each further capture brings a few new frames, and a statement costs as much as a page. */
    uint64_t span = ids->len <= FEW_MISSING ? PAGE_IDS : 1;
    g_autoptr(GString) list = g_string_new("{0");
    for (unsigned i = 0; i < ids->len; i++) {
        uint64_t page = g_array_index(ids, uint64_t, i) / span;
        if (i == 0 || page != g_array_index(ids, uint64_t, i - 1) / span)
            for (uint64_t at = 0; at < span; at++)
                g_string_append_printf(list, ",%" PRId64, (int64_t)(page * span + at));
    }
    g_autoptr(json_t) rows = NULL;
    TRY(db_rows(reader->db, sql, DB_ARGS(g_string_append_c(list, '}')->str), &rows));
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row)
        if (idmap_intern(&reader->fetched_index, json_get_integer(row, "id"),
                         json_array_size(reader->fetched) + 1) > json_array_size(reader->fetched))
            json_array_append(reader->fetched, row);
    return NULL;
}

/* Only a frame that some profile uses enters the table. */
static Error *take_fetched(DictionaryReader *reader, int64_t id, FrameId *ret)
{
    uint32_t place = idmap_get(&reader->fetched_index, id);
    if (!place)
        return error_new(ERROR_BAD_DATA, "frame %" PRId64 " is missing from the dictionary", id);
    const json_t *row = json_array_get(reader->fetched, place - 1);
    *ret = frames_intern(reader->frames, json_get_text(row, "module"),
                         json_get_text(row, "function"), json_get_integer(row, "kind"));
    if (!*ret)
        return error_hint(
            error_new(ERROR_LIMIT, "these captures have more than %d distinct frames", MAX_FRAMES),
            "narrow the selector or the range");
    remember(reader, id, *ret);
    json_array_set_new(reader->fetched, place - 1, json_null());
    return NULL;
}

static Error *look_up(void *context, const int64_t *ids, size_t count, FrameId *ret_frames)
{
    DictionaryReader *reader = context;
    if (recall(reader, ids, count, ret_frames))
        return NULL;
    g_autoptr(GArray) missing = g_array_new(false, false, sizeof(int64_t));
    for (size_t i = 0; i < count; i++)
        if (!ret_frames[i] && !idmap_get(&reader->fetched_index, ids[i]))
            g_array_append_val(missing, ids[i]);
    if (missing->len > 0)
        TRY(fetch(reader, missing));
    /* A damaged profile may list an id twice. */
    for (size_t i = 0; i < count; i++)
        if (!ret_frames[i] && !recall(reader, &ids[i], 1, &ret_frames[i]))
            TRY(take_fetched(reader, ids[i], &ret_frames[i]));
    return NULL;
}

Error *dictionary_expand(DictionaryReader *reader, GBytes *compact, Profile **ret)
{
    return compact_decode(g_bytes_get_data(compact, NULL), g_bytes_get_size(compact),
                          reader->frames, look_up, reader, ret);
}
