/* Making and removing directories: their markers, or real ones in a bucket with a hierarchical namespace, which also
 * has renames and access control. */
#include "storage/object/request.h"

static gboolean put_slash_marker(DrvBucket *self, const char *path, GError **error)
{
    g_autofree char *marker = drv_object_prefix(path);
    g_auto(DrvObjectCall) call = drv_object_call("PUT", marker);

    drv_object_call_set_text(&call, ""); /* Object Lock takes no PUT without a checksum */
    drv_pairs_add(call.headers, "content-type", "application/x-directory");
    drv_object_protect(self, call.headers, path);
    return drv_bucket_do(self, &call, error);
}

/* It has the name that a file would have, and must not replace one. */
static gboolean put_noted_marker(DrvBucket *self, const char *path, GError **error)
{
    const DrvObjectProvider *provider = self->provider;
    g_auto(DrvObjectCall) call = drv_object_call("PUT", drv_object_key(path));
    g_autofree char *note = g_strconcat(provider->metadata_prefix, provider->directory_note, NULL);
    g_autoptr(GError) local = NULL;
    gboolean is_marked = FALSE;

    drv_pairs_add(call.headers, note, "true");
    drv_pairs_add(call.headers, provider->create_only[0], provider->create_only[1]);
    drv_object_protect(self, call.headers, path);
    if (drv_bucket_do(self, &call, &local))
        return TRUE;
    if (!drv_error_is(local, DRV_ERROR_CHANGED))
        return drv_propagate(error, &local);
    if (!drv_bucket_find_marker(self, path, &is_marked, error))
        return FALSE;
    return is_marked || drv_fail(error, DRV_ERROR_NOT_A_DIRECTORY, "a file has that name");
}

gboolean drv_bucket_mkdir(DrvStorage *storage, const char *path, G_GNUC_UNUSED guint32 mode, GError **error)
{
    DrvBucket *self = (DrvBucket *)storage;

    if (!*drv_object_key(path))
        return TRUE;
    if (!drv_bucket_check_new_path(self, path, error))
        return FALSE;
    return self->provider->directory_note ? put_noted_marker(self, path, error) : put_slash_marker(self, path, error);
}

static gboolean remove_marker(DrvBucket *self, const char *path, GError **error)
{
    g_autofree char *marker = g_strconcat(drv_object_key(path), self->provider->directory_suffix, NULL);
    gboolean is_marked = FALSE;

    if (!drv_bucket_find_marker(self, path, &is_marked, error))
        return FALSE;
    return !is_marked || drv_bucket_remove_key(self, marker, error);
}

/* The folder of a record of copies came into being with that record, and goes without a word once it is empty. */
static gboolean remove_real_directory(DrvBucket *self, const char *path, GError **error)
{
    g_autofree char *state = g_strconcat(path, "/.drover", NULL);
    g_autoptr(GError) local = NULL;

    if (remove_marker(self, path, &local))
        return TRUE;
    if (!drv_error_is(local, DRV_ERROR_EXISTS) || !remove_marker(self, state, NULL))
        return drv_propagate(error, &local);
    return remove_marker(self, path, error);
}

gboolean drv_bucket_remove_directory(DrvBucket *self, const char *path, GError **error)
{
    g_autofree char *prefix = drv_object_prefix(path);

    if (drv_bucket_has_namespace(self))
        return remove_real_directory(self, path, error);
    return drv_bucket_remove_key(self, prefix, error) && remove_marker(self, path, error);
}

gboolean drv_bucket_rename(DrvStorage *storage, const char *from, const char *to, gboolean replaces, GError **error)
{
    DrvBucket *self = (DrvBucket *)storage;

    return drv_bucket_check_new_path(self, to, error) && self->provider->api->rename(self, from, to, replaces, error);
}

static DrvAttributes *get_access(DrvStorage *storage, const char *path, GError **error)
{
    return ((DrvBucket *)storage)->provider->api->get_access((DrvBucket *)storage, path, error);
}

static gboolean set_access(DrvStorage *storage, const char *path, const DrvAttributes *wanted, GError **error)
{
    return ((DrvBucket *)storage)->provider->api->set_access((DrvBucket *)storage, path, wanted, error);
}

static gboolean edit_acl(DrvStorage *storage, const char *path, DrvAclEdit edit, const GArray *entries, GError **error)
{
    DrvBucket *self = (DrvBucket *)storage;

    if (!drv_bucket_has_namespace(self))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "this store has no ACLs");
    return self->provider->api->edit_acl(self, path, edit, entries, error);
}

const DrvClusterOps drv_bucket_access_ops = {.get_access = get_access, .set_access = set_access, .edit_acl = edit_acl};
