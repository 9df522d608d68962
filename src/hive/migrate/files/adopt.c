/* Files that sync or DistCp has brought: compared, and taken as drover's own. */
#include "hive/migrate/files/private.h"

#include "base/path.h"

gboolean drv_files_fail_unregistrable(const char *url, const DrvEntry *source, const DrvEntry *target, GError **error)
{
    const char *problem = !target ? "is missing" : !source ? "is not the source's" : "differs from the source's";

    return drv_hive_fail(error, "bring the files up to date first, or run the command without --metadata-only", "%s %s",
                         url, problem);
}

gboolean drv_dir_plan_adopt(DrvDirPlan *self, const char *name, const DrvEntry *source, GError **error)
{
    const DrvFilesRun *run = self->run;
    g_autoptr(DrvAccessLimit) limit = NULL;

    self->sums.adopted += source->type == DRV_ENTRY_FILE;
    if (run->job->is_metadata_only || run->dir.is_object_store)
        return TRUE;
    if (!drv_limit_read(source, &limit, error))
        return FALSE;
    drv_dir_plan_add_step(self, (DrvTableStep){DRV_OP_ADOPT, .number = (guint64)source->mtime}, name, limit);
    return TRUE;
}

/* With the source's mtime, later runs need not compare it again. */
gboolean drv_files_adopt(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    DrvStorage *storage = run->dir.storage;
    g_autoptr(DrvAccessLimit) limit = drv_limit_parse(step->limit);
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, step->path, error);
    const DrvAttributes attributes = {.has_mtime = TRUE, .mtime = (gint64)step->number};

    if (!entry || (entry->type == DRV_ENTRY_FILE && entry->mtime != attributes.mtime &&
                   !drv_storage_set_attributes(storage, step->path, &attributes, error))) {
        g_prefix_error(error, "cannot adopt %s%s: ", storage->url, step->path);
        return drv_hint(error, "run drover as the file's owner, or as the superuser");
    }
    return drv_ownership_apply(run->dir.owner, entry, limit, error);
}

static const DrvMember *counterpart(const DrvSubtree *copy, const DrvMember *member, guint index)
{
    g_autofree char *name = g_strconcat(drv_subtree_name(copy), strchr(member->name, '/'), NULL);

    return drv_subtree_member(copy, name, index);
}

gboolean drv_dir_plan_adopt_subtree(DrvDirPlan *self, const DrvSubtree *subtree, const DrvSubtree *copy,
                                    gboolean *is_adopted, GError **error)
{
    const GPtrArray *members = subtree->members;

    *is_adopted = subtree->outline == copy->outline;
    for (guint i = 0; *is_adopted && i < members->len; i++) {
        const DrvMember *member = members->pdata[i], *other = counterpart(copy, member, i);
        if (!other)
            *is_adopted = FALSE;
        else if (member->entry->type == DRV_ENTRY_FILE &&
                 !drv_files_are_equal(member->entry, other->entry, is_adopted, error))
            return FALSE;
    }
    for (guint i = 0; *is_adopted && i < members->len; i++) {
        const DrvMember *member = members->pdata[i];
        g_autofree char *relative = drv_path_join(self->path, member->name);
        if (!drv_date_check_file(&self->run->dates, member->entry, relative, error) ||
            !drv_dir_plan_adopt(self, counterpart(copy, member, i)->name, member->entry, error))
            return FALSE;
    }
    return TRUE;
}

/* To delete what drover has not put there needs --delete, and a sign that this is a copy of the table at all. */
gboolean drv_files_expect_adoptable(const DrvFilesRun *run, GError **error)
{
    const DrvPlanSums *sums = &run->plan.sums;

    if (sums->foreign == 0)
        return TRUE;
    if (run->job->source.backup.locate)
        return drv_hive_refuse(error, "move them away, or restore the table under another name with --as",
                               "%s holds files that are not the backup's", run->dir.location);
    if (sums->adopted == 0)
        return drv_hive_refuse(error, "move them away; or if they are a copy made by hand, see drover hive repair",
                               "%s holds files that drover has not put there", run->dir.location);
    if (run->job->deletes)
        return drv_hive_count_deletes(run->job, sums->foreign, error);
    return drv_hive_refuse(error, "bring that copy up to date; or --delete lets drover replace and remove those",
                           "%s holds a copy of the table, but %" G_GUINT64_FORMAT " of its files are not the source's",
                           run->dir.location, sums->foreign);
}
