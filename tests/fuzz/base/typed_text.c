/* Everything that people type: the first byte chooses the parser. */
#include "lib/base/config.h"
#include "lib/base/units.h"
#include "lib/views/stored.h"
#include "lib/wire/address.h"
#include "tests/fuzz/fuzz.h"

static const OptionSpec known[] = {{"a", "V"}, {"b", "V", .repeats = true}, {"c"}, {0}};

static Error *parse_source(const char *text)
{
    g_autoptr(StoredSource) source = NULL;
    TRY(stored_source_parse(text, &source));
    g_autoptr(json_t) labels = json_pack("{ss}", "a", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab");
    if (source->selector)
        selector_matches(source->selector, labels);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    g_autofree char *text = g_strndup((const char *)data + 1, size - 1);
    g_autoptr(Options) options = options_new();
    switch (data[0] % 4) {
    case 0:
        error_free(parse_source(text));
        break;
    case 1:
        error_free(config_parse(options, OPTION_GROUPS(known), (const char *)data + 1, size - 1));
        break;
    case 2:
        error_free(time_parse(text, 0, &(int64_t){0}));
        error_free(size_parse(text, &(uint64_t){0}));
        break;
    default:
        error_free(address_parse(text, &(Address){0}));
    }
    return 0;
}
