#include "agent/capture/ring_pilot.h"

#include "agent/capture/manual.h"
#include "lib/base/units.h"

static Error *fly(Flight *flight, void *context)
{
    CaptureControl *control = flight->request->control;
    TRY(flight_arm(flight));
    int64_t deadline_ms = monotonic_ms() + flight->capture.spec->duration_ms;
    for (unsigned taken = 0; !flight->cut && flight->files < MAX_SNAPSHOTS;) {
        /* The file that follows tells of it. */
        g_autoptr(Error) failure = flight_wait(flight);
        if (control->abort)
            return capture_tick(&flight->capture);
        ManualCommands commands = control->commands;
        unsigned asked = commands.snapshots + manual_signalled().snapshots;
        bool is_last = failure || flight_is_over(flight) || monotonic_ms() >= deadline_ms;
        if (asked != taken || is_last)
            TRY(flight_record(flight, 0, NULL, NULL));
        taken = asked;
        control->obeyed = commands.starts + commands.snapshots;
        if (is_last)
            break;
    }
    return NULL;
}

const Pilot ring_pilot = {fly};
