#include "snapshot/sync.h"

#include "copy/plan/patterns.h"
#include "job/copy.h"

typedef struct {
    DrvCopySettings copy;
    guint64 keep;
    gboolean reconcile, finish;
} Settings;

#define FIELD(name) .offset = offsetof(Settings, name)

static const DrvOption keep = DRV_VALUE(
    "keep", COUNT, keep, "N", "Keep the latest N of drover's snapshots, from now on (at first 1)", .least = 1);
static const DrvOption reconcile =
    DRV_FLAG("reconcile", reconcile, "Compare in full, and delete what the source lacks");
static const DrvOption finish =
    DRV_FLAG("finish", finish, "Then verify all, remove drover's snapshots, and refuse later runs");

static gboolean check(gconstpointer settings, GError **error)
{
    DrvCopySettings copy = *(const DrvCopySettings *)settings;

    copy.delete = TRUE;
    return drv_copy_check(&copy, error);
}

static void append_globs(GString *text, char sign, const GPtrArray *globs)
{
    for (guint i = 0; globs && i < globs->len; i++)
        g_string_append_printf(text, "\n%c%s", sign, (const char *)globs->pdata[i]);
}

static gboolean run(gconstpointer settings, DrvReport *report, GError **error)
{
    const Settings *self = settings;
    const DrvCopySettings *copy = &self->copy;
    DrvCopySpec spec = drv_copy_settings_spec(copy);
    g_auto(DrvLocation) source = {0};
    g_auto(DrvLocation) destination = {0};
    g_autoptr(DrvPatterns) patterns = drv_patterns_new(copy->includes, copy->excludes, error);
    g_autoptr(GString) filters = g_string_new(NULL);

    if (!patterns || !drv_copy_settings_locate(copy, DRV_BARE_IS_LOCAL, &source, &destination, error))
        return FALSE;
    if (self->keep > 1 && !drv_storage_can(destination.storage, destination.path, DRV_CAP_SNAPSHOTS)) {
        drv_error_set(error, DRV_ERROR_USAGE,
                      "--keep needs a target with snapshots: this one has only the latest state");
        return drv_hint(error, "for restore points on any store, use drover backup SRC --to DST");
    }
    if (!drv_copy_check_globs(copy, source, destination, error))
        return FALSE;
    G_GNUC_UNUSED g_autoptr(DrvYarnDriver) driver = spec.yarn =
        drv_copy_open_yarn(&copy->common, "sync", &destination, report, error);
    if (*error)
        return FALSE;
    append_globs(filters, '+', copy->includes);
    append_globs(filters, '-', copy->excludes);
    spec.source = source;
    spec.destination = destination;
    drv_copy_note_places(report, source, destination);
    spec.existing.equality = DRV_EQUAL_BY_CHECKSUM;
    spec.write.records_mtime = spec.warns_of_tables = TRUE;
    if (copy->includes || copy->excludes)
        spec.hooks = (DrvCopyHooks){.filter = drv_patterns_filter, .data = patterns};
    const DrvSyncOptions options = {self->keep, copy->preserve != NULL, self->reconcile, self->finish, filters->str};
    gint64 started = g_get_real_time();
    gboolean ok = drv_sync_run(&spec, &options, report, error);
    drv_copy_note_logins(report, &spec, *error);
    if (!json_object_get(report->results, "finished_before"))
        drv_copy_record_run("sync", copy, &spec, started, report, *error);
    return ok;
}

static gboolean describe(GString *text, const json_t *summary)
{
    const char *finished = drv_json_get_text(summary, "finished_before");

    if (finished) {
        g_string_append_printf(text, "the sync was finished already, at %s, and nothing was changed", finished);
        return TRUE;
    }
    gboolean did_any = drv_copy_describe(text, summary);
    drv_summary_append_if_any(text, drv_json_get_number(summary, "files_equal"), "file verified", "files verified");
    return did_any;
}

static const DrvCommand sync_command = {
    .name = "sync",
    .operands = "SRC DST",
    .summary = "Snapshot an HDFS directory, and bring DST up to that snapshot",
    .details = "The first run copies all. Later ones apply the difference between two snapshots, deletes included.\n"
               "DST remembers --keep and --preserve until they are given again.",
    .options =
        (const DrvOption *const[]){&drv_option_source, &drv_option_destination, &keep, &reconcile, &finish,
                                   &drv_option_max_delete, &drv_option_trash, &drv_option_preserve, &drv_option_include,
                                   &drv_option_exclude, &drv_option_bandwidth, &drv_option_stop_after,
                                   &drv_option_stop_at, &drv_option_fsync, &drv_option_part_size, &drv_option_report,
                                   DRV_YARN_OPTIONS, DRV_ENGINE_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check,
    .run = run,
    .describe = describe,
};

const DrvCommand *const drv_sync_commands[] = {&sync_command, NULL};
