#include "hive/model/ownership.h"

#include "base/path.h"
#include "storage/acl.h"

#define HIVE "hive" /* the usual name of the service's user and group */
#define ALL_RIGHTS 7
#define FILE_RIGHTS 6

struct DrvOwnership {
    DrvStorage *storage;
    char *owner, *group, *own_user;
    GArray *model;
    GPtrArray *exempt, *needed; /* of users' names */
    atomic_bool cannot_chown;
};

void drv_ownership_free(DrvOwnership *self)
{
    g_array_unref(self->model);
    g_ptr_array_unref(self->exempt);
    g_ptr_array_unref(self->needed);
    g_free(self->owner);
    g_free(self->group);
    g_free(self->own_user);
    g_free(self);
}

/* Adds what a child inherits from `model`, as its own entries or as its defaults. */
static void inherit(GArray *acl, const GArray *model, gboolean as_default, guint rights, const char *grantee)
{
    gboolean has_defaults = FALSE;

    for (guint i = 0; i < model->len; i++)
        has_defaults |= g_array_index(model, DrvAclEntry, i).is_default;
    for (guint i = 0; i < model->len && (has_defaults || grantee || !as_default); i++) {
        const DrvAclEntry *entry = &g_array_index(model, DrvAclEntry, i);
        gboolean is_replaced = grantee && (entry->type == DRV_ACL_MASK ||
                                           (entry->type == DRV_ACL_USER && g_strcmp0(entry->name, grantee) == 0));
        if (entry->is_default == has_defaults && !is_replaced)
            drv_acl_add(acl, as_default, entry->type, entry->name, entry->rights & rights);
    }
    if (grantee) {
        drv_acl_add(acl, as_default, DRV_ACL_USER, grantee, rights);
        drv_acl_add(acl, as_default, DRV_ACL_MASK, NULL, rights);
    }
}

static GArray *child_acl(const GArray *model, DrvEntryType type, const char *grantee)
{
    GArray *acl = drv_acl_new();

    inherit(acl, model, FALSE, type == DRV_ENTRY_FILE ? FILE_RIGHTS : ALL_RIGHTS, grantee);
    if (type == DRV_ENTRY_DIRECTORY)
        inherit(acl, model, TRUE, ALL_RIGHTS, grantee);
    return acl;
}

static void put_entry(GArray *acl, gboolean is_default, DrvAclType type, const char *name, guint rights)
{
    DrvAclEntry *entry = drv_acl_find(acl, is_default, type, name);

    if (entry)
        entry->rights = rights;
    else
        drv_acl_add(acl, is_default, type, name, rights);
}

static gboolean is_exempt(const DrvOwnership *self, const char *name)
{
    return g_ptr_array_find_with_equal_func(self->exempt, name, g_str_equal, NULL);
}

/* Narrows the access entries, or the default ones, of a file whose owner and group are those of `file`. TRUE if
 * anyone had more than the limit. */
static gboolean narrow(const DrvOwnership *self, GArray *acl, gboolean is_default, const DrvEntry *file,
                       const DrvAccessLimit *limit)
{
    const DrvAclEntry *old_mask = drv_acl_find(acl, is_default, DRV_ACL_MASK, NULL);
    guint most = file->type == DRV_ENTRY_FILE ? FILE_RIGHTS : ALL_RIGHTS;
    guint mask = old_mask ? old_mask->rights : ALL_RIGHTS, next_mask = 0;
    gboolean has_mask = old_mask != NULL, exceeds = FALSE;

    for (guint i = 0; i < acl->len; i++) {
        DrvAclEntry *entry = &g_array_index(acl, DrvAclEntry, i);
        if (entry->is_default != is_default || entry->type == DRV_ACL_MASK ||
            (entry->type == DRV_ACL_USER && !entry->name))
            continue;
        gboolean is_other = entry->type == DRV_ACL_OTHER;
        const char *name = is_other ? NULL : entry->name ?: file->group;
        guint allowed = name && is_exempt(self, name) && (entry->type == DRV_ACL_USER || g_str_equal(name, HIVE))
                            ? ALL_RIGHTS
                            : drv_limit_rights(limit, entry->type, name);
        entry->rights &= is_other ? ALL_RIGHTS : mask;
        exceeds |= (entry->rights & most & ~allowed) != 0;
        entry->rights &= allowed;
        next_mask |= is_other ? 0 : entry->rights;
    }
    for (guint i = 0; exceeds && i < self->needed->len; i++) {
        if (g_strcmp0(self->needed->pdata[i], file->owner) == 0)
            continue;
        put_entry(acl, is_default, DRV_ACL_USER, self->needed->pdata[i], most);
        next_mask |= most;
        has_mask = TRUE;
    }
    if (has_mask)
        put_entry(acl, is_default, DRV_ACL_MASK, NULL, next_mask);
    return exceeds;
}

