#include "lib/wire/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/files.h"

Error *address_parse(const char *text, Address *ret)
{
    const char *colon = strrchr(text, ':');
    bool bracketed = colon && text[0] == '[' && colon[-1] == ']';
    size_t length = colon ? colon - text - 2 * bracketed : 0;
    const char *allowed =
        bracketed ? G_CSET_DIGITS "abcdefABCDEF:." : G_CSET_DIGITS G_CSET_a_2_z G_CSET_A_2_Z "._-";
    guint64 port = 0;
    if (!colon || length >= sizeof(ret->host) || strspn(text + bracketed, allowed) != length ||
        !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, &port, NULL))
        return error_hint(error_new(ERROR_MISUSE, "'%s' is not HOST:PORT", text),
                          "write it like 127.0.0.1:%d, 0.0.0.0:%d or [::1]:%d", DEFAULT_HTTP_PORT,
                          DEFAULT_HTTP_PORT, DEFAULT_HTTP_PORT);
    *ret = (Address){.host = "0.0.0.0", .port = port};
    if (length > 0)
        g_strlcpy(ret->host, text + bracketed, length + 1);
    return NULL;
}

char *address_format(const Address *address)
{
    return g_strdup_printf(strchr(address->host, ':') ? "[%s]:%u" : "%s:%u", address->host,
                           address->port);
}

Error *address_resolve(const Address *address, struct sockaddr_storage *ret_socket,
                       Address *ret_numeric)
{
    char port[8];
    snprintf(port, sizeof(port), "%u", address->port);
    struct addrinfo *found = NULL;
    int failure =
        getaddrinfo(address->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure || !found)
        return error_new(ERROR_UNAVAILABLE, "resolving %s: %s", address->host,
                         gai_strerror(failure));

    const struct addrinfo *chosen = found;
    while (chosen && chosen->ai_family != AF_INET)
        chosen = chosen->ai_next;
    chosen = chosen ?: found;
    memcpy(ret_socket, chosen->ai_addr, chosen->ai_addrlen);
    *ret_numeric = (Address){.port = address->port};
    getnameinfo(chosen->ai_addr, chosen->ai_addrlen, ret_numeric->host, sizeof(ret_numeric->host),
                NULL, 0, NI_NUMERICHOST);
    freeaddrinfo(found);
    return NULL;
}

uint16_t socket_port(int fd)
{
    struct sockaddr_in6 bound = {0}; /* the port lies in the same place for IPv4 */
    getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof(bound)});
    return bound.sin6_family == AF_INET || bound.sin6_family == AF_INET6 ? ntohs(bound.sin6_port)
                                                                         : 0;
}

Error *address_listen(const Address *address, int *ret_fd, Address *ret_numeric)
{
    struct sockaddr_storage place = {0};
    TRY(address_resolve(address, &place, ret_numeric));
    g_autofree char *text = address_format(address);
    AUTO_FD fd = socket(place.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&place, sizeof(place)) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_errno("listening on %s", text);
    ret_numeric->port = socket_port(fd);
    *ret_fd = g_steal_fd(&fd);
    return NULL;
}

bool host_is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return g_ascii_strcasecmp(host, "localhost") == 0;
}
