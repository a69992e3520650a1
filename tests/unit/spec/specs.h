/* Makes the specs of captures from text. */
#pragma once

#include "lib/spec/spec.h"
#include "tests/unit/check.h"

/** `command` is the kind and then options, between single spaces. */
static inline Error *parse_spec(const char *command, CaptureSpec **ret)
{
    g_auto(GStrv) words = g_strsplit(command, " ", 0);
    g_autoptr(Options) options = options_new();
    TRY(options_add_words(options, OPTION_GROUPS(spec_options, record_options), words + 1));
    return spec_parse(words[0], options, ret);
}

/** What an agent makes of the settings that it is sent. */
static inline CaptureSpec *spec_as_received(const CaptureSpec *spec)
{
    g_autoptr(json_t) settings = spec_settings(spec);
    g_autoptr(Options) options = options_new();
    CaptureSpec *received = NULL;
    assert_ok(options_add_json(options, OPTION_GROUPS(spec_options), settings));
    assert_ok(spec_parse(spec->kind->name, options, &received));
    return received;
}
