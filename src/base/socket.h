/* base/socket.h: a TCP connection whose every wait has a deadline and can be cancelled.
 * Network failures are DRV_ERROR_TRANSIENT. One thread may read while another writes. */
#pragma once
#include <glib.h>
#include <sys/uio.h>

typedef struct DrvSocket DrvSocket;

/* `timeout` is how long a read or write may go without progress; 0 is for ever. */
DrvSocket *drv_socket_connect(const char *host, guint16 port, gint64 connect_timeout, gint64 timeout, GError **error);

/* Takes over a connected descriptor. */
DrvSocket *drv_socket_new(int fd, const char *peer, gint64 timeout);
void drv_socket_free(DrvSocket *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvSocket, drv_socket_free)

/* "host:port" */
const char *drv_socket_peer(const DrvSocket *self);

/* Reads exactly `length` bytes. Large reads go straight to `data`. */
gboolean drv_socket_read(DrvSocket *self, void *data, gsize length, GError **error);

/* Says that at least so many bytes will come, or else the end of the connection. A read that has to wait then sleeps
 * until a good part of them is there, and is not woken by each segment. A wrong guess costs one DRV_WAIT_SLICE. */
void drv_socket_expect(DrvSocket *self, guint64 bytes);

/* Whether a read, or a short write, would end without waiting. */
gboolean drv_socket_is_readable(DrvSocket *self);
gboolean drv_socket_is_writable(DrvSocket *self);

/* Writes all of `parts`, and uses them up. */
gboolean drv_socket_writev(DrvSocket *self, struct iovec *parts, int count, GError **error);
gboolean drv_socket_write(DrvSocket *self, const void *data, gsize length, GError **error);
gboolean drv_socket_write_within(DrvSocket *self, const void *data, gsize length, gint64 timeout, GError **error);

/* What protects all later bytes of a connection. */
typedef struct {
    gboolean (*read)(gpointer data, DrvSocket *socket, guint8 *bytes, gsize length, GError **error);
    gboolean (*has_bytes)(gpointer data); /* that it has taken off the socket already; may be NULL */

    /* Turns a chunk of at most `chunk_size` bytes into what is sent for it. */
    gboolean (*seal)(gpointer data, GByteArray *chunk, GError **error);
    gsize chunk_size;
    void (*free)(gpointer data);
    gpointer data;
} DrvSocketLayer;

/* A second layer goes on top of the first. */
void drv_socket_set_layer(DrvSocket *self, const DrvSocketLayer *layer);

/* For a layer: reads what lies beneath it. */
gboolean drv_socket_read_raw(DrvSocket *self, void *data, gsize length, GError **error);
void drv_socket_set_timeout(DrvSocket *self, gint64 timeout);

/* Ends reads and writes under way in other threads. */
void drv_socket_shutdown(DrvSocket *self);

/* "host:port", with brackets around an IPv6 address. */
char *drv_socket_address(const char *host, guint port);

/* The numeric address of `host`, or `host` itself if it has none. */
char *drv_socket_resolve(const char *host);

/* The name of that address in lower case, or `host` itself if it has none. */
char *drv_socket_canonical_name(const char *host);
