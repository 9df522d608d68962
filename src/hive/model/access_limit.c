#include "hive/model/access_limit.h"

#include "base/path.h"

enum { SEARCH = 1, WRITE = 2, READ = 4, ALL_RIGHTS = 7, STICKY = 01000 };

DrvAclEntry *drv_acl_find(const GArray *acl, gboolean is_default, DrvAclType type, const char *name)
{
    for (guint i = 0; i < acl->len; i++) {
        DrvAclEntry *entry = &g_array_index(acl, DrvAclEntry, i);
        if (entry->is_default == is_default && entry->type == type && g_strcmp0(entry->name, name) == 0)
            return entry;
    }
    return NULL;
}

GArray *drv_entry_acl(const DrvEntry *entry, GError **error)
{
    if (!(entry->flags & DRV_HAS_ACL))
        return drv_acl_complete(entry->mode, NULL);
    g_autoptr(DrvAttributes) found = drv_storage_get_attributes(entry, DRV_KEEP_ACL, error);
    if (!found)
        return drv_prefix_null(error, "cannot read the ACL of %s%s: ", entry->storage->url, entry->path);
    return found->acl ? drv_acl_parse(found->acl, TRUE, error) : drv_acl_complete(entry->mode, NULL);
}

gboolean drv_limit_read(const DrvEntry *entry, DrvAccessLimit **limit, GError **error)
{
    *limit = NULL;
    if (!entry->owner || !*entry->owner)
        return TRUE;
    g_autoptr(GArray) acl = drv_entry_acl(entry, error);
    if (!acl)
        return FALSE;
    /* The right to write to a sticky directory is less than the same right to a copy that is not. */
    guint most = entry->mode & STICKY ? READ | SEARCH : ALL_RIGHTS;
    const DrvAclEntry *mask = drv_acl_find(acl, FALSE, DRV_ACL_MASK, NULL);
    *limit = drv_acl_new();
    for (guint i = 0; i < acl->len; i++) {
        const DrvAclEntry *each = &g_array_index(acl, DrvAclEntry, i);
        if (each->is_default || each->type == DRV_ACL_MASK)
            continue;
        if (each->type == DRV_ACL_OTHER)
            drv_acl_add(*limit, FALSE, each->type, NULL, each->rights & most);
        else if (each->type == DRV_ACL_USER && !each->name)
            drv_acl_add(*limit, FALSE, each->type, entry->owner, each->rights);
        else
            drv_acl_add(*limit, FALSE, each->type, each->name ?: entry->group,
                        each->rights & (mask ? mask->rights : ALL_RIGHTS) & most);
    }
    return TRUE;
}

/* Who is in which group is not known, so one who is not named gets only what every entry gives. */
guint drv_limit_rights(const DrvAccessLimit *self, DrvAclType type, const char *name)
{
    guint anyone = ALL_RIGHTS, named_users = ALL_RIGHTS;
    const DrvAclEntry *own = NULL;

    for (guint i = 0; self && i < self->len; i++) {
        const DrvAclEntry *each = &g_array_index(self, DrvAclEntry, i);
        if (!own && name && each->type == type && g_strcmp0(each->name, name) == 0)
            own = each;
        if (i > 0 || each->type != DRV_ACL_USER) { /* the first is the owner, who could change the mode */
            anyone &= each->rights;
            named_users &= each->type == DRV_ACL_USER ? each->rights : ALL_RIGHTS;
        }
    }
    if (!own)
        return anyone;
    return type == DRV_ACL_GROUP ? own->rights & named_users : own->rights;
}

void drv_limit_require(DrvAccessLimit **self, const DrvAccessLimit *other, guint rights)
{
    if (!other || (drv_limit_rights(other, DRV_ACL_OTHER, NULL) & rights) == rights)
        return;
    DrvAccessLimit *result = drv_acl_new();
    const DrvAccessLimit *both[] = {*self, other};
    for (gsize side = 0; side < G_N_ELEMENTS(both); side++) {
        for (guint i = 0; both[side] && i < both[side]->len; i++) {
            const DrvAclEntry *each = &g_array_index(both[side], DrvAclEntry, i);
            gboolean passes = (drv_limit_rights(other, each->type, each->name) & rights) == rights;
            /* A user's entry also limits every group, since the user may be in it. So few are kept. */
            gboolean is_needed = each->type != DRV_ACL_USER || result->len == 0 || (passes && side == 0);
            if (is_needed && !drv_acl_find(result, FALSE, each->type, each->name))
                drv_acl_add(result, FALSE, each->type, each->name,
                            passes ? drv_limit_rights(*self, each->type, each->name) : 0);
        }
    }
    g_clear_pointer(self, g_array_unref);
    *self = result;
}

gboolean drv_limit_read_through(const DrvEntry *entry, DrvAccessLimit **limit, GError **error)
{
    g_autoptr(DrvAccessLimit) result = NULL;
    g_autofree char *path = g_strdup(entry->path);

    if (!drv_limit_read(entry, &result, error))
        return FALSE;
    while (result && !g_str_equal(path, "/")) {
        g_autofree char *child = g_steal_pointer(&path);
        g_autoptr(DrvAccessLimit) outer = NULL;
        path = drv_path_parent(child);
        g_autoptr(DrvEntry) directory = drv_storage_stat(entry->storage, path, error);
        if (!directory || !drv_limit_read(directory, &outer, error))
            return drv_prefix(error, "cannot look at %s%s: ", entry->storage->url, path);
        drv_limit_require(&result, outer, SEARCH);
    }
    *limit = g_steal_pointer(&result);
    return TRUE;
}

static gboolean require_readable(const DrvEntry *entry, gpointer data, GError **error)
{
    g_autoptr(DrvAccessLimit) limit = NULL;

    if (strchr("._", *entry->name) || strstr(entry->path, "/.drover") || strstr(entry->path, "/.hive-staging"))
        return TRUE;
    if (!drv_limit_read(entry, &limit, error))
        return FALSE;
    drv_limit_require(data, limit, entry->type == DRV_ENTRY_FILE ? READ : SEARCH);
    return TRUE;
}

gboolean drv_limit_read_tree(const DrvEntry *directory, DrvAccessLimit **limit, GError **error)
{
    g_autoptr(DrvAccessLimit) result = NULL;
    g_autoptr(GError) local = NULL;

    if (!drv_limit_read_through(directory, &result, error))
        return FALSE;
    if (result && !drv_storage_walk(directory->storage, directory->path, require_readable, &result, &local)) {
        if (!drv_error_is(local, DRV_ERROR_DENIED))
            return drv_propagate(error, &local);
        g_array_unref(result); /* what drover's user may not see is for Hive alone */
        result = drv_limit_parse("");
    }
    *limit = g_steal_pointer(&result);
    return TRUE;
}

char *drv_limit_format(const DrvAccessLimit *self)
{
    return self ? drv_acl_format(self) : NULL;
}

DrvAccessLimit *drv_limit_parse(const char *text)
{
    DrvAccessLimit *self = text ? drv_acl_parse(text, TRUE, NULL) ?: drv_acl_new() : NULL;

    if (self && self->len == 0)
        drv_acl_add(self, FALSE, DRV_ACL_OTHER, NULL, 0);
    return self;
}
