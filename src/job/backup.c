/* The commands for backups of files. */
#include "job/backup.h"

#include "backup/calendar.h"
#include "backup/files/backup.h"
#include "backup/files/list.h"
#include "backup/files/prune.h"
#include "backup/files/restore.h"
#include "backup/files/stored_files.h"
#include "base/path.h"
#include "base/units.h"
#include "copy/plan/patterns.h"
#include "job/retention.h"

typedef struct {
    DrvCopySettings copy;
    DrvFileBackupOptions backup;
    char *path, *storage_class;
    gboolean overwrite;
} Settings;

#define FIELD(name) .offset = offsetof(Settings, name)

DRV_DEFINE_BACKUP_OPTIONS(backup, storage_class);
static const DrvOption backups = DRV_OPERAND("url", TEXT, copy.source);
static const DrvOption listed_path = DRV_OPERAND("path", TEXT, path);
static const DrvOption to = DRV_VALUE("to", TEXT, copy.destination, "URL", "Keep the backups in the directory URL");
static const DrvOption no_snapshot =
    DRV_FLAG("no-snapshot", backup.reads_live, "Read the live files, where you may not take a snapshot");
static const DrvOption path = DRV_VALUE("path", TEXT, path, "PATH", "Restore just this directory or file, as DST");
static const DrvOption overwrite =
    DRV_FLAG("overwrite", overwrite, "Replace files that differ, and the attributes of all that exists");
static const DrvOption preserve =
    DRV_VALUE("preserve", TEXT, copy.preserve, "[=KINDS]", "Restore these attributes, such as mode,acl,times, or none",
              .bare_value = "all", .default_value = "all");
static const DrvOption thaw = DRV_FLAG("thaw", copy.thaw, "Ask for archived objects to be restored");

#define LOCATION_OPTIONS                                                                                               \
    &drv_option_verbose, &drv_option_define, &drv_option_source_conf, &drv_option_max_rpc_rate, DRV_LOGIN_OPTIONS
#define TRANSFER_OPTIONS                                                                                               \
    &drv_option_include, &drv_option_exclude, &drv_option_bandwidth, &drv_option_stop_after, &drv_option_stop_at,      \
        &drv_option_fsync, &drv_option_part_size, &drv_option_report, DRV_YARN_OPTIONS, DRV_ENGINE_OPTIONS

static gboolean check_transfer(const Settings *self, GError **error)
{
    DrvCopySettings copy = self->copy;

    copy.max_delete = G_MAXUINT64;
    return drv_copy_check(&copy, error);
}

static gboolean check_url(const Settings *self, GError **error)
{
    return self->copy.source || drv_fail(error, DRV_ERROR_USAGE, "the URL of the backups is missing");
}

/* As a user may type it: "/a/b/" and "./a/b" are "a/b". */
static char *path_in_tree(const char *typed)
{
    g_autofree char *absolute = g_strconcat("/", typed, NULL), *normal = drv_path_normalize(absolute);

    return g_strdup(normal + 1);
}

typedef gboolean (*Transfer)(const Settings *self, DrvCopySpec *spec, DrvReport *report, GError **error);

static gboolean run_transfer(const Settings *self, const char *name, Transfer transfer, DrvReport *report,
                             GError **error)
{
    const DrvCopySettings *copy = &self->copy;
    DrvCopySpec spec = drv_copy_settings_spec(copy);
    g_auto(DrvLocation) source = {0};
    g_auto(DrvLocation) destination = {0};
    g_autoptr(DrvPatterns) patterns = drv_patterns_new(copy->includes, copy->excludes, error);

    if (!patterns || !drv_copy_settings_locate(copy, DRV_BARE_IS_LOCAL, &source, &destination, error))
        return FALSE;
    G_GNUC_UNUSED g_autoptr(DrvYarnDriver) driver = spec.yarn =
        drv_copy_open_yarn(&copy->common, name, &destination, report, error);
    spec.source = source;
    spec.destination = destination;
    spec.deletes.max = G_MAXUINT64;
    if (copy->includes || copy->excludes)
        spec.hooks = (DrvCopyHooks){.filter = drv_patterns_filter, .data = patterns};
    gboolean ok = !*error && transfer(self, &spec, report, error);
    drv_copy_note_logins(report, &spec, *error);
    return ok;
}

