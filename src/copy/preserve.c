#include "copy/preserve.h"

#include "base/failpoint.h"
#include "storage/acl.h"

#define LAYOUT (DRV_KEEP_BLOCK_SIZE | DRV_KEEP_SUMMING | DRV_KEEP_ERASURE)
#define OWNERS (DRV_KEEP_OWNER | DRV_KEEP_GROUP)

static gboolean has(DrvStorage *storage, DrvCaps cap)
{
    return (drv_storage_caps(storage, "/") & cap) != 0;
}

/* The kinds that the destination's store holds by itself. */
static DrvKeep held(const DrvRun *run)
{
    return has(run->to, DRV_CAP_CLUSTER)      ? DRV_KEEP_ALL | DRV_KEEP_RAW_XATTRS
           : has(run->to, DRV_CAP_ATTRIBUTES) ? DRV_KEEP_MODE | DRV_KEEP_TIMES | OWNERS
                                              : 0;
}

gboolean drv_preserve_begin(DrvRun *run, const DrvEntry *source_root, GError **error)
{
    if (!run->keep || !run->spec->uses_sidecar)
        return TRUE;
    if (!has(run->to, DRV_CAP_CLUSTER) && drv_run_writes(run))
        run->destination_sidecar = drv_sidecar_new();
    if (has(source_root->storage, DRV_CAP_CLUSTER))
        return TRUE;
    run->source_sidecar = drv_sidecar_new();
    if (!drv_sidecar_load(run->source_sidecar, source_root, error))
        return drv_prefix(error, "cannot read the source's attributes: ");
    /* The mtime that a copy then gets is the sidecar's, which says nothing of the object as it is now. */
    if (run->equality == DRV_EQUAL_BY_MTIME && !has(source_root->storage, DRV_CAP_ATTRIBUTES) &&
        !drv_sidecar_is_empty(run->source_sidecar))
        run->equality = DRV_EQUAL_BY_CHECKSUM;
    return TRUE;
}

static DrvAttributes *find(DrvRun *run, const char *path, const DrvEntry *source, DrvKeep kinds, GError **error)
{
    g_autoptr(DrvAttributes) own = drv_storage_get_attributes(source, kinds, error);
    g_autoptr(json_t) row =
        own && run->source_sidecar ? drv_sidecar_get(run->source_sidecar, path, source, error) : NULL;

    if (!row)
        return *error ? NULL : g_steal_pointer(&own);
    drv_attributes_merge_json(own, row);
    drv_attributes_restrict(own, kinds);
    return drv_attributes_copy(own);
}

DrvAttributes *drv_preserve_wanted(DrvRun *run, const char *path, const DrvEntry *source, GError **error)
{
    return find(run, path, source, run->destination_sidecar ? run->keep : run->keep & (held(run) | DRV_KEEP_TIMES),
                error);
}

DrvAttributes drv_preserve_early(const DrvAttributes *wanted)
{
    DrvAttributes early = *wanted;

    drv_attributes_restrict(&early, ~OWNERS);
    early.mode &= 01777; /* set-id bits wait for the owner that they stand for */
    return early;
}

static gboolean apply(DrvRun *run, const char *path, DrvAttributes changes, GError **error)
{
    g_autofree char *destination = drv_run_destination(run, path);

    drv_attributes_restrict(&changes, held(run));
    return !held(run) || drv_storage_set_attributes(run->to, destination, &changes, error);
}

/* With a sidecar, an owner that this machine lacks or will not give is kept there. */
static gboolean apply_owners(DrvRun *run, const char *path, const DrvEntry *source, const DrvAttributes *wanted,
                             const DrvAttributes *changes, GError **error)
{
    DrvAttributes owners = {.owner = changes->owner,
                            .group = changes->group,
                            .has_mode = wanted->has_mode && wanted->mode > 01777,
                            .mode = wanted->mode};
    DrvAttributes rest = *wanted;

    if (!run->destination_sidecar)
        return apply(run, path, owners, error);
    drv_attributes_restrict(&rest, apply(run, path, owners, NULL) ? ~held(run) : ~held(run) | OWNERS);
    rest.has_mode &= !held(run);
    rest.acl = drv_acl_is_extended(rest.acl) ? rest.acl : NULL;
    return drv_sidecar_put(run->destination_sidecar, path, source, &rest, error);
}

gboolean drv_preserve_published(DrvRun *run, const char *path, const DrvEntry *source, const DrvAttributes *wanted,
                                GError **error)
{
    return !run->keep || apply_owners(run, path, source, wanted, wanted, error);
}

static gboolean on_xattr(const char *name, GBytes *value, gpointer data, G_GNUC_UNUSED GError **error)
{
    GString **texts = data; /* what is there, between two "&"; and what is missing */
    g_autoptr(GString) pair = g_string_new(NULL);

    drv_xattrs_append(pair, name, g_bytes_get_data(value, NULL), g_bytes_get_size(value));
    if (!strstr(texts[0]->str, g_string_append_c(g_string_prepend_c(pair, '&'), '&')->str))
        drv_xattrs_append(texts[1], name, g_bytes_get_data(value, NULL), g_bytes_get_size(value));
    return TRUE;
}

static const char *if_other(const char *wanted, const char *now)
{
    return g_strcmp0(wanted, now) != 0 ? wanted : NULL;
}

