/*
 * Generated names follow Roslyn's scheme "<SOURCE>K__SUFFIX": K is b for a lambda, g for a local
 * function (the suffix is "NAME|ORDINAL"), d for a state machine and c for a closure. SOURCE may
 * be generated in turn. Parsing is strict, so that tidy text and other languages fail it.
 */
#include "lib/dotnet/spelling.h"

#include <string.h>

enum { MAX_NESTING = 24, MAX_SEGMENTS = 48, MAX_TYPE_ARGUMENTS = 32 };

static const struct {
    const char *il, *type, *csharp;
} keywords[] = {
    {"void", "System.Void", "void"},
    {"bool", "System.Boolean", "bool"},
    {"wchar", "System.Char", "char"},
    {"char", "System.Char", "char"},
    {"int8", "System.SByte", "sbyte"},
    {"int16", "System.Int16", "short"},
    {"int32", "System.Int32", "int"},
    {"int64", "System.Int64", "long"},
    {"unsigned int8", "System.Byte", "byte"},
    {"unsigned int16", "System.UInt16", "ushort"},
    {"unsigned int32", "System.UInt32", "uint"},
    {"unsigned int64", "System.UInt64", "ulong"},
    {"uint8", "System.Byte", "byte"},
    {"uint16", "System.UInt16", "ushort"},
    {"uint32", "System.UInt32", "uint"},
    {"uint64", "System.UInt64", "ulong"},
    {"native int", "System.IntPtr", "nint"},
    {"native uint", "System.UIntPtr", "nuint"},
    {"native unsigned int", "System.UIntPtr", "nuint"},
    {"unsigned int", "System.UIntPtr", "nuint"},
    {"int", "System.IntPtr", "nint"},
    {"float32", "System.Single", "float"},
    {"float64", "System.Double", "double"},
    {"decimal", "System.Decimal", "decimal"},
    {"string", "System.String", "string"},
    {"object", "System.Object", "object"},
    {"refany", "System.TypedReference", "TypedReference"},
    {"typedref", "System.TypedReference", "TypedReference"},
};

static size_t length_of(Text text)
{
    return text.end - text.at;
}

static bool equals(Text text, const char *word)
{
    return length_of(text) == strlen(word) && memcmp(text.at, word, strlen(word)) == 0;
}

static bool take(Text *text, const char *prefix)
{
    size_t length = strlen(prefix);
    bool found = length_of(*text) >= length && memcmp(text->at, prefix, length) == 0;
    text->at += found ? length : 0;
    return found;
}

static bool take_suffix(Text *text, const char *suffix)
{
    size_t length = strlen(suffix);
    bool found = length_of(*text) >= length && memcmp(text->end - length, suffix, length) == 0;
    text->end -= found ? length : 0;
    return found;
}

static unsigned take_number(Text *text)
{
    unsigned number = 0;
    for (; text->at < text->end && g_ascii_isdigit(*text->at); text->at++)
        number = MIN(number * 10 + (*text->at - '0'), 9999);
    return number;
}

/* Takes everything before the first of `stops` that lies outside brackets. */
static Text take_until(Text *text, const char *stops)
{
    Text taken = {text->at, text->at};
    for (int depth = 0; taken.end < text->end; taken.end++) {
        char c = *taken.end;
        if (depth <= 0 && strchr(stops, c))
            break;
        depth += (c == '<' || c == '[' || c == '(') - (c == '>' || c == ']' || c == ')');
    }
    text->at = taken.end;
    return taken;
}

/* Takes "OPEN inner CLOSE" and gives the inner text. */
static bool take_bracketed(Text *text, const char *open, const char *close, Text *ret)
{
    Text rest = *text;
    if (!take(&rest, open))
        return false;
    Text inner = take_until(&rest, close);
    if (!take(&rest, close))
        return false;
    *text = rest;
    *ret = inner;
    return true;
}

static void append(GString *out, Text text)
{
    g_string_append_len(out, text.at, (gssize)length_of(text));
}

