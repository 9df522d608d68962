#include "distcp/log.h"

#include "base/bytes.h"
#include "base/path.h"
#include "base/thread.h"
#include "base/units.h"
#include "hadoop/sequence_file.h"
#include "hadoop/writable.h"
#include "state/names.h"
#include "storage/whole_file.h"

struct DrvDistcpLog {
    DrvLocation target, log_place, track_place; /* the stores are borrowed, as is the target's path */
    const char *name;
    gboolean is_file, logs_copies;

    DrvMutex mutex;
    DrvScratch *log;
    DrvSpool *listing; /* the key, and the value of a record */
};

static gboolean open_place(DrvLocation *place, DrvStores *stores, const char *text, const char *option, GError **error)
{
    if (text)
        place->storage = drv_stores_open(stores, text, DRV_BARE_IS_DEFAULT_FS, &place->path, error);
    return !*error || drv_prefix(error, "cannot use %s: ", option);
}

DrvDistcpLog *drv_distcp_log_new(const DrvDistcp *options, DrvStores *stores, DrvLocation target, const char *name,
                                 gboolean is_file, GError **error)
{
    g_autoptr(DrvDistcpLog) self =
        DRV_NEW(DrvDistcpLog, .target = target, .name = name, .is_file = is_file, .logs_copies = options->logs_copies);

    self->listing = drv_spool_new(2 * DRV_MIB);
    if (open_place(&self->log_place, stores, options->log, "-log", error) &&
        open_place(&self->track_place, stores, options->track, "-xtrack", error) && options->log)
        self->log = drv_scratch_new(error);
    return *error ? NULL : g_steal_pointer(&self);
}

void drv_distcp_log_free(DrvDistcpLog *self)
{
    g_clear_pointer(&self->log, drv_scratch_free);
    drv_spool_free(self->listing);
    g_free(self->log_place.path);
    g_free(self->track_place.path);
    g_free(self);
}

/* The value is a CopyListingFileStatus without an ACL or extended attributes. */
static gboolean add_record(DrvDistcpLog *self, const char *path, const DrvEntry *entry, GError **error)
{
    g_autofree char *key = g_strconcat(*path ? "/" : "", path, NULL),
                    *url = drv_storage_qualify(entry->storage, entry->path);
    g_autoptr(GByteArray) item = g_byte_array_new();

    drv_bytes_append_text(item, key);
    drv_writable_put_text(item, url);
    drv_writable_put_long(item, (gint64)entry->size);
    g_byte_array_append(item, &(guint8){entry->type == DRV_ENTRY_DIRECTORY}, 1);
    drv_append_be(item, 2, entry->replication);
    drv_writable_put_long(item, (gint64)entry->block_size);
    drv_writable_put_long(item, entry->mtime / DRV_NS_PER_MS);
    drv_writable_put_long(item, entry->atime / DRV_NS_PER_MS);
    drv_append_be(item, 2, entry->mode & 01777);
    drv_writable_put_text(item, entry->owner ?: "");
    drv_writable_put_text(item, entry->group ?: "");
    g_byte_array_append(item, &(guint8){0xff}, 1);
    drv_writable_put_int(item, -1);
    drv_writable_put_long(item, 0);
    drv_writable_put_long(item, (gint64)entry->size);
    DRV_GUARD(&self->mutex);
    return drv_spool_put(self->listing, key, strlen(key) + 1, item, error);
}

gboolean drv_distcp_log_note_source(DrvDistcpLog *self, const char *path, const DrvEntry *entry, GError **error)
{
    g_autofree char *in_target = drv_path_join(self->name, self->is_file ? "" : path);

    return !self->track_place.storage || add_record(self, in_target, entry, error);
}

