#include "job/hive_backup.h"

#include "backup/calendar.h"
#include "backup/files/list.h"
#include "backup/files/prune.h"
#include "backup/files/stored_files.h"
#include "hive/backup/backup.h"
#include "hive/backup/restore.h"
#include "hive/commands.h"
#include "job/backup.h"
#include "job/hive_options.h"
#include "job/hive_summary.h"
#include "job/retention.h"

#define FIELD(member) .offset = offsetof(DrvHiveSettings, member)

DRV_DEFINE_TABLE_SELECTION_OPTIONS(tables);
DRV_DEFINE_BACKUP_OPTIONS(backup, storage_class);
static const DrvOption url = DRV_OPERAND("url", TEXT, backups);
static const DrvOption from_metastore =
    DRV_VALUE("from", TEXT, source.metastore, "URI", "The metastore, thrift://HOST:PORT");
static const DrvOption to_backups = DRV_VALUE("to", TEXT, backups, "URL", "Keep the backups in the directory URL");
static const DrvOption from_backups = DRV_VALUE("from", TEXT, backups, "URL", "The directory of the backups");
static const DrvOption to_metastore =
    DRV_VALUE("to", TEXT, target.metastore, "URI", "The metastore, thrift://HOST:PORT, or glue://REGION[/CATALOG]");

