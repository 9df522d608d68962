/* -cat, -text, -head, -tail and -checksum. */
#include "base/context.h"
#include "base/units.h"
#include "hadoop/avro_text.h"
#include "hadoop/sequence_file.h"
#include "hadoop/writable.h"
#include "shell/path_data.h"
#include "storage/cluster.h"
#include "storage/whole_file.h"

#define HEAD_SIZE 1024 /* the bytes that -head and -tail show */
#define MAX_RECORD (256 * DRV_MIB)
#define MAGIC 3

static gboolean emit(const guint8 *bytes, gsize length, gpointer report, GError **error)
{
    drv_report_output(report, bytes, length);
    return drv_proceed(error);
}

static gboolean print_buffer(DrvBuffer *buffer, gpointer report, GError **error)
{
    return emit(buffer->data, buffer->length, report, error);
}

static gboolean cat(const DrvShell *shell, const DrvPathData *item, G_GNUC_UNUSED gpointer data, GError **error)
{
    return drv_path_data_expect_file(item, error) &&
           drv_storage_stream(&item->entry, print_buffer, shell->report, error);
}

static gboolean decode(DrvBuffer *buffer, gpointer decoder, GError **error)
{
    return drv_coder_write(decoder, buffer->data, buffer->length, error);
}

static gboolean print_decoded(const DrvShell *shell, const DrvPathData *item, const DrvCodec *codec, GError **error)
{
    g_autoptr(DrvCoder) decoder = drv_decoder_new(codec, emit, shell->report, error);

    return decoder && drv_storage_stream(&item->entry, decode, decoder, error) && drv_coder_finish(decoder, error);
}

static gboolean print_record(const DrvSequenceHeader *header, DrvInput key, DrvInput value, gpointer report,
                             GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);

    if (!drv_writable_print(header->key_class, key, line, error) ||
        !drv_writable_print(header->value_class, value, g_string_append_c(line, '\t'), error))
        return FALSE;
    g_string_append_c(line, '\n');
    return emit((const guint8 *)line->str, line->len, report, error);
}

static gboolean feed_records(DrvBuffer *buffer, gpointer reader, GError **error)
{
    return drv_sequence_reader_feed(reader, buffer->data, buffer->length, error);
}

static gboolean print_records(const DrvShell *shell, const DrvPathData *item, GError **error)
{
    g_autoptr(DrvSequenceReader) reader = drv_sequence_reader_new(MAX_RECORD, print_record, shell->report);

    return drv_storage_stream(&item->entry, feed_records, reader, error) && drv_sequence_reader_finish(reader, error);
}

static gboolean feed_avro(DrvBuffer *buffer, gpointer avro, GError **error)
{
    return drv_avro_text_feed(avro, buffer->data, buffer->length, error);
}

static gboolean print_avro(const DrvShell *shell, const DrvPathData *item, GError **error)
{
    g_autoptr(DrvAvroText) avro = drv_avro_text_new(emit, shell->report);

    return drv_storage_stream(&item->entry, feed_avro, avro, error) && drv_avro_text_finish(avro, error);
}

static gboolean keep_magic(DrvBuffer *buffer, gpointer magic, G_GNUC_UNUSED GError **error)
{
    memcpy(magic, buffer->data, MIN(buffer->length, MAGIC));
    return TRUE;
}

static gboolean text(const DrvShell *shell, const DrvPathData *item, gpointer data, GError **error)
{
    g_autoptr(DrvReader) reader =
        drv_path_data_expect_file(item, error) ? drv_storage_open(item->entry.storage, &item->entry, error) : NULL;
    char magic[MAGIC + 1] = "";

    if (!reader || reader->entry->size < 2)
        return reader && cat(shell, item, data, error);
    if (!drv_reader_stream(reader, 0, MIN(reader->entry->size, MAGIC), keep_magic, magic, &(guint32){0}, error))
        return FALSE;
    if (g_str_equal(magic, "SEQ"))
        return print_records(shell, item, error);
    if (g_str_equal(magic, "Obj"))
        return print_avro(shell, item, error);
    const DrvCodec *codec =
        g_str_has_prefix(magic, "\x1f\x8b") ? drv_codec_by_name("gzip") : drv_codec_by_suffix(item->entry.name, NULL);
    return codec ? print_decoded(shell, item, codec, error) : cat(shell, item, data, error);
}

