#include "lib/symbols/names.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

#include "lib/symbols/table.h"

enum { MAX_MANGLED_BYTES = 16 * 1024 };

/* What compilers call the copies and pieces that they make of a function. */
static const char *const clone_words[] = {
    "__uniq", "clone",      "cold",     "constprop", "isra",
    "llvm",   "localalias", "lto_priv", "part",      "specialized",
};

static bool is_clone_word(const char *word, size_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(clone_words); i++)
        if (strlen(clone_words[i]) == length && memcmp(word, clone_words[i], length) == 0)
            return true;
    return false;
}

/* Other dots stay: Go's names are full of them, as in "maps.clone" and "main.init.0". */
static void drop_clone_suffixes(char *name)
{
    for (char *dot; (dot = strrchr(name, '.')) && dot > name; *dot = '\0') {
        if (strcmp(dot, ".cold") == 0 || strcmp(dot, ".localalias") == 0)
            continue;
        char *number = dot + 1;
        if (!*number || number[strspn(number, "0123456789ABCDEF")])
            return;
        dot = memrchr(name, '.', dot - name);
        if (!dot || dot == name || !is_clone_word(dot + 1, number - dot - 2))
            return;
    }
}

char *native_name(const char *symbol)
{
    g_autofree char *bare = g_strndup(symbol, strnlen(symbol, MAX_MANGLED_BYTES));
    char *version = strchr(bare, '@');
    if (version && version > bare)
        *version = '\0';
    drop_clone_suffixes(bare);
    char *demangled = bare[0] == '_' ? cplus_demangle(bare, DMGL_AUTO) : NULL;
    char *name = g_utf8_make_valid(demangled ?: bare, -1);
    free(demangled);

    static const char ellipsis[] = "…";
    if (strlen(name) > TABLE_MAX_NAME_BYTES) {
        char *cut = g_utf8_find_prev_char(name, name + TABLE_MAX_NAME_BYTES - strlen(ellipsis) + 1);
        memcpy(cut, ellipsis, sizeof(ellipsis));
    }
    return name;
}

int native_name_compare(const char *a, const char *b)
{
    size_t a_marks = strspn(a, "_"), b_marks = strspn(b, "_");
    if (a_marks != b_marks)
        return a_marks < b_marks ? -1 : 1;
    size_t a_length = strcspn(a, "@"), b_length = strcspn(b, "@");
    if (a_length != b_length)
        return a_length < b_length ? -1 : 1;
    return strcmp(a, b);
}
