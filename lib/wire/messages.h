/* Helpers for building and reading the messages of the control channel. */
#pragma once

#include "lib/base/json.h"
#include "proto/control.pb-c.h"

/** A poll with news is answered at once; one without may be held. */
bool poll_has_news(const Pb__Poll *poll);

enum { ANSWER_TIMEOUT_MS = 10000 };

/** How long its agent waits for the answer, before it gives the link up. */
int64_t poll_patience_ms(const Pb__Poll *poll);

enum { MAX_POLLED_FIRINGS = 64 };

/**
 * Lists an object whose values are strings or arrays of strings. The strings are borrowed, and the
 * memory of the list is added to `owned`, which frees with g_free.
 */
Pb__Pair **pairs_from_json(const json_t *object, GPtrArray *owned, size_t *ret_count);

/** An object of checked text. Names that are no label names are left out. */
json_t *pairs_to_labels(Pb__Pair *const *pairs, size_t count);

/** Allocates an initialised message that lives as long as `owned`. */
void *message_new(const ProtobufCMessageDescriptor *type, GPtrArray *owned);

/** A copy that lives as long as `owned`; empty for NULL. */
char *message_text(const char *text, GPtrArray *owned);

/** Hands the array's memory to `owned`, to serve as a repeated field. */
void *repeated_field(GPtrArray *items, GPtrArray *owned, size_t *ret_count);
