/* Owners, modes, times, ACLs, extended attributes and policies. */
#include "storage/webhdfs/checksum.h"

#include "storage/hdfs/hdfs.h"

GArray *drv_webhdfs_get_acl(const DrvEntry *entry, GError **error)
{
    g_autoptr(GArray) none = drv_acl_new();
    g_autoptr(GString) text = g_string_new(NULL);

    if (!(entry->flags & DRV_HAS_ACL))
        return drv_acl_complete(entry->mode, none);
    g_autoptr(json_t) reply = drv_web_get(drv_web_client_of(entry->storage), "GETACLSTATUS", entry->path, NULL, error);
    const json_t *entries = json_object_get(json_object_get(reply, "AclStatus"), "entries");
    for (gsize i = 0; i < json_array_size(entries); i++)
        g_string_append_printf(text, "%s%s", i ? "," : "", json_string_value(json_array_get(entries, i)) ?: "?");
    if (reply && text->len == 0)
        return drv_acl_complete(entry->mode, none);
    g_autoptr(GArray) extended = reply ? drv_acl_parse(text->str, TRUE, error) : NULL;
    if (reply && !extended)
        drv_error_recode(error, DRV_ERROR_MALFORMED);
    return extended ? drv_acl_complete(entry->mode, extended) : NULL;
}

static gboolean get_xattrs(const DrvEntry *entry, DrvKeep kinds, GString *text, GError **error)
{
    g_autoptr(json_t) reply = drv_web_get(drv_web_client_of(entry->storage), "GETXATTRS", entry->path,
                                          DRV_QUERY("encoding", "BASE64"), error);
    const json_t *all = json_object_get(reply, "XAttrs");

    for (gsize i = 0; i < json_array_size(all); i++) {
        const char *name = drv_json_get_text(json_array_get(all, i), "name") ?: "";
        const char *encoded = drv_json_get_text(json_array_get(all, i), "value") ?: "0s";
        if (!*name || (*encoded && !g_str_has_prefix(encoded, "0s")))
            return drv_fail(error, DRV_ERROR_MALFORMED, "the server gives an extended attribute in an unknown form");
        g_autoptr(GBytes) value = drv_base64_decode(*encoded ? encoded + 2 : "");
        if (kinds & (g_str_has_prefix(name, "raw.") ? DRV_KEEP_RAW_XATTRS : DRV_KEEP_XATTRS))
            drv_xattrs_append(text, name, g_bytes_get_data(value, NULL), g_bytes_get_size(value));
    }
    return reply != NULL;
}

static gboolean get_summing(const DrvEntry *entry, DrvChecksumOpt *summing, GError **error)
{
    g_autoptr(GError) local = NULL;
    DrvFileSum sum = {0};

    if (entry->type != DRV_ENTRY_FILE || entry->size == 0)
        return TRUE;
    if (!drv_webhdfs_file_sum(entry->storage, entry->path, &sum, &local))
        return strstr(local->message, "under construction") || drv_propagate(error, &local);
    if (sum.kind == DRV_FILE_SUM_MD5)
        *summing = (DrvChecksumOpt){sum.chunk_kind == DRV_CRC32C ? 2 : 1, sum.chunk};
    return TRUE;
}

DrvAttributes *drv_webhdfs_get_attributes(const DrvEntry *entry, DrvKeep kinds, DrvAttributes known, GError **error)
{
    static const DrvHdfsAttributeCalls calls = {get_summing, get_xattrs, drv_webhdfs_get_quotas};

    return drv_hdfs_collect_attributes(&calls, entry, kinds, known, error);
}

typedef struct {
    DrvStorage *storage;
    const char *path;
} Inode;

static gboolean put(const Inode *inode, const char *op, const char *const *query, GError **error)
{
    return drv_web_do(drv_web_client_of(inode->storage), "PUT", op, inode->path, query, error);
}

gboolean drv_webhdfs_edit_acl(DrvStorage *storage, const char *path, DrvAclEdit edit, const GArray *entries,
                              GError **error)
{
    static const char *const ops[] = {"SETACL", "MODIFYACLENTRIES", "REMOVEACLENTRIES", "REMOVEDEFAULTACL",
                                      "REMOVEACL"};
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; entries && i < entries->len; i++) {
        drv_acl_append_entry(g_string_append(text, i ? "," : ""), &g_array_index(entries, DrvAclEntry, i));
        if (edit == DRV_ACL_REMOVE)
            g_string_truncate(text, text->len - strlen("rwx"));
    }
    return put(&(Inode){storage, path}, ops[edit], DRV_QUERY("aclspec", text->len ? text->str : NULL), error);
}

