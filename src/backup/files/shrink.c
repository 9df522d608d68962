#include "backup/files/shrink.h"

#include "backup/retention.h"
#include "base/units.h"

#define LEAST_BYTES_LOST DRV_GIB /* in a small tree, one ordinary file can be most of the bytes */

/* A loss that later backups can still see. NULL if there is none. */
static char *describe_lasting_loss(const DrvPointCounts *before, const DrvPointCounts *now)
{
    if (drv_is_shrink(before->files, now->files))
        return g_strdup_printf("it has %" G_GUINT64_FORMAT " of the %" G_GUINT64_FORMAT " files that it had",
                               now->files, before->files);
    if (!drv_is_shrink(before->bytes, now->bytes) || (now->bytes > 0 && before->bytes - now->bytes < LEAST_BYTES_LOST))
        return NULL;
    g_autofree char *left = drv_format_size(now->bytes), *all = drv_format_size(before->bytes);
    return g_strdup_printf("it has %s of the %s that it had", left, all);
}

/* New files can hide a loss from the counts, as when each is replaced by an encrypted one under another name. */
static char *describe_loss(const DrvPointCounts *before, const DrvPointCounts *now)
{
    char *loss = describe_lasting_loss(before, now);

    if (loss || !drv_is_shrink(before->files, before->files - MIN(now->files_lost, before->files)))
        return loss;
    return g_strdup_printf("it has lost %" G_GUINT64_FORMAT " of the %" G_GUINT64_FORMAT " files that it had",
                           now->files_lost, before->files);
}

gboolean drv_file_shrink_hold(DrvFileBackups *backups, DrvWriterLock *lock, const DrvFilePoint *before,
                              const DrvFilePoint *made, GError **error)
{
    g_autofree char *loss = before ? describe_loss(&before->counts, &made->counts) : NULL;

    if (!loss || drv_file_backups_has(backups, before->id, DRV_BACKUPS_HELD))
        return TRUE;
    return drv_file_backups_save(backups, lock, before->id, DRV_BACKUPS_HELD, "", error);
}

static gboolean is_unaccepted(const DrvFileBackups *backups, const char *id)
{
    return drv_file_backups_has(backups, id, DRV_BACKUPS_HELD) &&
           !drv_file_backups_has(backups, id, DRV_BACKUPS_ACCEPTED);
}

static gboolean expect_no_loss(DrvFileBackups *backups, const DrvFilePoint *point, GError **error)
{
    gboolean is_just_before = TRUE;

    for (guint i = backups->ids->len; i-- > 0;) {
        const char *id = backups->ids->pdata[i];
        if (strcmp(id, point->id) >= 0)
            continue;
        const DrvFilePoint *held = is_unaccepted(backups, id) ? drv_file_backups_load(backups, id, NULL) : NULL;
        g_autofree char *loss =
            held ? (is_just_before ? describe_loss : describe_lasting_loss)(&held->counts, &point->counts) : NULL;
        if (loss)
            return drv_fail(error, DRV_ERROR_FAILED, "%s has shrunk: %s in backup %s", point->source, loss, id);
        is_just_before = FALSE;
    }
    return TRUE;
}

gboolean drv_file_shrink_expect_none(DrvFileBackups *backups, const DrvFilePoint *newest, GError **error)
{
    return expect_no_loss(backups, newest, error) ||
           drv_hint(error, "choose the backup with --backup ID or --at TIME; the newest is %s", newest->id);
}

static gboolean accept_all(DrvFileBackups *backups, DrvWriterLock *lock, GError **error)
{
    for (guint i = 0; i < backups->ids->len; i++) {
        const char *id = backups->ids->pdata[i];
        if (is_unaccepted(backups, id) && !drv_file_backups_save(backups, lock, id, DRV_BACKUPS_ACCEPTED, "", error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_file_shrink_report(DrvFileBackups *backups, DrvWriterLock *lock, const DrvFilePoint *made,
                                gboolean accepts, DrvReport *report, GError **error)
{
    g_autoptr(GError) shrink = NULL;

    if (accepts)
        return accept_all(backups, lock, error);
    if (expect_no_loss(backups, made, &shrink))
        return TRUE;
    drv_error_set_hint(&shrink, "the new backup is made, and prune keeps that one; check the source, and if all is as "
                                "it should be, run the backup once with --accept-shrink");
    drv_report_add(report, "shrinks", 1);
    drv_report_error(report, NULL, shrink);
    return TRUE;
}