/* A failed write stays in the stream, for its save. */
void drv_distcp_log_note_outcome(DrvDistcpLog *self, const DrvOutcome *outcome)
{
    if (!self->log)
        return;
    g_autofree char *path = g_build_path("/", self->target.path, self->name, outcome->path, NULL);
    g_autofree char *from = drv_storage_qualify(outcome->source->storage, outcome->source->path);
    g_autofree char *to = drv_storage_qualify(self->target.storage, path);
    g_autofree char *source = drv_text_printable(from), *target = drv_text_printable(to);
    g_autofree char *cause = outcome->error ? drv_text_printable(outcome->error->message) : NULL;

    DRV_GUARD(&self->mutex);
    if (outcome->status != DRV_COPIED)
        (void)fprintf(self->log, "%s: %s%s%s\n", cause ? "FAIL" : "SKIP", source, cause ? " - " : "", cause ?: "");
    if (outcome->status != DRV_FAILED && self->logs_copies)
        (void)fprintf(self->log,
                      "FILE_%s: source=%s, size=%" G_GUINT64_FORMAT " --> target=%s, size=%" G_GUINT64_FORMAT "\n",
                      outcome->status == DRV_COPIED ? "COPIED" : "SKIPPED", source, outcome->source->size, target,
                      outcome->destination ? outcome->destination->size : 0);
}

static gboolean save(DrvLocation place, const char *name, DrvScratch *contents, GError **error)
{
    g_autofree char *path = drv_path_join(place.path, name);

    return ((!drv_storage_can(place.storage, path, DRV_CAP_DIRECTORIES) ||
             drv_storage_mkdir(place.storage, place.path, error)) &&
            drv_storage_save_scratch(place.storage, &(DrvWriteSpec){.path = path}, contents, error)) ||
           drv_prefix(error, "cannot write %s%s: ", place.storage->url, path);
}

static gboolean write_record(GBytes *item, gpointer writer, GError **error)
{
    gsize length = 0;
    const char *name = g_bytes_get_data(item, &length);
    g_autoptr(GByteArray) key = g_byte_array_new();
    gsize skip = strlen(name) + 1;

    drv_writable_put_text(key, name);
    return drv_sequence_writer_add(writer, (DrvInput){key->data, key->len},
                                   (DrvInput){(const guint8 *)name + skip, length - skip}, error);
}

static gboolean save_listing(DrvDistcpLog *self, const char *name, GError **error)
{
    static const DrvSequenceHeader header = {DRV_WRITABLE_PACKAGE "Text",
                                             "org.apache.hadoop.tools.CopyListingFileStatus", DRV_SEQUENCE_PLAIN, NULL};
    g_autoptr(DrvScratch) file = drv_scratch_new(error);
    g_autoptr(DrvSequenceWriter) writer =
        file ? drv_sequence_writer_new(&header, drv_scratch_write, file, error) : NULL;

    if (!writer || !drv_spool_each(self->listing, write_record, writer, error) ||
        !drv_sequence_writer_flush(writer, error))
        return FALSE;
    return drv_spool_clear(self->listing, error) && save(self->track_place, name, file, error);
}

static gboolean add_target(const DrvEntry *entry, gpointer data, GError **error)
{
    DrvDistcpLog *self = data;
    const char *path = drv_path_below(self->target.path, entry->path);

    return drv_path_is_reserved(path) || add_record(self, path, entry, error);
}

static gboolean save_listings(DrvDistcpLog *self, GError **error)
{
    g_autoptr(DrvEntry) root = save_listing(self, "source_sorted.seq", error)
                                   ? drv_storage_stat(self->target.storage, self->target.path, error)
                                   : NULL;

    return root &&
           (root->type == DRV_ENTRY_DIRECTORY ? drv_storage_walk(root->storage, root->path, add_target, self, error)
                                              : add_target(root, self, error)) &&
           save_listing(self, "target_sorted.seq", error);
}

gboolean drv_distcp_log_save(DrvDistcpLog *self, gboolean has_succeeded, GError **error)
{
    if (self->log && !save(self->log_place, "part-m-00000", self->log, error))
        return FALSE;
    if (!has_succeeded)
        return TRUE;
    g_autoptr(DrvScratch) nothing = self->log ? drv_scratch_new(error) : NULL;
    if (self->log && (!nothing || !save(self->log_place, "_SUCCESS", nothing, error)))
        return FALSE;
    return !self->track_place.storage || save_listings(self, error);
}