typedef struct {
    Text name; /* without its arity */
    unsigned arity;
} Segment;

typedef struct {
    Segment segments[MAX_SEGMENTS];
    Text arguments[MAX_TYPE_ARGUMENTS]; /* of all the segments, outermost first */
    unsigned segment_count, argument_count;
} Path;

static bool split_arguments(Text list, Path *path)
{
    do {
        if (path->argument_count == MAX_TYPE_ARGUMENTS)
            return false;
        path->arguments[path->argument_count++] = take_until(&list, ",");
    } while (take(&list, ","));
    return true;
}

static bool split_path(Text text, Path *path)
{
    path->segment_count = path->argument_count = 0;
    do {
        if (path->segment_count == MAX_SEGMENTS)
            return false;
        Segment *segment = &path->segments[path->segment_count++];
        *segment = (Segment){text};
        if (take(&text, ".ctor") || take(&text, ".cctor"))
            return text.at == text.end;
        segment->name = take_until(&text, ".+/`[: ");
        if (length_of(segment->name) == 0)
            return false;
        if (take(&text, "`"))
            segment->arity = take_number(&text);
        Text list;
        if (take_bracketed(&text, "[", "]", &list) && !split_arguments(list, path))
            return false;
    } while (take(&text, ".") || take(&text, "+"));
    return text.at == text.end;
}

/* Splits "<SOURCE>KIND…" and leaves "KIND…" in `name`. */
static bool take_source(Text *name, Text *ret)
{
    return take_bracketed(name, "<", ">", ret);
}

static bool is_closure(Text name)
{
    return take(&name, "<>c");
}

static bool is_state_machine(Text name)
{
    Text source;
    return take_source(&name, &source) && take(&name, "d");
}

/* Numbers that count generated code, or are line numbers, as in F#'s "map@12-1". */
static void append_without_ordinal(GString *out, Text name)
{
    static const char *const numbered[] = {"lambda_method", "AnonymousType", "Regex"};
    for (size_t i = 0; i < G_N_ELEMENTS(numbered); i++) {
        Text rest = name;
        if (take(&rest, numbered[i]) && rest.at < rest.end && g_ascii_isdigit(*rest.at)) {
            take_number(&rest);
            if (rest.at == rest.end || *rest.at == '_') {
                g_string_append(out, numbered[i]);
                append(out, rest);
                return;
            }
        }
    }
    Text rest = name, stem = take_until(&rest, "@");
    append(out, take(&rest, "@") && take_number(&rest) ? stem : name);
}

/* Appends a name as the source has it. `type` is what a constructor is called. */
static void append_source_name(GString *out, Text name, Text type, const char *joint, int depth)
{
    Text kind = name, source;
    if (equals(name, ".ctor") || equals(name, ".cctor")) {
        if (length_of(type) > 0)
            append_source_name(out, type, (Text){0}, "+", depth + 1);
    } else if (depth > MAX_NESTING || !take_source(&kind, &source) ||
               (length_of(kind) == 0 && !equals(source, "Main"))) {
        append_without_ordinal(out, name);
    } else if (length_of(source) == 0) {
        take_until(&kind, "_");
        if (take(&kind, "__") && !is_closure(name))
            append_without_ordinal(out, kind);
        else
            g_string_append(out, "closure");
    } else if (take(&kind, "F")) { /* a file-local type: "<FILE>FCHECKSUM__NAME" */
        take_until(&kind, "_");
        take(&kind, "__");
        append(out, kind);
    } else {
        size_t start = out->len;
        append_source_name(out, source, type, joint, depth + 1);
        g_strdelimit(out->str + start, "-", '.'); /* an explicit interface implementation */
        if (take(&kind, "b__"))
            g_string_append(g_string_append(out, joint), "lambda");
        else if (take(&kind, "g__"))
            append(g_string_append(out, joint), take_until(&kind, "|"));
    }
}

