/*
 * Artefacts come from hosts and users, so the collector never parses one itself. A worker does: a
 * fresh process with the file on stdin, an empty environment, limits on memory and time, and no
 * way to open a socket or run a program.
 */
#pragma once

#include "lib/base/tick.h"
#include "lib/profile/profile.h"

#define WORKER_COMMAND "worker"

/**
 * Reads the profile in `fd`. ERROR_BAD_DATA, ERROR_LIMIT and ERROR_MISUSE are the file's or the
 * request's fault; with any other code another attempt may work. `tick` is called every second.
 */
Error *worker_read(int fd, const ReadOptions *options, Tick tick, Profile **ret);

/** Writes the .gcdump of the trace in `fd` to `output`. It fails as worker_read does. */
Error *worker_convert_heap(int fd, int output, Tick tick);

/** Whether the file in `fd` holds a process's memory; see formats/cores.h. */
Error *worker_find_core(int fd, Tick tick, bool *ret);

/** What pdb_summary says of a PDB, once it has passed pdb_open. It fails as worker_read does. */
Error *worker_summarize_pdb(GBytes *pdb, json_t **ret);

/** What line_table_from_pdb makes of it. */
Error *worker_read_lines(GBytes *pdb, const json_t *tokens, bool with_text, Tick tick,
                         json_t **ret_table);

/** The worker's side: `fleetprof-collector worker OPTIONS-JSON`. */
G_GNUC_NORETURN void worker_main(const char *options_json);
