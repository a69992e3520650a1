/* fleetprof-agent: the host daemon, and the recorder behind `fleetprof record`. */
#include "agent/capture/guard.h"
#include "agent/capture/policy.h"
#include "agent/daemon/condenser.h"
#include "agent/daemon/daemon.h"
#include "agent/doctor.h"
#include "agent/record.h"
#include "agent/sampler/image_helper.h"
#include "agent/sampler/image_server.h"
#include "agent/sampler/line_helper.h"
#include "agent/sampler/uprobes.h"
#include "lib/base/config.h"
#include "lib/base/describe.h"
#include "lib/base/log.h"
#include "lib/dumps/helper.h"

static const OptionGroups all_options = OPTION_GROUPS(daemon_options, log_options, policy_options,
                                                      pause_host_options, condition_host_options);

static const char help[] =
    "usage: fleetprof-agent --url URL --data DIR [OPTIONS]\n\n"
    "Lists this host's processes to a collector, and takes the captures that it asks for.\n"
    "The first start needs a join token, in FLEETPROF_JOIN_TOKEN or --join-token-file.\n"
    "As root it reaches every process; otherwise only those of its own user.";

static void print_help(void)
{
    printf("%s\n\nOptions:\n", help);
    options_print_help(stdout, all_options);
}

static Error *run(char **words)
{
    g_autoptr(Options) options = NULL;
    TRY(config_load(all_options, words, &options));
    if (options_has(options, "help")) {
        print_help();
        return NULL;
    }
    if (options_has(options, "version")) {
        puts("fleetprof-agent " FLEETPROF_VERSION);
        return NULL;
    }
    g_auto(Settings) settings = {0};
    TRY(log_configure(options));
    TRY(settings_read(options, &settings));
    TRY(policy_install(options, settings.data));
    uprobes_sweep();
    g_autofree char *debug_files = g_build_filename(settings.data, "debuginfod", NULL);
    image_server_configure(options_text(options, "debuginfod"), debug_files);
    return daemon_run(&settings);
}

int main(int argc, char **argv)
{
    if (g_strcmp0(argv[1], "record") == 0)
        return record_main(argv + 2);
    if (g_strcmp0(argv[1], IMAGE_HELPER_COMMAND) == 0)
        image_helper_main(argv + 2);
    if (g_strcmp0(argv[1], LINE_HELPER_COMMAND) == 0)
        line_helper_main(argv + 2);
    if (g_strcmp0(argv[1], IMAGE_SERVER_COMMAND) == 0)
        image_server_main(argv[2]);
    if (g_strcmp0(argv[1], CONDENSER_COMMAND) == 0)
        condenser_main();
    if (g_strcmp0(argv[1], DUMP_HELPER_COMMAND) == 0)
        dump_helper_main();
    if (g_strcmp0(argv[1], DESCRIBE_FLAG) == 0)
        return describe_daemon(help, all_options);
    if (g_strcmp0(argv[1], "doctor") == 0)
        return doctor_main();
    if (g_strcmp0(argv[1], "guard") == 0)
        return guard_main();
    return error_report(run(argv + 1));
}
