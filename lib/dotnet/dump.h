/*
 * A process dump as it is stored: a runtime's ELF core as one zstd frame, then a skippable frame
 * that describes the capture. So `zstd -d` gives the core, and a reader learns what the file is
 * from its last bytes, without unpacking any of the process's memory. With --heap-graph another
 * skippable frame lies between the two, and holds a .gcdump.
 */
#pragma once

#include "lib/base/input.h"
#include "lib/profile/profile.h"

#define DUMP_KIND "dump"

/* What to do with a stored one. */
#define DUMP_ADVICE                                                                                \
    "download it with 'fleetprof get ID -o FILE', and run info, heap or roots on that; 'capture "  \
    "dump --heap-graph' stores a heap beside the dump"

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

/** What goes before a .gcdump, at `packed_bytes` into the file. Notes its place in `about`. */
GByteArray *dump_announce_graph(json_t *about, uint64_t packed_bytes, uint32_t graph_bytes);

/** Whether it ends in a closing frame. */
bool dump_sniff(const Input *input);

/** Fills in the origin from that frame, or from its `about`. */
Error *dump_read_origin(const Input *input, Origin *origin);
void dump_origin_from(const json_t *about, Origin *origin);

/** Makes it the origin of the dump's heap graph. */
void dump_origin_for_graph(Origin *origin);

/** The origin, and a warning that a dump has no samples. */
Error *dump_read(const Input *input, Profile *profile);

/** Its .gcdump, in a scratch file. Sets nothing when it has none. */
Error *dump_copy_graph(const Input *input, Input **ret);