/* An ACL that a mode can say is set as one, since a cluster may have ACLs turned off. */
static gboolean set_rights(const DrvOwnership *self, const DrvEntry *entry, GArray *acl, DrvAttributes attributes,
                           GError **error)
{
    g_autofree char *text = drv_acl_format(acl);

    if (drv_acl_is_extended(text) || (entry->flags & DRV_HAS_ACL)) {
        attributes.acl = text;
    } else {
        for (guint i = 0; i < acl->len; i++) {
            const DrvAclEntry *each = &g_array_index(acl, DrvAclEntry, i);
            attributes.mode |= each->rights << (each->type == DRV_ACL_USER ? 6 : each->type == DRV_ACL_GROUP ? 3 : 0);
        }
        attributes.has_mode = attributes.mode != entry->mode;
    }
    gboolean is_changed = attributes.has_mode || attributes.acl || attributes.owner || attributes.group;
    return !is_changed || drv_storage_set_attributes(self->storage, entry->path, &attributes, error);
}

static DrvEntry *stat_nearest(DrvStorage *storage, const char *path, GError **error)
{
    g_autoptr(GError) local = NULL;
    DrvEntry *entry = drv_storage_stat(storage, path, &local);
    g_autofree char *parent = drv_path_parent(path);

    if (drv_error_is(local, DRV_ERROR_NOT_FOUND) && !g_str_equal(path, parent))
        return stat_nearest(storage, parent, error);
    if (local)
        g_propagate_prefixed_error(error, g_steal_pointer(&local), "cannot look at %s%s: ", storage->url, path);
    return entry;
}

DrvOwnership *drv_ownership_new(DrvStorage *storage, const DrvIdentity *identity, const char *model,
                                const char *wanted_owner, GError **error)
{
    g_autoptr(DrvEntry) entry = stat_nearest(storage, model, error);
    GArray *acl = entry ? drv_entry_acl(entry, error) : NULL;
    const char *colon = wanted_owner ? strchr(wanted_owner, ':') : NULL;

    if (!acl)
        return NULL;
    DrvOwnership *self =
        DRV_NEW(DrvOwnership, .storage = storage, .own_user = drv_identity_user(identity),
                .owner = wanted_owner ? g_strndup(wanted_owner, strcspn(wanted_owner, ":")) : g_strdup(entry->owner),
                .group = g_strdup(colon ? colon + 1 : entry->group), .model = acl,
                .exempt = g_ptr_array_new_with_free_func(g_free), .needed = g_ptr_array_new_with_free_func(g_free));
    drv_ownership_exempt(self, self->owner, FALSE);
    drv_ownership_exempt(self, HIVE, FALSE);
    return self;
}

void drv_ownership_exempt(DrvOwnership *self, const char *user, gboolean is_needed)
{
    if (!user || !*user)
        return;
    g_ptr_array_add(self->exempt, g_strdup(user));
    if (is_needed)
        g_ptr_array_add(self->needed, g_strdup(user));
}

/* With a grantee, the file keeps its owner and group. */
static gboolean apply(DrvOwnership *self, const DrvEntry *entry, const char *grantee, const DrvAccessLimit *limit,
                      GError **error)
{
    g_autoptr(GArray) acl = child_acl(self->model, entry->type, grantee);
    DrvEntry result = *entry;
    DrvAttributes attributes = {0};

    if (!grantee) {
        result.owner = self->owner;
        result.group = self->group;
        attributes.owner = g_strcmp0(self->owner, entry->owner) != 0 ? self->owner : NULL;
        attributes.group = g_strcmp0(self->group, entry->group) != 0 ? self->group : NULL;
    }
    if (limit) {
        narrow(self, acl, FALSE, &result, limit);
        narrow(self, acl, TRUE, &result, limit);
    }
    return set_rights(self, entry, acl, attributes, error);
}

