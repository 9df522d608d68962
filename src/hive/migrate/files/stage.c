#include "hive/migrate/files/private.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/migrate/copy_batch.h"

char *drv_files_staged_path(const DrvFilesRun *run, const DrvThrift *addition)
{
    return g_strjoin("/", run->stage, drv_thrift_get_text(addition, DRV_ADDITION_KEY),
                     drv_thrift_get_text(addition, DRV_ADDITION_NAME), NULL);
}

static gboolean copy_addition(DrvFilesRun *run, DrvCopyBatch *copier, DrvStorage *from, const DrvThrift *addition,
                              GError **error)
{
    const DrvThrift *members = drv_thrift_get(addition, DRV_ADDITION_MEMBERS);

    for (guint i = 0; i < drv_thrift_count(members); i++) {
        const DrvThrift *member = drv_thrift_at(members, i);
        const char *source = drv_thrift_get_text(member, DRV_MEMBER_SOURCE);
        g_autofree char *relative = drv_path_join(drv_thrift_get_text(addition, DRV_ADDITION_KEY),
                                                  drv_thrift_get_text(member, DRV_MEMBER_NAME));
        if (!source)
            continue;
        if (!drv_hive_step(run->job, "copy", "%s%s", from->url, source)) {
            run->job->report->files_copied++;
            run->job->report->bytes_copied += drv_thrift_get_number(member, DRV_MEMBER_SIZE);
        } else if (!drv_copy_batch_add(copier, from, source, relative, error)) {
            return FALSE;
        }
    }
    return TRUE;
}

/* Files bring their directories with them. An empty base matters too: it is what a TRUNCATE leaves. */
static gboolean make_empty_directories(const DrvFilesRun *run, const DrvThrift *addition, GError **error)
{
    const DrvThrift *members = drv_thrift_get(addition, DRV_ADDITION_MEMBERS);

    for (guint i = 0; i < drv_thrift_count(members); i++) {
        const char *name = drv_thrift_get_text(drv_thrift_at(members, i), DRV_MEMBER_NAME);
        const char *next = drv_thrift_get_text(drv_thrift_at(members, i + 1), DRV_MEMBER_NAME);
        if (drv_thrift_get(drv_thrift_at(members, i), DRV_MEMBER_SOURCE) || (next && drv_path_below(name, next)))
            continue;
        g_autofree char *path = g_strjoin("/", run->stage, drv_thrift_get_text(addition, DRV_ADDITION_KEY), name, NULL);
        if (!drv_storage_mkdir(run->site.storage, path, error))
            return drv_prefix(error, "cannot create %s%s: ", run->site.storage->url, path);
    }
    return TRUE;
}

static gboolean finish_addition(gpointer item, gpointer data, GError **error)
{
    const DrvFilesRun *run = data;
    g_autofree char *path = drv_files_staged_path(run, item);

    if (!make_empty_directories(run, item, error))
        return FALSE;
    g_autoptr(DrvEntry) entry = drv_storage_stat(run->site.storage, path, error);
    g_autoptr(DrvSubtree) piece = entry ? drv_subtree_new(entry) : NULL;
    if (!piece || !drv_subtree_fill(piece, run->site.storage, run->kind, DRV_NAMES_AS_THEY_ARE, error))
        return drv_prefix(error, "cannot read back %s%s: ", run->site.storage->url, path);
    if (piece->print != (guint64)drv_thrift_get_number(item, DRV_ADDITION_FINGERPRINT)) {
        drv_error_set(error, DRV_ERROR_CHANGED, "%s changed on the source while it was copied", entry->name);
        return drv_hint(error, "run the command again");
    }
    const DrvThrift *members = drv_thrift_get(item, DRV_ADDITION_MEMBERS);
    for (guint i = 0; i < drv_thrift_count(members); i++) {
        const DrvThrift *planned = drv_thrift_at(members, i);
        const DrvMember *member = drv_subtree_member(piece, drv_thrift_get_text(planned, DRV_MEMBER_NAME), i);
        g_autoptr(DrvAccessLimit) limit = drv_limit_parse(drv_thrift_get_text(planned, DRV_MEMBER_LIMIT));
        if (member && !drv_ownership_apply(run->site.owner, member->entry, limit, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean stage_batch(DrvFilesRun *run, const GPtrArray *changes, GError **error)
{
    g_autoptr(DrvCopyBatch) copier = drv_copy_batch_new(run->job, run->site.storage, run->stage);
    g_autoptr(GPtrArray) all = g_ptr_array_new();

    for (guint i = 0; i < changes->len; i++) {
        const DrvThrift *additions = drv_thrift_get(changes->pdata[i], DRV_CHANGE_ADDITIONS);
        const char *location = drv_thrift_get_text(changes->pdata[i], DRV_CHANGE_SOURCE);
        g_autofree char *path = NULL;
        DrvStorage *from = additions ? drv_hive_side_locate(&run->job->source, location, &path, error) : NULL;
        for (guint j = 0; j < drv_thrift_count(additions); j++) {
            if (!from || !copy_addition(run, copier, from, drv_thrift_at(additions, j), error))
                return FALSE;
            g_ptr_array_add(all, drv_thrift_at(additions, j));
        }
    }
    return run->job->dry_run ||
           (drv_copy_batch_flush(copier, error) && drv_hive_in_parallel(run->job, all, finish_addition, run, error));
}

static gboolean make_stage(const DrvFilesRun *run, GError **error)
{
    g_autofree char *path = drv_path_parent(run->stage);

    if (run->job->dry_run || drv_spool_count(run->plan.directories) == 0)
        return TRUE;
    return drv_storage_mkdir_mode(run->site.storage, path, 0700, error) ||
           drv_prefix(error, "cannot create %s%s: ", run->site.storage->url, path);
}

gboolean drv_files_stage(DrvFilesRun *run, GError **error)
{
    if (!drv_failpoint("hive-planned", error) || !make_stage(run, error) ||
        !drv_files_each_batch(run, run->plan.directories, stage_batch, error))
        return FALSE;
    return drv_failpoint("hive-staged", error) && (!run->source_hold || drv_txns_check(run->source_hold, error));
}
