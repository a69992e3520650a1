/* Reads a file from memory, and describes a profile in a form that tests can compare. */
#pragma once

#include "lib/formats/formats.h"
#include "tests/unit/check.h"

static inline Error *read_bytes(const void *data, size_t size, ReadOptions options, Profile **ret)
{
    g_autoptr(Input) input = input_from_memory(data, size);
    return formats_read(input, &options, ret);
}

static inline int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/** The running rows as "root;leaf WEIGHT", sorted and joined by '|', a thread's id before each. */
static inline char *describe(const Profile *profile)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(FrameId));
    for (uint32_t i = 0; i < profile->row_count; i++) {
        const Row *row = &profile->rows[i];
        if (row->waiting)
            continue;
        GString *line = g_string_new(NULL);
        if (row->thread)
            g_string_printf(line, "%u: ", (unsigned)profile->threads[row->thread].tid);
        profile_path(profile, row->stack, path);
        for (unsigned depth = 0; depth < path->len; depth++)
            g_string_append_printf(
                line, "%s%s", depth ? ";" : "",
                profile->frames->frames[g_array_index(path, FrameId, depth)].name);
        g_string_append_printf(line, " %.15g", profile_values(profile, i)[profile->default_metric]);
        g_ptr_array_add(lines, g_string_free(line, false));
    }
    g_ptr_array_sort(lines, compare_lines);
    g_ptr_array_add(lines, NULL);
    return g_strjoinv("|", (char **)lines->pdata);
}