static void append_placeholder(GString *out, char letter, unsigned index)
{
    g_string_append_c(out, letter);
    if (index > 0)
        g_string_append_printf(out, "%u", index + 1);
}

static bool append_keyword(GString *out, Text name, bool il)
{
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++) {
        if (equals(name, il ? keywords[i].il : keywords[i].type)) {
            g_string_append(out, keywords[i].csharp);
            return true;
        }
    }
    return false;
}

/* Moves trailing "[]", "[,]" and "*" from the type to `suffix`, without an array's bounds. */
static void take_decorations(Text *type, GString *suffix)
{
    size_t start = suffix->len;
    for (Text rest = *type; rest.at < rest.end; rest = *type) {
        if (take_suffix(type, "*")) {
            g_string_append_c(suffix, '*');
            continue;
        }
        if (!take_suffix(&rest, "]"))
            break;
        size_t commas = 0;
        for (; rest.at < rest.end && strchr(",.0", rest.end[-1]); rest.end--)
            commas += rest.end[-1] == ',';
        if (!take_suffix(&rest, "["))
            break;
        g_string_append_c(suffix, ']');
        while (commas--)
            g_string_append_c(suffix, ',');
        g_string_append_c(suffix, '[');
        *type = rest;
    }
    g_strreverse(suffix->str + start);
}

static bool append_type_argument(GString *out, const Path *path, unsigned index, int depth);

static bool append_type_arguments(GString *out, const Path *path, unsigned first, unsigned count,
                                  int depth)
{
    if (count > MAX_TYPE_ARGUMENTS)
        return false;
    for (unsigned i = 0; i < count; i++) {
        g_string_append(out, i ? ", " : "<");
        if (!append_type_argument(out, path, first + i, depth + 1))
            return false;
    }
    g_string_append(out, count ? ">" : "");
    return true;
}

/* Code that reference types share is instantiated over System.__Canon. */
static bool append_type_argument(GString *out, const Path *path, unsigned index, int depth)
{
    if (index >= path->argument_count || equals(path->arguments[index], "System.__Canon")) {
        append_placeholder(out, 'T', index);
        return true;
    }
    Text type = path->arguments[index];
    g_autoptr(GString) suffix = g_string_new(NULL);
    take_decorations(&type, suffix);
    if (!append_keyword(out, type, false)) {
        Path inner;
        if (depth > MAX_NESTING || !split_path(type, &inner))
            return false;
        append_source_name(out, inner.segments[inner.segment_count - 1].name, (Text){0}, "+", 0);
        if (!append_type_arguments(out, &inner, 0, inner.argument_count, depth))
            return false;
    }
    g_string_append(out, suffix->str);
    return true;
}

static bool append_signature_type(GString *out, Text type, int depth);

static bool append_signature_list(GString *out, Text list, int depth)
{
    size_t start = out->len;
    do {
        Text type = take_until(&list, ",");
        /* A local function gets its captured variables as one more parameter. */
        if (depth == 0 && take_suffix(&(Text){type.at, type.end}, "&") &&
            g_strstr_len(type.at, (gssize)length_of(type), "<>c__DisplayClass"))
            continue;
        g_string_append(out, out->len > start ? ", " : "");
        if (!append_signature_type(out, type, depth + 1))
            return false;
    } while (take(&list, ","));
    return true;
}

/* "[Assembly]Namespace.Outer/Inner`1<ARGUMENTS>", of which C# would show the end. */
static bool append_named_type(GString *out, Text type, int depth)
{
    Text skipped, name, arguments;
    take_bracketed(&type, "[", "]", &skipped);
    if (append_keyword(out, type, false))
        return true;
    bool nullable = take(&(Text){type.at, type.end}, "System.Nullable`1<");
    do {
        name = type;
        take_source(&type, &skipped);
        name.end = take_until(&type, "./+`< ").end;
        if (take(&type, "`"))
            take_number(&type);
    } while (take(&type, ".") || take(&type, "/") || take(&type, "+"));

    if (!nullable)
        append_source_name(out, name, (Text){0}, "+", 0);
    if (take_bracketed(&type, "<", ">", &arguments)) {
        g_string_append(out, nullable ? "" : "<");
        if (!append_signature_list(out, arguments, depth))
            return false;
        g_string_append(out, nullable ? "?" : ">");
    }
    return length_of(name) > 0 && type.at == type.end;
}

