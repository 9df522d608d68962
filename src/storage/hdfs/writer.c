/* HDFS writes a file only in order, so each part is a temporary file of whole blocks. Concat joins them to the first,
 * and a rename publishes that. */
#include "storage/hdfs/private.h"

#include "base/path.h"
#include "base/retry.h"
#include "base/units.h"
#include "storage/acl.h"
#include "storage/hdfs/hdfs.h"
#include "storage/hdfs/open_file.h"
#include "storage/metadata.h"
#include "storage/whole_file.h"

#define BUFFER_SIZE (256 * DRV_KIB) /* still in the processor's cache when it is sent */
#define MAX_PARTS 512
#define RECOVERY_TIMEOUT (120 * DRV_SECOND)

typedef struct {
    DrvWriter base;
    DrvHdfs *hdfs;
    gboolean appends;
    gboolean lacks_acl;  /* it is known to have inherited none */
    DrvOpenFile *first;  /* the first part file, until its part is opened */
    atomic_uint touched; /* part files from this index on cannot exist */
    char *shared_name;   /* the temporary name of the file whose parts this writes, if that is another process's */
} Writer;

typedef struct {
    DrvPart base;
    DrvOpenFile *file;
} Part;

static DrvOpenFile *create_part_file(Writer *self, guint index, GError **error)
{
    g_autofree char *path = drv_hdfs_part_path(self->base.spec.path, &self->base.handle, index);

    for (guint seen = self->touched; seen <= index && !atomic_compare_exchange_weak(&self->touched, &seen, index + 1);)
        ;
    return drv_open_file_new(self->hdfs, path, DRV_OPEN_REPLACE, &self->base.spec, error);
}

static DrvPart *open_part(DrvWriter *base, guint index, GError **error)
{
    Writer *self = (Writer *)base;
    DrvOpenFile *file = index == 0 ? g_steal_pointer(&self->first) : NULL;

    if (!file && self->appends)
        drv_error_set(error, DRV_ERROR_FAILED, "an append cannot start again");
    else if (!file)
        file = create_part_file(self, index, error);
    if (!file)
        return NULL;
    Part *part = g_new(Part, 1);
    part->file = file;
    return &part->base;
}

static gboolean write_part(DrvPart *part, DrvBuffer *buffer, GError **error)
{
    return drv_open_file_write(((Part *)part)->file, buffer, part->length - part->written, part->writer->spec.durable,
                               error);
}

/* A shared file's part files appear whole and are never replaced, so a late writer cannot spoil what was checked. */
static gboolean publish_shared_part(const Writer *self, guint index, GError **error)
{
    g_autofree char *own = drv_hdfs_part_path(self->base.spec.path, &self->base.handle, index);
    g_autofree char *part_file =
        drv_hdfs_part_path(self->base.spec.path, &(DrvHandle){.temp_name = self->shared_name}, index);
    g_autoptr(GError) local = NULL;

    if (drv_storage_move(&self->hdfs->base, own, part_file, &local))
        return TRUE;
    return drv_error_is(local, DRV_ERROR_EXISTS) ? drv_storage_remove(&self->hdfs->base, own, DRV_ENTRY_FILE, error)
                                                 : drv_propagate(error, &local);
}

static gboolean close_part(DrvPart *part, G_GNUC_UNUSED guint32 crc, GError **error)
{
    const Writer *self = (Writer *)part->writer;

    return drv_open_file_close(((Part *)part)->file, error) &&
           (!self->shared_name || publish_shared_part(self, part->index, error));
}

static gboolean writer_share(DrvWriter *base, GError **error)
{
    Writer *self = (Writer *)base;

    g_clear_pointer(&self->first, drv_open_file_free);
    for (guint i = 0, count = atomic_exchange(&self->touched, base->part_count); i < count; i++) {
        g_autofree char *part_file = drv_hdfs_part_path(base->spec.path, &base->handle, i);
        if (!base->parts[i].finished && !drv_storage_remove(&self->hdfs->base, part_file, DRV_ENTRY_FILE, error))
            return FALSE;
    }
    return TRUE;
}

static void free_part(DrvPart *part)
{
    drv_open_file_free(((Part *)part)->file);
    g_free(part);
}

static gboolean concat_parts(Writer *self, const char *first, GError **error)
{
    DrvWriter *base = &self->base;
    g_auto(GStrv) rest = g_new0(char *, base->part_count);

    for (guint i = 1; i < base->part_count; i++)
        rest[i - 1] = drv_hdfs_part_path(base->spec.path, &base->handle, i);
    if (!drv_storage_concat(&self->hdfs->base, first, (const char *const *)rest, error)) {
        if (error && strstr((*error)->message, "different namespace"))
            self->hdfs->is_spread = TRUE;
        if (error && drv_error_is(*error, DRV_ERROR_FAILED)) /* as when a snapshot was taken of the part files */
            drv_error_recode(error, DRV_ERROR_UNSUPPORTED);
        return FALSE;
    }
    g_autoptr(DrvEntry) joined = drv_storage_stat(&self->hdfs->base, first, error);
    return joined && (joined->size == base->spec.size ||
                      drv_fail(error, DRV_ERROR_CHECKSUM, "the joined parts have the wrong length"));
}