static gboolean try_chown(DrvOwnership *self, const DrvEntry *entry, const DrvAccessLimit *limit, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (apply(self, entry, NULL, limit, &local))
        return TRUE;
    if (!drv_error_is(local, DRV_ERROR_DENIED) || !drv_storage_can(self->storage, entry->path, DRV_CAP_CLUSTER))
        return drv_propagate(error, &local);
    self->cannot_chown = TRUE;
    return TRUE;
}

static gboolean has_rights(const DrvOwnership *self, const DrvEntry *entry)
{
    return entry->type != DRV_ENTRY_OTHER && drv_storage_can(self->storage, entry->path, DRV_CAP_ATTRIBUTES);
}

gboolean drv_ownership_apply(DrvOwnership *self, const DrvEntry *entry, const DrvAccessLimit *limit, GError **error)
{
    if (!has_rights(self, entry))
        return TRUE;
    if ((self->cannot_chown || try_chown(self, entry, limit, error)) &&
        (!self->cannot_chown || apply(self, entry, self->owner, limit, error)))
        return TRUE;
    g_prefix_error(error, "cannot let %s write to %s%s: ", self->owner, self->storage->url, entry->path);
    return drv_hint(error, "run drover as %s or as the superuser", self->owner);
}

static gboolean on_entry(const DrvEntry *entry, gpointer self, GError **error)
{
    return drv_ownership_apply(self, entry, NULL, error);
}

gboolean drv_ownership_apply_below(DrvOwnership *self, const char *directory, GError **error)
{
    return drv_storage_walk(self->storage, directory, on_entry, self, error);
}

gboolean drv_ownership_exceeds(const DrvOwnership *self, const DrvEntry *entry, const DrvAccessLimit *limit,
                               gboolean *exceeds, GError **error)
{
    *exceeds = FALSE;
    if (!limit || !entry->owner || !*entry->owner)
        return TRUE;
    g_autoptr(GArray) acl = drv_entry_acl(entry, error);
    *exceeds = acl && narrow(self, acl, FALSE, entry, limit);
    return acl != NULL;
}

static gboolean restrict_entry(DrvOwnership *self, const DrvEntry *entry, const DrvAccessLimit *limit, GError **error)
{
    if (!limit || !has_rights(self, entry))
        return TRUE;
    g_autoptr(GArray) acl = drv_entry_acl(entry, error);
    if (!acl || !narrow(self, acl, FALSE, entry, limit))
        return acl != NULL;
    narrow(self, acl, TRUE, entry, limit);
    if (set_rights(self, entry, acl, (DrvAttributes){0}, error))
        return TRUE;
    g_prefix_error(error, "cannot make %s%s as private as its source: ", self->storage->url, entry->path);
    return drv_hint(error, "run drover as %s or as the superuser", entry->owner);
}

gboolean drv_ownership_restrict(DrvOwnership *self, const char *path, const DrvAccessLimit *limit, GError **error)
{
    g_autoptr(DrvEntry) entry = drv_storage_stat(self->storage, path, error);

    if (!entry)
        return drv_prefix(error, "cannot look at %s%s: ", self->storage->url, path);
    return restrict_entry(self, entry, limit, error);
}

gboolean drv_ownership_make(DrvOwnership *self, const char *path, const DrvAccessLimit *limit, GError **error)
{
    if (!drv_storage_mkdir_mode(self->storage, path, 0700, error))
        return drv_prefix(error, "cannot create %s%s: ", self->storage->url, path);
    g_autoptr(DrvEntry) entry = stat_nearest(self->storage, path, error);
    if (!entry)
        return FALSE;
    if (g_strcmp0(entry->owner, self->own_user) == 0)
        return drv_ownership_apply(self, entry, limit, error);
    return restrict_entry(self, entry, limit, error);
}

gboolean drv_ownership_mkdir(DrvOwnership *self, const char *root, const char *relative, const DrvAccessLimit *limit,
                             GError **error)
{
    g_autofree char *path = drv_path_join(root, relative);

    if (!drv_storage_mkdir(self->storage, path, error))
        return drv_prefix(error, "cannot create %s%s: ", self->storage->url, path);
    while (strlen(path) > strlen(root)) {
        g_autofree char *step = g_steal_pointer(&path);
        g_autoptr(DrvEntry) entry = stat_nearest(self->storage, step, error);
        if (!entry || (g_strcmp0(entry->owner, self->own_user) == 0 && !drv_ownership_apply(self, entry, limit, error)))
            return FALSE;
        path = drv_path_parent(step);
    }
    return TRUE;
}
