#include "backup/files/index_storage.h"

#include "backup/files/row.h"
#include "base/path.h"

typedef struct {
    DrvStorage base;
    const DrvFileBackups *backups;
    DrvFileIndex *index;
    char *root;    /* of the directories, which are on no store */
    char *mounted; /* the path in the index that `root` stands for */
} IndexStorage;

/* The row goes along in `locations`. */
static DrvEntry *describe(const IndexStorage *self, const char *path, const char *members, GError **error)
{
    g_auto(DrvFileRow) row = {0};

    if (!drv_file_row_parse(&row, members, error))
        return drv_prefix_null(error, "%s: ", path);
    gboolean is_file = row.type == DRV_ENTRY_FILE;
    g_autofree char *logical = drv_path_join(self->root, *self->mounted ? drv_path_below(self->mounted, path) : path);
    g_autofree char *stored =
        is_file && self->base.data_store ? drv_file_backups_path(self->backups, DRV_BACKUPS_DATA, row.data, "") : NULL;
    DrvEntryFlags flags = (row.attributes.acl ? DRV_HAS_ACL : 0) | (row.is_encrypted ? DRV_IS_ENCRYPTED : 0);
    return drv_entry_copy(&(DrvEntry){.path = stored ?: logical,
                                      .name = drv_path_name(logical),
                                      .type = row.type,
                                      .size = row.size,
                                      .mtime = row.attributes.mtime,
                                      .mode = row.attributes.has_mode ? row.attributes.mode : 0777,
                                      .owner = row.attributes.owner,
                                      .group = row.attributes.group,
                                      .flags = flags | (is_file ? DRV_HAS_KNOWN_CRC : 0),
                                      .crc = row.crc,
                                      .locations = members});
}

static char *index_path(const IndexStorage *self, const char *path)
{
    const char *inner = drv_path_below(self->root, path);

    return inner ? drv_path_join(self->mounted, inner) : NULL;
}

static DrvEntry *stat_path(DrvStorage *storage, const char *path, GError **error)
{
    const IndexStorage *self = (IndexStorage *)storage;
    g_autofree char *inner = index_path(self, path);
    g_autofree char *members = inner ? drv_file_index_get(self->index, inner, error) : NULL;

    if (!members && !*error)
        drv_error_set(error, DRV_ERROR_NOT_FOUND, "No such file or directory");
    return members ? describe(self, inner, members, error) : NULL;
}

typedef struct {
    const IndexStorage *storage;
    DrvListVisit visit;
    gpointer data;
} Listing;

static gboolean visit_row(const char *path, const char *members, gpointer data, GError **error)
{
    const Listing *listing = data;
    g_autoptr(DrvEntry) entry = describe(listing->storage, path, members, error);

    return entry && listing->visit(entry, listing->data, error);
}

static gboolean list(DrvStorage *storage, const char *path, G_GNUC_UNUSED DrvListMode mode, DrvListVisit visit,
                     gpointer data, GError **error)
{
    const IndexStorage *self = (IndexStorage *)storage;
    g_autoptr(DrvEntry) directory = stat_path(storage, path, error);
    g_autofree char *inner = index_path(self, path);

    return directory && drv_file_index_each_child(self->index, inner, visit_row, &(Listing){self, visit, data}, error);
}

static DrvReader *open_file(DrvStorage *storage, const DrvEntry *entry, GError **error)
{
    const DrvFileBackups *backups = ((IndexStorage *)storage)->backups;
    DrvEntry stored = *entry;
    g_auto(DrvFileRow) row = {0};

    if (!drv_file_row_parse(&row, entry->locations, error))
        return NULL;
    g_autofree char *path = drv_file_backups_path(backups, DRV_BACKUPS_DATA, row.data ?: "", "");
    stored.path = path;
    stored.storage = backups->root.storage;
    stored.locations = NULL;
    return drv_storage_open(stored.storage, &stored, error);
}

static gboolean checksum(G_GNUC_UNUSED DrvStorage *storage, const DrvEntry *entry, guint32 *crc,
                         G_GNUC_UNUSED GError **error)
{
    *crc = entry->crc;
    return TRUE;
}

static DrvAttributes *get_attributes(const DrvEntry *entry, DrvKeep kinds, G_GNUC_UNUSED DrvAttributes known,
                                     GError **error)
{
    g_auto(DrvFileRow) row = {0};

    if (!drv_file_row_parse(&row, entry->locations, error))
        return NULL;
    drv_attributes_restrict(&row.attributes, kinds);
    return drv_attributes_copy(&row.attributes);
}

static GArray *get_acl(const DrvEntry *entry, GError **error)
{
    g_auto(DrvFileRow) row = {0};

    if (!(entry->flags & DRV_HAS_ACL))
        return drv_acl_complete(entry->mode, NULL);
    return drv_file_row_parse(&row, entry->locations, error) ? drv_acl_parse(row.attributes.acl, TRUE, error) : NULL;
}

static GStrv identify(DrvStorage *storage, const char *path)
{
    return drv_storage_one_name(g_strconcat("manifest:", ((IndexStorage *)storage)->mounted, path, NULL));
}

static void free_storage(DrvStorage *storage)
{
    g_free(((IndexStorage *)storage)->root);
    g_free(((IndexStorage *)storage)->mounted);
}

/* It holds every kind of attribute, as a cluster does. */
static const DrvStorageOps ops = {
    .caps = DRV_CAP_DIRECTORIES | DRV_CAP_CHECKSUM | DRV_CAP_ATTRIBUTES | DRV_CAP_CLUSTER,
    .time_resolution = 1,
    .stat = stat_path,
    .list = list,
    .open = open_file,
    .identify = identify,
    .free = free_storage,
    .checksum = checksum,
    .get_attributes = get_attributes,
    .get_acl = get_acl,
};

DrvLocation drv_index_storage_open(const DrvFileBackups *backups, DrvFileIndex *index, const char *path)
{
    DrvStorage *store = backups->root.storage;
    const DrvStorage base = {&ops, g_strdup(store->url), .allows_plaintext = store->allows_plaintext,
                             .data_store = store};
    IndexStorage *self = DRV_NEW(IndexStorage, base, backups, index,
                                 drv_file_backups_path(backups, DRV_BACKUPS_MANIFESTS, "", ""), g_strdup(""));

    return (DrvLocation){&self->base, drv_path_join(self->root, path)};
}

DrvStorage *drv_index_storage_mount(const DrvFileBackups *backups, DrvFileIndex *index, const char *path,
                                    const char *url)
{
    const DrvStorage base = {&ops, g_strdup(url), .allows_plaintext = backups->root.storage->allows_plaintext};

    return &DRV_NEW(IndexStorage, base, backups, index, g_strdup("/"), g_strdup(path))->base;
}
