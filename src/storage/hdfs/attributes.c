/* Owners, modes, times, ACLs and extended attributes. */
#include "storage/hdfs/cluster.h"

#include "storage/hdfs/private.h"

#define CREATE_OR_REPLACE 3

static const char *const spaces[] = {"user.", "trusted.", "security.", "system.", "raw."};

static char *get_acl(const DrvEntry *entry, GError **error)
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
    g_autoptr(GArray) whole = drv_acl_complete(entry->mode, extended);
    return drv_acl_format(whole);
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

DrvAttributes *drv_hdfs_get_attributes(const DrvEntry *entry, DrvKeep kinds, DrvAttributes known, GError **error)
{
    g_autoptr(GString) xattrs = g_string_new(NULL);
    g_autofree char *acl = NULL, *inner = NULL;
    gboolean is_summed = (kinds & DRV_KEEP_SUMMING) && entry->type == DRV_ENTRY_FILE && entry->size > 0;
    DrvHdfs *self = is_summed ? drv_hdfs_resolve(entry->storage, entry->path, &inner, error) : NULL;

    if ((is_summed && (!self || !drv_hdfs_find_summing(self, inner, 0, &known.summing, error))) ||
        ((kinds & DRV_KEEP_ACL) && !(acl = get_acl(entry, error))) ||
        ((kinds & (DRV_KEEP_XATTRS | DRV_KEEP_RAW_XATTRS)) && !get_xattrs(entry, kinds, xattrs, error)))
        return NULL;
    known.acl = acl;
    known.xattrs = xattrs->len ? xattrs->str : NULL;
    return drv_attributes_copy(&known);
}

gboolean drv_cluster_edit_acl(DrvStorage *storage, const char *path, DrvAclEdit edit, const GArray *entries,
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

gboolean drv_cluster_remove_xattr(DrvStorage *storage, const char *path, const char *name, GError **error)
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
           (strstr(text, "default:") || drv_cluster_edit_acl(storage, path, DRV_ACL_REMOVE_DEFAULT, NULL, error)) &&
           drv_cluster_edit_acl(storage, path, DRV_ACL_SET, entries, error);
}

static guint64 wire_time(gboolean is_set, gint64 time)
{
    return is_set ? (guint64)(MAX(time, 0) / DRV_NS_PER_MS) : G_MAXUINT64;
}

/* What needs write access goes before the mode, and the owner last, since giving a file away ends all rights. */
gboolean drv_hdfs_set_attributes(DrvStorage *storage, const char *path, const DrvAttributes *attributes, GError **error)
{
    DrvNameNode *namenode = ((DrvHdfs *)storage)->namenode;
    Hdfs__SetTimesCall times = HDFS__SET_TIMES_CALL__INIT;
    Hdfs__SetModeCall permission = HDFS__SET_MODE_CALL__INIT;
    Hdfs__SetOwnerCall owner = HDFS__SET_OWNER_CALL__INIT;
    Hdfs__NumberCall replication = HDFS__NUMBER_CALL__INIT;
    Hdfs__SnapshotCall policy = HDFS__SNAPSHOT_CALL__INIT; /* also a path and a name */
    Hdfs__Mode mode = HDFS__MODE__INIT;

    times.path = permission.path = owner.path = replication.path = policy.path = (char *)path;
    times.mtime = wire_time(attributes->has_mtime, attributes->mtime);
    times.atime = wire_time(attributes->has_atime, attributes->atime);
    mode.bits = attributes->mode & 01777;
    permission.mode = &mode;
    owner.owner = (char *)attributes->owner;
    owner.group = (char *)attributes->group;
    replication.number = attributes->replication;
    policy.name = (char *)attributes->erasure_policy;
    return (!attributes->xattrs ||
            drv_xattrs_each(attributes->xattrs, set_xattr, &(Inode){(DrvHdfs *)storage, path}, error)) &&
           (!policy.name || drv_namenode_do(namenode, "setErasureCodingPolicy", &policy, error)) &&
           (!replication.number || drv_namenode_do(namenode, "setReplication", &replication, error)) &&
           (!(attributes->has_mtime || attributes->has_atime) ||
            drv_namenode_do(namenode, "setTimes", &times, error)) &&
           (!attributes->acl || set_acl(storage, path, attributes->acl, error)) &&
           (!attributes->has_mode || drv_namenode_do(namenode, "setPermission", &permission, error)) &&
           (!(owner.owner || owner.group) || drv_namenode_do(namenode, "setOwner", &owner, error));
}
