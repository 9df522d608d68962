/* What a ZooKeeper server sends: the start of a session, a node's data, and its children. */
#include "fuzz.h"

#include "hadoop/zookeeper_session.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    int peer = -1;
    DrvSocket *socket = socket_with(data, size, &peer);
    g_autoptr(GBytes) node =
        drv_zookeeper_session_begin(socket, &error) ? drv_zookeeper_session_read(socket, "/a", &error) : NULL;
    g_auto(GStrv) children = node ? drv_zookeeper_session_list(socket, "/a", &error) : NULL;

    g_assert((children != NULL) != (error != NULL));
    drv_zookeeper_session_end(socket);
    close(peer);
    return 0;
}
