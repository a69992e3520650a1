/* Reads the CPU samples of a nettrace file, versions 4 to 6, into a profile. See docs/cpu.md. */
#pragma once

#include "lib/base/input.h"
#include "lib/profile/profile.h"

/** Whether a file that starts with `head` is a nettrace, of any version. */
bool nettrace_sniff(const uint8_t *head, size_t size);

/**
 * Fills a fresh profile as its options say. Names are spelled as TraceEvent spells them; see
 * names.h for tidying. A file that is cut off gives what its whole blocks hold, with a warning.
 */
Error *nettrace_read(const Input *input, Profile *profile);
