#include "lib/profile/presets.h"

#include <string.h>

/* Where the class and the namespace end in a C#, C++, Rust or Go name; 0 when it has none. */
typedef struct {
    size_t namespace_end, class_end;
} Scopes;

static Scopes find_scopes(const char *function)
{
    Scopes scopes = {0};
    int depth = 0;
    size_t part = 0; /* where the present part of the name began */
    for (size_t at = 0; function[at]; at++) {
        char c = function[at];
        if (depth == 0 && at > part && (c == '(' || g_str_has_prefix(function + at, " [")))
            break;
        if (at == part && strncmp(function + at, "operator", 8) == 0)
            break;
        if (strchr("<[({", c)) {
            depth++;
        } else if (strchr(">])}", c)) {
            depth -= depth > 0;
        } else if (depth == 0 && at > part && (c == '.' || (c == ':' && function[at + 1] == ':'))) {
            scopes = (Scopes){scopes.class_end, at};
            at += c == ':';
            part = at + 1;
        }
    }
    return scopes;
}

bool preset_group_name(GroupBy group_by, const Frame *frame, GString *out)
{
    if (group_by == GROUP_BY_NOTHING || frame->kind == FRAME_MARKER)
        return false;
    /* In native names a dot starts a compiler's suffix, as in `copy.isra.0`. */
    bool plain_c = frame->kind == FRAME_KERNEL ||
                   (strstr(frame->module, ".so") && !strstr(frame->function, "::"));
    Scopes scopes = plain_c ? (Scopes){0} : find_scopes(frame->function);

    if (group_by == GROUP_BY_CLASS && scopes.class_end)
        g_string_printf(out, "class %.*s", (int)scopes.class_end, frame->function);
    else if (group_by == GROUP_BY_NAMESPACE && scopes.class_end)
        g_string_printf(out, "namespace %.*s", (int)(scopes.namespace_end ?: scopes.class_end),
                        frame->function);
    else if (*frame->module)
        g_string_printf(out, "module %s", frame->module);
    else
        return false;
    return true;
}

/* Whether `name` is one of `families`, alone or before a separator, in any case. */
static bool is_in_family(const char *name, const char *const *families)
{
    for (; *families; families++) {
        size_t length = strlen(*families);
        if (g_ascii_strncasecmp(name, *families, length) == 0 && strchr(".-", name[length]))
            return true;
    }
    return false;
}

static bool is_framework_directory(const char *directory)
{
    static const char *const patterns[] = {
        "*?shared?Microsoft.*.App*",
        "*/host/fxr*",
        "/lib",
        "/lib64",
        "/usr/lib",
        "/usr/lib64",
        "/lib/*-linux-*",
        "/usr/lib/*-linux-*",
    };
    for (size_t i = 0; *directory && i < G_N_ELEMENTS(patterns); i++)
        if (g_pattern_match_simple(patterns[i], directory))
            return true;
    return false;
}

bool preset_is_framework(const Frame *frame, const char *directory)
{
    /* By name too, because a self-contained app has the framework in its own directory. */
    static const char *const managed[] = {
        "System",
        "mscorlib",
        "netstandard",
        "FSharp.Core",
        "Microsoft.AspNetCore",
        "Microsoft.Bcl",
        "Microsoft.CSharp",
        "Microsoft.Data",
        "Microsoft.EntityFrameworkCore",
        "Microsoft.Extensions",
        "Microsoft.JSInterop",
        "Microsoft.Net",
        "Microsoft.VisualBasic",
        "Microsoft.Win32",
        "Anonymously Hosted DynamicMethods Assembly", /* compiled expressions: no one's source */
        NULL,
    };
    static const char *const native[] = {
        "dotnet",          "libcoreclr", "libclrjit", "libclrgc",   "libhostfxr", "libhostpolicy",
        "libSystem",       "libc",       "libm",      "libdl",      "librt",      "libpthread",
        "libgcc_s",        "libstdc++",  "ld",        "linux-vdso", "[vdso]",     "[kernel",
        "kernel.kallsyms", "vmlinux",    "coreclr",   "clrjit",     "clr",        "ntdll",
        "kernel32",        "kernelbase", "ntoskrnl",  NULL,
    };
    if (frame->kind == FRAME_KERNEL || g_str_has_prefix(frame->function, "dynamicClass.IL_STUB_"))
        return true;
    if (!*frame->module)
        return strchr(frame->function, '.') && is_in_family(frame->function, managed);
    return is_in_family(frame->module, managed) || is_in_family(frame->module, native) ||
           is_framework_directory(directory);
}
