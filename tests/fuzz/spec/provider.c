/* What --provider accepts must reach the agent unchanged, by way of its canonical spelling. */
#include "lib/spec/provider.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(ProviderList) list = provider_list_new(), again = provider_list_new();
    g_autoptr(Error) error = provider_list_parse(list, text);
    if (error) {
        g_assert(error->code == ERROR_MISUSE && g_utf8_validate(error->message, -1, NULL));
        return 0;
    }
    g_autofree char *canonical = provider_list_format(list);
    g_assert_null(provider_list_parse(again, canonical));
    g_assert(list->count > 0 && again->count == list->count);
    for (size_t i = 0; i < list->count; i++) {
        const Provider *first = &list->rows[i], *second = &again->rows[i];
        g_assert(first->keywords == second->keywords && first->level == second->level);
        g_assert(first->level <= LEVEL_VERBOSE);
        g_assert_cmpstr(first->name, ==, second->name);
        g_assert_cmpstr(first->arguments, ==, second->arguments);
    }
    return 0;
}
