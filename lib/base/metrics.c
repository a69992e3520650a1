#include "lib/base/metrics.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/files.h"

static const Meter build = {"fleetprof_build_info", "Always 1", {"version"}};
static const Meter cpu = {"process_cpu_seconds_total", "CPU time, without child processes"};
static const Meter resident = {"process_resident_memory_bytes", "Resident memory"};
static const Meter descriptors = {"process_open_fds", "Open descriptors"};

/* By name: {help, series: {"{a="b"}": number}}. */
static json_t *families;
G_LOCK_DEFINE_STATIC(families);

static json_t *series_of(const Meter *meter)
{
    families = families ?: json_object();
    if (!json_object_get(families, meter->name))
        json_object_set_new(families, meter->name,
                            json_pack("{ss s{}}", "help", meter->help, "series"));
    return json_object_get(json_object_get(families, meter->name), "series");
}

static char *key_of(const Meter *meter, const char *const values[2])
{
    GString *key = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(meter->labels) && meter->labels[i]; i++) {
        g_autofree char *escaped = g_strescape(values[i], NULL);
        g_string_append_printf(key, "%c%s=\"%s\"", i ? ',' : '{', meter->labels[i], escaped);
    }
    return g_string_free(key->len ? g_string_append_c(key, '}') : key, false);
}

static void change(const Meter *meter, double amount, const char *const values[2], bool adds)
{
    g_autofree char *key = key_of(meter, values);
    G_LOCK(families);
    json_t *series = series_of(meter);
    json_object_set_new(series, key, json_real(amount + (adds ? json_get_number(series, key) : 0)));
    G_UNLOCK(families);
}

void meter_add(const Meter *meter, double amount, const char *const values[2])
{
    change(meter, amount, values, true);
}

void meter_set(const Meter *meter, double amount, const char *const values[2])
{
    change(meter, amount, values, false);
}

void meter_clear(const Meter *meter)
{
    G_LOCK(families);
    json_object_clear(series_of(meter));
    G_UNLOCK(families);
}

static void measure_process(void)
{
    meter_set(&build, 1, LABELLED(FLEETPROF_VERSION));
    struct timespec spent = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &spent);
    meter_set(&cpu, (double)spent.tv_sec + (double)spent.tv_nsec / 1e9, UNLABELLED);

    g_autofree char *pages = NULL;
    g_autoptr(Error) error = file_read("/proc/self/statm", 1024, &pages, NULL);
    if (!error)
        meter_set(&resident, g_ascii_strtod(pages + strcspn(pages, " "), NULL) * getpagesize(),
                  UNLABELLED);
    g_autoptr(GDir) open = g_dir_open("/proc/self/fd", 0, NULL);
    unsigned count = 0;
    while (open && g_dir_read_name(open))
        count++;
    meter_set(&descriptors, count, UNLABELLED);
}

GBytes *metrics_text(void)
{
    measure_process();
    GString *text = g_string_new(NULL);
    const char *name, *key;
    json_t *family, *value;
    G_LOCK(families);
    json_object_foreach (families, name, family) {
        g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name,
                               json_get_text(family, "help"), name,
                               g_str_has_suffix(name, "_total") ? "counter" : "gauge");
        json_object_foreach (json_object_get(family, "series"), key, value)
            g_string_append_printf(text, "%s%s %.15g\n", name, key, json_number_value(value));
    }
    G_UNLOCK(families);
    return g_string_free_to_bytes(text);
}