gboolean drv_hive_names_backups(const char *address)
{
    return address &&
           !g_regex_match_simple("^\\s*(thrift|glue|jdbc):|^[^/]*:\\d+$", address, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static gboolean check_url(const DrvHiveSettings *self, GError **error)
{
    if (!self->backups)
        return drv_fail(error, DRV_ERROR_USAGE, "the URL of the backups is missing");
    return drv_hive_names_backups(self->backups) ||
           drv_fail(error, DRV_ERROR_USAGE,
                    "a metastore stands where the URL of the backups should; check --from and --to");
}

static gboolean locate(const DrvHiveSettings *self, const char *conf, DrvLocation *root, GError **error)
{
    return drv_settings_locate(&self->common, self->backups, conf, root, error);
}

static DrvCopySpec spec_of(const DrvHiveSettings *self)
{
    return (DrvCopySpec){.dry_run = self->common.dry_run,
                         .verbose = self->common.verbose,
                         .limits = {self->common.workers, self->common.memory, .bandwidth = self->bandwidth}};
}

static gboolean check_backup(gconstpointer settings, GError **error)
{
    const DrvHiveSettings *self = settings;
    g_auto(DrvHiveJob) job = {0};

    if (!check_url(self, error) || !drv_hive_settings_check(self, &job, error))
        return FALSE;
    if (!job.source.metastore)
        return drv_fail(error, DRV_ERROR_USAGE, "--from is needed");
    return drv_parse_storage_class(storage_class.name, self->storage_class, &(DrvStorageClass){0}, error);
}

static gboolean run_backup(gconstpointer settings, DrvReport *report, GError **error)
{
    const DrvHiveSettings *self = settings;
    g_auto(DrvLocation) root = {0};
    g_auto(DrvHiveJob) job = {0};
    DrvCopySpec spec = spec_of(self);

    if (!drv_hive_settings_open(&job, self, DRV_HIVE_READ_SELECTION, report, error) ||
        !locate(self, self->target.conf, &root, error))
        return FALSE;
    G_GNUC_UNUSED g_autoptr(DrvYarnDriver) driver = spec.yarn =
        drv_copy_open_yarn(&self->common, "hive backup", &root, report, error);
    spec.destination = root;
    drv_parse_storage_class(storage_class.name, self->storage_class, &spec.write.storage_class, NULL);
    return !*error && drv_hive_backup(&job, &spec, self->backup, error);
}

static gboolean check_list(gconstpointer settings, GError **error)
{
    const DrvHiveSettings *self = settings;

    return check_url(self, error) && drv_settings_get_point(&self->common, &(gint64){0}, error);
}

static gboolean check_restore(gconstpointer settings, GError **error)
{
    g_auto(DrvHiveJob) job = {0};

    if (!check_list(settings, error) || !drv_hive_settings_check(settings, &job, error))
        return FALSE;
    return job.target.metastore != NULL || drv_fail(error, DRV_ERROR_USAGE, "--to is needed");
}

static gboolean run_from_point(const DrvHiveSettings *self, gboolean (*run)(DrvHiveJob *job, GError **error),
                               DrvReport *report, GError **error)
{
    g_auto(DrvLocation) root = {0};
    g_auto(DrvHivePoint) point = {0};
    g_auto(DrvHiveJob) job = {0};
    gint64 at = 0;

    if (!drv_settings_get_point(&self->common, &at, error) || !locate(self, self->source.conf, &root, error))
        return FALSE;
    if (!drv_hive_settings_open(&job, self, DRV_HIVE_READ_SELECTION, report, error))
        return FALSE;
    drv_report_set_places(report, drv_storage_url(root.storage, root.path), NULL);
    job.memory -= DRV_FILE_BACKUP_MEMORY;
    job.max_delete = G_MAXUINT64;
    return drv_hive_restore_open(&point, &job, root, self->common.points.id, at, error) && run(&job, error);
}

static gboolean run_restore(gconstpointer settings, DrvReport *report, GError **error)
{
    return run_from_point(settings, drv_hive_migrate, report, error);
}

static DrvHiveSettings with_backups_as_source(const DrvHiveSettings *settings)
{
    DrvHiveSettings copy = *settings;

    copy.backups = g_steal_pointer(&copy.source.metastore);
    return copy;
}

gboolean drv_hive_backups_check_verify(const DrvHiveSettings *settings, GError **error)
{
    const DrvHiveSettings self = with_backups_as_source(settings);
    gboolean selects =
        self.tables.names || self.tables.excludes || self.tables.file || self.common.points.id || self.common.points.at;

    if (self.source.server || self.target.server || self.flattens || g_ascii_strcasecmp(self.method, "files") != 0)
        return drv_fail(error, DRV_ERROR_USAGE,
                        "a backup has only files to compare: no servers, --method or --flatten");
    if (self.target.metastore)
        return check_restore(&self, error);
    return !selects || drv_fail(error, DRV_ERROR_USAGE,
                                "without --to, all of the backups are checked, so no table or backup is named");
}

gboolean drv_hive_backups_verify(const DrvHiveSettings *settings, DrvReport *report, GError **error)
{
    const DrvHiveSettings self = with_backups_as_source(settings);
    g_auto(DrvLocation) root = {0};
    DrvCopySpec spec = spec_of(&self);

    if (self.target.metastore)
        return run_from_point(&self, drv_hive_verify, report, error);
    if (!locate(&self, self.source.conf, &root, error))
        return FALSE;
    spec.source = root;
    spec.existing.equality = DRV_EQUAL_BY_CHECKSUM;
    return drv_file_backups_verify(&spec, report, error);
}

static gboolean run_list(gconstpointer settings, DrvReport *report, GError **error)
{
    const DrvHiveSettings *self = settings;
    const char *id = self->common.points.id;
    g_auto(DrvLocation) root = {0};
    gint64 at = 0;

    if (!drv_settings_get_point(&self->common, &at, error) || !locate(self, self->source.conf, &root, error))
        return FALSE;
    return id || at != DRV_LAST_TIME ? drv_hive_backup_show(root, id, at, report, error)
                                     : drv_file_backups_show(root, NULL, at, NULL, report, error);
}

static gboolean check_prune(gconstpointer settings, GError **error)
{
    const DrvHiveSettings *self = settings;

    return check_url(self, error) && drv_settings_get_retention(&self->common, &(DrvRetention){0}, error);
}

static gboolean run_prune(gconstpointer settings, DrvReport *report, GError **error)
{
    const DrvHiveSettings *self = settings;
    g_auto(DrvLocation) root = {0};
    DrvCopySpec spec = spec_of(self);
    DrvRetention retention;

    if (!drv_settings_get_retention(&self->common, &retention, error) || !locate(self, self->source.conf, &root, error))
        return FALSE;
    spec.source = root;
    return drv_file_backups_prune(&spec, &retention, report, error);
}

static gboolean describe_backup(GString *text, const json_t *summary)
{
    gboolean has_copied = drv_backups_describe_transfer(text, summary);

    drv_summary_append_count(text, ", of ", drv_json_get_number(summary, "tables"), "table", "tables");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "tables_failed"), "table failed", "tables failed");
    return has_copied || drv_json_get_text(summary, "backup");
}

