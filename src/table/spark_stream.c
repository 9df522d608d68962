/* The output of Spark's streaming file sink. Spark reads only the files that its log lists, by their URLs: all that the
 * last compacted batch has, and those of each batch after it. */
#include "base/path.h"
#include "table/copy.h"
#include "table/files.h"

#define LOG "_spark_metadata"
#define FIRST_LINE "v1"
#define MAX_BATCHES 1000000 /* since the last compacted one */

typedef struct {
    gint64 last, compacted; /* -1: none */
} Batches;

static gboolean note_batch(const DrvEntry *entry, gpointer data, G_GNUC_UNUSED GError **error)
{
    Batches *self = data;
    gsize digits = strspn(entry->name, G_CSET_DIGITS);
    gboolean is_compacted = g_str_equal(entry->name + digits, ".compact");

    if (digits == 0 || digits > 18 || (entry->name[digits] && !is_compacted))
        return TRUE;
    gint64 batch = g_ascii_strtoll(entry->name, NULL, 10);
    self->last = MAX(self->last, batch);
    if (is_compacted)
        self->compacted = MAX(self->compacted, batch);
    return TRUE;
}

static char *batch_path(const Batches *self, gint64 batch)
{
    return g_strdup_printf(LOG "/%" G_GINT64_FORMAT "%s", batch, batch == self->compacted ? ".compact" : "");
}

static gboolean read_lines(const DrvTableInput *input, gboolean (*visit)(json_t *, gpointer, GError **), gpointer data,
                           GError **error)
{
    g_auto(DrvJsonLines) lines = {.visit = visit, .data = data, .first_line = FIRST_LINE};

    return drv_table_input_read(input, drv_json_lines_feed, &lines, error) && drv_json_lines_finish(&lines, error);
}

/* Of the file in one line, under that location; or NULL. */
static char *path_below(const json_t *line, const char *location)
{
    g_autofree char *url = g_uri_unescape_string(drv_json_get_text(line, "path") ?: "", NULL);

    return url ? drv_table_url_below(location, url) : NULL;
}

static gboolean add_file(json_t *line, gpointer data, GError **error)
{
    DrvTableState *self = data;
    g_autofree char *path = path_below(line, self->location);

    if (!path)
        return drv_table_refuse(error, "copy it from where it was written",
                                "its log has a file outside its location %s: %s", self->location,
                                drv_json_get_text(line, "path") ?: "null");
    if (g_strcmp0(drv_json_get_text(line, "action"), "add") != 0)
        return drv_table_refuse(error, "use a later release of drover", "its log has another action than add");
    return drv_table_state_add(self, (DrvTableItem){path, .size = drv_json_get_number(line, "size"), .has_size = TRUE},
                               error);
}

static gboolean scan_batch(const DrvTableItem *item, gpointer data, GError **error)
{
    DrvTableState *self = data;
    g_auto(DrvTableInput) input = {0};

    if (!drv_table_input_fetch(&input, self, item->path, error))
        return FALSE;
    return read_lines(&input, add_file, self, error) || drv_table_fail_reading(self->directory, item->path, error);
}

static gboolean read_state(DrvTableState *self, GError **error)
{
    Batches *batches = self->own = DRV_NEW(Batches, -1, -1);

    self->free_own = g_free;
    if (!drv_table_list(self->directory, LOG, note_batch, batches, error))
        return FALSE;
    if (batches->last < 0 || batches->last - batches->compacted > MAX_BATCHES)
        return drv_fail(error, DRV_ERROR_MALFORMED, "its " LOG " holds no batch, or lacks a compacted one");
    self->version = g_strdup_printf("%" G_GINT64_FORMAT, batches->last);
    for (gint64 batch = MAX(batches->compacted, 0); batch <= batches->last; batch++) {
        g_autofree char *path = batch_path(batches, batch);
        if (!drv_table_state_add(self, (DrvTableItem){path, DRV_STAGE_LOG, .kind = DRV_ITEM_JSON}, error))
            return FALSE;
    }
    return drv_table_state_each_added(self, DRV_STAGE_LOG, scan_batch, self, error) &&
           drv_table_state_find_files(self, error);
}

/* The log of a plain copy names the source's location. */
static gboolean expect_in_source(json_t *line, gpointer data, GError **error)
{
    DrvTableCopy *copy = data;
    g_autofree char *path = path_below(line, copy->location) ?: path_below(line, copy->source->location);
    g_autoptr(GBytes) record = NULL;
    DrvTableItem item = {0};

    if (path && !drv_table_state_get(copy->source, path, &item, &record, error))
        return FALSE;
    return item.path || drv_table_fail_taken(error, "the destination has a file of its own, %s",
                                             drv_json_get_text(line, "path") ?: "null");
}

static gboolean check(DrvTableCopy *copy, GError **error)
{
    Batches found = {-1, -1};

    if (!drv_table_list(copy->destination, LOG, note_batch, &found, error))
        return FALSE;
    if (found.last > ((Batches *)copy->source->own)->last)
        return drv_table_fail_taken(error, "the destination is at batch %" G_GINT64_FORMAT ", and the source at %s",
                                    found.last, copy->source->version);
    for (gint64 batch = MAX(found.compacted, MAX(found.last - MAX_BATCHES, 0)); batch <= found.last; batch++) {
        g_autofree char *path = batch_path(&found, batch);
        g_auto(DrvTableInput) input = {0};
        if (!drv_table_input_find(&input, copy->destination, path, error))
            return FALSE;
        if (input.file && !read_lines(&input, expect_in_source, copy, error))
            return FALSE;
    }
    return TRUE;
}

typedef struct {
    const DrvTableCopy *copy;
    DrvScratch *output;
} Rewriting;

static gboolean rewrite_line(json_t *line, gpointer data, GError **error)
{
    const Rewriting *self = data;
    g_autofree char *path = self->copy ? path_below(line, self->copy->source->location) : NULL;

    if (path) {
        g_autofree char *url = g_strconcat(self->copy->location, "/", path, NULL);
        g_autofree char *escaped = g_uri_escape_string(url, G_URI_RESERVED_CHARS_ALLOWED_IN_PATH, TRUE);
        json_object_set_new(line, "path", json_string(escaped));
    }
    if (fputc('\n', self->output) == EOF || json_dumpf(line, self->output, JSON_COMPACT) != 0)
        return drv_scratch_fail(error);
    return TRUE;
}

static gboolean rewrite(G_GNUC_UNUSED DrvTableState *self, DrvTableCopy *copy, G_GNUC_UNUSED const DrvTableItem *item,
                        const DrvTableInput *input, DrvScratch *output, GError **error)
{
    return drv_scratch_write((const guint8 *)FIRST_LINE, strlen(FIRST_LINE), output, error) &&
           read_lines(input, rewrite_line, &(Rewriting){copy, output}, error);
}

const DrvTableOps drv_spark_stream_ops = {
    .name = "Spark streaming",
    .read = read_state,
    .check = check,
    .rewrite = rewrite,
    .missing_hint = "if it stays missing, Spark cannot read the whole output either; copy its files with drover copy",
};
