#include "agent/capture/recorder.h"

#include "agent/capture/pause.h"
#include "agent/capture/policy.h"

json_t *capture_describe(const Capture *capture, const char *engine)
{
    json_t *settings = spec_settings(capture->spec);
    json_object_update_new(settings, json_deep_copy(capture->notes));
    if (engine)
        json_object_set_new(settings, "engine", json_text(engine));
    if (g_strcmp0(engine, "runtime") == 0)
        json_object_del(settings, "rate");
    json_t *providers = json_array();
    for (const Provider *given = capture->spec->given->rows; given->name; given++)
        json_array_append_new(providers, json_text(given->name));
    /* A copy, because Jansson marks the values that it is encoding, and these may be shared. */
    return json_pack("{ss so* so so}", "kind", capture->spec->kind->name, "labels",
                     json_deep_copy(capture->labels), "settings", settings, "providers", providers);
}

Error *recorder_choose(Capture *capture, const RecorderType **ret)
{
    TRY(policy_check(capture->spec));
    if (capture->spec->kind->pauses) {
        *ret = pause_recorder(capture->spec);
        return NULL;
    }
    if (capture->spec->engine == ENGINE_KERNEL)
        return error_new(ERROR_FAILED, "this version has no kernel engine");
    *ret = &trace_recorder;
    return NULL;
}