static gboolean run_cat(DrvShell *shell, GError **error)
{
    return drv_visit_operands(&(DrvVisitor){shell, .visit = g_str_equal(shell->verb->name, "text") ? text : cat},
                              error);
}

/* Prints at most `limit` bytes from `*offset`, which counts from the end if it is negative, and moves it on. */
static gboolean print_range(const DrvShell *shell, const DrvEntry *entry, gint64 *offset, gint64 limit, GError **error)
{
    g_autoptr(DrvReader) reader = drv_storage_open(entry->storage, entry, error);

    if (!reader)
        return FALSE;
    gint64 size = (gint64)reader->entry->size, start = CLAMP(*offset < 0 ? size + *offset : *offset, 0, size);
    *offset = start + MIN(size - start, limit);
    return *offset == start ||
           drv_reader_stream(reader, start, *offset - start, print_buffer, shell->report, &(guint32){0}, error);
}

static gboolean head(const DrvShell *shell, const DrvPathData *item, G_GNUC_UNUSED gpointer data, GError **error)
{
    return drv_path_data_expect_file(item, error) && print_range(shell, &item->entry, &(gint64){0}, HEAD_SIZE, error);
}

static gboolean run_head(DrvShell *shell, GError **error)
{
    return drv_visit_operands(&(DrvVisitor){shell, head, .operands = DRV_OPERANDS_PLAIN}, error);
}

static gboolean tail(const DrvShell *shell, const DrvPathData *item, gpointer milliseconds, GError **error)
{
    gint64 offset = -HEAD_SIZE;

    if (!drv_path_data_expect_file(item, error) || !print_range(shell, &item->entry, &offset, G_MAXINT64, error))
        return FALSE;
    while (drv_shell_has(shell, "f")) {
        g_autoptr(DrvEntry) now = drv_sleep(*(gint64 *)milliseconds * DRV_MS, error)
                                      ? drv_storage_stat(item->entry.storage, item->entry.path, error)
                                      : NULL;
        if (!now || !print_range(shell, now, &offset, G_MAXINT64, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean run_tail(DrvShell *shell, GError **error)
{
    gint64 pause = 0;

    if (!g_ascii_string_to_signed(drv_shell_value(shell, "s") ?: "5000", 10, 1, G_MAXINT32, &pause, NULL))
        return drv_fail(error, DRV_ERROR_USAGE, "-s %s is no number of milliseconds", drv_shell_value(shell, "s"));
    return drv_visit_operands(&(DrvVisitor){shell, tail, &pause, .operands = DRV_OPERANDS_PLAIN}, error);
}

static gboolean print_checksum(const DrvShell *shell, const DrvPathData *item, G_GNUC_UNUSED gpointer data,
                               GError **error)
{
    const char *mode = drv_conf_get(drv_stores_conf(shell->stores), "dfs.checksum.combine.mode");

    if (!drv_path_data_expect_file(item, error))
        return FALSE;
    g_autofree char *sum =
        drv_path_data_can(item, DRV_CAP_CLUSTER)
            ? drv_cluster_checksum_text(item->entry.storage, &item->entry, g_strcmp0(mode, "COMPOSITE_CRC") == 0, error)
            : g_strdup("NONE");
    if (sum && drv_shell_has(shell, "v"))
        drv_shell_print(shell, "%s\t%s\tBlockSize=%" G_GUINT64_FORMAT "\n", item->shown, sum, item->entry.block_size);
    else if (sum)
        drv_shell_print(shell, "%s\t%s\n", item->shown, sum);
    return sum != NULL;
}

static gboolean run_checksum(DrvShell *shell, GError **error)
{
    return drv_visit_operands(&(DrvVisitor){shell, .visit = print_checksum}, error);
}

const DrvVerb drv_display_verbs[] = {
    {"cat", "[-ignoreCrc] PATH...", 1, 0, run_cat, NULL, "Print files"},
    {"text", "[-ignoreCrc] PATH...", 1, 0, run_cat, NULL,
     "Print files as text: decompressed, or record by record for SequenceFiles and Avro"},
    {"head", "PATH", 1, 1, run_head, NULL, "Print the first KiB of a file"},
    {"tail", "[-f] [-s MILLISECONDS] PATH", 1, 1, run_tail, NULL,
     "Print the last KiB of a file, and with -f what is appended"},
    {"checksum", "[-v] PATH...", 1, 0, run_checksum, NULL, "Print each file's checksum"},
    {0},
};
