#include "orc/dump.h"

#include "base/path.h"
#include "orc/client.h"
#include "storage/location/stores.h"
#include "storage/whole_file.h"

typedef struct {
    const char *root;
    gboolean rows;
    DrvReport *report;
} Dump;

static gboolean send_buffer(DrvBuffer *buffer, gpointer socket, GError **error)
{
    return drv_socket_write(socket, buffer->data, buffer->length, error);
}

static gboolean send_range(DrvSocket *socket, guint64 offset, guint64 length, gpointer reader, GError **error)
{
    return drv_reader_stream(reader, offset, length, send_buffer, socket, &(guint32){0}, error);
}

static gboolean print(const guint8 *bytes, gsize length, gpointer report, G_GNUC_UNUSED GError **error)
{
    drv_report_output(report, bytes, length);
    return TRUE;
}

static gboolean run_helper(const Dump *self, DrvReader *reader, const char *name, GError **error)
{
    g_autofree char *size = g_strdup_printf("%" G_GUINT64_FORMAT, reader->entry->size);
    const char *arguments[] = {self->rows ? "rows" : "structure", size, name, NULL};
    const DrvHelperTask task = {
        .size = reader->entry->size, .send = send_range, .file = reader, .emit = print, .emit_data = self->report};
    g_autoptr(DrvHelper) helper = drv_helper_start(DRV_ORC_HELPER, arguments, error);

    return helper && drv_helper_run(helper, &task, error);
}

static gboolean dump_file(const Dump *self, const DrvEntry *entry, GError **error)
{
    g_autofree char *url = drv_storage_qualify(entry->storage, entry->path), *name = drv_text_printable(url);
    g_autoptr(DrvReader) reader = drv_storage_open(entry->storage, entry, error);

    return (reader && run_helper(self, reader, name, error)) || drv_prefix(error, "cannot read %s as ORC: ", url);
}

static gboolean on_entry(const DrvEntry *entry, gpointer data, GError **error)
{
    const Dump *self = data;
    g_autofree char *steps = g_strconcat("/", drv_path_below(self->root, entry->path), NULL);
    gboolean is_side_file = strstr(steps, "/_") || strstr(steps, "/.") || g_str_has_suffix(steps, "_flush_length");

    return entry->type != DRV_ENTRY_FILE || entry->size == 0 || is_side_file || dump_file(self, entry, error);
}

gboolean drv_orc_dump(DrvStorage *storage, const char *path, gboolean rows, DrvReport *report, GError **error)
{
    g_autofree char *helper = drv_helper_find(DRV_ORC_HELPER, error);
    Dump self = {path, rows, report};

    if (!helper)
        return FALSE;
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, path, error);
    if (!entry)
        return drv_prefix(error, "cannot read %s%s: ", storage->url, path);
    return entry->type == DRV_ENTRY_DIRECTORY ? drv_storage_walk(storage, path, on_entry, &self, error)
                                              : dump_file(&self, entry, error);
}
