/* HOST:PORT as users type it. */
#pragma once

#include <sys/socket.h>

#include "lib/base/error.h"

enum { DEFAULT_HTTP_PORT = 7470 };

typedef struct {
    char host[256]; /* a name or an address, without brackets */
    uint16_t port;
} Address;

/** `HOST:PORT` or `[IPV6]:PORT`; `:PORT` is every IPv4 address. Errors are misuse. */
Error *address_parse(const char *text, Address *ret);

char *address_format(const Address *address);

/** Resolves the host, preferring IPv4; *ret_numeric has the address in place of the name. */
Error *address_resolve(const Address *address, struct sockaddr_storage *ret_socket,
                       Address *ret_numeric);

/** A listening socket. *ret_numeric has the port, which matters when 0 was asked for. */
Error *address_listen(const Address *address, int *ret_fd, Address *ret_numeric);

/** The local port of a TCP socket; 0 for any other descriptor. */
uint16_t socket_port(int fd);

/** Judged from the text alone: localhost, or a loopback address. */
bool host_is_loopback(const char *host);
