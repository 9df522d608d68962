/* What the libFuzzer targets share. Each has its seeds in seeds/NAME/. */
#pragma once
#include "base/error.h"
#include "base/socket.h"

#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A socket on which `data` has arrived, followed by the end. `*peer` takes what is sent, and is the caller's to close.
 */
static inline DrvSocket *socket_with(const uint8_t *data, size_t size, int *peer)
{
    int ends[2];

    g_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    g_assert(send(ends[1], data, MIN(size, 65536), 0) >= 0);
    shutdown(ends[1], SHUT_WR);
    *peer = ends[1];
    return drv_socket_new(ends[0], "peer", 0);
}
