/* Back-pressure: how many connections and costly requests a collector takes. Safe in any thread. */
#pragma once

#include "collector/api/route.h"

typedef struct Admission Admission;

Admission *admission_new(unsigned max_connections);
void admission_free(Admission *admission);

void admission_count_connection(Admission *admission, bool opened);

/** ERROR_UNAVAILABLE, at once, while there are too many connections. */
Error *admission_check_connections(const Admission *admission);

/** Waits for a place in a short queue. ERROR_UNAVAILABLE when that is full, or stands still. */
Error *admission_enter(Admission *admission, Lane lane);

/** The same for a request that was let in before its body came: no queue is too long for it. */
Error *admission_resume(Admission *admission, Lane lane);

void admission_leave(Admission *admission, Lane lane);
