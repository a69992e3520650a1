/* Saved presets, in the form that lib/spec/preset.h describes. The built-in ones are read too. */
#pragma once

#include "collector/store/store.h"

/** `preset` also has set_by. */
Error *store_set_preset(Store *store, const json_t *preset);

/* ERROR_NOT_FOUND when there is none of that name. */
Error *store_get_preset(Store *store, const char *name, json_t **ret);
Error *store_remove_preset(Store *store, const char *name);

/** The first page begins with the built-in ones, beyond its limit. */
Error *store_list_presets(Store *store, const Page *page, json_t **ret);
