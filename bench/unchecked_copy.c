/* usage: bench-unchecked-copy hdfs://HOST:PORT/SOURCE hdfs://HOST:PORT/DESTINATION
 * drover's HDFS client without its checks, to measure what they cost. It copies the files of one directory straight to
 * their names. It checks no CRC, does not ask whether a source changed, and records no mtime. Never use it on data. */
#include "base/parallel.h"
#include "base/path.h"
#include "base/units.h"
#include "checksum/crc.h"
#include "storage/hdfs/open_file.h"
#include "storage/location/location.h"

#include <sched.h>

#define THREADS 256
#define BUFFER_SIZE (256 * DRV_KIB)

/* The linker puts these two in the place of the functions that check chunks and make a file's CRC of them. */
gboolean accept_chunks(void) __asm__("__wrap_drv_crc_check_chunks");
guint32 ignore_chunks(void) __asm__("__wrap_drv_crc32c_add_chunks");

gboolean accept_chunks(void)
{
    return TRUE;
}

guint32 ignore_chunks(void)
{
    return 0;
}

typedef struct {
    DrvOpenFile *file;
    guint64 remaining;
} Output;

static gboolean write_buffer(DrvBuffer *buffer, gpointer data, GError **error)
{
    Output *self = data;
    guint64 remaining = self->remaining;

    self->remaining -= buffer->length;
    return drv_open_file_write(self->file, buffer, remaining, FALSE, error);
}

static gboolean copy_file(gpointer element, gpointer data, GError **error)
{
    const DrvEntry *source = element;
    const DrvLocation *destination = data;
    g_autofree char *path = drv_path_join(destination->path, source->name);
    g_autoptr(DrvReader) reader = drv_storage_open(source->storage, source, error);
    g_autoptr(DrvOpenFile) file =
        reader ? drv_open_file_new((DrvHdfs *)destination->storage, path, DRV_OPEN_REPLACE, NULL, error) : NULL;

    if (!file)
        return FALSE;
    g_autoptr(DrvBuffer) buffer = drv_buffer_acquire(NULL, MIN(source->size, BUFFER_SIZE), 0, NULL);
    Output output = {file, source->size};
    DrvSink sink = {.buffer = buffer, .wants_sums = TRUE, .drain = write_buffer, .data = &output};
    if (!drv_reader_read(reader, 0, source->size, &sink, error) || !drv_sink_flush(&sink, error))
        return FALSE;
    return drv_open_file_close(file, error);
}

static gboolean copy_directory(const char *from, const char *to, GError **error)
{
    g_autoptr(DrvConf) conf = drv_conf_new();
    g_auto(DrvLocation) source = {0};
    g_auto(DrvLocation) destination = {0};

    if (!g_str_has_prefix(to, "hdfs://"))
        return drv_fail(error, DRV_ERROR_USAGE, "give two directories of HDFS");
    if (!drv_location_open(&source, from, DRV_BARE_IS_LOCAL, conf, error) ||
        !drv_location_open(&destination, to, DRV_BARE_IS_LOCAL, conf, error))
        return FALSE;
    g_autoptr(GPtrArray) files = drv_storage_list_all(source.storage, source.path, error);
    if (!files || !drv_storage_mkdir(destination.storage, destination.path, error))
        return FALSE;
    return drv_parallel_each(THREADS, files, copy_file, &destination, error);
}

int main(int count, char **arguments)
{
    g_autoptr(GError) error = NULL;

    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}); /* as drover does */
    if (copy_directory(count == 3 ? arguments[1] : "", count == 3 ? arguments[2] : "", &error))
        return 0;
    g_printerr("%s\n", error->message);
    return 1;
}
