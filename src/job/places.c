/* What the commands on files tell of their two places: in a report, and in the destination's record of runs. */
#include "job/copy.h"

#include "base/context.h"
#include "report/runs.h"
#include "storage/diagnostics.h"

gboolean drv_settings_locate(const DrvSettings *settings, const char *text, const char *conf_directory,
                             DrvLocation *place, GError **error)
{
    g_autoptr(DrvConf) conf = drv_settings_load_conf(settings, conf_directory, error);

    return conf && drv_location_open(place, text, DRV_BARE_IS_LOCAL, conf, error);
}

static char *url_of(DrvLocation place)
{
    return place.storage ? drv_storage_url(place.storage, place.path) : NULL;
}

void drv_copy_note_places(DrvReport *report, DrvLocation source, DrvLocation destination)
{
    drv_report_set_places(report, url_of(source), url_of(destination));
}

/* A cluster may know us by another name than this host does. */
static void note_login(DrvReport *report, const char *fact, DrvLocation place)
{
    const DrvDiagnostics *diagnostics = place.storage->ops->diagnostics;

    if (!diagnostics || !drv_storage_can(place.storage, place.path, DRV_CAP_CLUSTER))
        return;
    g_autofree char *who = diagnostics->log_in(place.storage, place.path, NULL);
    drv_report_set_fact(report, fact, who);
}

void drv_copy_note_logins(DrvReport *report, const DrvCopySpec *spec, const GError *ending)
{
    if (!drv_report_wants_rows(report) || ending)
        return;
    note_login(report, "source_login", spec->source);
    note_login(report, "destination_login", spec->destination);
}

void drv_copy_record_run(const char *command, const DrvCopySettings *settings, const DrvCopySpec *spec, gint64 started,
                         DrvReport *report, const GError *ending)
{
    gboolean is_filtered =
        settings->includes || settings->excludes || spec->selection || spec->ages.oldest || spec->ages.newest;

    if (!spec->dry_run)
        drv_runs_add(&(DrvFinishedRun){command, spec->source, spec->destination, started, is_filtered, ending}, report);
}
