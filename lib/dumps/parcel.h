/* A JSON object, and perhaps a descriptor, as one packet between the helper and its parent. */
#pragma once

#include "lib/base/json.h"

/** `fd` is -1 for none. False when the other side has gone. */
bool parcel_send(int socket, const json_t *content, int fd);

/** NULL at the end, and for what is no such packet. Unless `ret_fd` is NULL, it gets one or -1. */
json_t *parcel_receive(int socket, int *ret_fd);
