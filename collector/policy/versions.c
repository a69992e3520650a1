#include "collector/policy/versions.h"

#include <string.h>

/* The "2.0" of v2.0-rc1; NULL for a version such as a commit's hash. */
static char *number_of(const json_t *row)
{
    const char *version = json_get_text(row, "version");
    version += *version == 'v';
    size_t length = strspn(version, "0123456789.");
    return length > 0 && strchr("-+", version[length]) ? g_strndup(version, length) : NULL;
}

static int compare_times(const json_t *left, const json_t *right, const char *member)
{
    return g_strcmp0(json_get_text(left, member), json_get_text(right, member));
}

static int rank(const json_t *left, const json_t *right, bool numbered)
{
    g_autofree char *left_number = number_of(left);
    g_autofree char *right_number = number_of(right);
    return (numbered ? strverscmp(left_number, right_number) : 0)
               ?: compare_times(left, right, "first_seen");
}

VersionPair versions_pick(const json_t *versions)
{
    g_autoptr(json_t) named = json_array();
    bool numbered = true;
    size_t index;
    json_t *row;
    json_array_foreach (versions, index, row) {
        if (!json_get_text(row, "version"))
            continue;
        g_autofree char *number = number_of(row);
        numbered &= number != NULL;
        json_array_append(named, row);
    }

    VersionPair pair = {0};
    json_array_foreach (named, index, row)
        if (json_get_flag(row, "recent") && (!pair.newest || rank(row, pair.newest, numbered) > 0))
            pair.newest = row;
    json_array_foreach (named, index, row) {
        if (!pair.newest || rank(row, pair.newest, numbered) >= 0)
            continue;
        /* Of several that still run, which was captured last is chance. */
        bool both_run = json_get_flag(row, "recent") && json_get_flag(pair.previous, "recent");
        if (!pair.previous || (both_run ? rank(row, pair.previous, numbered)
                                        : compare_times(row, pair.previous, "until")) > 0)
            pair.previous = row;
    }
    return pair;
}
