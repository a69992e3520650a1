/* Where the collector listens, how others name it, and with which certificate. */
#pragma once

#include "collector/store/store.h"
#include "lib/base/options.h"
#include "lib/wire/address.h"

extern const OptionSpec endpoint_options[];

typedef struct {
    Address http, control;
    Address advertised; /* of the control socket; an empty host means "as for HTTP" */
    int http_fd;
    bool secure, own_certificate;
    KeyPair tls;
    char *url, *local_url; /* from other hosts, and from this one */
} Endpoints;

/** Checks the options and binds the HTTP port, so that mistakes show before anything starts. */
Error *endpoints_open(const Options *options, Endpoints **ret);

/** Issues the certificate, where one is needed and none was supplied. */
Error *endpoints_certify(Endpoints *endpoints, const Store *store);

void endpoints_free(Endpoints *endpoints);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Endpoints, endpoints_free)