static gboolean describe_restore(GString *text, const json_t *summary)
{
    gboolean has_moved = drv_hive_describe_migrate(text, summary);

    g_string_replace(text, "migrate", "restore", 1);
    if (drv_json_get_text(summary, "backup"))
        g_string_append_printf(text, ", from backup %s", drv_json_get_text(summary, "backup"));
    return has_moved;
}

static gboolean describe_list(GString *text, const json_t *summary)
{
    const char *id = drv_json_get_text(summary, "backup");
    guint64 count = drv_json_get_number(summary, id ? "tables" : "backups");

    drv_summary_append_count(text, "", count, id ? "table" : "backup", id ? "tables" : "backups");
    if (id)
        g_string_append_printf(text, " in backup %s", id);
    return count > 0;
}

#define LOCATION_OPTIONS &drv_option_verbose, &drv_option_define, &drv_hive_option_source_conf, DRV_LOGIN_OPTIONS
#define WORK_OPTIONS &drv_option_dry_run, &drv_option_workers, &drv_option_memory, LOCATION_OPTIONS
#define TRANSFER_OPTIONS                                                                                               \
    &drv_hive_option_lock_wait, &drv_hive_option_bandwidth, &drv_option_report, &drv_hive_option_target_conf,          \
        WORK_OPTIONS

const DrvCommand drv_hive_backup_command = {
    .name = "hive backup",
    .operands = DRV_TABLE_SELECTION_OPERANDS,
    .summary = "Make a restore point of Hive tables, and store only what has changed",
    .details = "It keeps definitions, partitions and files. Writers of transactional tables go on meanwhile.",
    .options = (const DrvOption *const[]){DRV_TABLE_SELECTION_OPTIONS, &from_metastore, &to_backups, DRV_BACKUP_OPTIONS,
                                          DRV_YARN_OPTIONS, TRANSFER_OPTIONS, NULL},
    .settings_size = sizeof(DrvHiveSettings),
    .counts_files = TRUE,
    .check = check_backup,
    .run = run_backup,
    .describe = describe_backup,
};

const DrvCommand drv_hive_restore_command = {
    .name = "hive restore",
    .operands = DRV_TABLE_SELECTION_OPERANDS,
    .summary = "Bring back Hive tables from a restore point",
    .details = "It takes the newest backup, unless told otherwise. A table that exists stays as it is.",
    .options =
        (const DrvOption *const[]){DRV_TABLE_SELECTION_OPTIONS, &from_backups, &to_metastore, DRV_POINT_OPTIONS,
                                   &drv_hive_option_as, &drv_hive_option_partition, &drv_hive_option_map,
                                   &drv_hive_option_owner, &drv_hive_option_same_time_zone, TRANSFER_OPTIONS, NULL},
    .settings_size = sizeof(DrvHiveSettings),
    .counts_files = TRUE,
    .check = check_restore,
    .run = run_restore,
    .describe = describe_restore,
};

const DrvCommand drv_hive_list_command = {
    .name = "hive list",
    .operands = "URL",
    .summary = "Show the restore points of Hive tables, or the tables in one",
    .details = "With --at or --backup, it lists the tables of that backup.",
    .options = (const DrvOption *const[]){&url, DRV_POINT_OPTIONS, LOCATION_OPTIONS, NULL},
    .settings_size = sizeof(DrvHiveSettings),
    .check = check_list,
    .run = run_list,
    .describe = describe_list,
};

const DrvCommand drv_hive_prune_command = {
    .name = "hive prune",
    .operands = "URL",
    .summary = "Remove old restore points of Hive tables",
    .details = "A backup is kept if any rule keeps it. So is the newest, and the last before a shrink.",
    .options = (const DrvOption *const[]){&url, DRV_RETENTION_OPTIONS, WORK_OPTIONS, NULL},
    .settings_size = sizeof(DrvHiveSettings),
    .counts_files = TRUE,
    .check = check_prune,
    .run = run_prune,
    .describe = drv_backups_describe_prune,
};
