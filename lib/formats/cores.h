/* Finds a process's memory in a file that is no profile, so that it gets the rules for dumps. */
#pragma once

#include "lib/base/input.h"

/**
 * Whether the file is an ELF core or a Windows dump, or holds one: packed, in an archive, or cut
 * off. It unpacks only the start of each member, and gives up on an archive after its first GiB.
 */
bool holds_core(const Input *file);
