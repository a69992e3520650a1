/* The text that `perf script` prints, with or without call chains, as perfcollect saves it too. */
#pragma once

#include "lib/formats/formats.h"

bool perf_script_sniff(const char *text);

/**
 * Raw, every record counts 1. Otherwise one event is read, a clock or cycles if there is one, and
 * weighted by its period; the idle task counts as waiting.
 */
Error *perf_script_read(const Input *input, Profile *profile);
