/*
 * The resolver that views use in the collector. It reads compact profiles where they are enough,
 * and sends artefacts through workers for what needs raw names, threads or times.
 */
#pragma once

#include "collector/store/store.h"
#include "lib/base/options.h"
#include "lib/views/source.h"

typedef struct {
    Resolver resolver;
    Store *store;
    const Options *options; /* for --since and --until */
    bool shows_command_lines;
    Tick tick; /* asked between captures, and every second of a long one */
} History;

History history_resolver(Store *store, const Options *options, bool shows_command_lines);