static gboolean writer_prepare(DrvWriter *base, GError **error)
{
    Writer *self = (Writer *)base;
    g_autofree char *path =
        self->appends ? g_strdup(base->spec.path) : drv_hdfs_part_path(base->spec.path, &base->handle, 0);
    DrvAttributes rest = base->spec.attributes;

    drv_attributes_restrict(&rest, ~(DRV_KEEP_REPLICATION | DRV_KEEP_ERASURE | DRV_KEEP_GROUP));
    /* A user may give a file only to a group of their own, and that must not fail the other attributes. */
    if (base->spec.attributes.group)
        drv_storage_set_attributes(&self->hdfs->base, path, &(DrvAttributes){.group = base->spec.attributes.group},
                                   NULL);
    drv_storage_set_source_stamp(&self->hdfs->base, path, &base->spec);
    rest.acl = self->lacks_acl && rest.has_mode && !drv_acl_is_extended(rest.acl) ? NULL : rest.acl;
    return (base->part_count == 1 || concat_parts(self, path, error)) &&
           drv_storage_set_attributes(&self->hdfs->base, path, &rest, error);
}

static gboolean writer_publish(DrvWriter *base, GError **error)
{
    Writer *self = (Writer *)base;
    g_autofree char *path = self->appends ? NULL : drv_hdfs_part_path(base->spec.path, &base->handle, 0);

    return !path || drv_storage_rename(&self->hdfs->base, path, base->spec.path, error);
}

static gboolean remove_part_files(DrvStorage *storage, const char *path, const DrvHandle *handle, guint count,
                                  GError **error)
{
    while (count-- > 0) {
        g_autofree char *part_file = drv_hdfs_part_path(path, handle, count);
        if (!drv_storage_remove(storage, part_file, DRV_ENTRY_FILE, error))
            return FALSE;
    }
    return TRUE;
}

/* The NameNode then closes the file at what the DataNodes have, within a heartbeat or two. */
static gboolean recover_lease(DrvHdfs *self, const char *path, gboolean *closed, GError **error)
{
    Hdfs__RecoverLeaseRequest call = {DRV_MESSAGE(hdfs__recover_lease_request), .src = (char *)path,
                                      .client_name = (char *)drv_datanodes_client(self->datanodes)};
    return drv_namenode_ask(self->namenode, "recoverLease", &call, closed, error);
}

static gboolean is_closed(DrvHdfs *self, const char *path, gboolean *closed, GError **error)
{
    Hdfs__PathRequest call = {DRV_MESSAGE(hdfs__path_request), .src = (char *)path};
    return drv_namenode_ask(self->namenode, "isFileClosed", &call, closed, error);
}

