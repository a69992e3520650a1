/*
 * Reads JSON one value at a time. Jansson builds a tree of over ten times a file's size, and
 * profiles run to hundreds of megabytes; this needs memory for one string. Like Cursor, it
 * remembers its first failure and then yields nothing, so every loop ends.
 *
 * Comments and trailing commas are allowed.
 */
#pragma once

#include "lib/formats/textfile.h"

#define MAX_JSON_STRING_BYTES (16 * MIB)
enum { MAX_JSON_DEPTH = 1000 };

typedef struct JsonStream JsonStream;

/** Whether `text` starts like a JSON object or an array of them. */
bool jsonstream_sniff(const char *text);

/** Whether `text` starts like a JSON object and has such a key at any depth. */
bool jsonstream_sniff_key(const char *text, const char *key);

Error *jsonstream_open(const Input *input, JsonStream **ret);
void jsonstream_free(JsonStream *in);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JsonStream, jsonstream_free)

/** Steps into an object, for '{', or an array, for '['. A null counts as an empty one. */
void jsonstream_enter(JsonStream *in, char opener);

/** Steps to the next item or member, whose value the caller must read or skip; else steps out. */
bool jsonstream_item(JsonStream *in);
bool jsonstream_member(JsonStream *in);

#define JSON_EACH_ITEM(in) for (jsonstream_enter(in, '['); jsonstream_item(in);)
#define JSON_EACH_MEMBER(in) for (jsonstream_enter(in, '{'); jsonstream_member(in);)

/** Whether the member that was stepped to last has this key. */
bool jsonstream_at(const JsonStream *in, const char *key);

/** A string, or a bare number as it is spelled; "" for null. Valid until the next call. */
const char *jsonstream_text(JsonStream *in);

/** A number up to MAX_WEIGHT, quoted or not. */
double jsonstream_number(JsonStream *in);

void jsonstream_skip(JsonStream *in);

/** Takes `error`, if there is one, as the failure at the present line. */
void jsonstream_fail(JsonStream *in, Error *error);
bool jsonstream_failed(const JsonStream *in);

/** Gives the first failure, or complains of anything that follows the document. */
Error *jsonstream_finish(JsonStream *in);
