#include "agent/capture/recorder.h"

#include "agent/capture/counting/counting.h"
#include "agent/capture/kernel/kernel.h"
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
    json_t *warnings = json_array();
    if (capture->fallback)
        json_append_once(warnings, "the runtime engine took this capture: %s", capture->fallback);
    /* A copy, because Jansson marks the values that it is encoding, and these may be shared. */
    return json_pack("{ss so* so so so}", "kind", capture->spec->kind->name, "labels",
                     json_deep_copy(capture->labels), "settings", settings, "providers", providers,
                     "warnings", warnings);
}

Error *recorder_choose(Capture *capture, const RecorderType **ret)
{
    const CaptureSpec *spec = capture->spec;
    TRY(policy_check(spec));
    if (spec->kind->loads_code) {
        *ret = &counting_recorder;
        return target_check_runtime(capture->target);
    }
    bool needed = spec->engine == ENGINE_KERNEL || kernel_spec_is_needed(&spec->kernel);
    bool wanted = needed || (spec->engine == ENGINE_AUTO && spec->kind->samples_stacks);
    g_autoptr(Error) refusal = wanted ? kernel_check(capture) : NULL;
    if (refusal && needed)
        return error_wrap(g_steal_pointer(&refusal), "the kernel engine cannot run");
    if (wanted && !refusal) {
        *ret = spec->ring_bytes ? &ring_kernel_recorder : &kernel_recorder;
        return spec->kernel.needs_runtime ? target_check_runtime(capture->target) : NULL;
    }
    if (refusal)
        capture->fallback = g_strjoin("; ", refusal->message, refusal->hint, NULL);
    const RecorderType *tracer = spec->ring_bytes ? &ring_trace_recorder : &trace_recorder;
    *ret = spec->kind->pauses ? pause_recorder(spec) : tracer;
    Error *unreachable = target_check_runtime(capture->target);
    if (unreachable && refusal)
        return error_hint(unreachable, "the kernel engine could do without a runtime, but %s",
                          capture->fallback);
    return unreachable;
}
