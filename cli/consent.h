/* Commands that can delete stored data say what first, and then ask or need --yes. */
#pragma once

#include "cli/connection.h"

/** --yes and --dry-run. */
extern const OptionSpec consent_options[];

/** How long the collector may be silent while it goes through every capture. */
enum { RETENTION_PATIENCE_S = 3600 };

/** Fails unless --yes was given, or the user at the terminal agrees. */
Error *consent_ask(const Invocation *invocation);

/** Previews the call, makes it if it may, and prints the outcome. `done` is the line for that. */
Error *consent_call(const Invocation *invocation, HttpRequest call, const char *done);

/** "3 captures, 2 artefacts (1.4 MiB)", from such counts; NULL when they are all 0. */
char *deletions_format(const json_t *counts);

/** Says that in a sentence, and lists it by service and kind. */
void deletions_preview(FILE *out, const json_t *deletes);
