#include "copy/attributes/modes.h"

#include "copy/attributes/preserve.h"
#include "copy/attributes/private.h"
#include "copy/attributes/recorded.h"
#include "copy/findings.h"

gboolean drv_modes_are_limited(const DrvRun *run)
{
    return run->spec->attributes.limits_modes && drv_storage_can(run->to, run->destination_root, DRV_CAP_ATTRIBUTES);
}

gboolean drv_modes_limit(const DrvRun *run, const DrvEntry *source, guint32 hidden, guint32 *limit, GError **error)
{
    guint32 mode = 0666;

    *limit = 0;
    if (!drv_modes_are_limited(run))
        return TRUE;
    if (drv_storage_can(source->storage, source->path, DRV_CAP_ATTRIBUTES) &&
        !drv_storage_plain_mode(source, &mode, error))
        return FALSE;
    *limit = (mode & 0777 & ~hidden) | 0600;
    return TRUE;
}

void drv_modes_finish_file(DrvRun *run, const char *path, const DrvEntry *source, gboolean is_deferred)
{
    if ((source->mode & 0200) || !drv_modes_are_limited(run) || drv_preserve_keeps_modes(run) ||
        !drv_storage_can(source->storage, source->path, DRV_CAP_ATTRIBUTES))
        return;
    if (is_deferred) {
        const DrvAction action = drv_action_new(DRV_ACTION_FILE, path, source, NULL);
        drv_run_defer_by_depth(run, run->preserve->deferred, &action);
        return;
    }
    g_autofree char *where = drv_run_destination(run, path);
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) copy = drv_storage_stat(run->to, where, &error);
    const DrvAttributes read_only = {.has_mode = TRUE, .mode = copy ? copy->mode & ~0200U : 0};
    if (!copy || !drv_storage_set_attributes(run->to, where, &read_only, &error))
        drv_run_fail(run, path, "set the mode of", run->to, where, &error);
}

guint32 drv_modes_excess(const DrvRun *run, const DrvAction *action)
{
    const DrvEntry *source = &action->source;
    guint32 excess = action->destination.mode & ~(source->mode & ~(guint32)action->hidden) & 077;

    if (!excess || !run->spec->attributes.mirrors || !drv_run_writes(run) || drv_preserve_keeps_modes(run))
        return 0;
    return drv_modes_are_limited(run) && drv_storage_can(source->storage, source->path, DRV_CAP_ATTRIBUTES) ? excess
                                                                                                            : 0;
}

/* A file of another user's, or on a disk without modes, is not ours to change. */
guint32 drv_modes_narrow(DrvRun *run, const DrvAction *action)
{
    const DrvEntry *copy = &action->destination;
    const DrvAttributes narrowed = {.has_mode = TRUE, .mode = copy->mode & ~drv_modes_excess(run, action)};
    g_autoptr(GError) error = NULL;

    if (narrowed.mode == copy->mode || drv_storage_set_attributes(run->to, copy->path, &narrowed, &error))
        return narrowed.mode;
    if (!drv_error_is(error, DRV_ERROR_DENIED))
        drv_run_fail(run, action->path, "set the mode of", run->to, copy->path, &error);
    else if (!atomic_exchange(&run->preserve->has_met_open_copy, TRUE))
        drv_warn("%s%s stays more open than its source, and others may too: %s", run->to->url, copy->path,
                 error->message);
    return copy->mode;
}

guint32 drv_modes_hidden_in(guint32 source, guint32 copy)
{
    guint32 let_in = copy & ~source;

    return (let_in & 010 ? 070 : 0) | (let_in & 01 ? 07 : 0);
}

guint32 drv_modes_for_any_group(guint32 mode)
{
    guint32 both = mode & mode >> 3 & 7;

    return (mode & ~077U) | both << 3 | both;
}

guint32 drv_modes_without_acl(const DrvAttributes *attributes)
{
    if (!drv_acl_is_extended(attributes->acl))
        return attributes->mode;
    g_autoptr(GArray) acl = drv_acl_parse(attributes->acl, TRUE, NULL);
    return acl ? drv_acl_plain_mode(acl, attributes->mode) : attributes->mode & ~077U;
}

gboolean drv_modes_fold_acl(DrvRun *run, const char *path, const DrvEntry *source, guint32 *mode, GError **error)
{
    g_autoptr(json_t) row =
        drv_recorded_restores(run) ? drv_sidecar_get(run->preserve->source_sidecar, path, source, error) : NULL;
    guint32 plain = 0;

    if (row)
        plain = drv_modes_without_acl(&(DrvAttributes){.mode = *mode, .acl = drv_json_get_text(row, "acl")});
    else if (*error || !drv_storage_plain_mode(source, &plain, error))
        return FALSE;
    *mode &= plain | ~077U;
    return TRUE;
}

/* The mode's group bits stand for the mask, or in a list without one for the owning group. */
DrvAttributes *drv_modes_hide(const DrvAttributes *attributes, guint32 hidden)
{
    DrvAttributes narrowed = *attributes;
    g_autoptr(GArray) acl = attributes->acl ? drv_acl_parse(attributes->acl, TRUE, NULL) : NULL;
    gboolean has_mask = acl && strstr(attributes->acl, ",mask::");

    for (guint i = 0; acl && i < acl->len; i++) {
        DrvAclEntry *entry = &g_array_index(acl, DrvAclEntry, i);
        if (!entry->is_default && entry->type == (has_mask ? DRV_ACL_MASK : DRV_ACL_GROUP))
            entry->rights &= ~(hidden >> 3);
        if (!entry->is_default && entry->type == DRV_ACL_OTHER)
            entry->rights &= ~(hidden & 7);
    }
    g_autofree char *text = acl ? drv_acl_format(acl) : NULL;
    narrowed.acl = text ?: attributes->acl;
    narrowed.mode &= ~hidden;
    return drv_attributes_copy(&narrowed);
}
