#include "agent/tracer/metadata.h"

#include <stdio.h>
#include <string.h>

#include "agent/tracer/il_rewrite.h"

static const Guid import_id = {
    0x7dac8207, 0xd3ae, 0x4c75, {0x9b, 0x67, 0x92, 0x80, 0x1a, 0x49, 0x7d, 0x44}};
static const Guid emit_id = {
    0xba3fee4c, 0xecb9, 0x4e41, {0x83, 0xb7, 0x18, 0x3f, 0xa4, 0x1c, 0xd8, 0x59}};
static const Guid assembly_import_id = {
    0xee62470b, 0xe94b, 0x424e, {0x9b, 0x7c, 0x2f, 0x00, 0xc9, 0x24, 0x9f, 0x93}};
static const Guid assembly_emit_id = {
    0x211ef15b, 0x5317, 0x4438, {0xb1, 0x96, 0xde, 0xc8, 0x7b, 0x88, 0x76, 0x93}};

enum {
    IMPORT_SCOPE = 10,
    IMPORT_TYPE = 12,
    IMPORT_TYPE_REFERENCE = 14,
    IMPORT_METHOD = 30,
    IMPORT_ATTRIBUTE = 60,
    IMPORT_HAS_TOKEN = 61,
    IMPORT_ENCLOSING_TYPE = 62,
    EMIT_TYPE_REFERENCE = 12,
    EMIT_MEMBER_REFERENCE = 14,
    ASSEMBLY_IMPORT_REFERENCE = 4,
    ASSEMBLY_EMIT_REFERENCE = 4,
};

enum { OPEN_TO_READ, OPEN_TO_WRITE };
enum { TABLE_TYPE_REFERENCE = 0x01, TABLE_TYPE = 0x02, FIRST_ASSEMBLY_REFERENCE = 0x23000001 };
enum {
    METHOD_IS_ABSTRACT = 0x400,
    CODE_FROM_RUNTIME = 0x3,
    SIGNATURE_IS_GENERIC = 0x10,
    MAX_NESTING = 16
};

/* ECMA-335, II.23.1.16. */
enum {
    ELEMENT_POINTER = 0x0f,
    ELEMENT_REFERENCE,
    ELEMENT_VALUE_TYPE,
    ELEMENT_CLASS,
    ELEMENT_TYPE_PARAMETER,
    ELEMENT_ARRAY,
    ELEMENT_INSTANCE,
    ELEMENT_FUNCTION = 0x1b,
    ELEMENT_VECTOR = 0x1d,
    ELEMENT_METHOD_PARAMETER,
    ELEMENT_REQUIRED_MODIFIER,
    ELEMENT_OPTIONAL_MODIFIER,
};

static const char *const simple_types[] = {
    [0x01] = "void",        [0x02] = "bool",   [0x03] = "char",     [0x04] = "int8",
    [0x05] = "uint8",       [0x06] = "int16",  [0x07] = "uint16",   [0x08] = "int32",
    [0x09] = "uint32",      [0x0a] = "int64",  [0x0b] = "uint64",   [0x0c] = "float32",
    [0x0d] = "float64",     [0x0e] = "string", [0x16] = "typedref", [0x18] = "native int",
    [0x19] = "native uint", [0x1c] = "object",
};

static ClrObject *open_as(ModuleId module, int mode, const Guid *interface)
{
    ClrObject *object = NULL;
    return CLR_CALL(clr_info, INFO_METADATA, module, mode, interface, &object) == 0 ? object : NULL;
}

ClrObject *metadata_open(ModuleId module)
{
    return open_as(module, OPEN_TO_READ, &import_id);
}

void metadata_read_mvid(ClrObject *metadata, uint8_t ret[16])
{
    Guid mvid = {0};
    CLR_CALL(metadata, IMPORT_SCOPE, NULL, 0, NULL, &mvid);
    memcpy(ret, &mvid, sizeof(mvid));
}

bool metadata_has_token(ClrObject *metadata, Token token)
{
    return CLR_CALL(metadata, IMPORT_HAS_TOKEN, token) != 0;
}

