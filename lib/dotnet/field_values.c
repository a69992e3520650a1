/* The decoding half of schema.h. */
#include <inttypes.h>
#include <math.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/dotnet/payload.h"
#include "lib/dotnet/schema.h"

/* Empty objects take no bytes, so the values of a payload need a limit of their own. */
enum { SPARE_VALUES = 256, VALUES_PER_BYTE = 4 };

#define FILE_TIME_OF_1970_US INT64_C(11644473600000000)
#define YEAR_10000_US INT64_C(253402300800000000)

typedef struct {
    Cursor whole;
    uint32_t pointer_size;
    bool narrow; /* see schema_decode */
    int64_t values_left;
    const uint8_t *reached; /* by the arrays that lie after the fields */
} Decoding;

static json_t *decode(Decoding *decoding, const Field *field, Cursor *in);

json_t *guid_to_json(const uint8_t *guid)
{
    Cursor in = cursor_over(guid, 16, 0);
    uint32_t first = cursor_u32(&in), second = cursor_u16(&in), third = cursor_u16(&in);
    g_autofree char *rest = text_hex(in.at, 8);
    return json_sprintf("%08x-%04x-%04x-%.4s-%s", first, second, third, rest, rest + 4);
}

static json_t *take_text(char *text)
{
    json_t *value = json_text(text);
    g_free(text);
    return value;
}

static json_t *unsigned_value(const Field *field, uint64_t value)
{
    for (uint64_t i = 0; field->values && field->values[i]; i++)
        if (i == value)
            return json_string(field->values[i]);
    return value > INT64_MAX ? json_sprintf("%" PRIu64, value) : json_integer((json_int_t)value);
}

static json_t *real_value(double value)
{
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

/* By way of its shortest digits, so that 0.1f does not show as 0.100000001490116. */
static json_t *float_value(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof(value));
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    double shortest = g_ascii_strtod(g_ascii_formatd(text, sizeof(text), "%.7g", value), NULL);
    return real_value((float)shortest == value ? shortest : value);
}

static json_t *decimal_value(Cursor *in)
{
    uint32_t flags = cursor_u32(in);
    double high = cursor_u32(in), low = (double)cursor_u64(in);
    double size = (high * 0x1p64 + low) / pow(10, flags >> 16 & 0xff);
    return real_value(flags >> 31 ? -size : size);
}

static json_t *file_time_value(uint64_t ticks)
{
    int64_t unix_us = (int64_t)(ticks / 10) - FILE_TIME_OF_1970_US;
    return unix_us >= 0 && unix_us < YEAR_10000_US ? take_text(time_format(unix_us))
                                                   : json_sprintf("0x%" PRIx64, ticks);
}

static json_t *system_time_value(Cursor *in)
{
    unsigned part[8];
    for (size_t i = 0; i < G_N_ELEMENTS(part); i++)
        part[i] = cursor_u16(in);
    return json_sprintf("%04u-%02u-%02uT%02u:%02u:%02u.%03uZ", part[0], part[1], part[3], part[4],
                        part[5], part[6], part[7]);
}

static json_t *utf16_value(Cursor units)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_as_utf8(text, units);
    return json_text(text->str);
}

/* NOLINTNEXTLINE(misc-no-recursion): a schema's depth is limited */
static json_t *decode_elements(Decoding *decoding, const Field *array, Cursor *in, int64_t count)
{
    if (array->children->len == 0) {
        cursor_fail(in, 0);
        return NULL;
    }
    const Field *element = array->children->pdata[0];
    if (element->type == FIELD_UTF8_UNIT || element->type == FIELD_UTF16_UNIT) {
        uint64_t size = count < 0 ? cursor_left(in) : (uint64_t)count;
        size *= count >= 0 && element->type == FIELD_UTF16_UNIT ? 2 : 1;
        decoding->values_left -= (int64_t)size;
        return element->type == FIELD_UTF8_UNIT ? take_text(payload_utf8(in, size))
                                                : utf16_value(cursor_sub(in, size));
    }
    json_t *values = json_array();
    while (count < 0 ? cursor_more(in) : count-- > 0 && !cursor_failed(in))
        json_array_append_new(values, decode(decoding, element, in));
    return values;
}

/* NOLINTNEXTLINE(misc-no-recursion): a schema's depth is limited */
static json_t *decode_elsewhere(Decoding *decoding, const Field *array, Cursor *in)
{
    uint16_t position = cursor_u16(in), size = cursor_u16(in);
    Cursor from = decoding->whole;
    if (array->type == FIELD_RELATIVE_ARRAY)
        from.at = in->at;
    cursor_bytes(&from, position);
    Cursor elements = cursor_sub(&from, size);
    json_t *values = decode_elements(decoding, array, &elements, -1);
    decoding->reached = MAX(decoding->reached, from.at);
    if (cursor_failed(&elements))
        cursor_fail(in, 0);
    return values;
}

