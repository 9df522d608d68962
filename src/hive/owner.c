#include "hive/owner.h"

#include "base/path.h"
#include "storage/acl.h"

#define ALL_RIGHTS 7
#define FILE_RIGHTS 6

struct DrvOwner {
    DrvStorage *storage;
    char *owner, *group, *own_user;
    guint32 mode;
    char *acls[2], *granting_acls[2]; /* by DrvEntryType; the first are NULL where a mode says all */
    atomic_bool may_not_give;
};

void drv_owner_free(DrvOwner *self)
{
    for (int type = DRV_ENTRY_FILE; type <= DRV_ENTRY_DIRECTORY; type++) {
        g_free(self->acls[type]);
        g_free(self->granting_acls[type]);
    }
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

static char *child_acl(const GArray *model, DrvEntryType type, const char *grantee)
{
    g_autoptr(GArray) acl = drv_acl_new();

    inherit(acl, model, FALSE, type == DRV_ENTRY_FILE ? FILE_RIGHTS : ALL_RIGHTS, grantee);
    if (type == DRV_ENTRY_DIRECTORY)
        inherit(acl, model, TRUE, ALL_RIGHTS, grantee);
    return drv_acl_format(acl);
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

DrvOwner *drv_owner_new(DrvStorage *storage, const DrvIdentity *identity, const char *model, const char *wish,
                        GError **error)
{
    g_autoptr(DrvEntry) entry = stat_nearest(storage, model, error);
    g_autoptr(DrvAttributes) found = entry ? drv_storage_get_attributes(entry, DRV_KEEP_ACL, error) : NULL;
    g_autoptr(GArray) acl = !found       ? NULL
                            : found->acl ? drv_acl_parse(found->acl, TRUE, error)
                                         : drv_acl_complete(entry->mode, NULL);
    const char *colon = wish ? strchr(wish, ':') : NULL;

    if (!acl)
        return NULL;
    DrvOwner *self = g_new0(DrvOwner, 1);
    self->storage = storage;
    self->own_user = drv_identity_user(identity);
    self->owner = wish ? g_strndup(wish, strcspn(wish, ":")) : g_strdup(entry->owner);
    self->group = g_strdup(colon ? colon + 1 : entry->group);
    self->mode = entry->mode & 0777;
    for (int type = DRV_ENTRY_FILE; type <= DRV_ENTRY_DIRECTORY; type++) {
        self->acls[type] = found->acl && drv_acl_is_extended(found->acl) ? child_acl(acl, type, NULL) : NULL;
        self->granting_acls[type] = child_acl(acl, type, self->owner);
    }
    return self;
}

static gboolean give(DrvOwner *self, const DrvEntry *entry, GError **error)
{
    guint32 mode = entry->type == DRV_ENTRY_FILE ? self->mode & 0666 : self->mode;
    const DrvAttributes attributes = {
        .has_mode = !self->acls[entry->type] && mode != entry->mode,
        .mode = mode,
        .acl = self->acls[entry->type],
        .owner = g_strcmp0(self->owner, entry->owner) != 0 ? self->owner : NULL,
        .group = g_strcmp0(self->group, entry->group) != 0 ? self->group : NULL,
    };
    g_autoptr(GError) local = NULL;

    if (!attributes.has_mode && !attributes.acl && !attributes.owner && !attributes.group)
        return TRUE;
    if (drv_storage_set_attributes(self->storage, entry->path, &attributes, &local))
        return TRUE;
    if (!drv_error_is(local, DRV_ERROR_DENIED) || !(drv_storage_caps(self->storage, entry->path) & DRV_CAP_CLUSTER))
        return drv_propagate(error, &local);
    self->may_not_give = TRUE;
    return TRUE;
}

gboolean drv_owner_apply(DrvOwner *self, const DrvEntry *entry, GError **error)
{
    if (entry->type == DRV_ENTRY_OTHER || !(drv_storage_caps(self->storage, entry->path) & DRV_CAP_ATTRIBUTES))
        return TRUE;
    if ((self->may_not_give || give(self, entry, error)) &&
        (!self->may_not_give ||
         drv_storage_set_attributes(self->storage, entry->path,
                                    &(DrvAttributes){.acl = self->granting_acls[entry->type]}, error)))
        return TRUE;
    g_prefix_error(error, "cannot let %s write to %s%s: ", self->owner, self->storage->url, entry->path);
    return drv_hint(error, "run drover as %s or as the superuser", self->owner);
}

static gboolean on_entry(const DrvEntry *entry, gpointer self, GError **error)
{
    return drv_owner_apply(self, entry, error);
}

gboolean drv_owner_apply_below(DrvOwner *self, const char *directory, GError **error)
{
    return drv_storage_walk(self->storage, directory, on_entry, self, error);
}

gboolean drv_owner_mkdir(DrvOwner *self, const char *root, const char *relative, GError **error)
{
    g_autofree char *path = drv_path_join(root, relative);

    if (!drv_storage_mkdir(self->storage, path, error))
        return drv_prefix(error, "cannot create %s%s: ", self->storage->url, path);
    while (strlen(path) > strlen(root)) {
        g_autofree char *step = g_steal_pointer(&path);
        g_autoptr(DrvEntry) entry = stat_nearest(self->storage, step, error);
        if (!entry || (g_strcmp0(entry->owner, self->own_user) == 0 && !drv_owner_apply(self, entry, error)))
            return FALSE;
        path = drv_path_parent(step);
    }
    return TRUE;
}
