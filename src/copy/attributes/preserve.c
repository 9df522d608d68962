#include "copy/attributes/preserve.h"

#include "base/failpoint.h"
#include "copy/attributes/attribute_diff.h"
#include "copy/attributes/modes.h"
#include "copy/attributes/private.h"
#include "copy/attributes/quotas.h"
#include "copy/attributes/recorded.h"
#include "copy/findings.h"
#include "storage/cluster.h"

#define LAYOUT (DRV_KEEP_BLOCK_SIZE | DRV_KEEP_CHECKSUM_TYPE | DRV_KEEP_ERASURE)
#define OWNERS (DRV_KEEP_OWNER | DRV_KEEP_GROUP)
#define XATTRS (DRV_KEEP_XATTRS | DRV_KEEP_RAW_XATTRS)

DrvPreserve *drv_preserve_new(void)
{
    return DRV_NEW(DrvPreserve, .deferred = drv_spool_new(DRV_RUN_SPOOL_MEMORY));
}

void drv_preserve_free(DrvPreserve *self)
{
    g_clear_pointer(&self->source_sidecar, drv_sidecar_free);
    g_clear_pointer(&self->destination_sidecar, drv_sidecar_free);
    drv_spool_free(self->deferred);
    g_free(self);
}

/* The kinds that the destination's store holds by itself. */
static DrvKeep held(const DrvRun *run)
{
    return drv_storage_can(run->to, "/", DRV_CAP_CLUSTER)      ? DRV_KEEP_ALL | DRV_KEEP_RAW_XATTRS
           : drv_storage_can(run->to, "/", DRV_CAP_ATTRIBUTES) ? DRV_KEEP_MODE | DRV_KEEP_TIMES | OWNERS
                                                               : 0;
}

/* The root's quotas and storage policy are set but never removed: they may be those of whoever provided the place. */
static void adapt_root(const DrvEntry *source, DrvKeep kinds, DrvAttributes *wanted)
{
    if ((kinds & DRV_KEEP_STORAGE_POLICY) && source->storage_policy)
        wanted->storage_policy = drv_storage_policy_name(source->storage_policy);
    wanted->storage_policy = drv_text_if_any(wanted->storage_policy);
    wanted->quotas = drv_text_if_any(wanted->quotas);
}

static DrvAttributes *find(DrvRun *run, const char *path, const DrvEntry *source, DrvKeep kinds, GError **error)
{
    g_autoptr(DrvAttributes) wanted = drv_recorded_get(run, DRV_SOURCE, path, source, kinds, error);

    if (!wanted)
        return NULL;
    if (!*path)
        adapt_root(source, kinds, wanted);
    /* A copy that is without the ACL must not be open to more for that. */
    gboolean keeps_acl = (kinds & DRV_KEEP_ACL & held(run)) || (wanted->acl && drv_recorded_saves(run));
    gboolean folds_acl = run->spec->attributes.limits_modes && wanted->has_mode && !keeps_acl;
    if (folds_acl && !drv_modes_fold_acl(run, path, source, &wanted->mode, error))
        return NULL;
    if (run->preserve->hidden_by_root && *path && !strchr(path, '/'))
        return drv_modes_hide(wanted, run->preserve->hidden_by_root);
    return drv_attributes_copy(wanted);
}

static DrvKeep kept(const DrvRun *run)
{
    return drv_recorded_saves(run) ? run->keep : run->keep & (held(run) | DRV_KEEP_TIMES);
}

/* What the destination's store itself is to have. On a disk, the ACL and the mode that goes with it are in the row. */
static DrvAttributes for_store(const DrvRun *run, const DrvAttributes *wanted)
{
    DrvAttributes own = *wanted;

    if (run->spec->attributes.limits_modes && !(held(run) & DRV_KEEP_ACL))
        own.mode = drv_modes_without_acl(wanted);
    return own;
}

DrvAttributes *drv_preserve_wanted(DrvRun *run, const DrvAction *action, GError **error)
{
    g_autoptr(DrvAttributes) wanted = run->keep
                                          ? find(run, drv_action_source_path(action), &action->source, kept(run), error)
                                          : drv_attributes_copy(&(DrvAttributes){0});

    if (!wanted ||
        (!wanted->has_mode && !drv_modes_limit(run, &action->source, action->hidden, &wanted->mode_limit, error)))
        return NULL;
    return g_steal_pointer(&wanted);
}

