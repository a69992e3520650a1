/* Takes away from this process all that reading a file does not need. */
#pragma once

#include "lib/base/error.h"

enum { WORKER_MEMORY_GIB = 4, WORKER_CPU_S = 300 };

Error *sandbox_enter(void);