gboolean drv_hdfs_close_abandoned(DrvStorage *storage, const char *path, GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, path, &inner, error);
    DrvRetry retry = {.pause = 50 * DRV_MS, .max_pause = 500 * DRV_MS};
    gint64 deadline = g_get_monotonic_time() + RECOVERY_TIMEOUT;
    gboolean closed = FALSE;

    if (!self || !is_closed(self, inner, &closed, error) || (!closed && !recover_lease(self, inner, &closed, error)))
        return FALSE;
    while (!closed) {
        if (g_get_monotonic_time() > deadline)
            return drv_fail(error, DRV_ERROR_FAILED,
                            "the NameNode does not close the file that a dead writer left open");
        if (!drv_retry_pause(&retry, error) || !is_closed(self, inner, &closed, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean writer_abort(DrvWriter *base, GError **error)
{
    Writer *self = (Writer *)base;

    return self->appends ? recover_lease(self->hdfs, base->spec.path, &(gboolean){FALSE}, error)
                         : remove_part_files(&self->hdfs->base, base->spec.path, &base->handle, self->touched, error);
}

static void writer_free(DrvWriter *base)
{
    g_clear_pointer(&((Writer *)base)->first, drv_open_file_free);
    g_free(((Writer *)base)->shared_name);
}

static const DrvWriterOps writer_ops = {
    .open_part = open_part,
    .write = write_part,
    .close_part = close_part,
    .free_part = free_part,
    .share = writer_share,
    .prepare = writer_prepare,
    .publish = writer_publish,
    .abort = writer_abort,
    .free = writer_free,
};

static DrvWriter *writer_new(DrvStorage *storage, const DrvWriteSpec *spec)
{
    Writer *self = g_new0(Writer, 1);

    drv_writer_init(&self->base, &writer_ops, spec);
    self->base.buffer_size = BUFFER_SIZE;
    self->base.wants_sums = TRUE;
    self->hdfs = (DrvHdfs *)storage;
    return &self->base;
}

static gsize parity_memory(const DrvErasure *erasure, guint64 size)
{
    return erasure->parity_units * MIN(erasure->cell_size, size);
}

static gsize file_memory(const DrvOpenFile *file, guint64 size)
{
    return parity_memory(&drv_open_file_status(file)->erasure, size) +
           (drv_open_file_status(file)->is_encrypted ? MIN(size, BUFFER_SIZE) : 0);
}

/* The first part file is made at once, because only its inode tells whether the directory is erasure-coded. */
DrvWriter *drv_hdfs_create(DrvStorage *storage, const DrvWriteSpec *spec, GError **error)
{
    g_autoptr(DrvWriter) base = drv_hdfs_check_path(spec->path, error) ? writer_new(storage, spec) : NULL;
    Writer *self = (Writer *)base;

    if (!base)
        return NULL;
    self->first = create_part_file(self, 0, error);
    if (!self->first) {
        drv_writer_abort(base, NULL); /* the file may have been made, and then refused by us */
        return NULL;
    }
    self->lacks_acl = !drv_open_file_status(self->first)->has_acl;
    gboolean can_join = !drv_open_file_status(self->first)->is_encrypted && !drv_storage_is_raw(storage, spec->path);
    guint64 least = spec->in_one || !can_join || self->hdfs->is_spread ? spec->size : spec->part_size ?: storage->ops->part_size;
    drv_writer_divide(
        base, drv_writer_choose_part_size(spec, least, drv_open_file_status(self->first)->block_span, MAX_PARTS));
    base->overhead = file_memory(self->first, spec->size);
    return g_steal_pointer(&base);
}

DrvWriter *drv_hdfs_append(DrvStorage *storage, const DrvWriteSpec *spec, GError **error)
{
    g_autoptr(DrvWriter) base = writer_new(storage, spec);
    Writer *self = (Writer *)base;
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, spec->path, error);

    self->appends = TRUE;
    base->spec.attributes.summing = (DrvChecksumOpt){0};
    if (!entry || (entry->size > 0 && !drv_hdfs_find_summing(self->hdfs, spec->path, entry->size - 1,
                                                             &base->spec.attributes.summing, error)))
        return NULL;
    gboolean new_block = spec->new_block || spec->size == 0 || (entry->flags & DRV_IS_STRIPED);
    self->first =
        drv_open_file_new(self->hdfs, spec->path, new_block ? DRV_OPEN_NEW_BLOCK : DRV_OPEN_APPEND, &base->spec, error);
    if (!self->first)
        return NULL;
    base->start = drv_open_file_status(self->first)->length;
    drv_writer_divide(base, spec->size);
    base->overhead = file_memory(self->first, spec->size);
    return g_steal_pointer(&base);
}

/* A part file is finished if it is closed at its full length: the DataNodes checked each chunk that it holds. */
static void recover_part(Writer *self, guint index)
{
    DrvStorage *storage = &self->hdfs->base;
    g_autofree char *path = drv_hdfs_part_path(self->base.spec.path, &self->base.handle, index);
    g_autoptr(DrvEntry) part_file = drv_storage_stat(storage, path, NULL);
    DrvPartState *part = &self->base.parts[index];
    gboolean closed = FALSE;

    if (!part_file || part_file->size != drv_writer_part_length(&self->base, index))
        return;
    part->finished =
        is_closed(self->hdfs, path, &closed, NULL) && closed && drv_storage_crc(storage, part_file, &part->crc, NULL);
}

DrvWriter *drv_hdfs_resume(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error)
{
    g_autoptr(DrvWriter) base = writer_new(storage, spec);
    Writer *self = (Writer *)base;
    g_autofree char *path = drv_hdfs_part_path(spec->path, handle, 0);
    DRV_AUTO_MESSAGE Hdfs__GetBlockLocationsResponse *first = drv_hdfs_locate(self->hdfs, path, 0, error);
    DrvErasure erasure;

    if (!first && error && drv_error_is(*error, DRV_ERROR_CHANGED)) /* which is what a reader needs to hear */
        drv_error_recode(error, DRV_ERROR_NOT_FOUND);
    if (!first || !drv_erasure_init(&erasure, first->locations->ec_policy, error))
        return NULL;
    drv_writer_divide(base, first->locations->file_length == spec->size ? spec->size
                                                                        : handle->part_size); /* joined already? */
    base->overhead = parity_memory(&erasure, spec->size);
    self->touched = base->part_count;
    for (guint i = 0; i < base->part_count; i++)
        recover_part(self, i);
    return g_steal_pointer(&base);
}

DrvWriter *drv_hdfs_join(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle,
                         G_GNUC_UNUSED GError **error)
{
    DrvWriter *base = writer_new(storage, spec);

    ((Writer *)base)->shared_name = g_strdup(handle->temp_name);
    drv_writer_divide(base, handle->part_size);
    return base;
}

gboolean drv_hdfs_discard(DrvStorage *storage, const char *path, const DrvHandle *handle, G_GNUC_UNUSED gint64 started,
                          GError **error)
{
    guint64 count = handle->part_size ? drv_divide_up(handle->size, handle->part_size) : 1;

    return remove_part_files(storage, path, handle, CLAMP(count, 1, MAX_PARTS), error);
}

char *drv_hdfs_part_path(const char *path, const DrvHandle *handle, guint index)
{
    g_autofree char *name = index ? g_strdup_printf("%s.%u", handle->temp_name, index) : g_strdup(handle->temp_name);

    return drv_path_sibling(path, name);
}
