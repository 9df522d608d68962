#include "hbase/snapshot/snapshot.h"

#include "base/path.h"
#include "base/units.h"
#include "hbase/client/rpc/registry.h"
#include "hbase/client/table.h"
#include "storage/whole_file.h"

#define LAYOUT_VERSION 2
#define MAX_FILE (256 * DRV_MIB) /* four times what HBase itself reads by default */
#define MOB_REGION ".mob"
#define ROOT_KEY "hbase.rootdir"
#define PATH_DEPTH 5

static void store_file_free(gpointer file)
{
    g_free(((DrvStoreFile *)file)->path);
    g_free(file);
}

GPtrArray *drv_store_files_new(void)
{
    return g_ptr_array_new_with_free_func(store_file_free);
}

gboolean drv_store_file_path_is_valid(const char *path)
{
    gboolean is_plain = drv_path_is_relative(path) && g_utf8_validate(path, -1, NULL);

    return is_plain && drv_path_depth(path) == PATH_DEPTH && *path != '.' && !strstr(path, "/.");
}

static char *text_of(ProtobufCBinaryData field)
{
    return g_strndup(field.len ? (const char *)field.data : "", field.len);
}

/* The name of a region's directory: the MD5 of "TABLE,START,ID". */
static char *encode_region(const Hbase__RegionInfo *region)
{
    g_autofree char *space = text_of(region->table_name->namespace_), *name = text_of(region->table_name->qualifier);
    g_autofree char *table = drv_table_name_join(space, name);
    g_autoptr(GString) text = g_string_new(table);
    g_autoptr(GChecksum) md5 = g_checksum_new(G_CHECKSUM_MD5); /* GLib's, since OpenSSL refuses it under FIPS */

    g_string_append_c(text, ',');
    if (region->start_key.len > 0)
        g_string_append_len(text, (const char *)region->start_key.data, (gssize)region->start_key.len);
    g_string_append_printf(text, ",%" G_GINT64_FORMAT, (gint64)region->region_id);
    if (region->replica_id > 0)
        g_string_append_printf(text, "_%04X", (guint)region->replica_id);
    g_checksum_update(md5, (const guint8 *)text->str, (gssize)text->len);
    return g_strdup(g_checksum_get_string(md5));
}

/* A name is FILE, or the link [NAMESPACE=]TABLE=REGION-FILE. With .PARENT after either, it is a reference to half of
 * that file in the parent region. A table's name may have dots too. */
static char *resolve(const char *table, const char *region, const char *family, const char *name)
{
    g_auto(GStrv) link = g_strsplit(name, "=", -1);
    guint parts = g_strv_length(link);

    if (parts == 0 || parts > 3)
        return NULL;
    char *file = link[parts - 1], *dot = strchr(file, '.');
    if (dot) {
        *dot = '\0';
        region = dot + 1;
    }
    if (parts == 1) {
        g_autofree char *space = drv_table_namespace(table);
        return g_strjoin("/", space, drv_table_qualifier(table), region, family, file, NULL);
    }
    char *dash = strchr(file, '-');
    if (!dash)
        return NULL;
    *dash = '\0';
    return g_strjoin("/", parts == 3 ? link[0] : "default", link[parts - 2], file, family, dash + 1, NULL);
}

static gboolean add_family(DrvHbaseSnapshot *self, const char *region, const Hbase__FamilyFiles *family,
                           GHashTable *known, GError **error)
{
    g_autofree char *family_name = text_of(family->family_name);

    for (gsize i = 0; i < family->n_store_files; i++) {
        const Hbase__StoreFile *listed = family->store_files[i];
        g_autofree char *path = resolve(self->description->table, region, family_name, listed->name);
        if (!path || !drv_store_file_path_is_valid(path))
            return drv_fail(error, DRV_ERROR_MALFORMED, "\"%.200s\" is not the name of a store file", listed->name);

        DrvStoreFile *file = g_hash_table_lookup(known, path);
        if (!file) {
            file = DRV_NEW(DrvStoreFile, .path = g_steal_pointer(&path));
            g_ptr_array_add(self->files, file);
            g_hash_table_insert(known, file->path, file);
        }
        /* HBase does not hold a reference to its size, either. */
        if (listed->has_file_size && !listed->has_reference) {
            file->has_size = TRUE;
            file->size = listed->file_size;
        }
    }
    return TRUE;
}

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp((*(DrvStoreFile *const *)a)->path, (*(DrvStoreFile *const *)b)->path);
}

