/*
 * One line on stderr for each call: time, level, a fixed phrase, then name and value pairs.
 * Thread-safe, and drops a line rather than wait. Never log a secret.
 *
 *     log_warn("upload failed, will retry", "capture", id, "retry_in_s", LOG_NUMBER(8));
 */
#pragma once

#include "lib/base/options.h"

/** --log-format. With json, a line is an object: time, level, message, and the pairs. */
extern const OptionSpec log_options[];
Error *log_configure(const Options *options);

/** The pairs end at a NULL name; a pair with a NULL value is left out. */
void log_line(const char *level, const char *phrase, ...) G_GNUC_NULL_TERMINATED;
#define log_info(...) log_line("info", __VA_ARGS__, NULL)
#define log_warn(...) log_line("warn", __VA_ARGS__, NULL)

/** Warns with the error's message and hint, and frees it. Returns whether there was one. */
bool log_failure(const char *phrase, Error *error);

const char *log_format_number(char buffer[24], int64_t number);
#define LOG_NUMBER(number) log_format_number((char[24]){0}, number)