static void add_type_name(ClrObject *metadata, Token type, int depth, Name *name)
{
    uint16_t units[MAX_NAME_UNITS] = {'?'};
    uint32_t length = 0;
    Token outer = 0;
    if (type >> 24 == TABLE_TYPE_REFERENCE) {
        CLR_CALL(metadata, IMPORT_TYPE_REFERENCE, type, &outer, units, MAX_NAME_UNITS, &length);
    } else if (type >> 24 == TABLE_TYPE) {
        CLR_CALL(metadata, IMPORT_TYPE, type, units, MAX_NAME_UNITS, &length);
        if (CLR_CALL(metadata, IMPORT_ENCLOSING_TYPE, type, &outer) != 0)
            outer = 0;
    }
    if (outer >> 24 == type >> 24 && (outer & 0xffffff) && depth < MAX_NESTING) {
        add_type_name(metadata, outer, depth + 1, name);
        name_add(name, "+");
    }
    name_add_utf16(name, units);
}

/* Yields zeros past its end. */
typedef struct {
    ClrObject *metadata;
    const uint8_t *at, *end;
} Signature;

static uint32_t take_byte(Signature *in)
{
    return in->at < in->end ? *in->at++ : 0;
}

/* ECMA-335, II.23.2. */
static uint32_t take_number(Signature *in)
{
    uint32_t number = take_byte(in);
    int more = number < 0x80 ? 0 : number < 0xc0 ? 1 : 3;
    for (number &= more ? 0x3f : 0x7f; more > 0; more--)
        number = number << 8 | take_byte(in);
    return number;
}

static void add_type(Signature *in, int depth, Name *name);

static void add_types(Signature *in, uint32_t count, int depth, Name *name)
{
    for (uint32_t i = 0; i < count && in->at < in->end; i++) {
        name_add(name, i ? "," : "");
        add_type(in, depth + 1, name);
    }
}

static void cut_back(Name *name, size_t length)
{
    name->length = length;
    name->bytes[length] = '\0';
}

static void add_parameters(Signature *in, int depth, Name *name)
{
    if (take_byte(in) & SIGNATURE_IS_GENERIC)
        take_number(in);
    uint32_t count = take_number(in);
    size_t before_result = name->length;
    add_type(in, depth + 1, name);
    cut_back(name, before_result);
    name_add(name, "(");
    add_types(in, count, depth, name);
    name_add(name, ")");
}

static void add_array_shape(Signature *in, Name *name)
{
    uint32_t rank = take_number(in);
    for (int list = 0; list < 2; list++) /* sizes, and lower bounds */
        for (uint32_t left = take_number(in); left > 0 && in->at < in->end; left--)
            take_number(in);
    name_add(name, "[");
    for (uint32_t i = 1; i < rank && i < 32; i++)
        name_add(name, ",");
    name_add(name, "]");
}

static void add_type(Signature *in, int depth, Name *name)
{
    if (depth > MAX_NESTING)
        in->at = in->end;
    uint32_t element = take_byte(in);
    switch (element) {
    case ELEMENT_POINTER:
    case ELEMENT_REFERENCE:
    case ELEMENT_VECTOR:
        add_type(in, depth + 1, name);
        name_add(name, element == ELEMENT_POINTER ? "*" : element == ELEMENT_VECTOR ? "[]" : "&");
        break;
    case ELEMENT_VALUE_TYPE:
    case ELEMENT_CLASS: {
        static const Token tables[] = {TABLE_TYPE, TABLE_TYPE_REFERENCE, 0xff, 0xff};
        uint32_t coded = take_number(in);
        name_add(name, element == ELEMENT_CLASS ? "class " : "value class ");
        add_type_name(in->metadata, tables[coded & 3] << 24 | coded >> 2, 0, name);
        break;
    }
    case ELEMENT_TYPE_PARAMETER:
    case ELEMENT_METHOD_PARAMETER: {
        char text[16];
        snprintf(text, sizeof(text), "%s%u", element == ELEMENT_TYPE_PARAMETER ? "!" : "!!",
                 take_number(in));
        name_add(name, text);
        break;
    }
    case ELEMENT_ARRAY:
        add_type(in, depth + 1, name);
        add_array_shape(in, name);
        break;
    case ELEMENT_INSTANCE:
        add_type(in, depth + 1, name);
        name_add(name, "<");
        add_types(in, take_number(in), depth, name);
        name_add(name, ">");
        break;
    case ELEMENT_FUNCTION:
        name_add(name, "fnptr ");
        add_parameters(in, depth + 1, name);
        break;
    case ELEMENT_REQUIRED_MODIFIER:
    case ELEMENT_OPTIONAL_MODIFIER:
        take_number(in);
        add_type(in, depth + 1, name);
        break;
    default:
        name_add(name, element < sizeof(simple_types) / sizeof(*simple_types)
                           ? simple_types[element] ?: "?"
                           : "?");
    }
}

