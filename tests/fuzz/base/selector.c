/* A selector, and after a line break the value that each label it names is given. */
#include <string.h>

#include "lib/base/selector.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    char *value = strchr(text, '\n');
    if (value)
        *value++ = '\0';
    g_autoptr(Selector) selector = NULL;
    g_autoptr(Error) error = selector_parse(text, &selector);
    if (error) {
        g_assert(error->code == ERROR_MISUSE);
        return 0;
    }
    g_autoptr(json_t) labels = json_object(), required = selector_required_labels(selector);
    for (unsigned i = 0; value && i < selector->matchers->len; i++)
        json_object_set_new(labels, ((Matcher *)selector->matchers->pdata[i])->name,
                            json_text(value));
    if (!selector_matches(selector, labels))
        return 0;
    /* The database's index must let through all that matches. */
    const char *name;
    json_t *wanted;
    json_object_foreach (required, name, wanted)
        g_assert(json_equal(wanted, json_object_get(labels, name)));
    return 0;
}
