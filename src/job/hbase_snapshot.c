/* hbase export-snapshot, with the options of stock ExportSnapshot. */
#include "job/hbase.h"

#include "drover.h"
#include "hbase/snapshot/export.h"
#include "job/copy.h"
#include "job/yarn.h"

typedef struct {
    DrvSettings common;
    char *snapshot, *target, *from, *to, *owner, *group, *mode;
    guint64 mappers, bandwidth;
    gboolean overwrite, reset_ttl, no_checksum_verify, no_source_verify, no_target_verify;
} Settings;

#define FIELD(member) .offset = offsetof(Settings, member)

static const DrvOption *const options[] = {
    &DRV_VALUE("snapshot", TEXT, snapshot, "NAME", "The snapshot to export"),
    &DRV_VALUE("copy-to", TEXT, to, "URL", "The root directory to put it in, such as another HBase's"),
    &DRV_VALUE("copy-from", TEXT, from, "URL", "The root directory that has it (default: hbase.rootdir)"),
    &DRV_VALUE("target", TEXT, target, "NAME", "Its name at the destination"),
    &DRV_FLAG("overwrite", overwrite, "Replace a snapshot of that name, once the new one is whole"),
    &DRV_FLAG("reset-ttl", reset_ttl, "Leave out the snapshot's TTL"),
    &DRV_VALUE("chuser", TEXT, owner, "USER", "The owner of what is copied (default: that of the HBase there)"),
    &DRV_VALUE("chgroup", TEXT, group, "GROUP", "The group of what is copied"),
    &DRV_VALUE("chmod", TEXT, mode, "MODE", "The mode of the files, in octal"),
    &DRV_VALUE("mappers", COUNT, mappers, "N", "The factor for --bandwidth; with --yarn, the number of tasks",
               .most = 10000),
    &DRV_VALUE("bandwidth", COUNT, bandwidth, "MIB", "Copy at most this much a second, times --mappers",
               .most = G_MAXINT32),
    &DRV_FLAG("no-checksum-verify", no_checksum_verify,
              "Skip a file that is there by its size; copies are still verified"),
    &DRV_FLAG("no-source-verify", no_source_verify,
              "Accept an expired snapshot, and files of another size than it says"),
    &DRV_FLAG("no-target-verify", no_target_verify, "Do not look for each file again at the end"),
    &drv_option_dry_run,
    DRV_HBASE_COMMON_OPTIONS,
    &drv_option_fs,
    &drv_option_workers,
    &drv_option_memory,
    &drv_option_max_rpc_rate,
    DRV_YARN_OPTIONS,
    NULL,
};

static gboolean parse_mode(const char *text, guint32 *mode, GError **error)
{
    guint64 number = 0;

    if (text && !g_ascii_string_to_unsigned(text, 8, 0400, 0777, &number, NULL))
        return drv_fail(error, DRV_ERROR_USAGE, "--chmod takes an octal mode from 400 to 777, not \"%s\"", text);
    *mode = number;
    return TRUE;
}

static gboolean check(gconstpointer data, GError **error)
{
    const Settings *self = data;

    if (!self->snapshot || !self->to)
        return drv_fail(error, DRV_ERROR_USAGE, "--snapshot NAME and --copy-to URL are needed");
    return drv_hbase_snapshot_check_name(self->snapshot, error) &&
           drv_hbase_snapshot_check_name(self->target ?: self->snapshot, error) &&
           parse_mode(self->mode, &(guint32){0}, error);
}

static gboolean open_roots(const Settings *self, DrvConf *conf, DrvLocation *from, DrvLocation *to, GError **error)
{
    if (!drv_hbase_load_conf(conf, NULL, error))
        return FALSE;
    if (self->from ? !drv_location_open(from, self->from, DRV_BARE_IS_DEFAULT_FS, conf, error)
                   : !drv_hbase_root_open(from, conf, NULL, error))
        return FALSE;
    if (!drv_location_open(to, self->to, DRV_BARE_IS_DEFAULT_FS, conf, error))
        return FALSE;
    gboolean sets_access = self->owner || self->group || self->mode;
    if (sets_access && !drv_storage_can(to->storage, to->path, DRV_CAP_ATTRIBUTES))
        return drv_fail(error, DRV_ERROR_USAGE,
                        "--chuser, --chgroup and --chmod are not supported on %s, which has no owners",
                        to->storage->url);
    return TRUE;
}

