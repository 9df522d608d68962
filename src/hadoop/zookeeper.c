#include "hadoop/zookeeper.h"

#include "base/thread.h"

#include <errno.h>
#include <zookeeper/zookeeper.h>

#define PENDING 1 /* the client's own codes are zero or negative */

struct DrvZooKeeper {
    char *quorum;
    gint64 timeout;
    zhandle_t *handle;

    /* The answer to the one request under way, from the client's own thread. */
    DrvMutex mutex;
    DrvCond answered;
    int code;
    GBytes *data;
    GStrv children;
};

DrvZooKeeper *drv_zookeeper_new(const char *quorum, guint16 default_port, gint64 timeout)
{
    DrvZooKeeper *self = g_new0(DrvZooKeeper, 1);
    g_auto(GStrv) hosts = g_strsplit(quorum, ",", -1);
    GString *joined = g_string_new(NULL);

    for (char **host = hosts; *host; host++) {
        if (!*g_strstrip(*host))
            continue;
        g_string_append_printf(joined, "%s%s", joined->len ? "," : "", *host);
        if (!strchr(*host, ':') || g_str_has_suffix(*host, "]"))
            g_string_append_printf(joined, ":%u", default_port);
    }
    self->quorum = g_string_free(joined, FALSE);
    self->timeout = timeout;
    return self;
}

/* Closing completes a request that is still under way, so no answer can come later. */
static void disconnect(DrvZooKeeper *self)
{
    if (self->handle)
        zookeeper_close(g_steal_pointer(&self->handle));
    g_clear_pointer(&self->data, g_bytes_unref);
    g_clear_pointer(&self->children, g_strfreev);
}

void drv_zookeeper_free(DrvZooKeeper *self)
{
    disconnect(self);
    g_free(self->quorum);
    g_free(self);
}

/* The client would otherwise write to standard error. */
static void drop_log_line(G_GNUC_UNUSED const char *line)
{
}

static void on_data(int code, const char *value, int length, G_GNUC_UNUSED const struct Stat *stat, const void *data)
{
    DrvZooKeeper *self = (DrvZooKeeper *)data;

    DRV_GUARD(&self->mutex);
    if (code == ZOK)
        self->data = g_bytes_new(value, value ? MAX(length, 0) : 0);
    self->code = code;
    pthread_cond_signal(&self->answered);
}

static void on_children(int code, const struct String_vector *names, const void *data)
{
    DrvZooKeeper *self = (DrvZooKeeper *)data;

    DRV_GUARD(&self->mutex);
    if (code == ZOK) {
        self->children = g_new0(char *, (gsize)MAX(names->count, 0) + 1);
        for (int i = 0; i < names->count; i++)
            self->children[i] = g_strdup(names->data[i] ?: "");
    }
    self->code = code;
    pthread_cond_signal(&self->answered);
}

static int ask_once(DrvZooKeeper *self, const char *path, gboolean wants_children, gint64 deadline)
{
    self->code = PENDING;
    int code = wants_children ? zoo_aget_children(self->handle, path, 0, on_children, self)
                              : zoo_aget(self->handle, path, 0, on_data, self);
    if (code != ZOK)
        return code;

    DRV_GUARD(&self->mutex);
    while (self->code == PENDING) {
        if (g_get_monotonic_time() >= deadline || !drv_cond_wait(&self->answered, &self->mutex, NULL))
            return ZOPERATIONTIMEOUT;
    }
    return self->code;
}

static gboolean ask(DrvZooKeeper *self, const char *path, gboolean wants_children, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + self->timeout;
    int code = ZOK;

    if (!self->handle)
        self->handle = zookeeper_init2(self->quorum, NULL, (int)MIN(self->timeout / DRV_MS, G_MAXINT / 4), NULL, NULL,
                                       0, drop_log_line);
    if (!self->handle)
        return drv_fail(error, DRV_ERROR_TRANSIENT, "cannot find ZooKeeper at \"%s\": %s", self->quorum,
                        errno == ENOENT ? "no such host" : g_strerror(errno));

    /* A member that is down fails the request, and the client moves on to the next. */
    do
        code = ask_once(self, path, wants_children, deadline);
    while (code == ZCONNECTIONLOSS && g_get_monotonic_time() < deadline && drv_sleep(20 * DRV_MS, NULL));

    if (code == ZOK)
        return TRUE;
    if (code == ZNONODE)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "ZooKeeper at %s has no node %s", self->quorum, path);
    if (code == ZNOAUTH)
        return drv_fail(error, DRV_ERROR_DENIED, "ZooKeeper at %s does not let us read %s", self->quorum, path);
    if (code == ZBADARGUMENTS)
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a ZooKeeper path", path);
    disconnect(self);
    return drv_proceed(error) &&
           drv_fail(error, DRV_ERROR_TRANSIENT, "ZooKeeper at %s does not answer: %s", self->quorum, zerror(code));
}

GBytes *drv_zookeeper_read(DrvZooKeeper *self, const char *path, GError **error)
{
    return ask(self, path, FALSE, error) ? g_steal_pointer(&self->data) : NULL;
}

GStrv drv_zookeeper_list(DrvZooKeeper *self, const char *path, GError **error)
{
    return ask(self, path, TRUE, error) ? g_steal_pointer(&self->children) : NULL;
}
