/*
 * A loaded module's metadata, through the runtime. Opening it makes the runtime switch to a
 * writable copy for good, so only modules that may hold a chosen method are opened.
 */
#pragma once

#include "agent/tracer/clr.h"

#define FIRST_METHOD_TOKEN 0x06000001

/** NULL on failure. */
ClrObject *metadata_open(ModuleId module);

void metadata_read_mvid(ClrObject *metadata, uint8_t ret[16]);

bool metadata_has_token(ClrObject *metadata, Token token);

/** Appends the name as a TracerMethod has it. False for an abstract method, or a delegate's. */
bool metadata_name_method(ClrObject *metadata, Token method, Name *name);

/** Whether the JIT may put code of its own in place of a call. */
bool metadata_is_intrinsic(ClrObject *metadata, Token method);

/** Makes the token that il_rewrite needs. Returns NULL, or why that cannot be done. */
const char *metadata_refer_to_increment(ModuleId module, Token *ret);
