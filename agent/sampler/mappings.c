#include "agent/sampler/mappings.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/sysmacros.h>

enum { MAX_MAPPINGS = 200000, MAX_PROBLEMS = 4 };

struct Mappings {
    const Proc *proc;
    GArray *sorted;
    GPtrArray *problems;
    bool has_runtime;
};

static _Atomic uint64_t last_serial;

static void mapping_clear(void *data)
{
    Mapping *mapping = data;
    g_ref_string_release((char *)mapping->file.path);
    if (mapping->image)
        image_unref(mapping->image);
}

static bool read_line(void *context, char *line)
{
    char *at = line;
    MappedFile file = {.start = g_ascii_strtoull(at, &at, 16)};
    file.end = *at ? g_ascii_strtoull(at + 1, &at, 16) : 0;
    if (strlen(at) < sizeof(" r-xp") || at[3] != 'x')
        return false;
    file.offset = g_ascii_strtoull(at + strlen(" r-xp"), &at, 16);
    uint32_t major_number = g_ascii_strtoull(at, &at, 16);
    file.device = makedev(major_number, *at ? g_ascii_strtoull(at + 1, &at, 16) : 0);
    file.inode = g_ascii_strtoull(at, &at, 10);
    file.path = g_strstrip(at);
    mappings_add(context, &file);
    return false;
}

void mappings_load(Mappings *mappings)
{
    if (mappings->proc)
        proc_find_line(mappings->proc, "maps", read_line, mappings);
}

Mappings *mappings_new(const Proc *proc)
{
    Mappings *mappings = g_new(Mappings, 1);
    *mappings = (Mappings){proc, g_array_new(false, false, sizeof(Mapping)),
                           g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(mappings->sorted, mapping_clear);
    mappings_load(mappings);
    return mappings;
}

void mappings_free(Mappings *mappings)
{
    if (!mappings)
        return;
    g_array_unref(mappings->sorted);
    g_ptr_array_unref(mappings->problems);
    g_free(mappings);
    images_trim();
}

static Mapping *mapping_at(const Mappings *mappings, uint32_t index)
{
    return &g_array_index(mappings->sorted, Mapping, index);
}

static uint32_t first_ending_after(const Mappings *mappings, uint64_t address)
{
    uint32_t low = 0, high = mappings->sorted->len;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (mapping_at(mappings, middle)->file.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Under W^X the runtime's generated code lies in a shared memory file. */
static MappingKind classify(const char *path)
{
    if (strcmp(path, "[vdso]") == 0)
        return MAPPING_NATIVE;
    if (path[0] != '/' || path[1] == '/' || g_str_has_prefix(path, "/memfd:doublemapper") ||
        g_str_has_prefix(path, "/dev/zero"))
        return MAPPING_ANONYMOUS;
    return g_str_has_suffix(path, ".dll") || g_str_has_suffix(path, ".dll" DELETED_SUFFIX)
               ? MAPPING_ASSEMBLY
               : MAPPING_NATIVE;
}

static void insert(Mappings *mappings, uint32_t index, const MappedFile *file)
{
    Mapping mapping = {*file, classify(file->path), ++last_serial};
    mapping.file.path = g_ref_string_new_intern(file->path);
    g_array_insert_val(mappings->sorted, index, mapping);
    mappings->has_runtime |=
        strstr(file->path, "/libcoreclr.so") || g_str_has_prefix(file->path, "/memfd:doublemapper");
}

static bool is_within(const MappedFile *part, const MappedFile *whole)
{
    return part->start >= whole->start && part->end <= whole->end && part->inode == whole->inode &&
           part->start - part->offset == whole->start - whole->offset &&
           strcmp(part->path, whole->path) == 0;
}

void mappings_add(Mappings *mappings, const MappedFile *file)
{
    uint32_t index = first_ending_after(mappings, file->start);
    if (file->start >= file->end || mappings->sorted->len >= MAX_MAPPINGS ||
        (index < mappings->sorted->len && is_within(file, &mapping_at(mappings, index)->file)))
        return;
    while (index < mappings->sorted->len && mapping_at(mappings, index)->file.start < file->end) {
        MappedFile old = mapping_at(mappings, index)->file;
        if (old.end > file->end) {
            MappedFile above = old;
            above.offset += file->end - old.start;
            above.start = file->end;
            insert(mappings, index + 1, &above);
        }
        if (old.start < file->start)
            mapping_at(mappings, index++)->file.end = file->start;
        else
            g_array_remove_index(mappings->sorted, index);
    }
    insert(mappings, index, file);
}

void mappings_clear(Mappings *mappings)
{
    g_array_set_size(mappings->sorted, 0);
    mappings->has_runtime = false;
}

void mappings_inherit(Mappings *mappings, const Mappings *parent)
{
    for (uint32_t i = 0; i < parent->sorted->len; i++)
        mappings_add(mappings, &mapping_at(parent, i)->file);
}

Mapping *mappings_find(const Mappings *mappings, uint64_t address)
{
    uint32_t index = first_ending_after(mappings, address);
    Mapping *mapping = index < mappings->sorted->len ? mapping_at(mappings, index) : NULL;
    return mapping && mapping->file.start <= address ? mapping : NULL;
}

const Image *mappings_image(Mappings *mappings, Mapping *mapping)
{
    if (mapping->kind != MAPPING_NATIVE || mapping->image_sought)
        return mapping->image;
    mapping->image_sought = true;
    g_autoptr(Error) error = images_find(mappings->proc, &mapping->file, &mapping->image);
    if (error && mappings->problems->len < MAX_PROBLEMS &&
        !g_ptr_array_find_with_equal_func(mappings->problems, error->message, g_str_equal, NULL))
        g_ptr_array_add(mappings->problems, g_strdup(error->message));
    return mapping->image;
}

const GPtrArray *mappings_problems(const Mappings *mappings)
{
    return mappings->problems;
}

Mapping *mappings_next(const Mappings *mappings, const Mapping *previous)
{
    uint32_t index = previous ? previous - mapping_at(mappings, 0) + 1 : 0;
    return index < mappings->sorted->len ? mapping_at(mappings, index) : NULL;
}

bool mappings_have_runtime(const Mappings *mappings)
{
    return mappings->has_runtime;
}

bool mapping_is_c_library(const char *path)
{
    const char *name = strrchr(path, '/') ?: "";
    return g_str_has_prefix(name, "/libc.so") || g_str_has_prefix(name, "/libc-") ||
           g_str_has_prefix(name, "/libpthread") || g_str_has_prefix(name, "/ld-musl");
}
