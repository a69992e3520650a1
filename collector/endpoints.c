#include "collector/endpoints.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>

#include "lib/base/files.h"
#include "lib/base/units.h"

const OptionSpec endpoint_options[] = {
    {"listen", "HOST:PORT", "for HTTP (default 127.0.0.1:7470); beyond loopback it serves TLS"},
    {"control-listen", "HOST:PORT", "for agents' control channels (default: the next port)"},
    {"control-advertise", "HOST:PORT", "what agents dial for it (default: the host in their URL)"},
    {"tls-cert", "FILE", "a PEM certificate chain, in place of one from its own authority"},
    {"tls-key", "FILE", "the key that goes with it"},
    {0},
};

static Error *read_address(const Options *options, const char *name, Address *address)
{
    const char *text = options_text(options, name);
    return text ? error_wrap(address_parse(text, address), "--%s", name) : NULL;
}

static Error *read_certificate(const Options *options, KeyPair *tls)
{
    const char *certificate = options_text(options, "tls-cert"),
               *key = options_text(options, "tls-key");
    if (!certificate != !key)
        return error_new(ERROR_MISUSE, "--tls-cert and --tls-key go together");
    if (!certificate)
        return NULL;
    TRY(file_read(certificate, MIB, &tls->certificate, NULL));
    TRY(file_read(key, MIB, &tls->key, NULL));
    return key_pair_check(tls);
}

/* This host's addresses other than loopback, IPv4 first. */
static GPtrArray *own_addresses(void)
{
    GPtrArray *addresses = g_ptr_array_new_null_terminated(8, g_free, true);
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    for (int pass = 0; pass < 2; pass++) {
        for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
            char host[NI_MAXHOST];
            if (at->ifa_addr && at->ifa_addr->sa_family == (pass ? AF_INET6 : AF_INET) &&
                (at->ifa_flags & IFF_UP) &&
                getnameinfo(at->ifa_addr,
                            pass ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in), host,
                            sizeof(host), NULL, 0, NI_NUMERICHOST) == 0 &&
                !host_is_loopback(host) && !strchr(host, '%'))
                g_ptr_array_add(addresses, g_strdup(host));
        }
    }
    freeifaddrs(interfaces);
    return addresses;
}

static bool is_wildcard(const char *host)
{
    return strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
}

static char *url_of(const Endpoints *endpoints, const char *host)
{
    Address address = endpoints->http;
    g_strlcpy(address.host, host, sizeof(address.host));
    g_autofree char *text = address_format(&address);
    return g_strconcat(endpoints->secure ? "https://" : "http://", text, NULL);
}

/* An address works where the host's name does not resolve; a supplied certificate needs the name.
 */
static void choose_urls(Endpoints *endpoints)
{
    const char *host = endpoints->http.host, *local = host;
    g_autoptr(GPtrArray) addresses = own_addresses();
    if (is_wildcard(host) && endpoints->own_certificate) {
        local = strchr(host, ':') ? "::1" : "127.0.0.1";
        host = addresses->len ? addresses->pdata[0] : local;
    } else if (is_wildcard(host)) {
        host = local = g_get_host_name();
    }
    endpoints->url = url_of(endpoints, host);
    endpoints->local_url = url_of(endpoints, local);
}

Error *endpoints_open(const Options *options, Endpoints **ret)
{
    g_autoptr(Endpoints) endpoints = g_new0(Endpoints, 1);
    endpoints->http_fd = -1;
    endpoints->http = (Address){"127.0.0.1", DEFAULT_HTTP_PORT};
    TRY(read_address(options, "listen", &endpoints->http));
    endpoints->control = endpoints->http;
    endpoints->control.port += endpoints->http.port != 0;
    TRY(read_address(options, "control-listen", &endpoints->control));
    if (!is_wildcard(endpoints->control.host) &&
        strcmp(endpoints->control.host, endpoints->http.host) != 0)
        endpoints->advertised = endpoints->control;
    TRY(read_address(options, "control-advertise", &endpoints->advertised));
    TRY(read_certificate(options, &endpoints->tls));

    Address numeric;
    TRY(error_hint(address_listen(&endpoints->http, &endpoints->http_fd, &numeric),
                   "choose another address with --listen"));
    endpoints->http.port = numeric.port;
    endpoints->own_certificate =
        !endpoints->tls.certificate && !host_is_loopback(endpoints->http.host);
    endpoints->secure = endpoints->tls.certificate || endpoints->own_certificate;
    choose_urls(endpoints);
    *ret = g_steal_pointer(&endpoints);
    return NULL;
}

Error *endpoints_certify(Endpoints *endpoints, const Store *store)
{
    if (!endpoints->own_certificate)
        return NULL;
    /* fleetprof's own clients ignore the names; they are for curl and browsers. */
    g_autoptr(GPtrArray) names = own_addresses();
    const char *others[] = {endpoints->http.host, endpoints->advertised.host,
                            g_get_host_name(),    "localhost",
                            "127.0.0.1",          "::1"};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (*others[i] && !is_wildcard(others[i]) && g_str_is_ascii(others[i]))
            g_ptr_array_add(names, g_strdup(others[i]));
    return authority_issue(&store->authority, (const char *const *)names->pdata, &endpoints->tls);
}

void endpoints_free(Endpoints *endpoints)
{
    if (!endpoints)
        return;
    fd_close(&endpoints->http_fd);
    key_pair_clear(&endpoints->tls);
    g_free(endpoints->url);
    g_free(endpoints->local_url);
    g_free(endpoints);
}
