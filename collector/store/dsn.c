#include "collector/store/dsn.h"

#include <libpq-fe.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PQconninfoOption, PQconninfoFree)

static const char *setting_of(const PQconninfoOption *parsed, const char *keyword)
{
    for (; parsed && parsed->keyword; parsed++)
        if (strcmp(parsed->keyword, keyword) == 0 && parsed->val)
            return parsed->val;
    return "";
}

/* An unescaped '@' or '/' in a URI's password makes pieces of it the host or the port. */
static bool is_torn(const PQconninfoOption *parsed)
{
    const char *host = setting_of(parsed, "host"), *port = setting_of(parsed, "port");
    return (*host && *host != '/' && strchr(host + 1, '@')) ||
           port[strspn(port, G_CSET_DIGITS ", ")];
}

Error *dsn_check(const char *dsn)
{
    g_autoptr(PQconninfoOption) parsed = PQconninfoParse(dsn, NULL);
    if (parsed ? !is_torn(parsed) : !strpbrk(dsn, "=:"))
        return NULL;
    return error_hint(error_new(ERROR_MISUSE, "the database is not given as a valid DSN"),
                      "write it like postgresql://USER@HOST/NAME or 'host=HOST dbname=NAME'; in "
                      "the first form, a password has %%40 for @ and %%2F for /");
}

bool dsn_has_password(const char *dsn)
{
    g_autoptr(PQconninfoOption) parsed = PQconninfoParse(dsn, NULL);
    return *setting_of(parsed, "password") || *setting_of(parsed, "sslpassword");
}
