#include "collector/api/route.h"

const Route *const route_tables[] = {
    service_routes,  access_routes,        fleet_routes,  job_routes,    schedule_routes,
    trigger_routes,  preset_routes,        kind_routes,   upload_routes, capture_routes,
    baseline_routes, retention_routes,     symbol_routes, view_routes,   console_routes,
    session_routes,  configuration_routes, NULL};
