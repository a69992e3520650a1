/* Folded stacks, as flamegraph.pl takes them: "root;caller;leaf COUNT" on each line. */
#pragma once

#include "lib/formats/formats.h"

/** Whether one of the first lines of `text` is a stack and its count. */
bool folded_sniff(const char *text);
Error *folded_read(const Input *input, Profile *profile);
Error *folded_write(const Profile *profile, FILE *out);