static gboolean check_backup(gconstpointer settings, GError **error)
{
    const Settings *self = settings;

    if (!self->copy.source || !self->copy.destination)
        return drv_fail(error, DRV_ERROR_USAGE, "backup needs a source and --to URL");
    return check_transfer(self, error) &&
           drv_parse_storage_class(storage_class.name, self->storage_class, &(DrvStorageClass){0}, error);
}

static gboolean back_up(const Settings *self, DrvCopySpec *spec, DrvReport *report, GError **error)
{
    drv_parse_storage_class(storage_class.name, self->storage_class, &spec->write.storage_class, NULL);
    return drv_copy_check_globs(&self->copy, spec->source, spec->destination, error) &&
           drv_file_backup(spec, &self->backup, report, error);
}

static gboolean run_backup(gconstpointer settings, DrvReport *report, GError **error)
{
    return run_transfer(settings, "backup", back_up, report, error);
}

static gboolean check_restore(gconstpointer settings, GError **error)
{
    const Settings *self = settings;

    if (!self->copy.source || !self->copy.destination)
        return drv_fail(error, DRV_ERROR_USAGE, "restore needs the URL of the backups, and a destination");
    return check_transfer(self, error) && drv_settings_get_point(&self->copy.common, &(gint64){0}, error);
}

static gboolean restore(const Settings *self, DrvCopySpec *spec, DrvReport *report, GError **error)
{
    g_autofree char *inner = path_in_tree(self->path ?: "");
    DrvFileRestoreOptions options = {self->copy.common.points.id, .path = inner, .overwrites = self->overwrite};

    return drv_settings_get_point(&self->copy.common, &options.at, error) &&
           drv_file_restore(spec, &options, report, error);
}

static gboolean run_restore(gconstpointer settings, DrvReport *report, GError **error)
{
    return run_transfer(settings, "restore", restore, report, error);
}

static gboolean locate(const DrvCopySettings *self, DrvLocation *root, GError **error)
{
    return drv_settings_locate(&self->common, self->source, self->source_conf, root, error);
}

static gboolean check_list(gconstpointer settings, GError **error)
{
    const Settings *self = settings;

    return check_url(self, error) && drv_settings_get_point(&self->copy.common, &(gint64){0}, error);
}

static gboolean run_list(gconstpointer settings, DrvReport *report, GError **error)
{
    const Settings *self = settings;
    g_autofree char *inner = self->path ? path_in_tree(self->path) : NULL;
    g_auto(DrvLocation) root = {0};
    gint64 at = 0;

    if (!drv_settings_get_point(&self->copy.common, &at, error) || !locate(&self->copy, &root, error))
        return FALSE;
    return drv_file_backups_show(root, self->copy.common.points.id, at, inner, report, error);
}

static DrvCopySpec spec_within(const DrvCopySettings *self, DrvLocation root)
{
    return (DrvCopySpec){.source = root,
                         .failed_list = self->failed_list,
                         .dry_run = self->common.dry_run,
                         .verbose = self->common.verbose,
                         .limits = {.workers = self->common.workers, .memory = self->common.memory}};
}

static gboolean check_prune(gconstpointer settings, GError **error)
{
    const Settings *self = settings;

    return check_url(self, error) && drv_settings_get_retention(&self->copy.common, &(DrvRetention){0}, error);
}

static gboolean run_prune(gconstpointer settings, DrvReport *report, GError **error)
{
    const Settings *self = settings;
    g_auto(DrvLocation) root = {0};
    DrvRetention retention;

    if (!drv_settings_get_retention(&self->copy.common, &retention, error) || !locate(&self->copy, &root, error))
        return FALSE;
    const DrvCopySpec spec = spec_within(&self->copy, root);
    return drv_file_backups_prune(&spec, &retention, report, error);
}

