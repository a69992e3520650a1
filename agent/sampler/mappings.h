/* The executable mappings of one process, as they change. Not thread-safe. */
#pragma once

#include "agent/sampler/images.h"

/** What the kernel puts after the path of a file that was removed. */
#define DELETED_SUFFIX " (deleted)"

typedef enum {
    MAPPING_ANONYMOUS, /* generated code */
    MAPPING_ASSEMBLY,  /* precompiled managed code */
    MAPPING_NATIVE,
} MappingKind;

typedef struct {
    MappedFile file;
    MappingKind kind;
    uint64_t serial; /* no other mapping in this agent has it */

    /* Private. */
    Image *image;
    bool image_sought;
} Mapping;

typedef struct Mappings Mappings;

/** Reads those that `proc` has now. Borrows it; it may be NULL. */
Mappings *mappings_new(const Proc *proc);
void mappings_free(Mappings *mappings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mappings, mappings_free)

/** Adds those that the process has now. */
void mappings_load(Mappings *mappings);

/** Replaces whatever lay there. */
void mappings_add(Mappings *mappings, const MappedFile *file);

void mappings_clear(Mappings *mappings);

/** Adds all of a parent's. */
void mappings_inherit(Mappings *mappings, const Mappings *parent);

/** NULL where nothing is executable. Valid until the next change. */
Mapping *mappings_find(const Mappings *mappings, uint64_t address);

/** The first for NULL, and NULL after the last. */
Mapping *mappings_next(const Mappings *mappings, const Mapping *previous);

/** Whether a .NET runtime has made code in the process. */
bool mappings_have_runtime(const Mappings *mappings);

bool mapping_is_c_library(const char *path);

/** NULL when it has none that can be read. May block while a file is parsed. */
const Image *mappings_image(Mappings *mappings, Mapping *mapping);

/** Why files had no image, as strings, each once. */
const GPtrArray *mappings_problems(const Mappings *mappings);

static inline uint64_t mapping_offset(const Mapping *mapping, uint64_t address)
{
    return address - mapping->file.start + mapping->file.offset;
}
