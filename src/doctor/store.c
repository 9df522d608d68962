/* The checks of a file system, a cluster or a bucket. */
#include "doctor/files.h"

#include "base/context.h"
#include "storage/diagnostics.h"
#include "storage/location/location.h"

#define CONF_CURE "mend that; the configuration comes from HADOOP_CONF_DIR, --conf, -D and the AWS_* variables"
#define DATANODE_CURE                                                                                                  \
    "start them or open their data port to this machine; behind NAT, try -D dfs.client.use.datanode.hostname=true"

typedef struct {
    DrvDoctor *doctor;
    DrvStorage *storage;
    const char *path;
    const DrvDiagnostics *diagnostics; /* all zeros for a store without servers */
    gboolean lacks_datanodes;          /* they are yet to be checked, from a file's blocks */
} Store;

static gboolean reach_servers(Store *self)
{
    const DrvDiagnostics *store = self->diagnostics;
    g_autofree char *description = NULL;
    g_auto(GStrv) addresses = store->servers(self->storage, &description);

    drv_doctor_pass_conf(self->doctor, description);
    if (!addresses)
        return drv_doctor_skip(self->doctor, "connection", "a proxy is set, so the login will show it");
    return drv_doctor_resolve(self->doctor, addresses, store->resolve_cure) &&
           drv_doctor_reach(self->doctor, "connection", addresses, store->servers_name, store->connect_cure);
}

static gboolean log_in(Store *self)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *who = self->diagnostics->log_in(self->storage, self->path, &error);

    if (who)
        return drv_doctor_pass(self->doctor, "login", "%s", who);
    return drv_doctor_fail(self->doctor, "login", error, "check the credentials, and that this is the right server");
}

static gboolean reach_datanodes(Store *self, const DrvEntry *file)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) addresses = self->diagnostics->datanodes(self->storage, file ? file->path : NULL, &error);

    self->lacks_datanodes = !addresses;
    return !addresses || drv_doctor_reach(self->doctor, "datanodes", addresses,
                                          file ? "DataNodes of one file" : "live DataNodes", DATANODE_CURE);
}

/* A file to try reading, or NULL. */
static DrvEntry *check_path(Store *self)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) entry = drv_storage_find(self->storage, self->path, &error);
    g_autoptr(DrvEntry) sample = NULL;

    if (!entry && !error && self->doctor->is_read_only)
        drv_error_set(&error, DRV_ERROR_NOT_FOUND, "%s does not exist", self->path);
    if (error || (entry && !drv_doctor_find_sample(entry, &sample, &error)))
        drv_doctor_fail(self->doctor, "path", error, "check its spelling, and that this user may read it");
    else
        drv_doctor_pass(self->doctor, "path", "%s %s", self->path,
                        !entry                               ? "does not exist yet"
                        : entry->type == DRV_ENTRY_DIRECTORY ? "is a directory that can be listed"
                                                             : "is a file");
    return g_steal_pointer(&sample);
}

static void on_probe(const DrvEntry *probe, gint64 made, gpointer data)
{
    Store *self = data;

    if (self->lacks_datanodes)
        reach_datanodes(self, probe);
    drv_doctor_checksums(self->doctor, probe, TRUE);
    if (!self->diagnostics->time)
        drv_doctor_judge_clock(self->doctor, made, probe->mtime / 1000);
}

static void ask_clock(Store *self)
{
    gint64 asked = g_get_real_time(), time = self->diagnostics->time(self->storage, self->path);

    if (time > 0)
        drv_doctor_judge_clock(self->doctor, asked, time * DRV_SECOND);
    else
        drv_doctor_skip(self->doctor, "clock", "the store did not tell its time");
}

static void check_data(Store *self)
{
    g_autoptr(DrvEntry) sample = check_path(self);

    if (self->diagnostics->datanodes && !reach_datanodes(self, NULL))
        return;
    if (self->lacks_datanodes && sample && !reach_datanodes(self, sample))
        return;
    gboolean has_read =
        sample ? drv_doctor_read(self->doctor, sample) : !drv_doctor_skip(self->doctor, "read", "found no file");
    gboolean has_probed = drv_doctor_write(self->doctor, self->storage, self->path, on_probe, self);
    if (!has_probed && has_read)
        drv_doctor_checksums(self->doctor, sample, FALSE);
    else if (!has_probed)
        drv_doctor_skip(self->doctor, "checksums", "that needs a file");
    if (self->lacks_datanodes)
        drv_doctor_skip(self->doctor, "datanodes", "the NameNode names them to this user only for a file");
    if (self->diagnostics->time)
        ask_clock(self);
    else if (!has_probed)
        drv_doctor_skip(self->doctor, "clock", "the time shows only on a new file");
}

void drv_doctor_check_store(DrvDoctor *doctor, const char *url)
{
    g_auto(DrvLocation) place = {0};
    g_autoptr(GError) error = NULL;
    g_autofree char *mounted = NULL;
    DrvStorage *storage =
        drv_location_open(&place, url, DRV_BARE_IS_LOCAL, doctor->conf, &error) ? place.storage : NULL;

    if (storage && storage->ops->resolve)
        storage = storage->ops->resolve(storage, place.path, &mounted, &error);
    if (!storage) {
        drv_doctor_fail(doctor, "configuration", error, CONF_CURE);
        return;
    }
    static const DrvDiagnostics none;
    Store self = {doctor, storage, mounted ?: place.path, storage->ops->diagnostics ?: &none, FALSE};
    if (self.diagnostics->servers && !(reach_servers(&self) && log_in(&self)))
        return;
    check_data(&self);
    drv_doctor_check_snapshots(doctor, (DrvLocation){storage, mounted ?: place.path});
}
