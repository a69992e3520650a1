/* A condition, and after a line break a text for its expression. */
#include <string.h>

#include "lib/spec/condition.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    char *rest = strchr(text ?: "", '\n');
    if (rest)
        *rest++ = '\0';
    g_autoptr(Conditions) parsed = NULL;
    g_autoptr(Error) error = conditions_parse((char *[]){text ?: "", NULL}, &parsed);
    if (error) {
        g_assert(error->code == ERROR_MISUSE && g_utf8_validate(error->message, -1, NULL));
        g_assert(strstr(error->message, "position") || strstr(error->message, "longer than"));
        return 0;
    }
    if (parsed->rows->expression && rest) {
        g_autofree char *valid = g_utf8_make_valid(rest, -1);
        g_autoptr(Searcher) searcher = searcher_new(parsed->rows->expression);
        searcher_run(searcher, valid);
    }
    return 0;
}
