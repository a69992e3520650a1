#include "lib/dotnet/event_types.h"

#include "lib/dotnet/known_events.h"

static bool is_known_as(const EventType *type, const KnownEvent *known)
{
    if (known->provider && strcmp(known->provider, type->provider) != 0)
        return false;
    if (known->id == ANY_ID)
        return !known->name || strcmp(known->name, type->name) == 0;
    return known->id == type->id;
}

/* The table's last row stands for every other type. */
static const KnownEvent *known_event(EventType *type)
{
    if (G_UNLIKELY(!type->known_plus_one))
        while (!is_known_as(type, &known_events[type->known_plus_one++]))
            ;
    return &known_events[type->known_plus_one - 1];
}

Meaning event_meaning(EventType *type)
{
    return known_event(type)->meaning;
}

const char *event_name(EventType *type)
{
    const KnownEvent *known = known_event(type);
    return known->id == ANY_ID ? type->name : known->name;
}

static Field *read_layout(const char *layout)
{
    Field *root = field_add(NULL, NULL, FIELD_OBJECT);
    root->open_ended = true;
    g_auto(GStrv) words = g_strsplit(layout, " ", 0);
    for (char **word = words; *word; word++) {
        size_t length = strcspn(*word, ":");
        const char *spelled = (*word)[length] ? *word + length + 1 : "u32";
        const LayoutType *type = layout_types;
        while (strcmp(type->name, spelled) != 0)
            type++;
        field_add(root, g_strndup(*word, length), type->type)->values = type->values;
    }
    return root;
}

json_t *event_type_decode(EventType *type, Cursor payload, uint32_t pointer_size)
{
    if (!type->fields) {
        size_t size = 0;
        const void *description = g_bytes_get_data(type->description, &size);
        const char *layout = known_event(type)->layout;
        type->fields = layout ? read_layout(layout)
                              : schema_read(cursor_over(description, size, 0), type->version_6);
    }
    return schema_decode(type->fields, payload, pointer_size);
}

json_t *event_fields(const EventStream *stream, const Event *event)
{
    return event_type_decode(event->type, event->payload, stream->file.header.pointer_size);
}

bool activity_is_set(const uint8_t *activity)
{
    static const uint8_t none[GUID_BYTES];
    return activity && memcmp(activity, none, GUID_BYTES) != 0;
}
