#include "agent/record_armed.h"

#include <unistd.h>

#include "agent/capture/manual.h"
#include "agent/record_display.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static bool begin_line(void)
{
    if (!record_can_print())
        return false;
    record_erase_progress();
    return true;
}

static char *word_conditions(const CaptureSpec *spec)
{
    g_autoptr(json_t) settings = spec_settings(spec);
    return settings_word_conditions(settings);
}

static void say_warning(void *context, const char *text)
{
    if (begin_line())
        text_print_line(stderr, "warning: %s", text);
}

static void warn_of_cost(const CaptureSpec *spec)
{
    g_autoptr(json_t) settings = spec_settings(spec), warnings = json_array();
    settings_warn_of_cost(settings, warnings);
    for (size_t i = 0; json_nth_text(warnings, i); i++)
        say_warning(NULL, json_nth_text(warnings, i));
}

static void say_armed(void *context)
{
    RecordArmed *armed = context;
    const CaptureSpec *spec = armed->spec;
    /* A launch begins anew once the command turns out to be a .NET process. */
    bool is_repetition = armed->announced && armed->hooks.used == 0;
    armed->announced = true;
    if (is_repetition || !begin_line())
        return;
    if (armed->hooks.used > 0) {
        text_print_line(stderr, "armed again, after %u of %u", armed->hooks.used,
                        spec->trigger.count);
        return;
    }
    warn_of_cost(spec);
    g_autofree char *conditions = word_conditions(spec);
    g_autofree char *duration = record_word_duration(spec);
    g_autofree char *by_hand = g_strdup_printf("; 'kill -USR2 %d' cuts by hand", getpid());
    text_print_line(stderr, "armed for %s on %s%s", duration, conditions,
                    spec->ring_bytes && manual_obeys_signals() ? by_hand : "");
}

static Error *say_fired(void *context, const json_t *trigger)
{
    g_autofree char *cause = trigger_word_cause(trigger);
    if (begin_line())
        text_print_line(stderr, "fired by %s", cause);
    return NULL;
}

const Pilot *record_armed_pilot(RecordArmed *armed, const CaptureSpec *spec)
{
    *armed = (RecordArmed){
        spec, {.armed = say_armed, .fired = say_fired, .warn = say_warning, .context = armed}};
    armed->pilot = triggered_pilot(&armed->hooks);
    return trigger_is_set(&spec->trigger) ? &armed->pilot : NULL;
}

static char *word_end(const RecordArmed *armed)
{
    if (armed->hooks.end == TRIGGER_TARGET_EXITED)
        return g_strdup("before the process exited");
    if (armed->hooks.end != TRIGGER_TIMED_OUT)
        return g_strdup("before the capture was stopped");
    g_autofree char *duration = duration_format(armed->spec->duration_ms * NS_PER_MS);
    return g_strconcat("within ", duration, NULL);
}

Error *record_armed_conclude(const RecordArmed *armed, unsigned files)
{
    g_autofree char *conditions = word_conditions(armed->spec);
    g_autofree char *when = word_end(armed);
    unsigned used = armed->hooks.used, count = armed->spec->trigger.count;
    if (files == 0 && !armed->spec->launched)
        return error_hint(error_new(ERROR_FAILED, "nothing fired %s, so no file was written", when),
                          "the capture waited for %s", conditions);
    if (used == 0)
        text_print_line(stderr, "warning: nothing fired %s, so %s", when,
                        files ? "the file shows an ordinary moment" : "no file was written");
    else if (used < count)
        text_print_line(stderr, "fired %u of %u times %s", used, count, when);
    return NULL;
}
