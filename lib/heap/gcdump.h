/*
 * The .gcdump format of dotnet-gcdump, PerfView and Visual Studio. What it has no field for
 * (labels, settings, warnings, sizes past 2 GiB) goes as a line of JSON into its collection log.
 */
#pragma once

#include <stdio.h>

#include "lib/base/input.h"
#include "lib/heap/graph.h"
#include "lib/profile/origin.h"

bool gcdump_sniff(const uint8_t *head, size_t size);

/** Fills an initialised `origin`, too. Damage is ERROR_BAD_DATA, with its offset. */
Error *gcdump_read(const Input *input, Origin *origin, HeapGraph **ret);

/** The graph must be no sample. ERROR_LIMIT, before any is written, when it takes over 2 GiB. */
Error *gcdump_write(const HeapGraph *graph, const Origin *origin, FILE *out);
