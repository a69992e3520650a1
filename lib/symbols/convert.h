/*
 * Makes the tables that lib/symbols/image.h reads. Parsing is left to elfutils, so a file that is
 * not trusted belongs in a sandbox. Descriptors are borrowed, and no path is ever opened.
 */
#pragma once

#include "lib/base/error.h"

/**
 * Takes an executable or shared library for x86-64 or arm64. `debug_fd` is its separate debug file,
 * or -1; one from another build is ERROR_CONFLICT.
 */
Error *convert_elf(int elf_fd, int debug_fd, int table_fd);

/** Takes the text of /proc/kallsyms. ERROR_FORBIDDEN when its addresses are hidden. */
Error *convert_kallsyms(int kallsyms_fd, int table_fd);