gboolean drv_preserve_get_mode(DrvRun *run, const char *path, const DrvEntry *source, guint32 *mode, GError **error)
{
    g_autoptr(DrvAttributes) wanted = drv_preserve_keeps_modes(run)
                                          ? find(run, path, source, kept(run) & (DRV_KEEP_MODE | DRV_KEEP_ACL), error)
                                          : NULL;

    if (!wanted || !wanted->has_mode)
        return FALSE;
    *mode = drv_modes_without_acl(wanted);
    return TRUE;
}

DrvAttributes drv_preserve_early(const DrvRun *run, const DrvAttributes *wanted)
{
    DrvAttributes early = for_store(run, wanted);
    gboolean group_matters =
        early.has_mode && (drv_modes_for_any_group(early.mode) != early.mode || drv_acl_is_extended(early.acl));

    early.owner = NULL;
    early.group = group_matters ? early.group : NULL;
    early.storage_policy = drv_text_if_any(early.storage_policy);
    early.mode &= 01777; /* set-id bits wait for the owner that they stand for */
    return early;
}

static gboolean apply(DrvRun *run, const char *path, DrvAttributes changes, GError **error)
{
    g_autofree char *destination = drv_run_destination(run, path);

    drv_attributes_restrict(&changes, held(run));
    return !held(run) || drv_storage_set_attributes(run->to, destination, &changes, error);
}

static gboolean record(DrvRun *run, const char *path, const DrvEntry *copy, const DrvAttributes *wanted,
                       gboolean has_owners, GError **error)
{
    DrvAttributes rest = *wanted;

    drv_attributes_restrict(&rest, has_owners ? ~held(run) : ~held(run) | OWNERS);
    rest.has_mode &= !held(run) || for_store(run, wanted).mode != wanted->mode;
    rest.acl = drv_acl_is_extended(rest.acl) ? rest.acl : NULL;
    rest.storage_policy = drv_text_if_any(rest.storage_policy);
    rest.quotas = drv_text_if_any(rest.quotas);
    rest.mode_limit = 0;
    return drv_sidecar_put(run->preserve->destination_sidecar, path, copy, &rest, error);
}

/* With a sidecar, an owner that this machine lacks or will not give is kept there. */
static gboolean apply_owners(DrvRun *run, const char *path, const DrvEntry *copy, const DrvAttributes *wanted,
                             DrvKeep kinds, GError **error)
{
    DrvAttributes owners = {.owner = wanted->owner, .group = wanted->group};

    drv_attributes_restrict(&owners, kinds);
    owners.mode = for_store(run, wanted).mode;
    owners.has_mode = wanted->has_mode && wanted->mode > 01777;
    if (drv_recorded_saves(run))
        return record(run, path, copy, wanted, apply(run, path, owners, NULL), error);
    return apply(run, path, owners, error);
}

/* Names the way out for a user who is not the superuser. */
static gboolean fail_with_choice(const DrvRun *run, GError **error)
{
    if (run->spec->attributes.mirrors && drv_error_is(*error, DRV_ERROR_DENIED))
        drv_error_set_hint(error, "run as the superuser, or choose what to keep, as in --preserve=mode,acl,times");
    return FALSE;
}

gboolean drv_preserve_published(DrvRun *run, const char *path, guint64 size, const DrvAttributes *wanted,
                                GError **error)
{
    const DrvEntry copy = {.type = DRV_ENTRY_FILE, .size = size};

    return !run->keep || apply_owners(run, path, &copy, wanted, OWNERS, error) || fail_with_choice(run, error);
}

/* Whether an extended attribute that `source` lacks is one that it has lost. A disk's own are not read. */
static gboolean removes_xattrs(const DrvRun *run, const DrvEntry *source)
{
    return run->spec->attributes.mirrors && (run->keep & DRV_KEEP_XATTRS) &&
           (drv_storage_can(source->storage, "/", DRV_CAP_CLUSTER) ||
            !drv_sidecar_is_empty(run->preserve->source_sidecar));
}

static gboolean remove_xattr(const char *name, G_GNUC_UNUSED GBytes *value, gpointer data, GError **error)
{
    const DrvEntry *entry = data;
    gboolean is_permanent = g_str_has_prefix(name, "raw.") || g_str_has_prefix(name, "security.");

    return is_permanent || drv_cluster_remove_xattr(entry->storage, entry->path, name, error);
}

