#include "lib/profile/frames.h"

#include <string.h>
#include <xxhash.h>

FrameTable *frames_new(void)
{
    FrameTable *table = g_rc_box_new0(FrameTable);
    table->capacity = 64;
    table->frames = g_new(Frame, table->capacity);
    table->frames[table->count++] = (Frame){"", "", ""};
    table->strings = g_string_chunk_new(16 * KIB);
    table->scratch = g_string_new(NULL);
    return table;
}

FrameTable *frames_ref(FrameTable *table)
{
    return g_rc_box_acquire(table);
}

static void frames_clear(void *data)
{
    FrameTable *table = data;
    g_free(table->frames);
    idmap_clear(&table->index);
    g_string_chunk_free(table->strings);
    g_string_free(table->scratch, true);
}

void frames_unref(FrameTable *table)
{
    if (table)
        g_rc_box_release_full(table, frames_clear);
}

static FrameId append(FrameTable *table, const char *name, size_t length, size_t module_length,
                      FrameKind kind)
{
    table->bytes += length;
    if (table->count > MAX_FRAMES || length > MAX_FRAME_NAME_BYTES ||
        table->bytes > MAX_FRAME_TABLE_BYTES) {
        table->overflowed = true;
        return 0;
    }
    if (table->count == table->capacity) {
        table->capacity *= 2;
        table->frames = g_renew(Frame, table->frames, table->capacity);
    }
    g_autofree char *module = g_strndup(name, module_length);
    Frame *frame = &table->frames[table->count];
    frame->name = g_string_chunk_insert_len(table->strings, name, (gssize)length);
    frame->module = g_string_chunk_insert_const(table->strings, module);
    frame->function = frame->name + (module_length ? module_length + 1 : 0);
    frame->kind = kind;
    frame->unnamed =
        strcmp(frame->function, UNNAMED) == 0 || strcmp(frame->function, "[unknown]") == 0;
    return table->count++;
}

/* Names whose hashes collide take the following keys. Returns 0 with *key free when absent. */
static FrameId find(const FrameTable *table, const char *name, size_t length, uint64_t *key)
{
    for (*key = XXH3_64bits_withSeed(name, length, idmap_seed());; ++*key) {
        FrameId id = idmap_get(&table->index, *key);
        const char *known = table->frames[id].name;
        if (id == 0 || (strnlen(known, length + 1) == length && memcmp(known, name, length) == 0))
            return id;
    }
}

static FrameId intern(FrameTable *table, const char *name, size_t length, size_t module_length,
                      FrameKind kind)
{
    uint64_t key;
    FrameId id = find(table, name, length, &key);
    if (id)
        return id;

    if (!g_utf8_validate_len(name, length, NULL)) {
        g_autofree char *module = g_utf8_make_valid(name, (gssize)module_length);
        g_autofree char *valid = g_utf8_make_valid(name, (gssize)length);
        return intern(table, valid, strlen(valid), strlen(module), kind);
    }
    id = append(table, name, length, module_length, kind);
    return id ? idmap_intern(&table->index, key, id) : 0;
}

FrameId frames_intern(FrameTable *table, const char *module, const char *function, FrameKind kind)
{
    if (!module || !*module)
        return intern(table, function, strlen(function), 0, kind);
    g_string_assign(table->scratch, module);
    g_string_append(g_string_append_c(table->scratch, '!'), function);
    return intern(table, table->scratch->str, table->scratch->len, strlen(module), kind);
}

/* A '!' also occurs in `operator!=` and in IL signatures, as in Add(!0). */
static size_t module_length_of(const char *name, size_t length)
{
    const char *bang = memchr(name, '!', length);
    if (!bang || bang + 1 == name + length)
        return 0;
    size_t before = bang - name;
    if (memchr(name, '(', before) || memchr(name, '<', before) ||
        (before >= 8 && memcmp(bang - 8, "operator", 8) == 0))
        return 0;
    return before;
}

FrameId frames_intern_name(FrameTable *table, const char *name, size_t length, FrameKind kind)
{
    uint64_t key;
    return find(table, name, length, &key)
               ?: intern(table, name, length, module_length_of(name, length), kind);
}
