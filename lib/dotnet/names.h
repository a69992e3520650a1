/* Turns the runtime's method names into ones that read like C# and survive a rebuild. */
#pragma once

#include "lib/profile/frames.h"

/**
 * A FrameRenamer for the frames of any format. Idempotent; a name that is not shaped like a .NET
 * method stays as it is. Gives 0 for the runtime's GC poll, whose cost belongs to its caller.
 */
FrameId dotnet_tidy_frame(const Frame *frame, FrameTable *table, void *unused);
