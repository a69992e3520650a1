/*
 * Which native processes a selector captures. `host=web-1` matches every shell and daemon there,
 * and a wrapper script shares the labels of the .NET service that it starts. So a native match
 * counts only when the selector asks for it by name, and no .NET match answers to the same name.
 */
#pragma once

#include "lib/base/selector.h"

typedef struct NativeChoice NativeChoice;

/** `engine` is the capture's setting, or NULL. */
bool kind_reaches_native(const char *kind, const char *engine);

/** Borrows `selector`. NULL when it names no program, so that no native process counts. */
NativeChoice *native_choice_new(const Selector *selector);
void native_choice_free(NativeChoice *choice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NativeChoice, native_choice_free)

/** Call it for every .NET match first. */
void native_choice_note_dotnet(NativeChoice *choice, const json_t *labels);

/** Whether this native match counts. */
bool native_choice_takes(const NativeChoice *choice, const json_t *labels);
