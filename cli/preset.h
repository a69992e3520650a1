/* Presets. One can stand wherever a command's usage has the argument KIND. */
#pragma once

#include "cli/command.h"

extern const Command preset_commands[];

/** Replaces a preset's name among the arguments with its kind, and adds its options. */
Error *preset_expand(const Invocation *invocation);

/** Explains the built-in presets, if the command takes a KIND. */
void preset_print_help(const Command *command);
