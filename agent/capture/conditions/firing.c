#include "agent/capture/conditions/firing.h"

#include <math.h>

#include "lib/base/units.h"

static void set_unless_empty(json_t *object, const char *key, const char *text)
{
    if (*text)
        json_object_set_new(object, key, json_text(text));
}

json_t *firing_to_json(const Firing *firing)
{
    g_autofree char *at = time_format(firing->at_us);
    json_t *object = json_pack("{so ss}", "condition", json_text(firing->condition), "at", at);
    if (isfinite(firing->value))
        json_object_set_new(object, "value", json_amount(firing->value));
    set_unless_empty(object, "unit", firing->unit);
    set_unless_empty(object, "message", firing->message);
    set_unless_empty(object, "path", firing->path);
    return object;
}
