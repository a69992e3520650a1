/*
 * Names code by process, address and time, from the runtime's method and module events and from the
 * Universal provider's mappings and symbols. Give it all of a trace's events before any lookup.
 */
#pragma once

#include "lib/dotnet/address_map.h"
#include "lib/dotnet/events.h"
#include "lib/profile/profile.h"

#define MAX_CODE_EVENTS 16000000
#define MAX_CODE_NAME_BYTES (1 * GIB)

typedef struct CodeMap CodeMap;

/** Frames, and the directories of their modules, go into `profile`, tidied unless it is raw. */
CodeMap *code_map_new(Profile *profile);
void code_map_free(CodeMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeMap, code_map_free)

Error *code_map_add_method(CodeMap *map, const Event *event, SightingKind kind);
Error *code_map_add_module(CodeMap *map, const Event *event, SightingKind kind);
Error *code_map_add_mapping(CodeMap *map, const Event *event, SightingKind kind);
Error *code_map_add_symbol(CodeMap *map, const Event *event, SightingKind kind);

/* These two count only where the profile's options ask for homes or lines. */
Error *code_map_add_il_map(CodeMap *map, const Event *event, SightingKind kind);
Error *code_map_add_line_tables(CodeMap *map, const Event *event, SightingKind kind);

/** The site at `address`, with the same options. One that `returns` lies just after its call. */
SiteId code_map_find_site(CodeMap *map, uint64_t pid, uint64_t address, int64_t time_ns,
                          bool returns);

/**
 * The frame at `address`: an UNNAMED one when nothing is known, and 0 for one that tidying drops.
 * Narrows `valid` to the times that have the same answer.
 */
FrameId code_map_find(CodeMap *map, uint64_t pid, uint64_t address, int64_t time_ns, Period *valid);