static gboolean update_xattrs(DrvRun *run, const DrvAction *pair, const DrvAttributes *wanted, const DrvAttributes *now,
                              GError **error)
{
    g_autofree char *missing = drv_xattrs_subtract(wanted->xattrs, now->xattrs, TRUE);
    g_autofree char *lost =
        removes_xattrs(run, &pair->source) ? drv_xattrs_subtract(now->xattrs, wanted->xattrs, FALSE) : NULL;

    return drv_xattrs_each(lost, remove_xattr, (gpointer)&pair->destination, error) &&
           apply(run, pair->path, (DrvAttributes){.xattrs = missing}, error);
}

static char *plain_acl(guint32 mode)
{
    g_autoptr(GArray) acl = drv_acl_complete(mode, NULL);

    return drv_acl_format(acl);
}

/* The group goes before the mode, which must not hold for another group meanwhile. */
static gboolean update(DrvRun *run, const DrvAction *pair, const DrvAttributes *wanted, const DrvAttributes *now,
                       GError **error)
{
    const DrvAttributes own = for_store(run, wanted);
    DrvKeep kinds = drv_attributes_diff(&own, now, &pair->destination) & held(run);
    DrvAttributes changes = own;

    if (run->equality != DRV_EQUAL_BY_MTIME) /* comparing a file reads it, which moves its access time */
        kinds |= DRV_KEEP_TIMES;
    if ((kinds & DRV_KEEP_XATTRS) && !update_xattrs(run, pair, wanted, now, error))
        return FALSE;
    if ((kinds & DRV_KEEP_GROUP) && (kinds & (DRV_KEEP_MODE | DRV_KEEP_ACL)))
        apply(run, pair->path, (DrvAttributes){.group = own.group}, NULL);
    g_autofree char *no_acl = (kinds & DRV_KEEP_ACL) && !own.acl ? plain_acl(own.mode) : NULL;
    changes.acl = no_acl ?: own.acl;
    changes.mode &= 01777;
    drv_attributes_restrict(&changes, kinds & ~(LAYOUT | OWNERS | XATTRS | DRV_KEEP_QUOTAS));
    if (!apply(run, pair->path, changes, error) ||
        !apply_owners(run, pair->path, &pair->destination, wanted, kinds, error))
        return FALSE;
    return !(kinds & DRV_KEEP_QUOTAS) || apply(run, pair->path, (DrvAttributes){.quotas = own.quotas}, error);
}

static gboolean compare(DrvRun *run, const DrvAction *pair, GError **error)
{
    const DrvEntry *copy = &pair->destination;
    g_autoptr(DrvAttributes) wanted = find(run, drv_action_source_path(pair), &pair->source, kept(run), error);
    g_autoptr(DrvAttributes) now =
        wanted ? drv_recorded_get(run, DRV_DESTINATION, pair->path, copy, kept(run), error) : NULL;

    if (!now)
        return FALSE;
    DrvKeep kinds = drv_attributes_diff(wanted, now, copy) & kept(run);
    if (!*pair->path && copy->type == DRV_ENTRY_DIRECTORY)
        kinds &= ~DRV_KEEP_TIMES; /* a snapshot, or drover's state, moves the root's */
    if (drv_text_if_any(wanted->storage_policy) &&
        g_str_equal(wanted->storage_policy, drv_storage_policy_name(copy->storage_policy)))
        kinds &= ~DRV_KEEP_STORAGE_POLICY; /* inherited there */
    g_autofree char *detail = kinds ? drv_attributes_describe_diff(wanted, now, kinds) : NULL;
    if (detail)
        drv_run_note_difference(run, "attributes", pair->path, copy->type, detail);
    return TRUE;
}

gboolean drv_preserve_existing(DrvRun *run, const DrvAction *pair, GError **error)
{
    const DrvEntry *source = &pair->source;
    DrvKeep kinds = drv_recorded_saves(run) ? run->keep : run->keep & ~LAYOUT & held(run);

    if (!run->keep || run->spec->dry_run)
        return TRUE;
    if (drv_run_compares(run))
        return compare(run, pair, error);
    if (!kinds)
        return TRUE;
    g_autoptr(DrvAttributes) wanted = find(run, drv_action_source_path(pair), source, kinds, error);
    if (!wanted)
        return fail_with_choice(run, error);
    kinds &= wanted->xattrs || removes_xattrs(run, source) ? ~LAYOUT : ~(LAYOUT | XATTRS);
    if (!wanted->quotas) /* to learn that there is none, a NameNode counts the whole tree */
        kinds &= ~DRV_KEEP_QUOTAS;
    g_autoptr(DrvAttributes) now = drv_storage_get_attributes(&pair->destination, kinds, error);
    return (now && update(run, pair, wanted, now, error)) || fail_with_choice(run, error);
}

