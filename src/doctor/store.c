/* The doctor of a file system, a cluster or a bucket. */
#include "doctor/files.h"

#include "base/context.h"
#include "storage/hdfs/diagnostics.h"
#include "storage/location/location.h"
#include "storage/object/examine.h"

#define CONF_CURE "mend that; the configuration comes from HADOOP_CONF_DIR, --conf, -D and the AWS_* variables"
#define DATANODE_CURE                                                                                                  \
    "start them or open their data port to this machine; behind NAT, try -D dfs.client.use.datanode.hostname=true"

typedef struct {
    DrvDoctor *doctor;
    DrvStorage *storage;
    const char *path;
    enum { LOCAL, CLUSTER, BUCKET } kind;
    gboolean lacks_datanodes; /* they are yet to be checked, from a file's blocks */
} Store;

static gboolean reach_cluster(Store *self)
{
    g_auto(GStrv) addresses = drv_hdfs_namenodes(self->storage);

    return drv_doctor_pass_conf(self->doctor, NULL) &&
           drv_doctor_resolve(self->doctor, addresses,
                              "add it to DNS or /etc/hosts; if it is a name service, set HADOOP_CONF_DIR") &&
           drv_doctor_reach(self->doctor, "connection", addresses, "NameNodes",
                            "check that the NameNode runs, its RPC port (often 8020), and any firewall");
}

static gboolean may_use_proxy(DrvConf *conf)
{
    static const char *const variables[] = {"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"};
    g_auto(GStrv) keys = drv_conf_keys(conf, "fs.");
    gboolean found = FALSE;

    for (gsize i = 0; i < G_N_ELEMENTS(variables); i++)
        found |= *(g_getenv(variables[i]) ?: "") != 0;
    for (char **key = keys; *key; key++)
        found |= g_str_has_suffix(*key, ".proxy.host") && drv_conf_get(conf, *key);
    return found;
}

static gboolean reach_bucket(Store *self)
{
    g_autofree char *description = NULL, *address = drv_s3_endpoint(self->storage, &description);
    char *addresses[] = {address, NULL};

    drv_doctor_pass_conf(self->doctor, description);
    if (may_use_proxy(self->doctor->conf))
        return drv_doctor_skip(self->doctor, "connection", "a proxy is set, so the login will show it");
    return drv_doctor_resolve(self->doctor, addresses,
                              "check the endpoint; a store without a name for each bucket needs "
                              "-D fs.s3a.path.style.access=true") &&
           drv_doctor_reach(self->doctor, "connection", addresses, "endpoints",
                            "check the endpoint's port, its http:// or https://, and any firewall");
}

/* On HDFS anyone who is let in may look at the root. A bucket's policy may allow no more than the path itself. */
static gboolean log_in(Store *self)
{
    g_autoptr(GError) error = NULL;

    g_free(drv_storage_find(self->storage, self->kind == CLUSTER ? "/" : self->path, &error));
    g_autofree char *who = error                   ? NULL
                           : self->kind == CLUSTER ? drv_hdfs_describe_login(self->storage)
                                                   : drv_s3_describe_login(self->storage, &error);

    return who ? drv_doctor_pass(self->doctor, "login", "%s", who)
               : drv_doctor_fail(self->doctor, "login", error,
                                 "check the credentials, and that this is the right server");
}

static gboolean reach_datanodes(Store *self, const DrvEntry *file)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) addresses = file ? drv_hdfs_datanodes_of(self->storage, file->path, &error)
                                   : drv_hdfs_live_datanodes(self->storage, &error);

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
    if (self->kind != BUCKET)
        drv_doctor_judge_clock(self->doctor, made, probe->mtime / 1000);
}

static void check_bucket_clock(Store *self)
{
    gint64 asked = g_get_real_time(), time = drv_s3_time(self->storage, self->path);

    if (time > 0)
        drv_doctor_judge_clock(self->doctor, asked, time * DRV_SECOND);
    else
        drv_doctor_skip(self->doctor, "clock", "the store did not tell its time");
}

static void check_data(Store *self)
{
    g_autoptr(DrvEntry) sample = check_path(self);

    if (self->kind == CLUSTER &&
        (!reach_datanodes(self, NULL) || (self->lacks_datanodes && sample && !reach_datanodes(self, sample))))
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
    if (self->kind == BUCKET)
        check_bucket_clock(self);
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
    Store self = {.doctor = doctor, .storage = storage, .path = mounted ?: place.path};
    self.kind = !*storage->url ? LOCAL : storage->ops->caps & DRV_CAP_CLUSTER ? CLUSTER : BUCKET;
    if (self.kind == LOCAL || ((self.kind == CLUSTER ? reach_cluster(&self) : reach_bucket(&self)) && log_in(&self)))
        check_data(&self);
}
