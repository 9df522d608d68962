#include "base/socket.h"

#include "base/context.h"
#include "base/file.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#define MAX_CHUNK ((gsize)128 << 10)
#define MAX_LOW_WATER (256 << 10)

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

struct DrvSocket {
    int fd;
    char *peer;
    gint64 timeout;
    DrvSocketLayer layer;
    DrvSocket *beneath; /* the same connection with its earlier layer, as TLS under SASL; or NULL */
    guint64 expected;   /* see drv_socket_expect() */
    int low_water;      /* SO_RCVLOWAT, as it is set */
    gsize start, end;   /* what is left in `ahead` */
    guint8 ahead[8192]; /* filled by the same call that ends a read, so that headers cost no call of their own */
};

/* The descriptor blocks for one slice at a time: a wait costs one system call, not a poll and a read. */
static void set_options(int fd)
{
    struct timeval slice = {.tv_usec = DRV_WAIT_SLICE};
    int on = 1;

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &slice, sizeof slice);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &slice, sizeof slice);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

static DrvSocket *wrap(int fd, const char *peer, gint64 timeout)
{
    DrvSocket *self = g_new(DrvSocket, 1);

    memset(self, 0, offsetof(DrvSocket, ahead));
    self->fd = fd;
    self->peer = g_strdup(peer);
    self->timeout = timeout;
    self->low_water = 1;
    return self;
}

DrvSocket *drv_socket_new(int fd, const char *peer, gint64 timeout)
{
    set_options(fd);
    return wrap(fd, peer, timeout);
}

void drv_socket_free(DrvSocket *self)
{
    if (self->layer.free)
        self->layer.free(self->layer.data);
    if (self->beneath) {
        drv_socket_free(self->beneath);
    } else {
        close(self->fd);
        g_free(self->peer);
    }
    g_free(self);
}

/* 0, or why the connection failed. */
static int await_connection(int fd, gint64 timeout)
{
    struct pollfd wanted = {.fd = fd, .events = POLLOUT};

    for (gint64 waited = 0; poll(&wanted, 1, DRV_WAIT_SLICE / DRV_MS) <= 0;) {
        waited += DRV_WAIT_SLICE;
        if (waited >= timeout || !drv_proceed(NULL))
            return ETIMEDOUT;
    }
    int failure = 0;
    socklen_t size = sizeof failure;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &size) < 0 ? errno : failure;
}

/* connect() too waits for one slice, and the connection is still under way after that. */
static int connect_to(const AddressList *address, gint64 timeout)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    set_options(fd);
    if (connect(fd, address->ai_addr, address->ai_addrlen) < 0) {
        errno = errno == EINPROGRESS || errno == EINTR ? await_connection(fd, timeout - DRV_WAIT_SLICE) : errno;
        if (errno) {
            drv_fd_close(fd);
            return -1;
        }
    }
    return fd;
}

DrvSocket *drv_socket_connect(const char *host, guint16 port, gint64 connect_timeout, gint64 timeout, GError **error)
{
    g_autofree char *peer = drv_socket_address(host, port);
    const AddressList hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    g_autoptr(AddressList) addresses = NULL;
    int failure = getaddrinfo(host, strrchr(peer, ':') + 1, &hints, &addresses);

    if (failure)
        return drv_fail_null(error, DRV_ERROR_TRANSIENT, "cannot find the host %s: %s", host, gai_strerror(failure));
    for (const AddressList *address = addresses; address; address = address->ai_next) {
        int fd = connect_to(address, connect_timeout);
        if (fd >= 0)
            return wrap(fd, peer, timeout);
        failure = errno;
    }
    if (drv_proceed(error))
        drv_error_set(error, DRV_ERROR_TRANSIENT, "cannot connect to %s: %s", peer, g_strerror(failure));
    return NULL;
}

const char *drv_socket_peer(const DrvSocket *self)
{
    return self->peer;
}

/* After a call that moved nothing. Slices are counted, not timed, so that a stopped process does not time out. */
static gboolean keep_waiting(DrvSocket *self, gint64 timeout, gint64 *waited, GError **error)
{
    if (errno != EAGAIN && errno != EINTR)
        return drv_fail(error, DRV_ERROR_TRANSIENT, "lost the connection to %s: %s", self->peer, g_strerror(errno));
    *waited += DRV_WAIT_SLICE;
    if (timeout > 0 && *waited >= timeout)
        return drv_fail(error, DRV_ERROR_TRANSIENT, "%s has been silent for %d s", self->peer,
                        (int)(*waited / DRV_SECOND));
    return drv_proceed(error);
}

void drv_socket_expect(DrvSocket *self, guint64 bytes)
{
    while (self->beneath)
        self = self->beneath;
    self->expected = bytes - MIN(bytes, self->end - self->start);
}

static gssize receive(DrvSocket *self, void *data, gsize length)
{
    struct iovec parts[] = {{data, length}, {self->ahead, sizeof self->ahead}};
    int low_water = (int)CLAMP(self->expected, 1, MAX_LOW_WATER);

    if (low_water != self->low_water)
        setsockopt(self->fd, SOL_SOCKET, SO_RCVLOWAT, &low_water, sizeof low_water);
    self->low_water = low_water;
    gssize count = recvmsg(self->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);
    if (count > 0)
        self->expected -= MIN(self->expected, (guint64)count);
    return count;
}