static gboolean set_xattr(const char *name, GBytes *value, gpointer inode, GError **error)
{
    g_autofree char *hex = drv_text_hex(g_bytes_get_data(value, NULL), g_bytes_get_size(value));
    g_autofree char *encoded = *hex ? g_strconcat("0x", hex, NULL) : NULL;

    return put(inode, "SETXATTR", DRV_QUERY("xattr.name", name, "xattr.value", encoded, "flag", "CREATE,REPLACE"),
               error);
}

/* SETACL leaves the default entries alone unless it is given some. */
static gboolean set_acl(const Inode *inode, const char *text, GError **error)
{
    return (strstr(text, "default:") || put(inode, "REMOVEDEFAULTACL", NULL, error)) &&
           put(inode, "SETACL", DRV_QUERY("aclspec", text), error);
}

gboolean drv_webhdfs_set_mtime(DrvStorage *storage, const char *path, gint64 milliseconds, GError **error)
{
    return put(&(Inode){storage, path}, "SETTIMES", DRV_QUERY("modificationtime", DRV_DIGITS('d', milliseconds)),
               error);
}

static gboolean set_times(const Inode *inode, const DrvAttributes *attributes, GError **error)
{
    gint64 mtime = attributes->has_mtime ? MAX(attributes->mtime, 0) / DRV_NS_PER_MS : -1;
    gint64 atime = attributes->has_atime ? MAX(attributes->atime, 0) / DRV_NS_PER_MS : -1;

    return put(inode, "SETTIMES",
               DRV_QUERY("modificationtime", DRV_DIGITS('d', mtime), "accesstime", DRV_DIGITS('d', atime)), error);
}

/* The NameNode refuses a group that the user does not belong to even if the file has it already, and so an owner. */
static gboolean set_owner(const Inode *inode, const char *owner, const char *group, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (put(inode, "SETOWNER", DRV_QUERY("owner", owner, "group", group), &failure))
        return TRUE;
    g_autoptr(DrvEntry) now =
        drv_error_is(failure, DRV_ERROR_DENIED) ? drv_webhdfs_stat(inode->storage, inode->path, NULL) : NULL;
    if (!now)
        return drv_propagate(error, &failure);
    owner = g_strcmp0(owner, now->owner) != 0 ? owner : NULL;
    group = g_strcmp0(group, now->group) != 0 ? group : NULL;
    return (!owner && !group) || put(inode, "SETOWNER", DRV_QUERY("owner", owner, "group", group), error);
}

static gboolean set_storage_policy(const Inode *inode, const char *name, GError **error)
{
    if (*name)
        return put(inode, "SETSTORAGEPOLICY", DRV_QUERY("storagepolicy", name), error);
    return drv_web_do(drv_web_client_of(inode->storage), "POST", "UNSETSTORAGEPOLICY", inode->path, NULL, error);
}

/* In the order of storage/hdfs/namenode/attributes.c, for its reasons. */
gboolean drv_webhdfs_set_attributes(DrvStorage *storage, const char *path, const DrvAttributes *attributes,
                                    GError **error)
{
    Inode inode = {storage, path};
    const char *erasure = attributes->erasure_policy;

    if (attributes->xattrs && !drv_xattrs_each(attributes->xattrs, set_xattr, &inode, error))
        return FALSE;
    if (erasure && !put(&inode, "SETECPOLICY", DRV_QUERY("ecpolicy", erasure), error))
        return FALSE;
    if (attributes->storage_policy && !set_storage_policy(&inode, attributes->storage_policy, error))
        return FALSE;
    if (attributes->replication &&
        !put(&inode, "SETREPLICATION", DRV_QUERY("replication", DRV_DIGITS('d', attributes->replication)), error))
        return FALSE;
    if ((attributes->has_mtime || attributes->has_atime) && !set_times(&inode, attributes, error))
        return FALSE;
    if (attributes->acl && !set_acl(&inode, attributes->acl, error))
        return FALSE;
    if (attributes->has_mode &&
        !put(&inode, "SETPERMISSION", DRV_QUERY("permission", DRV_DIGITS('o', attributes->mode & 01777)), error))
        return FALSE;
    if ((attributes->owner || attributes->group) && !set_owner(&inode, attributes->owner, attributes->group, error))
        return FALSE;
    return !attributes->quotas || drv_webhdfs_set_quotas(storage, path, attributes->quotas, error);
}
