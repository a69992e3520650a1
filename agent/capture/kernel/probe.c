#include "agent/capture/kernel/probe.h"

#include "lib/dotnet/encoder.h"

void probe_add_above(Tracee *tracee, uint32_t type, const Record *record, uint32_t skipped,
                     const GByteArray *payload)
{
    Unwound stack;
    stack.depth = 0;
    if (record->kind == RECORD_SAMPLE)
        tracee_unwind(tracee, record, &stack);
    skipped = stack.depth > skipped + 1 ? skipped : 0;
    UniversalEvent event = {type,
                            tracee_thread(tracee, record->tid),
                            record->time_ns,
                            stack.addresses + skipped,
                            stack.depth - skipped,
                            record->cpu};
    tracee_add(tracee, &event, cursor_over_array(payload));
}