gboolean drv_socket_read_raw(DrvSocket *self, void *data, gsize length, GError **error)
{
    if (self->beneath)
        return drv_socket_read(self->beneath, data, length, error);
    gsize done = MIN(length, self->end - self->start);

    if (done > 0)
        memcpy(data, self->ahead + self->start, done);
    self->start += done;
    for (gint64 waited = 0; done < length;) {
        gssize count = receive(self, (char *)data + done, length - done);
        if (count == 0)
            return drv_fail(error, DRV_ERROR_TRANSIENT, "%s closed the connection", self->peer);
        if (count < 0) {
            if (!keep_waiting(self, self->timeout, &waited, error))
                return FALSE;
            continue;
        }
        gsize wanted = MIN((gsize)count, length - done);
        self->start = 0;
        self->end = count - wanted;
        done += wanted;
        waited = 0;
    }
    return TRUE;
}

gboolean drv_socket_read(DrvSocket *self, void *data, gsize length, GError **error)
{
    return self->layer.read ? self->layer.read(self->layer.data, self, data, length, error)
                            : drv_socket_read_raw(self, data, length, error);
}

void drv_socket_set_layer(DrvSocket *self, const DrvSocketLayer *layer)
{
    if (self->layer.read) {
        self->beneath = g_memdup2(self, sizeof *self);
        self->start = self->end = 0;
    }
    self->layer = *layer;
    self->layer.chunk_size = CLAMP(layer->chunk_size, 1, MAX_CHUNK);
}

void drv_socket_set_timeout(DrvSocket *self, gint64 timeout)
{
    for (; self; self = self->beneath)
        self->timeout = timeout;
}

gboolean drv_socket_is_readable(DrvSocket *self)
{
    if (self->layer.has_bytes && self->layer.has_bytes(self->layer.data))
        return TRUE;
    if (self->beneath)
        return drv_socket_is_readable(self->beneath);
    return self->start < self->end || poll(&(struct pollfd){.fd = self->fd, .events = POLLIN}, 1, 0) > 0;
}

gboolean drv_socket_is_writable(DrvSocket *self)
{
    return poll(&(struct pollfd){.fd = self->fd, .events = POLLOUT}, 1, 0) > 0;
}

static gboolean write_raw(DrvSocket *self, struct iovec *parts, int count, gint64 timeout, GError **error)
{
    for (gint64 waited = 0; count > 0;) {
        gssize sent = sendmsg(self->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, MSG_NOSIGNAL);
        if (sent < 0) {
            if (!keep_waiting(self, timeout, &waited, error))
                return FALSE;
            continue;
        }
        for (; count > 0 && (gsize)sent >= parts->iov_len; parts++, count--)
            sent -= (gssize)parts->iov_len;
        if (count > 0) {
            parts->iov_base = (char *)parts->iov_base + sent;
            parts->iov_len -= sent;
            if (!drv_proceed(error))
                return FALSE;
        }
        waited = 0;
    }
    return TRUE;
}

static gboolean write_parts(DrvSocket *self, struct iovec *parts, int count, gint64 timeout, GError **error);

static gboolean send_chunk(DrvSocket *self, GByteArray *chunk, gint64 timeout, GError **error)
{
    if (!self->layer.seal(self->layer.data, chunk, error))
        return FALSE;
    struct iovec part = {chunk->data, chunk->len};
    gboolean sent = self->beneath ? write_parts(self->beneath, &part, 1, timeout, error)
                                  : write_raw(self, &part, 1, timeout, error);
    g_byte_array_set_size(chunk, 0);
    return sent;
}

static gboolean write_parts(DrvSocket *self, struct iovec *parts, int count, gint64 timeout, GError **error)
{
    if (!self->layer.seal)
        return write_raw(self, parts, count, timeout, error);
    g_autoptr(GByteArray) chunk = g_byte_array_new();
    for (; count > 0; parts++, count--) {
        for (gsize done = 0, step = 0; done < parts->iov_len; done += step) {
            step = MIN(parts->iov_len - done, self->layer.chunk_size - chunk->len);
            g_byte_array_append(chunk, (const guint8 *)parts->iov_base + done, step);
            if (chunk->len == self->layer.chunk_size && !send_chunk(self, chunk, timeout, error))
                return FALSE;
        }
    }
    return chunk->len == 0 || send_chunk(self, chunk, timeout, error);
}

gboolean drv_socket_writev(DrvSocket *self, struct iovec *parts, int count, GError **error)
{
    return write_parts(self, parts, count, self->timeout, error);
}

gboolean drv_socket_write_within(DrvSocket *self, const void *data, gsize length, gint64 timeout, GError **error)
{
    return write_parts(self, &(struct iovec){(void *)data, length}, 1, timeout, error);
}

gboolean drv_socket_write(DrvSocket *self, const void *data, gsize length, GError **error)
{
    return drv_socket_write_within(self, data, length, self->timeout, error);
}

void drv_socket_shutdown(DrvSocket *self)
{
    shutdown(self->fd, SHUT_RDWR);
}

static char *name_of(const char *host, int flags)
{
    const AddressList hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    g_autoptr(AddressList) addresses = NULL;
    char name[NI_MAXHOST];

    if (getaddrinfo(host, NULL, &hints, &addresses) != 0 ||
        getnameinfo(addresses->ai_addr, addresses->ai_addrlen, name, sizeof name, NULL, 0, flags) != 0)
        return g_strdup(host);
    return g_ascii_strdown(name, -1);
}

char *drv_socket_resolve(const char *host)
{
    return name_of(host, NI_NUMERICHOST);
}

char *drv_socket_canonical_name(const char *host)
{
    return name_of(host, NI_NAMEREQD);
}

char *drv_socket_address(const char *host, guint port)
{
    return g_strdup_printf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}
