#include "orc/dump.h"

#include "base/context.h"
#include "base/path.h"
#include "base/self.h"
#include "base/socket.h"
#include "orc/protocol.h"
#include "storage/location/stores.h"
#include "storage/whole_file.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT (3600 * DRV_SECOND)

typedef struct {
    char *helper;
    const char *root;
    gboolean rows;
    DrvReport *report;
} Dump;

static char *find_helper(GError **error)
{
    char *found = drv_self_find(DRV_ORC_HELPER);

    if (!found) {
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, DRV_ORC_HELPER " is neither beside drover nor on the PATH");
        drv_error_set_hint(error, "it needs Apache ORC; scripts/install-orc gets that, and the next build makes it");
    }
    return found;
}

static gboolean send_buffer(DrvBuffer *buffer, gpointer socket, GError **error)
{
    return drv_socket_write(socket, buffer->data, buffer->length, error);
}

static gboolean answer(const Dump *self, DrvSocket *socket, DrvReader *reader, const DrvOrcRequest *request,
                       GError **error)
{
    guint32 crc = 0;

    if (request->kind == DRV_ORC_READ) {
        if (request->offset > reader->entry->size || request->length > reader->entry->size - request->offset)
            return drv_fail(error, DRV_ERROR_MALFORMED, "it points past its own end");
        return drv_reader_stream(reader, request->offset, request->length, send_buffer, socket, &crc, error);
    }
    if (request->length > DRV_ORC_MAX_TEXT)
        return drv_fail(error, DRV_ERROR_MALFORMED, DRV_ORC_HELPER " belongs to another release");
    g_autofree char *text = g_malloc0(request->length + 1);
    if (!drv_socket_read(socket, text, request->length, error))
        return FALSE;
    if (request->kind != DRV_ORC_PRINT)
        return drv_fail(error, DRV_ERROR_MALFORMED, "%s", text);
    drv_report_output(self->report, text, request->length);
    return TRUE;
}

static gboolean serve(const Dump *self, DrvSocket *socket, DrvReader *reader, GError **error)
{
    DrvOrcRequest request = {0};

    do {
        if (!drv_socket_read(socket, &request, sizeof request, error))
            return drv_prefix(error, DRV_ORC_HELPER " has stopped: ");
    } while (request.kind != DRV_ORC_DONE && answer(self, socket, reader, &request, error));
    return request.kind == DRV_ORC_DONE;
}

static gboolean run_helper(const Dump *self, DrvReader *reader, const char *name, GError **error)
{
    g_autoptr(GPtrArray) words = drv_self_command(self->helper);
    int ends[2];
    GPid child = 0;

    g_ptr_array_add(words, g_strdup(self->rows ? "rows" : "structure"));
    g_ptr_array_add(words, g_strdup_printf("%" G_GUINT64_FORMAT, reader->entry->size));
    g_ptr_array_add(words, g_strdup(name));
    g_ptr_array_add(words, NULL);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return drv_fail_errno(error, errno, "cannot start " DRV_ORC_HELPER);
    g_autoptr(DrvSocket) socket = drv_socket_new(ends[0], DRV_ORC_HELPER, TIMEOUT);
    gboolean has_started = g_spawn_async_with_fds(NULL, (char **)words->pdata, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                                                  NULL, &child, ends[1], -1, -1, error);
    close(ends[1]);
    if (!has_started)
        return FALSE;
    gboolean is_done = serve(self, socket, reader, error);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return is_done;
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
    g_autofree char *helper = find_helper(error);
    Dump self = {helper, path, rows, report};

    if (!helper)
        return FALSE;
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, path, error);
    if (!entry)
        return drv_prefix(error, "cannot read %s%s: ", storage->url, path);
    return entry->type == DRV_ENTRY_DIRECTORY ? drv_storage_walk(storage, path, on_entry, &self, error)
                                              : dump_file(&self, entry, error);
}