static DrvHbaseSnapshot *load_snapshot(const Settings *self, const DrvLocation *from, GError **error)
{
    g_autoptr(DrvHbaseSnapshot) snapshot = drv_hbase_snapshot_load(from, self->snapshot, error);

    if (drv_error_is(*error, DRV_ERROR_NOT_FOUND))
        drv_error_set_hint(error, "check the name with list_snapshots in HBase's shell, and check %s",
                           self->from ? "--copy-from" : "hbase.rootdir");
    if (!snapshot)
        return NULL;
    drv_hbase_snapshot_rename(snapshot, self->target ?: self->snapshot);
    if (self->reset_ttl)
        snapshot->description->ttl = 0;
    return self->no_source_verify || drv_hbase_snapshot_expect_alive(snapshot, error) ? g_steal_pointer(&snapshot)
                                                                                      : NULL;
}

static DrvSnapshotExport specify(const Settings *self, DrvLocation from, DrvLocation to)
{
    guint64 each = self->bandwidth * DRV_MIB;
    DrvSnapshotExport spec = {
        .copy = {.spec = {.source = from,
                          .destination = to,
                          .dry_run = self->common.dry_run,
                          .verbose = self->common.verbose,
                          .existing.equality = self->no_checksum_verify ? DRV_EQUAL_BY_SIZE : DRV_EQUAL_BY_CHECKSUM,
                          .limits = {self->common.workers, self->common.memory,
                                     drv_bandwidth_constant(each * MIN(MAX(self->mappers, 1), G_MAXINT64 / (each + 1))),
                                     each}},
                 .access = {.owner = self->owner, .group = self->group},
                 .ignores_sizes = self->no_source_verify,
                 .gives_rows = TRUE},
        .overwrites = self->overwrite,
        .skips_last_check = self->no_target_verify};

    parse_mode(self->mode, &spec.copy.access.mode, NULL); /* check() has refused a bad one */
    return spec;
}

static gboolean run(gconstpointer data, DrvReport *report, GError **error)
{
    const Settings *self = data;
    g_autoptr(DrvConf) conf = drv_settings_load_conf(&self->common, NULL, error);
    g_auto(DrvLocation) from = {0};
    g_auto(DrvLocation) to = {0};

    if (!conf || !open_roots(self, conf, &from, &to, error))
        return FALSE;
    drv_copy_note_places(report, from, to);
    g_autoptr(DrvHbaseSnapshot) snapshot = load_snapshot(self, &from, error);
    if (!snapshot)
        return drv_prefix(error, "cannot export the snapshot %s: ", self->snapshot);

    const char *name = snapshot->description->name;
    g_autofree char *subject = g_strconcat(to.storage->url, to.path, " ", name, NULL);
    g_autoptr(DrvYarnDriver) yarn = NULL;
    DrvSettings common = self->common;
    common.yarn.is_on |= drv_hbase_conf_wants_yarn(conf);
    common.yarn.tasks = common.yarn.tasks ?: self->mappers;
    if (!drv_settings_open_yarn(&common, "drover hbase export-snapshot", subject, report, &yarn, error))
        return FALSE;

    DrvSnapshotExport spec = specify(self, from, to);
    spec.copy.spec.yarn = yarn;
    if (!drv_hbase_snapshot_export(&spec, snapshot, report, error))
        return drv_prefix(error, "cannot export the snapshot %s: ", self->snapshot);
    json_object_set_new(report->results, "snapshot", drv_json_text(name));
    return TRUE;
}

static gboolean describe(GString *text, const json_t *summary)
{
    return drv_copy_describe(text, summary) || drv_json_get_text(summary, "snapshot");
}

static int exit_code(int status, G_GNUC_UNUSED const char *stopped_by)
{
    return status == DROVER_DONE ? 0 : 1;
}

const DrvCommand drv_hbase_export_snapshot_command = {
    .name = "hbase export-snapshot",
    .spellings = (const char *const[]){"hbase org.apache.hadoop.hbase.snapshot.ExportSnapshot", NULL},
    .operands = "--snapshot NAME --copy-to URL",
    .summary = "Copy a snapshot to another store, as HBase's ExportSnapshot does",
    .details = "It reads HBase's root directory, and needs no running HBase. Every byte is verified, and files that\n"
               "are there already are skipped. A bare path is on fs.defaultFS.",
    .dialect = &(const DrvDialect){.has_long_single_dash = TRUE,
                                   .unsupported = drv_hbase_unsupported_generic_options,
                                   .exit_code = exit_code,
                                   .exit_codes = "0 done, 1 failed or usage"},
    .options = options,
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check,
    .run = run,
    .describe = describe,
};