/* Stops before the first field that is not whole, and gives where that began. */
/* NOLINTNEXTLINE(misc-no-recursion): a schema's depth is limited */
static const uint8_t *decode_members(Decoding *decoding, const Field *object, Cursor *in,
                                     json_t *members)
{
    for (unsigned i = 0; i < object->children->len; i++) {
        const Field *field = object->children->pdata[i];
        const uint8_t *start = in->at;
        g_autoptr(json_t) value = decode(decoding, field, in);
        if (cursor_failed(in))
            return start;
        /* EventSource.Write wraps its argument in an object without a name. */
        if (json_is_object(value) && !*field->name)
            json_object_update(members, value);
        else
            json_object_set(members, field->name, value);
    }
    return in->at;
}

/* NULL where the type is none of these. */
static json_t *decode_number(const Decoding *decoding, const Field *field, Cursor *in)
{
    switch (field->type) {
    case FIELD_BOOLEAN:
        return json_boolean(cursor_little_endian(in, decoding->narrow ? 1 : 4));
    case FIELD_BOOLEAN_8:
        return json_boolean(cursor_u8(in));
    case FIELD_INT_8:
        return json_integer((int8_t)cursor_u8(in));
    case FIELD_INT_16:
        return json_integer((int16_t)cursor_u16(in));
    case FIELD_INT_32:
        return json_integer((int32_t)cursor_u32(in));
    case FIELD_INT_64:
        return json_integer((int64_t)cursor_u64(in));
    case FIELD_UINT_8:
    case FIELD_UINT_16:
    case FIELD_UINT_32:
    case FIELD_UINT_64:
        return unsigned_value(field,
                              cursor_little_endian(in, 1U << (field->type - FIELD_UINT_8) / 2));
    case FIELD_VARUINT:
        return unsigned_value(field, cursor_varint(in));
    case FIELD_VARINT: {
        uint64_t zigzag = cursor_varint(in);
        return json_integer((int64_t)(zigzag >> 1 ^ -(zigzag & 1)));
    }
    case FIELD_FLOAT:
        return float_value(cursor_u32(in));
    case FIELD_DOUBLE:
        return real_value(cursor_f64(in));
    case FIELD_DECIMAL:
        return decoding->narrow ? real_value(cursor_f64(in)) : decimal_value(in);
    case FIELD_POINTER:
        return json_sprintf("0x%" PRIx64, cursor_little_endian(in, decoding->pointer_size));
    case FIELD_HEX_64:
        return json_sprintf("0x%" PRIx64, cursor_u64(in));
    case FIELD_HEX_32:
        return json_sprintf("0x%x", cursor_u32(in));
    default:
        return NULL;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): a schema's depth is limited */
static json_t *decode(Decoding *decoding, const Field *field, Cursor *in)
{
    json_t *value = NULL;
    switch (--decoding->values_left < 0 ? FIELD_UNKNOWN : field->type) {
    case FIELD_OBJECT:
        decode_members(decoding, field, in, value = json_object());
        return value;
    case FIELD_ARRAY:
        return decode_elements(decoding, field, in, cursor_u16(in));
    case FIELD_FIXED_ARRAY:
        return decode_elements(decoding, field, in, field->length);
    case FIELD_RELATIVE_ARRAY:
    case FIELD_ABSOLUTE_ARRAY:
        return decode_elsewhere(decoding, field, in);
    case FIELD_UTF16_TEXT:
        return take_text(payload_text(in));
    case FIELD_UTF16_UNIT:
        return utf16_value(cursor_sub(in, 2));
    case FIELD_UTF8_TEXT:
        return take_text(payload_utf8(in, cursor_u16(in)));
    case FIELD_UTF8_UNIT:
        return take_text(payload_utf8(in, 1));
    case FIELD_FILE_TIME:
        return file_time_value(cursor_u64(in));
    case FIELD_SYSTEM_TIME:
        return system_time_value(in);
    case FIELD_GUID: {
        const uint8_t *guid = cursor_bytes(in, 16);
        return guid ? guid_to_json(guid) : NULL;
    }
    case FIELD_UNKNOWN:
        break;
    default:
        value = decode_number(decoding, field, in);
    }
    if (!value)
        cursor_fail(in, 0);
    return value;
}

/* Gives whether the fields explain the payload to its last byte. */
static bool decode_payload(Decoding decoding, const Field *root, json_t *members)
{
    Cursor in = decoding.whole;
    decoding.reached = in.at;
    decoding.values_left = SPARE_VALUES + VALUES_PER_BYTE * (int64_t)cursor_left(&in);
    const uint8_t *end = decode_members(&decoding, root, &in, members);
    end = cursor_failed(&in) ? end : MAX(end, decoding.reached);
    if (end < in.end)
        json_object_set_new(members, UNDECODED_FIELD, take_text(text_hex(end, in.end - end)));
    return end == in.end && (root->open_ended || !cursor_failed(&in));
}

json_t *schema_decode(const Field *root, Cursor payload, uint32_t pointer_size)
{
    g_autoptr(json_t) members = json_object();
    if (decode_payload((Decoding){payload, pointer_size}, root, members) || root->open_ended)
        return g_steal_pointer(&members);

    /* A self-describing source writes a bool in one byte and a decimal as a double, yet defines
     * them as the others do. */
    g_autoptr(json_t) narrow = json_object();
    if (decode_payload((Decoding){payload, pointer_size, true}, root, narrow))
        return g_steal_pointer(&narrow);
    return g_steal_pointer(&members);
}
