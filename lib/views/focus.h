/* --focus: a whole name, or any part of one that is unique. */
#pragma once

#include "lib/profile/tally.h"

/** Higher is closer; 0 is no match. */
int focus_closeness(const Frame *frame, const char *typed);

/** The one closest of the names that the tally has seen. The error lists any that tie. */
Error *focus_find(const Tally *tally, const FrameTable *names, const char *typed, FrameId *ret);

/** The same among the names of a merged tree. One without rows leaves *ret alone. */
Error *focus_find_in_tree(const CallTree *tree, const char *typed, FrameId *ret);
