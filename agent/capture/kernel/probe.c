#include "agent/capture/kernel/probe.h"

#include "lib/dotnet/encoder.h"

void probe_add(Tracee *tracee, uint32_t type, const Record *record, const GByteArray *payload)
{
    Unwound stack;
    stack.depth = 0;
    if (record->kind == RECORD_SAMPLE)
        tracee_unwind(tracee, record, &stack);
    UniversalEvent event = {type,
                            tracee_thread(tracee, record->tid),
                            record->time_ns,
                            stack.addresses,
                            stack.depth,
                            record->cpu};
    tracee_add(tracee, &event, cursor_over_array(payload));
}
