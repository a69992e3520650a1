/* Conveniences over Jansson. Getters accept NULL and missing or mistyped members. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/** A JSON string with invalid UTF-8 replaced; JSON null for NULL. */
json_t *json_text(const char *text);

/** An integer where `value` is whole, so that counts do not print as 3.0; null if not finite. */
json_t *json_amount(double value);

/** The member's text, or NULL. */
const char *json_get_text(const json_t *object, const char *key);
const char *json_get_text_or(const json_t *object, const char *key, const char *fallback);
double json_get_number(const json_t *object, const char *key);
int64_t json_get_integer(const json_t *object, const char *key);
bool json_get_flag(const json_t *object, const char *key);

/** Treats a lone string as an array of one. NULL past the end. */
const char *json_nth_text(const json_t *one_or_many, size_t index);

/** Appends a formatted string to `array` unless it is there already. */
void json_append_once(json_t *array, const char *format, ...) G_GNUC_PRINTF(2, 3);

/** Significant digits that hide binary rounding, for json_dump* flags. */
#define JSON_DIGITS JSON_REAL_PRECISION(15)

/** Compact text; release it with g_free. */
char *json_to_text(const json_t *value);

/** Parses text that must hold an object. */
Error *json_parse_object(const char *text, size_t size, json_t **ret);
