/* drover verify --against. Its one operand is the destination. */
#include "report/against.h"

#include "job/copy.h"

#include <sys/stat.h>

static gboolean is_same_file(const char *first, const char *second)
{
    struct stat a, b;

    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

gboolean drv_against_check(const DrvCopySettings *self, const char *file, GError **error)
{
    const GPtrArray *reports = self->common.reports;
    const char *needless = self->preserve                          ? "preserve"
                           : self->source_conf                     ? "src-conf"
                           : self->failed_list                     ? "failed-list"
                           : self->common.dry_run                  ? "dry-run"
                           : drv_settings_want_yarn(&self->common) ? "yarn"
                                                                   : NULL;

    if (!self->source == !self->destination)
        return drv_fail(error, DRV_ERROR_USAGE,
                        "--against takes the place of the source, so give just the destination");
    if (needless)
        return drv_fail(error, DRV_ERROR_USAGE, "--against cannot be used with --%s", needless);
    for (guint i = 0; reports && i < reports->len; i++) {
        if (is_same_file(reports->pdata[i], file))
            return drv_fail(error, DRV_ERROR_USAGE, "--report would replace the file of --against");
    }
    return TRUE;
}

gboolean drv_against_run(const DrvCopySettings *self, const char *file, gboolean reads, DrvReport *report,
                         GError **error)
{
    g_auto(DrvLocation) place = {0};
    g_autoptr(DrvPatterns) patterns = drv_patterns_new(self->includes, self->excludes, error);

    if (!patterns ||
        !drv_settings_locate(&self->common, self->destination ?: self->source, self->destination_conf, &place, error))
        return FALSE;
    if (!drv_copy_check_globs(self, place, place, error))
        return FALSE;
    drv_copy_note_places(report, (DrvLocation){0}, place);
    const DrvAgainstSpec spec = {
        file, place, patterns, reads, self->common.verbose, self->common.workers, self->common.memory};
    return drv_verify_against(&spec, report, error);
}
