/*
 * The code map's way from an address to a site (profile/sites.h). Managed code goes by the
 * runtime's IL-to-native maps, and native code by its offset in its file. Lines come from the
 * tables that the agent added to the trace. Give it all of a trace's events before any lookup.
 */
#pragma once

#include "lib/dotnet/events.h"
#include "lib/profile/profile.h"

typedef struct CodeSites CodeSites;

CodeSites *code_sites_new(Profile *profile);
void code_sites_free(CodeSites *self);

/* One compilation of a method. */
typedef struct {
    uint64_t pid, method_id, version, start;
    uint32_t token, flags;
} CodeBody;

/* Each gives a number, not 0, for the lookups. `rest` is what follows the path in the event. */
uint32_t code_sites_add_body(CodeSites *self, CodeBody body);
uint32_t code_sites_add_assembly(CodeSites *self, uint64_t pid, const char *path, Cursor rest);

typedef struct {
    uint64_t pid, start, end, offset;
    const char *path;
} CodeMapping;

/** Gives 0 for a file without lines. */
uint32_t code_sites_add_mapping(CodeSites *self, CodeMapping mapping, Cursor rest);

Error *code_sites_add_il_map(CodeSites *self, const Event *event);

/** Takes AGENT_EVENT_LINE_TABLES. */
Error *code_sites_add_tables(CodeSites *self, const Event *event);

/* `assembly` and `mapping` may be 0. */
SiteId code_sites_of_method(CodeSites *self, uint32_t assembly, uint32_t body);
SiteId code_sites_in_method(CodeSites *self, uint32_t assembly, uint32_t body, uint64_t address);
SiteId code_sites_in_file(CodeSites *self, uint32_t mapping, uint64_t address);
