/* Owners, modes, times, ACLs, extended attributes and storage policies. */
#include "base/path.h"
#include "storage/hdfs/private.h"

#define CREATE_OR_REPLACE 3

static const char *const spaces[] = {"user.", "trusted.", "security.", "system.", "raw."};

/* By id. A cluster cannot define others. */
#define LAZY_PERSIST 15 /* a file takes it from its directory when it is created, and in no other way */

GArray *drv_hdfs_get_acl(const DrvEntry *entry, GError **error)
{
    g_autoptr(GArray) extended = drv_acl_new();
    DRV_AUTO_MESSAGE Hdfs__AclReply *reply = NULL;

    if ((entry->flags & DRV_HAS_ACL) &&
        !(reply = drv_hdfs_call_on(entry->storage, entry->path, "getAclStatus", &hdfs__acl_reply__descriptor, error)))
        return NULL;
    for (gsize i = 0; reply && i < reply->acl->n_entries; i++) {
        const Hdfs__AclEntry *found = reply->acl->entries[i];
        drv_acl_add(extended, found->is_default != 0, found->type, found->name, found->rights);
    }
    return drv_acl_complete(entry->mode, extended);
}

/* An entry does not say whether its policy is its own. One that its directory has too is taken as inherited. */
static const char *get_storage_policy(const DrvEntry *entry, GError **error)
{
    if (entry->storage_policy == 0 || (entry->type == DRV_ENTRY_FILE && entry->storage_policy == LAZY_PERSIST))
        return "";
    g_autofree char *path = drv_path_parent(entry->path);
    g_autoptr(DrvEntry) parent = drv_storage_stat(entry->storage, path, error);
    if (!parent)
        return NULL;
    return parent->storage_policy == entry->storage_policy ? "" : drv_storage_policy_name(entry->storage_policy);
}

static gboolean get_xattrs(const DrvEntry *entry, DrvKeep kinds, GString *text, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__AttributesReply *reply =
        drv_hdfs_call_on(entry->storage, entry->path, "getXAttrs", &hdfs__attributes_reply__descriptor, error);

    for (gsize i = 0; reply && i < reply->n_attributes; i++) {
        const Hdfs__Attribute *found = reply->attributes[i];
        g_autofree char *name = g_strconcat(spaces[MIN(found->space, G_N_ELEMENTS(spaces) - 1)], found->name, NULL);
        if (kinds & (g_str_has_prefix(name, "raw.") ? DRV_KEEP_RAW_XATTRS : DRV_KEEP_XATTRS))
            drv_xattrs_append(text, name, found->value.data, found->value.len);
    }
    return reply != NULL;
}

static gboolean get_summing(const DrvEntry *entry, DrvChecksumOpt *summing, GError **error)
{
    g_autofree char *inner = NULL;

    if (entry->type != DRV_ENTRY_FILE || entry->size == 0)
        return TRUE;
    DrvHdfs *self = drv_hdfs_resolve(entry->storage, entry->path, &inner, error);
    return self && drv_hdfs_find_summing(self, inner, 0, summing, error);
}

DrvAttributes *drv_hdfs_get_attributes(const DrvEntry *entry, DrvKeep kinds, DrvAttributes known, GError **error)
{
    g_autoptr(GString) xattrs = g_string_new(NULL);
    g_autoptr(GArray) acl = NULL;
    g_autofree char *quotas = NULL;

    if ((kinds & DRV_KEEP_CHECKSUM_TYPE) && !get_summing(entry, &known.summing, error))
        return NULL;
    if ((kinds & DRV_KEEP_ACL) && !(acl = drv_hdfs_get_acl(entry, error)))
        return NULL;
    if ((kinds & (DRV_KEEP_XATTRS | DRV_KEEP_RAW_XATTRS)) && !get_xattrs(entry, kinds, xattrs, error))
        return NULL;
    if ((kinds & DRV_KEEP_STORAGE_POLICY) && !(known.storage_policy = get_storage_policy(entry, error)))
        return NULL;
    gboolean has_quotas = (kinds & DRV_KEEP_QUOTAS) && entry->type == DRV_ENTRY_DIRECTORY;
    if (has_quotas && !(quotas = drv_hdfs_get_quotas(entry->storage, entry->path, error)))
        return NULL;
    g_autofree char *acl_text = acl ? drv_acl_format(acl) : NULL;
    known.acl = acl_text;
    known.xattrs = xattrs->len ? xattrs->str : NULL;
    known.quotas = quotas;
    return drv_attributes_copy(&known);
}

