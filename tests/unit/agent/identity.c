#include "agent/target/identity.h"
#include "lib/base/labels.h"
#include "tests/unit/check.h"

#define ID "0123456789ab0123456789ab0123456789ab0123456789ab0123456789abcdef"

static char *cgroup_labels(const char *cgroups, bool is_pod)
{
    g_autoptr(json_t) labels = json_object();
    assert_int_equal(identify_cgroup(cgroups, labels), is_pod);
    return labels_format(labels);
}

static void test_cgroups_name_the_container_and_unit(void **state)
{
    assert_text(cgroup_labels("0::/system.slice/orders.service\n", false), "unit=orders.service");
    assert_text(cgroup_labels("0::/system.slice/docker-" ID ".scope\n", false),
                "container=0123456789ab");
    assert_text(cgroup_labels("4:memory:/docker/" ID "\n3:cpu:/\n", false),
                "container=0123456789ab");
    assert_text(cgroup_labels("0::/kubepods.slice/kubepods-pod12ab_34cd.slice/cri-containerd-" ID
                              ".scope\n",
                              true),
                "container=0123456789ab");
    assert_text(cgroup_labels("0::/user.slice/user@1000.service/app.slice/term.scope\n", false),
                "");
}

/* In `variables`, | stands for the NUL between two. */
static char *service_labels(const char *variables)
{
    g_autoptr(GString) environment = g_string_new(variables);
    g_strdelimit(environment->str, "|", '\0');
    g_autoptr(json_t) labels = json_pack("{ss ss}", "service", "App", "version", "1");
    identify_service(environment, labels);
    return labels_format(labels);
}

static void test_opentelemetry_overrides_the_assembly(void **state)
{
    assert_text(service_labels("SECRET=x|OTEL_SERVICE_NAME=|XOTEL_SERVICE_NAME=no"),
                "service=App,version=1");
    assert_text(service_labels("OTEL_RESOURCE_ATTRIBUTES=a=b, service.name = my%20app ,junk,"
                               "service.version=100%"),
                "service=my app,version=100%");
    assert_text(service_labels("OTEL_SERVICE_NAME=orders|OTEL_RESOURCE_ATTRIBUTES=service.name=x"),
                "service=orders,version=1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cgroups_name_the_container_and_unit),
        cmocka_unit_test(test_opentelemetry_overrides_the_assembly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