bool metadata_name_method(ClrObject *metadata, Token method, Name *name)
{
    uint16_t units[MAX_NAME_UNITS] = {0};
    uint32_t length = 0, attributes = 0, signature_bytes = 0, address = 0, code = 0;
    const uint8_t *signature = NULL;
    Token type = 0;
    Result result = CLR_CALL(metadata, IMPORT_METHOD, method, &type, units, MAX_NAME_UNITS, &length,
                             &attributes, &signature, &signature_bytes, &address, &code);
    if (result < 0 || !signature || (attributes & METHOD_IS_ABSTRACT) ||
        (code & CODE_FROM_RUNTIME) == CODE_FROM_RUNTIME)
        return false;
    add_type_name(metadata, type, 0, name);
    name_add(name, ".");
    name_add_utf16(name, units);
    add_parameters(&(Signature){metadata, signature, signature + signature_bytes}, 0, name);
    return true;
}

bool metadata_is_intrinsic(ClrObject *metadata, Token method)
{
    const void *value = NULL;
    uint32_t bytes = 0;
    return CLR_CALL(metadata, IMPORT_ATTRIBUTE, method,
                    u"System.Runtime.CompilerServices.IntrinsicAttribute", &value, &bytes) == 0;
}

/* The module's reference to the assembly of this name, or 0. */
static Token find_assembly(ModuleId module, const char *wanted)
{
    AUTO_CLR metadata = metadata_open(module);
    AUTO_CLR assemblies = open_as(module, OPEN_TO_READ, &assembly_import_id);
    for (Token token = FIRST_ASSEMBLY_REFERENCE;
         metadata && assemblies && metadata_has_token(metadata, token); token++) {
        uint16_t units[MAX_NAME_UNITS] = {0};
        uint32_t length = 0;
        Name name = {0};
        CLR_CALL(assemblies, ASSEMBLY_IMPORT_REFERENCE, token, NULL, NULL, units, MAX_NAME_UNITS,
                 &length);
        name_add_utf16(&name, units);
        if (strcmp(name.bytes, wanted) == 0)
            return token;
    }
    return 0;
}

static Token add_core_library(ModuleId module)
{
    static const uint8_t key_token[] = {0x7c, 0xec, 0x85, 0xd7, 0xbe, 0xa7, 0x79, 0x8e};
    static const uint64_t any_version_and_culture[8];
    AUTO_CLR assemblies = open_as(module, OPEN_TO_WRITE, &assembly_emit_id);
    Token token = 0;
    if (assemblies)
        CLR_CALL(assemblies, ASSEMBLY_EMIT_REFERENCE, key_token, sizeof(key_token),
                 u"System.Private.CoreLib", any_version_and_culture, NULL, 0, 0, &token);
    return token;
}

/*
 * Precompiled code numbers further assemblies from the end of the module's references, and would
 * find the wrong ones if those grew. Such a module must already name one that leads to Interlocked.
 */
static Token find_interlocked_home(ModuleId module)
{
    Token core = find_assembly(module, "System.Private.CoreLib");
    if (core || !(clr_module_flags(module) & MODULE_PRECOMPILED))
        return core ?: add_core_library(module);
    return find_assembly(module, "System.Threading")
               ?: find_assembly(module, "netstandard") ?: find_assembly(module, "mscorlib");
}

const char *metadata_refer_to_increment(ModuleId module, Token *ret)
{
    static const uint8_t signature[] = IL_INCREMENT_SIGNATURE;
    Token home = find_interlocked_home(module), type = 0, method = 0;
    if (!home)
        return "its assembly is precompiled, and has no reference to System.Threading";
    AUTO_CLR emit = open_as(module, OPEN_TO_WRITE, &emit_id);
    if (!emit ||
        CLR_CALL(emit, EMIT_TYPE_REFERENCE, home, u"System.Threading.Interlocked", &type) < 0 ||
        CLR_CALL(emit, EMIT_MEMBER_REFERENCE, type, u"Increment", signature, sizeof(signature),
                 &method) < 0 ||
        CLR_CALL(clr_info, INFO_APPLY_METADATA, module) < 0)
        return "the runtime would not add to its assembly's metadata";
    *ret = method;
    return NULL;
}