gboolean drv_hdfs_edit_acl(DrvStorage *storage, const char *path, DrvAclEdit edit, const GArray *entries,
                           GError **error)
{
    static const char *const methods[] = {"setAcl", "modifyAclEntries", "removeAclEntries", "removeDefaultAcl",
                                          "removeAcl"};
    Hdfs__AclCall call = HDFS__ACL_CALL__INIT;
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, path, &inner, error);

    call.n_entries = entries ? entries->len : 0;
    g_autofree Hdfs__AclEntry *rows = g_new(Hdfs__AclEntry, call.n_entries);
    g_autofree Hdfs__AclEntry **pointers = g_new(Hdfs__AclEntry *, call.n_entries);
    for (gsize i = 0; i < call.n_entries; i++) {
        const DrvAclEntry *entry = &g_array_index(entries, DrvAclEntry, i);
        hdfs__acl_entry__init(pointers[i] = &rows[i]);
        rows[i].type = entry->type;
        rows[i].is_default = entry->is_default;
        rows[i].rights = entry->rights;
        rows[i].name = entry->name;
    }
    call.path = inner;
    call.entries = pointers;
    return self && drv_namenode_do(self->namenode, methods[edit], &call, error);
}

/* Removes the attribute if `value` is NULL. */
static gboolean change_xattr(DrvHdfs *self, const char *path, const char *name, GBytes *value, GError **error)
{
    Hdfs__Attribute attribute = HDFS__ATTRIBUTE__INIT;
    Hdfs__SetAttributeCall call = HDFS__SET_ATTRIBUTE_CALL__INIT;

    while (attribute.space < G_N_ELEMENTS(spaces) &&
           g_ascii_strncasecmp(name, spaces[attribute.space], strlen(spaces[attribute.space])) != 0)
        attribute.space++;
    if (attribute.space == G_N_ELEMENTS(spaces) || !name[strlen(spaces[attribute.space])])
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not the name of an extended attribute, such as user.colour",
                        name);
    attribute.name = (char *)name + strlen(spaces[attribute.space]);
    attribute.value.data = value ? (guint8 *)g_bytes_get_data(value, &attribute.value.len) : NULL;
    attribute.has_value = attribute.value.len > 0;
    call.path = (char *)path;
    call.attribute = &attribute;
    call.flags = CREATE_OR_REPLACE;
    return drv_namenode_do(self->namenode, value ? "setXAttr" : "removeXAttr", &call, error);
}

gboolean drv_hdfs_remove_xattr(DrvStorage *storage, const char *path, const char *name, GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, path, &inner, error);

    return self && change_xattr(self, inner, name, NULL, error);
}

typedef struct {
    DrvHdfs *hdfs;
    const char *path;
} Inode;

static gboolean set_xattr(const char *name, GBytes *value, gpointer inode, GError **error)
{
    return change_xattr(((Inode *)inode)->hdfs, ((Inode *)inode)->path, name, value, error);
}

/* setAcl leaves the default entries alone unless it is given some. */
static gboolean set_acl(DrvStorage *storage, const char *path, const char *text, GError **error)
{
    g_autoptr(GArray) entries = drv_acl_parse(text, TRUE, error);

    return entries &&
           (strstr(text, "default:") || drv_hdfs_edit_acl(storage, path, DRV_ACL_REMOVE_DEFAULT, NULL, error)) &&
           drv_hdfs_edit_acl(storage, path, DRV_ACL_SET, entries, error);
}

static guint64 wire_time(gboolean is_set, gint64 time)
{
    return is_set ? (guint64)(MAX(time, 0) / DRV_NS_PER_MS) : G_MAXUINT64;
}

