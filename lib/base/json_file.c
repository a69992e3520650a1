#include "lib/base/json_file.h"

#include <string.h>

#include "lib/base/files.h"

Error *json_file_read(const Input *input, uint64_t offset, size_t size, json_t **ret)
{
    g_autofree char *text = g_malloc(size + 1);
    return input_read(input, offset, text, size) ?: json_parse_object(text, size, ret);
}

json_t *json_file_load(const char *path)
{
    g_autoptr(json_t) saved = json_load_file(path, 0, NULL);
    return json_is_object(saved) ? g_steal_pointer(&saved) : json_object();
}

Error *json_file_save(const char *path, const json_t *object)
{
    g_autofree char *text = json_to_text(object);
    return file_replace(path, text, strlen(text), 0600);
}