/* Only a DataNode knows a file's checksum type, so that is asked only where the two were compared by checksum. */
gboolean drv_preserve_needs_rewrite(DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    DrvKeep kinds = run->keep & (run->equality == DRV_EQUAL_BY_CHECKSUM ? DRV_KEEP_ERASURE | DRV_KEEP_CHECKSUM_TYPE
                                                                        : DRV_KEEP_ERASURE);

    if (!run->spec->attributes.mirrors || !(kinds & held(run)))
        return FALSE;
    g_autoptr(DrvAttributes) wanted = drv_storage_get_attributes(source, kinds, NULL);
    g_autoptr(DrvAttributes) now = drv_storage_get_attributes(destination, kinds, NULL);
    return wanted && now && (drv_attributes_diff(wanted, now, destination) & kinds);
}

static gboolean give_erasure_policy(DrvRun *run, const DrvAction *action, GError **error)
{
    if (!(run->keep & held(run) & DRV_KEEP_ERASURE) || drv_run_compares(run))
        return TRUE;
    g_autoptr(DrvAttributes) wanted = find(run, action->path, &action->source, DRV_KEEP_ERASURE, error);
    const char *now = action->has_destination ? action->destination.erasure_policy : NULL;
    if (!wanted || g_strcmp0(wanted->erasure_policy, now) == 0)
        return wanted != NULL;
    return apply(run, action->path, (DrvAttributes){.erasure_policy = wanted->erasure_policy}, error);
}

gboolean drv_preserve_directory(DrvRun *run, const DrvAction *action, GError **error)
{
    gboolean is_left_alone = !*action->path && (!run->spec->attributes.keeps_root || run->preserve->is_root_shared);

    if (is_left_alone || run->spec->dry_run || (drv_run_compares(run) && !action->has_destination))
        return TRUE;
    drv_recorded_copy_row(run, action);
    if (!run->keep)
        return TRUE;
    drv_run_defer_by_depth(run, run->preserve->deferred, action);
    return give_erasure_policy(run, action, error);
}

gboolean drv_preserve_make_room(DrvRun *run, const char *path, GError **error)
{
    if (!drv_error_is(*error, DRV_ERROR_NO_SPACE) || !(run->keep & held(run) & DRV_KEEP_QUOTAS))
        return FALSE;
    g_autoptr(GError) unknown = NULL;
    g_autoptr(DrvEntry) root =
        run->preserve->is_root_shared ? NULL : drv_storage_stat(run->from, run->source_root, NULL);
    g_autoptr(DrvAttributes) wanted = root ? find(run, "", root, DRV_KEEP_QUOTAS, &unknown) : NULL;
    const DrvLocation destination = {run->to, run->destination_root};
    g_ptr_array_unref(drv_quotas_lift(destination, path, wanted && wanted->quotas));
    g_clear_error(error);
    return TRUE;
}

static void finish(GBytes *item, gpointer data)
{
    DrvRun *run = data;
    DrvAction action = drv_action_unpack(item);
    g_autofree char *path = drv_run_destination(run, action.path);
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) now = NULL;

    if (action.kind == DRV_ACTION_FILE) {
        drv_modes_finish_file(run, action.path, &action.source, FALSE);
        return;
    }
    if (held(run))
        now = drv_storage_stat(run->to, path, &error);
    else
        now = drv_entry_copy(&(DrvEntry){.path = path, .name = "", .type = DRV_ENTRY_DIRECTORY, .storage = run->to});
    if (now)
        action.destination = *now;
    if (!now || !drv_preserve_existing(run, &action, &error))
        drv_run_fail(run, action.path, drv_run_compares(run) ? "compare the attributes of" : "set the attributes of",
                     run->to, path, &error);
}

/* A level ends before the one above it starts, whose new mode may shut us out. */
void drv_preserve_end(DrvRun *run)
{
    g_autoptr(DrvPool) pool = drv_pool_new("attributes", run->threads, finish, run);
    g_autoptr(GError) error = NULL;

    if (drv_run_is_stopped(run))
        return;
    if ((run->keep && !drv_failpoint("attributes", &error)) ||
        !drv_run_by_depth(run->preserve->deferred, pool, &error) || !drv_recorded_save(run, &error))
        drv_run_stop(run, &error);
}