static gboolean set_times(DrvHdfs *self, const char *path, const DrvAttributes *attributes, GError **error)
{
    Hdfs__SetTimesCall call = HDFS__SET_TIMES_CALL__INIT;

    call.path = (char *)path;
    call.mtime = wire_time(attributes->has_mtime, attributes->mtime);
    call.atime = wire_time(attributes->has_atime, attributes->atime);
    return drv_namenode_do(self->namenode, "setTimes", &call, error);
}

static gboolean set_mode(DrvHdfs *self, const char *path, guint32 bits, GError **error)
{
    Hdfs__SetModeCall call = HDFS__SET_MODE_CALL__INIT;
    Hdfs__Mode mode = HDFS__MODE__INIT;

    mode.bits = bits & 01777;
    call.path = (char *)path;
    call.mode = &mode;
    return drv_namenode_do(self->namenode, "setPermission", &call, error);
}

static gboolean set_replication(DrvHdfs *self, const char *path, guint32 replication, GError **error)
{
    Hdfs__NumberCall call = HDFS__NUMBER_CALL__INIT;

    call.path = (char *)path;
    call.number = replication;
    return drv_namenode_do(self->namenode, "setReplication", &call, error);
}

static gboolean set_policy(DrvHdfs *self, const char *method, const char *path, const char *name, GError **error)
{
    Hdfs__SnapshotCall call = HDFS__SNAPSHOT_CALL__INIT; /* also a path and a name */

    call.path = (char *)path;
    call.name = *name ? (char *)name : NULL;
    return drv_namenode_do(self->namenode, method, &call, error);
}

/* The NameNode refuses a group that the user does not belong to even if the file has it already, and so an owner. */
static gboolean set_owner(DrvHdfs *self, const char *path, const DrvAttributes *attributes, GError **error)
{
    Hdfs__SetOwnerCall call = HDFS__SET_OWNER_CALL__INIT;
    g_autoptr(GError) refusal = NULL;

    call.path = (char *)path;
    call.owner = (char *)attributes->owner;
    call.group = (char *)attributes->group;
    if (drv_namenode_do(self->namenode, "setOwner", &call, &refusal))
        return TRUE;
    g_autoptr(DrvEntry) now =
        drv_error_is(refusal, DRV_ERROR_DENIED) ? drv_storage_stat(&self->base, path, NULL) : NULL;
    if (!now)
        return drv_propagate(error, &refusal);
    call.owner = g_strcmp0(call.owner, now->owner) != 0 ? call.owner : NULL;
    call.group = g_strcmp0(call.group, now->group) != 0 ? call.group : NULL;
    return (!call.owner && !call.group) || drv_namenode_do(self->namenode, "setOwner", &call, error);
}

/* What needs write access goes before the mode, and the owner after it, since giving a file away ends all rights.
 * Quotas are last: only the superuser may set them. */
gboolean drv_hdfs_set_attributes(DrvStorage *storage, const char *path, const DrvAttributes *attributes, GError **error)
{
    DrvHdfs *self = (DrvHdfs *)storage;
    const char *erasure = attributes->erasure_policy, *policy = attributes->storage_policy;

    if (attributes->xattrs && !drv_xattrs_each(attributes->xattrs, set_xattr, &(Inode){self, path}, error))
        return FALSE;
    if (erasure && !set_policy(self, "setErasureCodingPolicy", path, erasure, error))
        return FALSE;
    if (policy && !set_policy(self, *policy ? "setStoragePolicy" : "unsetStoragePolicy", path, policy, error))
        return FALSE;
    if (attributes->replication && !set_replication(self, path, attributes->replication, error))
        return FALSE;
    if ((attributes->has_mtime || attributes->has_atime) && !set_times(self, path, attributes, error))
        return FALSE;
    if (attributes->acl && !set_acl(storage, path, attributes->acl, error))
        return FALSE;
    if (attributes->has_mode && !set_mode(self, path, attributes->mode, error))
        return FALSE;
    if ((attributes->owner || attributes->group) && !set_owner(self, path, attributes, error))
        return FALSE;
    return !attributes->quotas || drv_hdfs_set_quotas(self, path, attributes->quotas, error);
}
