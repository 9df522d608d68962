#include "job/yarn.h"

#include "hbase/backup/backup_scan.h"
#include "hbase/export/export.h"
#include "hbase/import/import_files.h"
#include "hbase/restore/restore_rows.h"
#include "copy/remote/task.h"
#include "yarn/streaming_options.h"
#include "yarn/task.h"

static const DrvTaskKind kinds[] = {
    {DRV_EXPORT_TASK, drv_hbase_export_serve}, {DRV_IMPORT_TASK, drv_hbase_import_serve},
    {DRV_BACKUP_TASK, drv_backup_scan_serve},  {DRV_RESTORE_TASK, drv_restore_serve},
    {DRV_COPY_TASK, drv_copy_run_task},        {NULL, NULL},
};

#define FIELD(name) .offset = offsetof(DrvSettings, yarn.name)

const DrvOption drv_option_yarn = DRV_FLAG("yarn", is_on, "Share the work out among tasks on YARN");
const DrvOption drv_option_queue = DRV_VALUE("queue", TEXT, queue, "NAME", "Run on YARN, in this queue");
const DrvOption drv_option_tasks = DRV_VALUE(
    "tasks", COUNT, tasks, "N", "On YARN, run at most N tasks at once (default 20)", .least = 1, .most = 10000);

gboolean drv_settings_want_yarn(const DrvSettings *self)
{
    return self->yarn.is_on || self->yarn.queue;
}

gboolean drv_settings_open_yarn(const DrvSettings *self, const char *name, const char *subject, DrvReport *report,
                                DrvYarnDriver **driver, GError **error)
{
    *driver = NULL;
    if (!drv_settings_want_yarn(self) || self->dry_run)
        return TRUE;
    g_autoptr(DrvConf) conf = drv_settings_load_conf(self, NULL, error);
    const DrvYarnSpec spec = {name,        subject, conf, self->yarn.queue, self->yarn.tasks, self->yarn.is_dynamic,
                              self->memory};
    *driver = conf ? drv_yarn_driver_new(&spec, report, error) : NULL;
    return *driver != NULL;
}

static gboolean check(G_GNUC_UNUSED gconstpointer settings, G_GNUC_UNUSED GError **error)
{
    return TRUE;
}

static gboolean run(G_GNUC_UNUSED gconstpointer settings, G_GNUC_UNUSED DrvReport *report, GError **error)
{
    return drv_task_serve(kinds, error);
}

static const DrvCommand task = {
    .name = DRV_TASK_COMMAND,
    .operands = "",
    .details = "It runs in a container of YARN, where --yarn starts it.",
    .dialect = &(const DrvDialect){.is_silent = TRUE, .exit_codes = "0 done, 1 failed"},
    .options = (const DrvOption *const[]){NULL},
    .settings_size = sizeof(DrvSettings),
    .check = check,
    .run = run,
};

const DrvCommand *const drv_yarn_commands[] = {&task, NULL};