static void drop_modifiers(Text *type)
{
    while (take(type, "required_modifier ") || take(type, "optional_modifier ")) {
        take_until(type, " ");
        take(type, " ");
    }
    const char *trailing = g_strstr_len(type->at, (gssize)length_of(*type), " modreq(")
                               ?: g_strstr_len(type->at, (gssize)length_of(*type), " modopt(");
    if (trailing && type->end[-1] == ')')
        type->end = trailing;
}

static bool append_signature_type(GString *out, Text type, int depth)
{
    if (depth > MAX_NESTING)
        return false;
    if (take(&type, "fnptr ") || take(&type, "method ")) {
        g_string_append(out, "delegate*");
        return true;
    }
    drop_modifiers(&type);
    if (take_suffix(&type, "&"))
        g_string_append(out, "ref ");
    g_autoptr(GString) suffix = g_string_new(NULL);
    take_decorations(&type, suffix);

    if (take(&type, "!")) {
        char letter = take(&type, "!") ? 'U' : 'T';
        append_placeholder(out, letter, take_number(&type));
    } else if (take(&type, "class ") || take(&type, "value class ") || take(&type, "valuetype ")) {
        if (!append_named_type(out, type, depth))
            return false;
    } else if (take(&type, "pMT: ")) { /* a stub's parameter, known only by an address */
        g_string_append(out, "object");
    } else if (!append_keyword(out, type, true)) {
        return false;
    }
    g_string_append(out, suffix->str);
    return true;
}

/* Whether the parameters are spelled the same in IL and C#, but for the meaning of `int`. */
static bool may_be_tidy(Text parameters)
{
    g_autoptr(GString) suffix = g_string_new(NULL);
    take_decorations(&parameters, suffix);
    return equals(parameters, "int");
}

static void append_parameters(GString *out, Text parameters, bool il)
{
    size_t start = out->len;
    g_string_append_c(out, '(');
    if (!il && may_be_tidy(parameters)) {
        append(out, parameters);
    } else if (length_of(parameters) > 0 && !append_signature_list(out, parameters, 0)) {
        g_string_truncate(out, start + 1);
        if (il)
            g_string_append(out, "...");
        else
            append(out, parameters);
    }
    g_string_append_c(out, ')');
}

bool spell_method(Text text, Text parameters, bool known_il, GString *out)
{
    Path path;
    if (!split_path(text, &path) || path.segment_count < 2)
        return false;

    Text type = {0};
    unsigned argument = 0;
    const Segment *segment = path.segments, *method = &path.segments[path.segment_count - 1];
    for (; segment < method && !is_state_machine(segment->name); argument += segment++->arity) {
        if (is_closure(segment->name))
            continue;
        type = segment->name;
        append_source_name(out, type, (Text){0}, "+", 0);
        if (!append_type_arguments(out, &path, argument, segment->arity, 0))
            return false;
        g_string_append_c(out, '.');
    }
    bool in_closure = segment > path.segments && is_closure(segment[-1].name);
    if (in_closure && *segment->name.at == '.')
        g_string_append(out, "closure");
    else
        append_source_name(out, segment->name, type, UNKNOWN_PARAMETERS "+", 0);

    bool respelled = out->len != length_of(text) || memcmp(out->str, text.at, out->len) != 0;
    if (segment < method)
        g_string_append(out, UNKNOWN_PARAMETERS);
    else
        append_parameters(out, parameters, known_il || respelled);
    if (equals(segment->name, ".cctor"))
        g_string_append(out, " [static]");
    return true;
}
