/* cmocka, with assertions for Error. Unit tests run from the project's root. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "lib/base/error.h"

/* fail_msg never returns; the abort tells the analyzer so. */
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        Error *checked_ = (call);                                                                  \
        if (checked_) {                                                                            \
            fail_msg("unexpected error: %s", checked_->message);                                   \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *whole_ = (text) ?: "(null)";                                                   \
        if (!strstr(whole_, part))                                                                 \
            fail_msg("'%s' does not contain '%s'", whole_, part);                                  \
    } while (0)

/** The call fails with `wanted_code` and a message that contains `part`. */
#define assert_error(call, wanted_code, part)                                                      \
    do {                                                                                           \
        g_autoptr(Error) checked_ = (call);                                                        \
        assert_contains(checked_ ? checked_->message : "(no error)", part);                        \
        assert_int_equal(checked_ ? (int)checked_->code : -1, wanted_code);                        \
    } while (0)

/** Compares and frees `owned`. */
#define assert_text(owned, wanted)                                                                 \
    do {                                                                                           \
        g_autofree char *made_ = (owned);                                                          \
        assert_string_equal(made_, wanted);                                                        \
    } while (0)
