#include "lib/dumps/type_names.h"

#include <string.h>

#include "lib/base/error.h"

enum { IN_LIST = 'l', IN_ARGUMENT = 'a' };

char *type_name_without_assemblies(const char *name)
{
    GString *out = g_string_new(NULL);
    g_autoptr(GString) open = g_string_new(NULL); /* what each bracket that is open began */
    for (const char *at = name; *at; at++) {
        int inside = open->len ? open->str[open->len - 1] : 0;
        bool is_kept = true;
        if (*at == '\\' && at[1]) {
            at++;
        } else if (*at == '[') {
            is_kept = inside != IN_LIST || (at[-1] != '[' && at[-1] != ',');
            g_string_append_c(open, is_kept ? IN_LIST : IN_ARGUMENT);
        } else if (*at == ']' && inside) {
            is_kept = inside == IN_LIST;
            g_string_truncate(open, open->len - 1);
        } else if (*at == ',' && inside == IN_ARGUMENT) {
            is_kept = false;
            at += strcspn(at, "]") - 1;
        }
        if (is_kept)
            g_string_append_c(out, *at);
    }
    return g_string_free(out, false);
}