/* Comparing a file reads it, which moves its access time, so then the times are always set. */
static DrvAttributes changes_of(const DrvRun *run, const DrvAttributes *wanted, const DrvAttributes *now)
{
    DrvAttributes changes = drv_preserve_early(wanted);
    gint64 step = MAX(run->to->ops->time_resolution, 1);

    drv_attributes_restrict(&changes, ~LAYOUT);
    if (run->equality == DRV_EQUAL_BY_MTIME && changes.mtime / step == now->mtime / step)
        changes.has_mtime = changes.has_atime = FALSE;
    changes.acl = if_other(changes.acl, now->acl);
    changes.has_mode &= changes.mode != (now->mode & 01777) || (changes.acl && (held(run) & DRV_KEEP_ACL));
    changes.replication = now->replication && now->replication != changes.replication ? changes.replication : 0;
    return changes;
}

gboolean drv_preserve_existing(DrvRun *run, const char *path, const DrvEntry *source, const DrvEntry *destination,
                               GError **error)
{
    DrvKeep kinds = run->destination_sidecar ? run->keep : run->keep & ~LAYOUT & held(run);

    if (!kinds || !drv_run_writes(run))
        return TRUE;
    g_autoptr(DrvAttributes) wanted = find(run, path, source, kinds, error);
    if (!wanted)
        return FALSE;
    kinds &= wanted->xattrs ? ~LAYOUT : ~(LAYOUT | DRV_KEEP_XATTRS | DRV_KEEP_RAW_XATTRS);
    g_autoptr(DrvAttributes) now = drv_storage_get_attributes(destination, kinds, error);
    if (!now)
        return FALSE;
    g_autoptr(GString) there = g_string_new(NULL), missing = g_string_new(NULL);
    g_string_printf(there, "&%s&", now->xattrs ?: "");
    if (!drv_xattrs_each(wanted->xattrs, on_xattr, (GString *[]){there, missing}, error))
        return FALSE;
    DrvAttributes changes = changes_of(run, wanted, now);
    const DrvAttributes owners = {.owner = if_other(wanted->owner, now->owner),
                                  .group = if_other(wanted->group, now->group)};
    changes.xattrs = missing->len ? missing->str : NULL;
    g_autofree char *plain_text = NULL;
    if (!wanted->acl && (kinds & DRV_KEEP_ACL) && wanted->has_mode && (destination->flags & DRV_HAS_ACL)) {
        g_autoptr(GArray) plain = drv_acl_complete(wanted->mode, NULL);
        changes.acl = plain_text = drv_acl_format(plain);
    }
    return apply(run, path, changes, error) && apply_owners(run, path, source, wanted, &owners, error);
}

static guint depth_of(const char *path)
{
    guint depth = *path != 0;

    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static gboolean give_policy(DrvRun *run, const DrvAction *action, GError **error)
{
    if (!(run->keep & held(run) & DRV_KEEP_ERASURE))
        return TRUE;
    g_autoptr(DrvAttributes) wanted = find(run, action->path, &action->source, DRV_KEEP_ERASURE, error);
    const char *now = action->has_destination ? action->destination.erasure_policy : NULL;
    return wanted &&
           apply(run, action->path, (DrvAttributes){.erasure_policy = if_other(wanted->erasure_policy, now)}, error);
}

gboolean drv_preserve_directory(DrvRun *run, const DrvAction *action, GError **error)
{
    if (!run->keep || !drv_run_writes(run) || (!*action->path && !run->spec->keeps_root))
        return TRUE;
    g_autoptr(GByteArray) item = drv_action_pack(action);
    g_autofree char *key = g_strdup_printf("%08x%s", G_MAXUINT - depth_of(action->path), action->path);
    drv_run_keep(run, run->directories, key, item);
    return give_policy(run, action, error);
}

void drv_preserve_forget(DrvRun *run, const char *path)
{
    g_autoptr(GError) error = NULL;

    if (run->destination_sidecar && !drv_sidecar_put(run->destination_sidecar, path, NULL, NULL, &error))
        drv_run_stop(run, &error);
}

static void finish_directory(GBytes *item, gpointer data)
{
    DrvRun *run = data;
    DrvAction action = drv_action_unpack(item);
    g_autofree char *path = drv_run_destination(run, action.path);
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) now =
        held(run)
            ? drv_storage_stat(run->to, path, &error)
            : drv_entry_copy(&(DrvEntry){.path = path, .name = "", .type = DRV_ENTRY_DIRECTORY, .storage = run->to});

    if (!now || !drv_preserve_existing(run, action.path, &action.source, now, &error))
        drv_run_fail(run, action.path, "set the attributes of", run->to, path, &error);
}

typedef struct {
    DrvPool *pool;
    guint depth;
} Levels;

/* A level ends before the one above it starts, whose new mode may shut us out. */
static gboolean queue_directory(GBytes *item, gpointer data, GError **error)
{
    Levels *self = data;
    DrvAction action = drv_action_unpack(item);

    if (depth_of(action.path) != self->depth && !drv_pool_wait(self->pool, error))
        return FALSE;
    self->depth = depth_of(action.path);
    drv_action_push(&action, self->pool);
    return TRUE;
}

static gboolean save_sidecar(DrvRun *run, GError **error)
{
    g_autoptr(DrvStateFolder) folder = drv_state_folder_new(run->to, run->destination_root, run->root_type);

    return drv_sidecar_save(run->destination_sidecar, folder, run->lock, error) ||
           drv_prefix(error, "cannot keep the attributes of %s%s: ", run->to->url, run->destination_root);
}

void drv_preserve_end(DrvRun *run, guint threads)
{
    g_autoptr(DrvPool) pool = drv_pool_new("attributes", MIN(threads, 32), finish_directory, run);
    g_autoptr(GError) error = NULL;

    if (run->keep && !run->fatal &&
        !(drv_failpoint("attributes", &error) &&
          drv_spool_each(run->directories, queue_directory, &(Levels){pool, 0}, &error) &&
          drv_pool_wait(pool, &error) && (!run->destination_sidecar || save_sidecar(run, &error))))
        drv_run_stop(run, &error);
}
