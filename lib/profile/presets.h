/* What the named groupings know about frames: their namespace and class, and whose code they are.
 */
#pragma once

#include "lib/profile/frames.h"

typedef enum { GROUP_BY_NOTHING, GROUP_BY_MODULE, GROUP_BY_NAMESPACE, GROUP_BY_CLASS } GroupBy;

/**
 * Replaces `out` by "module M", "namespace N" or "class C", falling back to the next wider one that
 * the frame has. Returns false when it has none.
 */
bool preset_group_name(GroupBy group_by, const Frame *frame, GString *out);

/** Whether the frame is .NET's, the system's or the kernel's. `directory` is its module's, or "".
 */
bool preset_is_framework(const Frame *frame, const char *directory);
