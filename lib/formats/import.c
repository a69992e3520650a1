#include "lib/formats/import.h"

#include <math.h>
#include <string.h>

#include "lib/base/text.h"

static const struct {
    const char *name, *symbol;
    double ns;
} time_units[] = {
    {"nanoseconds", "ns", 1},          {"microseconds", "us", NS_PER_US},
    {"milliseconds", "ms", NS_PER_MS}, {"seconds", "s", NS_PER_S},
    {"minutes", "min", 60 * NS_PER_S}, {"hours", "h", 3600 * NS_PER_S},
};

double unit_nanoseconds(const char *unit)
{
    g_autofree char *plural = g_strconcat(unit, "s", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(time_units); i++)
        if (!g_ascii_strcasecmp(unit, time_units[i].name) ||
            !g_ascii_strcasecmp(plural, time_units[i].name) ||
            !g_ascii_strcasecmp(unit, time_units[i].symbol))
            return time_units[i].ns;
    return 0;
}

double import_metric(Profile *profile, const char *name, const char *unit)
{
    double scale = profile->options.raw ? 0 : unit_nanoseconds(unit);
    if (scale > 0 && profile_find_metric(profile, METRIC_TIME) < 0)
        name = METRIC_TIME;
    profile_add_metric(profile, name, scale > 0 ? UNIT_NANOSECONDS : unit);
    return scale;
}

double import_weight(double value, double scale)
{
    return scale > 0 ? round(value * scale) : value;
}

int64_t import_time(double ns)
{
    return llround(CLAMP(ns, 0, (double)MAX_TIME_NS));
}

void import_warn_uncounted(Profile *profile)
{
    json_append_once(profile->origin.warnings,
                     "the file holds weights but no sample counts: each weighted stack counts as "
                     "one sample, so the count says little about accuracy");
}

Error *import_check_depth(size_t depth)
{
    if (depth > MAX_STACK_DEPTH)
        return error_new(ERROR_LIMIT, "a stack is deeper than the limit of %d frames",
                         MAX_STACK_DEPTH);
    return NULL;
}

bool import_parse_number(const char *text, double *ret)
{
    if (!*text || text[strspn(text, "0123456789.eE+-")])
        return false;
    char *end;
    double number = g_ascii_strtod(text, &end);
    if (*end || fabs(number) > MAX_WEIGHT)
        return false;
    *ret = number;
    return true;
}

bool import_title(Profile *profile, const char *line)
{
    if (json_object_get(profile->origin.settings, "title"))
        return false;
    enum { TITLE_BYTES = 256 };
    g_autofree char *title = g_strndup(line, TITLE_BYTES);
    json_object_set_new(profile->origin.settings, "title", json_text(title));
    return true;
}

StackId import_leaf_first(Profile *profile, const GArray *frames)
{
    StackId stack = 0;
    for (unsigned i = frames->len; i-- > 0;)
        stack = profile_stack(profile, stack, g_array_index(frames, FrameId, i));
    return stack;
}

const char *path_leaf(const char *path)
{
    const char *leaf = path + strlen(path);
    while (leaf > path && leaf[-1] != '/' && leaf[-1] != '\\')
        leaf--;
    return leaf;
}

size_t name_length_without_offset(const char *name)
{
    const char *plus = strrchr(name, '+');
    bool offset = plus && plus > name && g_str_has_prefix(plus, "+0x") &&
                  text_is_hex(plus + 3, strlen(plus + 3));
    return offset ? (size_t)(plus - name) : strlen(name);
}

FrameId import_frame(Profile *profile, const char *name)
{
    name = *name ? name : UNNAMED;
    return frames_intern_name(profile->frames, name, strlen(name), FRAME_OTHER);
}

double import_sole_metric(Profile *profile, const char *unit)
{
    if (strcmp(unit, UNIT_SAMPLES) == 0)
        return 0;
    if (strcmp(unit, "bytes") == 0)
        profile->origin.kind = g_strdup("alloc");
    return import_metric(profile, unit_nanoseconds(unit) ? METRIC_TIME : unit, unit);
}

Error *import_check_count(size_t count, const char *what)
{
    if (count > MAX_TABLE_ENTRIES)
        return error_new(ERROR_LIMIT, "there are more %s than the limit of %d", what,
                         MAX_TABLE_ENTRIES);
    return NULL;
}
