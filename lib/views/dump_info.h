/* The part of `info` that only a dump has: its runtime, modules, threads and exceptions. */
#pragma once

#include <stdio.h>

#include "lib/base/json.h"

/** `about` is what a DumpReader found. Replaces the report's "threads"; `limit` may be 0. */
void dump_info_report(const json_t *about, int64_t limit, json_t *report);

/** Whether the report is of a dump that was looked into. */
bool dump_info_is_in(const json_t *report);

void dump_info_print(FILE *out, const json_t *report);
