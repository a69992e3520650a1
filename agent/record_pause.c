#include "agent/record_pause.h"

#include <fcntl.h>

#include "agent/capture/plan.h"
#include "agent/capture/policy.h"
#include "lib/base/files.h"

Error *record_pause_configure(const Options *options, CaptureSpec *spec)
{
    FOR_EACH_SPEC (option, OPTION_GROUPS(pause_host_options, pause_dry_options))
        if (!spec_pauses(spec) && options_has(options, option->name))
            return error_new(ERROR_MISUSE, "--%s is only for a heap or a dump", option->name);
    spec->pause.uncompressed = !g_str_has_suffix(options_text(options, "output") ?: "", ".zst");
    if (spec->pause.heap_graph && spec->pause.uncompressed)
        return error_hint(
            error_new(ERROR_MISUSE,
                      "only a dump whose name ends in .zst has room for --heap-graph"),
            "'fleetprof export DUMP -o FILE.gcdump' makes the graph of any dump");
    return policy_install(options, NULL);
}

Error *record_pause_estimate(const CaptureSpec *spec, const Process *process, const char *path)
{
    g_autofree char *place = g_path_get_dirname(path ?: ".");
    AUTO_FD directory = open(place, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return error_errno("opening %s", place);
    PausePlan plan = {0};
    g_autoptr(Error) refusal =
        pause_estimate(spec, process->pid, process->start_ticks, (TraceSink){directory}, &plan);
    if (!plan.pause_ms)
        return g_steal_pointer(&refusal);

    json_t *estimate =
        json_pack("{sI sI sI}", "pause_ms", (json_int_t)plan.pause_ms, "bytes",
                  (json_int_t)plan.bytes, "stored_bytes", (json_int_t)plan.stored_bytes);
    g_autofree char *why = refusal ? g_strjoin("; ", refusal->message, refusal->hint, NULL) : NULL;
    g_autoptr(json_t) job =
        json_pack("{ss so s[{sO si ss sO so so}] s[]}", "kind", spec->kind->name, "settings",
                  spec_settings(spec), "captures", "host", json_object_get(process->labels, "host"),
                  "pid", process->pid, "state", "planned", "labels", process->labels, "estimate",
                  estimate, "error", json_text(why), "warnings");
    g_autofree char *text = json_to_text(job);
    puts(text);
    return NULL;
}