static gboolean list_files(DrvHbaseSnapshot *self, GError **error)
{
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);

    g_ptr_array_set_size(self->files, 0);
    for (gsize i = 0; i < self->manifest->n_region_manifests; i++) {
        const Hbase__SnapshotRegionManifest *region = self->manifest->region_manifests[i];
        g_autofree char *name = encode_region(region->region_info);
        for (gsize j = 0; j < region->n_family_files; j++) {
            if (!add_family(self, name, region->family_files[j], known, error))
                return FALSE;
        }
    }
    g_ptr_array_sort(self->files, compare_paths);
    return TRUE;
}

static DrvKeyRange range_of(const Hbase__RegionInfo *region)
{
    return (DrvKeyRange){drv_slice_of_field(region->start_key), drv_slice_of_field(region->end_key)};
}

static gboolean is_mob_region(const Hbase__RegionInfo *region)
{
    return region->region_id == 0 && drv_slice_equal(range_of(region).start, drv_slice_of_text(MOB_REGION));
}

static int compare_starts(gconstpointer a, gconstpointer b)
{
    return drv_slice_compare(((const DrvKeyRange *)a)->start, ((const DrvKeyRange *)b)->start);
}

/* The file has no checksum and no end mark, so one that is cut between two regions still parses. */
static gboolean expect_every_key(const Hbase__SnapshotDataManifest *manifest, GError **error)
{
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(DrvKeyRange));
    DrvSlice reached = {0};

    for (gsize i = 0; i < manifest->n_region_manifests; i++) {
        const Hbase__RegionInfo *region = manifest->region_manifests[i]->region_info;
        DrvKeyRange range = range_of(region);
        if (!is_mob_region(region) && !region->split)
            g_array_append_val(ranges, range);
    }
    g_array_sort(ranges, compare_starts);
    for (guint i = 0; i < ranges->len; i++) {
        DrvKeyRange range = g_array_index(ranges, DrvKeyRange, i);
        if (drv_slice_compare(range.start, reached) > 0)
            break;
        if (range.end.length == 0)
            return TRUE;
        reached = drv_slice_compare(range.end, reached) > 0 ? range.end : reached;
    }
    g_autofree char *key = drv_key_describe(reached);
    return drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged: it lists no region for the row %s", key);
}

static gboolean parse_description(DrvHbaseSnapshot *self, DrvSlice bytes, GError **error)
{
    self->description = drv_message_unpack(&hbase__snapshot_description__descriptor, bytes.data, bytes.length, NULL);
    g_autofree char *table = self->description ? drv_table_name_parse(self->description->table ?: "", NULL) : NULL;

    if (!table)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged");
    if (self->description->version != LAYOUT_VERSION)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED,
                        "the snapshot has layout %d, and only 2, from HBase 1.0 on, is known",
                        self->description->version);
    return TRUE;
}

static gboolean parse_manifest(DrvHbaseSnapshot *self, DrvSlice bytes, GError **error)
{
    self->manifest = drv_message_unpack(&hbase__snapshot_data_manifest__descriptor, bytes.data, bytes.length, NULL);
    if (!self->manifest)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged");
    return expect_every_key(self->manifest, error) && list_files(self, error);
}

DrvHbaseSnapshot *drv_hbase_snapshot_parse(DrvSlice description, DrvSlice manifest, GError **error)
{
    g_autoptr(DrvHbaseSnapshot) self = DRV_NEW(DrvHbaseSnapshot, .files = drv_store_files_new());

    if (!parse_description(self, description, error))
        return drv_prefix_null(error, DRV_HBASE_SNAPSHOT_INFO ": ");
    if (!parse_manifest(self, manifest, error))
        return drv_prefix_null(error, DRV_HBASE_SNAPSHOT_MANIFEST ": ");
    return g_steal_pointer(&self);
}

static GBytes *load_file(DrvStorage *storage, const char *directory, const char *name, guint32 *mode, GError **error)
{
    g_autofree char *path = drv_path_join(directory, name);
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, path, error);
    GBytes *bytes = NULL;

    if (entry && drv_storage_plain_mode(entry, mode, error))
        bytes = drv_storage_load(storage, entry, MAX_FILE, error);
    return bytes ?: drv_prefix_null(error, "%s%s: ", storage->url, path);
}

DrvHbaseSnapshot *drv_hbase_snapshot_load(const DrvLocation *root, const char *name, GError **error)
{
    g_autofree char *directory = g_build_path("/", root->path, DRV_HBASE_SNAPSHOTS, name, NULL);
    guint32 mode = 0;
    g_autoptr(GBytes) description = load_file(root->storage, directory, DRV_HBASE_SNAPSHOT_INFO, &mode, error);
    g_autoptr(GBytes) manifest =
        description ? load_file(root->storage, directory, DRV_HBASE_SNAPSHOT_MANIFEST, &mode, error) : NULL;

    if (!manifest)
        return NULL;
    DrvHbaseSnapshot *self =
        drv_hbase_snapshot_parse(drv_slice_of_bytes(description), drv_slice_of_bytes(manifest), error);
    if (!self)
        return drv_prefix_null(error, "%s%s/", root->storage->url, directory);
    self->mode = mode;
    return self;
}

