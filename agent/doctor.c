#include "agent/doctor.h"

#include "agent/sampler/checkup.h"
#include "agent/target/process.h"

static json_t *list_processes(void)
{
    g_autoptr(Scanner) scanner = scanner_new();
    const GPtrArray *all = scanner_scan(scanner);
    json_t *listed = json_array();
    for (size_t i = 0; i < all->len; i++) {
        const Process *process = all->pdata[i];
        if (!process->dotnet)
            continue;
        g_autofree char *problem =
            process->problem ? g_strjoin("; ", process->problem, process->hint, NULL) : NULL;
        json_array_append_new(listed,
                              json_pack("{so si sO so}", "host", json_text(g_get_host_name()),
                                        "pid", process->pid, "labels", process->labels, "problem",
                                        json_text(problem)));
    }
    return listed;
}

int doctor_main(void)
{
    g_autoptr(json_t) report =
        json_pack("{s[{so ss so}] so}", "hosts", "name", json_text(g_get_host_name()), "state",
                  "online", "checks", checkup_run(), "processes", list_processes());
    return json_dumpf(report, stdout, JSON_ENSURE_ASCII) < 0 || fflush(stdout) != 0;
}
