/*
 * A process dump as it is stored: a runtime's ELF core as one zstd frame, then a skippable frame
 * that describes the capture. So `zstd -d` gives the core, and a reader learns what the file is
 * from its last bytes, without unpacking any of the process's memory.
 */
#pragma once

#include "lib/base/input.h"
#include "lib/profile/profile.h"

/** Whether it starts like a plain core. */
bool dump_is_core(const Input *input);

/** Whether it starts like a core in zstd: a cut-off dump, or one of systemd-coredump's. */
bool dump_is_packed_core(const Input *input);

/** ERROR_BAD_DATA unless it is an ELF core that holds all the memory which it lists. */
Error *dump_check_core(const Input *core);

/**
 * The closing frame, for `packed_bytes` before it. `about` is like the content of CaptureStart
 * (agent_events.h), with "started_at_us", and "reason" when something went wrong afterwards.
 */
GByteArray *dump_describe(const json_t *about, uint64_t packed_bytes);

/** Whether it ends in such a frame. */
bool dump_sniff(const Input *input);

/** Fills in the origin. A dump has no samples. */
Error *dump_read(const Input *input, Profile *profile);
