/* The names of native functions, as people read them. */
#pragma once

#include "lib/base/error.h"

/**
 * Demangles C++ and Rust, without parameters, and drops what changes between builds of the same
 * source: symbol versions, hashes, and suffixes such as ".isra.0" and ".cold". The result is valid
 * UTF-8 that fits a table.
 */
char *native_name(const char *symbol);

/** Orders the names of one function: negative when `a` is the one that people know it by. */
int native_name_compare(const char *a, const char *b);
