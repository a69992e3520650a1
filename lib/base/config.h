/*
 * Config files: one "name = value" a line, with the names of the command-line options. Lines that
 * start with # or ; and [section] lines are skipped; a value may be quoted, or end in " # comment".
 * A BOM, UTF-16 and any line ending are accepted. GKeyFile is not used because it has no line
 * numbers for its errors, needs a section, and drops a repeated name silently.
 */
#pragma once

#include "lib/base/options.h"

/** Adds the options in `text` that are not in `options` already: the command line wins. */
Error *config_parse(Options *options, OptionGroups groups, const char *text, size_t size);

Error *config_read(Options *options, OptionGroups groups, const char *path);

/** Reads a file that holds one secret, without the white space around it. */
Error *config_read_secret(const char *path, char **ret);

/** A daemon's options: its command line, then the file that --config names. */
Error *config_load(OptionGroups groups, char *const *words, Options **ret);

/** The variable's value; NULL when it is unset or empty. */
const char *environment_text(const char *name);
