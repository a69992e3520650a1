/* Routes for the files of the web console, which are embedded from collector/web. */
#include <string.h>

#include "collector/api/route.h"
#include "lib/base/config.h"

extern const char console_html[], console_js[], console_css[], icon_svg[];

typedef struct {
    const char *name, *media_type, *text;
    bool bundled;
} Asset;

#ifdef HAVE_CONSOLE
static const Asset page = {"", "text/html", console_html};
#else
static const Asset page = {
    "", "text/plain",
    "This fleetprof collector was built without its web console, which needs node and npm.\n"
    "The API is described at " API_ROOT "/openapi.json.\n"};
#endif

static const Asset assets[] = {
    {"icon.svg", "image/svg+xml", icon_svg},
#ifdef HAVE_CONSOLE
    {"console.js", "text/javascript", console_js, true},
    {"console.css", "text/css", console_css, true},
#endif
};

static Error *send_asset(Request *request, const Asset *asset)
{
    request->media_type = g_strconcat(asset->media_type, "; charset=utf-8", NULL);
    const char *directory = environment_text("FLEETPROF_CONSOLE_DIR");
    if (!directory || !asset->bundled) {
        request->content = g_bytes_new_static(asset->text, strlen(asset->text));
        return NULL;
    }
    g_autofree char *path = g_build_filename(directory, asset->name, NULL);
    char *text = NULL;
    size_t size = 0;
    if (!g_file_get_contents(path, &text, &size, NULL))
        return error_new(ERROR_NOT_FOUND, "FLEETPROF_CONSOLE_DIR has no readable %s", asset->name);
    request->content = g_bytes_new_take(text, size);
    return NULL;
}

static Error *show_index(Request *request)
{
    if (!strstr(request_header(request, "Accept") ?: "", "application/json"))
        return send_asset(request, &page);
    request->answer = json_pack("{ss ss ss}", "name", "fleetprof", "version", FLEETPROF_VERSION,
                                "api", API_ROOT "/openapi.json");
    return NULL;
}

static Error *show_asset(Request *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++)
        if (strcmp(assets[i].name, request_name(request, 0)) == 0)
            return send_asset(request, &assets[i]);
    return error_new(ERROR_NOT_FOUND, "the console has no such file");
}

const Route console_routes[] = {
    {"GET", "/", PUBLIC, show_index,
     "The console; for 'Accept: application/json', the version and where the API is described"},
    {"GET", "/console/{name}", PUBLIC, show_asset, "A file of the console"},
    {0},
};