void drv_hbase_snapshot_free(DrvHbaseSnapshot *self)
{
    g_clear_pointer(&self->description, drv_message_free);
    g_clear_pointer(&self->manifest, drv_message_free);
    g_ptr_array_unref(self->files);
    g_free(self);
}

gboolean drv_hbase_snapshot_check_name(const char *name, GError **error)
{
    g_autofree char *valid = drv_table_name_join("default", name);

    return valid || drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a snapshot's name", name);
}

void drv_hbase_snapshot_rename(DrvHbaseSnapshot *self, const char *name)
{
    DRV_AUTO_MESSAGE Hbase__SnapshotDescription *old = self->description;
    Hbase__SnapshotDescription renamed = *old;

    renamed.name = (char *)name;
    self->description = drv_message_copy(&renamed);
}

void drv_hbase_snapshot_set_schema(DrvHbaseSnapshot *self, json_t *schema)
{
    drv_message_free(self->manifest->table_schema);
    self->manifest->table_schema = drv_schema_to_message(schema, self->description->table);
}

void drv_hbase_snapshot_narrow(DrvHbaseSnapshot *self, DrvStoreFilter is_wanted, gconstpointer data)
{
    for (gsize i = 0; i < self->manifest->n_region_manifests; i++) {
        Hbase__SnapshotRegionManifest *region = self->manifest->region_manifests[i];
        DrvKeyRange keys = is_mob_region(region->region_info) ? (DrvKeyRange){0} : range_of(region->region_info);
        gsize kept = 0;

        for (gsize j = 0; j < region->n_family_files; j++) {
            Hbase__FamilyFiles *family = region->family_files[j];
            if (is_wanted(keys, drv_slice_of_field(family->family_name), data))
                region->family_files[kept++] = family;
            else
                drv_message_free(family);
        }
        region->n_family_files = kept;
    }
    list_files(self, NULL); /* the names have been checked */
}

GBytes *drv_hbase_snapshot_pack(const void *message)
{
    guint8 *bytes = g_malloc(protobuf_c_message_get_packed_size(message) + 1);

    return g_bytes_new_take(bytes, protobuf_c_message_pack(message, bytes));
}

DrvEntry *drv_hbase_root_find_id(const DrvLocation *root, GError **error)
{
    g_autofree char *path = drv_path_join(root->path, "hbase.id");

    return drv_storage_find_file(root->storage, path, error);
}

static gboolean expect_cluster(const DrvLocation *root, const char *cluster_id, GError **error)
{
    g_autoptr(DrvEntry) entry = drv_hbase_root_find_id(root, error);
    g_autoptr(GBytes) bytes = entry ? drv_storage_load(root->storage, entry, DRV_KIB, error) : NULL;
    DRV_AUTO_MESSAGE Hbase__ClusterId *id =
        bytes ? drv_hbase_unpack_stored(&hbase__cluster_id__descriptor, drv_slice_of_bytes(bytes), NULL) : NULL;

    if (drv_error_is(*error, DRV_ERROR_DENIED))
        drv_error_set_hint(error, "a snapshot's files are HBase's own: run as its user, or as the HDFS superuser");
    if (*error)
        return FALSE;
    if (id && g_strcmp0(id->cluster_id, cluster_id) == 0)
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED, "it is not the root directory of this HBase");
    return drv_hint(error, "set " ROOT_KEY " as the servers have it");
}

gboolean drv_hbase_root_open(DrvLocation *root, DrvConf *conf, const char *cluster_id, GError **error)
{
    const char *url = drv_conf_get(conf, ROOT_KEY);

    if (!url) {
        drv_error_set(error, DRV_ERROR_FAILED, ROOT_KEY " is not set, so a snapshot's files cannot be found");
        return drv_hint(error, "use the servers' hbase-site.xml, or give -D " ROOT_KEY "=URL");
    }
    if (!drv_location_open(root, url, DRV_BARE_IS_DEFAULT_FS, conf, error))
        return drv_prefix(error, ROOT_KEY ": ");
    if (cluster_id && !expect_cluster(root, cluster_id, error))
        return drv_prefix(error, "%s%s: ", root->storage->url, root->path);
    return TRUE;
}