gboolean drv_backups_verify(const DrvCopySettings *self, gboolean reads, DrvReport *report, GError **error)
{
    g_auto(DrvLocation) root = {0};

    if (!locate(self, &root, error))
        return FALSE;
    DrvCopySpec spec = spec_within(self, root);
    spec.existing.equality = reads ? DRV_EQUAL_BY_READING : DRV_EQUAL_BY_CHECKSUM;
    G_GNUC_UNUSED g_autoptr(DrvYarnDriver) driver = spec.yarn =
        drv_copy_open_yarn(&self->common, "verify", &root, report, error);
    return !*error && drv_file_backups_verify(&spec, report, error);
}

gboolean drv_backups_describe_transfer(GString *text, const json_t *summary)
{
    const char *id = drv_json_get_text(summary, "backup");

    if (id)
        g_string_append_printf(text, "backup %s: ", id);
    return drv_copy_describe(text, summary) || (id && drv_json_get_number(summary, "shrinks") > 0);
}

static gboolean describe_list(GString *text, const json_t *summary)
{
    const char *id = drv_json_get_text(summary, "backup");
    guint64 files = drv_json_get_number(summary, "files"), count = drv_json_get_number(summary, "backups");

    if (id) {
        drv_summary_append_count(text, "", files, "file", "files");
        g_string_append_printf(text, " in backup %s", id);
        return TRUE;
    }
    drv_summary_append_count(text, "", count, "backup", "backups");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "versions"), "version", "versions");
    return count > 0;
}

gboolean drv_backups_describe_prune(GString *text, const json_t *summary)
{
    guint64 count = drv_json_get_number(summary, "backups");
    g_autofree char *size = drv_format_size(drv_json_get_number(summary, "bytes"));

    drv_summary_append_count(text, drv_json_get_flag(summary, "dry_run") ? "would remove " : "removed ", count,
                             "backup", "backups");
    drv_summary_append_count(text, " and ", drv_json_get_number(summary, "files_deleted"), "file", "files");
    g_string_append_printf(text, " (%s)", size);
    return count > 0;
}

static const DrvCommand backup_command = {
    .name = "backup",
    .operands = "SRC --to URL",
    .summary = "Make a restore point of a directory, and store only what has changed",
    .details = "A source on HDFS is read from a snapshot. Owners, modes, ACLs and all other attributes are kept.",
    .options =
        (const DrvOption *const[]){&drv_option_source, &to, DRV_BACKUP_OPTIONS, &no_snapshot, TRANSFER_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check_backup,
    .run = run_backup,
    .describe = drv_backups_describe_transfer,
};

static const DrvCommand restore_command = {
    .name = "restore",
    .operands = "URL DST",
    .summary = "Bring back the files of a restore point, with their attributes",
    .details = "It takes the newest backup at URL, unless told otherwise. What exists at DST stays as it is.",
    .options = (const DrvOption *const[]){&backups, &drv_option_destination, DRV_POINT_OPTIONS, &path, &overwrite,
                                          &preserve, &thaw, TRANSFER_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check_restore,
    .run = run_restore,
    .describe = drv_backups_describe_transfer,
};

static const DrvCommand list_command = {
    .name = "list",
    .operands = "URL [PATH]",
    .summary = "Show restore points, the files in one, or a file's versions",
    .details = "With --at or --backup, it lists the files of that backup at and below PATH.",
    .options = (const DrvOption *const[]){&backups, &listed_path, DRV_POINT_OPTIONS, LOCATION_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .check = check_list,
    .run = run_list,
    .describe = describe_list,
};

static const DrvCommand prune_command = {
    .name = "prune",
    .operands = "URL",
    .summary = "Remove old restore points, and the files that only they need",
    .details = "A backup is kept if any rule keeps it. So is the newest, and the last before a shrink.",
    .options = (const DrvOption *const[]){&backups, DRV_RETENTION_OPTIONS, &drv_option_dry_run, &drv_option_workers,
                                          &drv_option_memory, LOCATION_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check_prune,
    .run = run_prune,
    .describe = drv_backups_describe_prune,
};

const DrvCommand *const drv_backup_commands[] = {&backup_command, &restore_command, &list_command, &prune_command,
                                                 NULL};
