/* Turns the runtime's method names into ones that read like C# and survive a rebuild. */
#pragma once

#include "lib/profile/frames.h"

/**
 * A FrameRenamer for the frames of any format. Idempotent; a name that is not shaped like a .NET
 * method stays as it is. Gives 0 for the runtime's GC poll, whose cost belongs to its caller.
 */
FrameId dotnet_tidy_frame(const Frame *frame, FrameTable *table, void *unused);

/**
 * The same for a method that is known to be spelled in IL, where `int` is C#'s `nint`. Elsewhere a
 * lone `int` may be tidy already.
 */
FrameId dotnet_tidy_method(const char *module, const char *function, FrameTable *table);

/**
 * Splits a perf map's "void [Module] Type::Method(int32)[Tier]" into its module and
 * "Type::Method(int32)". False when the symbol has another shape.
 */
bool dotnet_split_symbol(const char *symbol, char **ret_module, char **ret_method);
