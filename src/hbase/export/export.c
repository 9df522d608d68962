#include "hbase/export/export.h"

#include "hbase/export/export_folder.h"
#include "hbase/export/export_scan.h"

#define COMPRESS "mapreduce.output.fileoutputformat.compress"
#define SCAN "hbase.mapreduce.scan."

typedef struct {
    DrvHbaseJob *job;
    DrvHbaseTable *table;
    DrvQuery query;
    GPtrArray *families;
    GBytes *start, *stop;
    json_t *ranges; /* one for each part */
} Export;

static void export_clear(Export *self)
{
    g_clear_pointer(&self->table, drv_hbase_table_free);
    g_clear_pointer(&self->families, g_ptr_array_unref);
    json_decref(self->ranges);
    g_strfreev(self->query.labels);
    g_bytes_unref(self->start);
    g_bytes_unref(self->stop);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Export, export_clear)

static gboolean parse_number(const char *text, const char *what, guint64 least, guint64 *number, GError **error)
{
    return !text || g_ascii_string_to_unsigned(text, 10, least, G_MAXINT64, number, NULL) ||
           drv_fail(error, DRV_ERROR_USAGE, "%s must be a whole number from %d up, not \"%s\"", what, (int)least, text);
}

static gboolean parse_arguments(const DrvExportArguments *arguments, DrvQuery *query, GError **error)
{
    guint64 versions = 1;

    query->until = G_MAXINT64;
    query->has_period = TRUE;
    if (!parse_number(arguments->versions, "the number of versions", 1, &versions, error) ||
        !parse_number(arguments->start, "the start time", 0, &query->from, error) ||
        !parse_number(arguments->end, "the end time", 0, &query->until, error))
        return FALSE;
    if (versions > G_MAXINT32)
        return drv_fail(error, DRV_ERROR_USAGE,
                        "%s looks like a timestamp, but the third argument is the number of versions; "
                        "for all versions from that time on, give TABLE DIR %d %s",
                        arguments->versions, G_MAXINT32, arguments->versions);
    query->versions = versions;
    query->row_regex = arguments->filter && *arguments->filter == '^' ? arguments->filter + 1 : NULL;
    return query->from <= query->until || drv_fail(error, DRV_ERROR_USAGE, "the end time is before the start time");
}

gboolean drv_hbase_export_check(const DrvExportArguments *arguments, GError **error)
{
    if (!arguments->directory)
        return drv_fail(error, DRV_ERROR_USAGE, "hbase export needs a table and an output directory");
    g_autofree char *table = drv_table_name_parse(arguments->table, error);
    return table && parse_arguments(arguments, &(DrvQuery){0}, error);
}

/* Stock Export takes -1 for "not set". */
static guint get_count(DrvConf *conf, const char *key)
{
    guint64 count = g_strcmp0(drv_conf_get(conf, key), "-1") == 0 ? 0 : drv_conf_get_size(conf, key, 0);

    return MIN(count, G_MAXINT32);
}

static gboolean read_compression(DrvConf *conf, DrvPartFormat *format, GError **error)
{
    const char *codec = drv_conf_get(conf, COMPRESS ".codec") ?: drv_conf_get(conf, "mapred.output.compression.codec");
    const char *type = drv_conf_get(conf, COMPRESS ".type") ?: drv_conf_get(conf, "mapred.output.compression.type");

    if (!drv_conf_get_boolean(conf, COMPRESS, drv_conf_get_boolean(conf, "mapred.output.compress", FALSE)) ||
        g_strcmp0(type, "NONE") == 0)
        return TRUE;
    if (type && !g_str_equal(type, "RECORD") && !g_str_equal(type, "BLOCK"))
        return drv_fail(error, DRV_ERROR_USAGE, COMPRESS ".type must be NONE, RECORD or BLOCK, not \"%s\"", type);
    format->layout = g_strcmp0(type, "BLOCK") == 0 ? DRV_SEQUENCE_BLOCK : DRV_SEQUENCE_RECORD;
    format->codec = codec ? drv_codec_by_class(codec) : drv_codec_by_name("deflate");
    return format->codec ? drv_codec_check(format->codec, error)
                         : drv_fail(error, DRV_ERROR_UNSUPPORTED, "the codec %s is not supported", codec);
}

static gboolean read_settings(Export *self, DrvPartFormat *format, GError **error)
{
    DrvConf *conf = self->job->conf;
    const char *labels = drv_conf_get(conf, "hbase.export.visibility.labels");
    g_auto(GStrv) families = g_strsplit(drv_conf_get(conf, SCAN "column.family") ?: "", ",", -1);

    self->families = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (char **family = families; *family; family++) {
        if (*g_strstrip(*family))
            g_ptr_array_add(self->families, g_bytes_new(*family, strlen(*family)));
    }
    self->query.families = self->families;
    self->query.labels = labels ? g_strsplit(labels, ",", -1) : NULL;
    self->query.is_raw = drv_conf_get_boolean(conf, "hbase.mapreduce.include.deleted.rows", FALSE);
    self->query.rows_per_call = get_count(conf, "hbase.export.scanner.caching");
    self->start = drv_key_unescape(drv_conf_get(conf, SCAN "row.start") ?: "");
    self->stop = drv_key_unescape(drv_conf_get(conf, SCAN "row.stop") ?: "");
    format->record_cells = get_count(conf, "hbase.export.scanner.batch");
    /* Unlike stock Export by default: without its tags a cell loses its TTL, its ACL and its visibility label. */
    format->drops_tags =
        !g_str_has_suffix(drv_conf_get(conf, "hbase.client.rpc.codec") ?: "CodecWithTags", "CodecWithTags");
    return read_compression(conf, format, error) && drv_conf_check(conf, error);
}

static gboolean check_families(Export *self, GError **error)
{
    g_autoptr(json_t) schema = drv_admin_describe(self->table, error);

    for (guint i = 0; schema && i < self->families->len; i++) {
        DrvSlice family = drv_slice_of_bytes(self->families->pdata[i]);
        g_autofree char *name = drv_key_describe(family);
        if (!drv_schema_family(schema, family))
            return drv_fail(error, DRV_ERROR_FAILED, "the table has no family %s", name);
    }
    if (!schema)
        return FALSE;
    self->query.has_mob = drv_schema_has_mob(schema);
    g_autoptr(GPtrArray) all = drv_schema_families(schema);
    return drv_hbase_expect_readable(self->table, self->families->len > 0 ? self->families : all, error);
}

/* A prefix is a range of keys, so no region outside it is read. */
static gboolean divide(Export *self, const char *escaped_prefix, GError **error)
{
    DrvKeyRange wanted = {drv_slice_of_bytes(self->start), drv_slice_of_bytes(self->stop)};
    g_autoptr(GBytes) prefix = drv_key_unescape(escaped_prefix);
    g_autoptr(GByteArray) beyond = g_byte_array_new();
    g_autoptr(GPtrArray) regions = drv_hbase_table_regions(self->table, TRUE, error);

    drv_key_assign(beyond, drv_slice_of_bytes(prefix));
    drv_key_step_over_prefix(beyond);
    drv_key_range_narrow(&wanted, (DrvKeyRange){drv_slice_of_bytes(prefix), drv_slice_of_array(beyond)});
    self->ranges = json_array();
    for (guint i = 0; regions && i < regions->len; i++) {
        DrvKeyRange range = drv_region_range(regions->pdata[i]);
        if (drv_key_range_narrow(&range, wanted))
            json_array_append_new(self->ranges, drv_range_to_json(range));
    }
    return regions != NULL;
}

typedef struct {
    DrvHbaseJob *job;
    DrvPartWriter *out;
    guint64 rows, cells;
} Output;

static gboolean write_row(DrvRow *row, gpointer data, GError **error)
{
    Output *self = data;

    if (!drv_part_writer_add(self->out, row, error))
        return FALSE;
    self->rows++;
    self->cells += row->cells;
    drv_hbase_job_advance(self->job, row->bytes);
    return TRUE;
}

static gboolean scan_part(const DrvWorkItem *item, DrvPartWriter *out, gpointer data, GError **error)
{
    const Export *self = data;
    DrvQuery query = self->query;

    query.read_ahead = self->job->spare.for_hbase;
    Output output = {.job = self->job, .out = out};
    if (!drv_export_scan(self->table, &query, item->range, write_row, &output, error))
        return FALSE;
    self->job->rows += output.rows;
    self->job->cells += output.cells;
    drv_work_item_note_counts(item, output.rows, output.cells);
    return TRUE;
}

static json_t *describe_for_tasks(const Export *self, const DrvExportArguments *given, const DrvPartFormat *format)
{
    return json_pack("{s:s, s:b, s:s?, s:s?, s:s?, s:o, s:o}", "table", self->table->name, "has_mob",
                     self->query.has_mob, "versions", given->versions, "start", given->start, "end", given->end,
                     "filter", drv_json_name(given->filter), "format", drv_part_format_to_json(format));
}

/* Two runs with the same one write the same cells. */
static json_t *identify(const Export *self, json_t *description)
{
    static const char *const keys[] = {SCAN "column.family", SCAN "row.start", SCAN "row.stop",
                                       "hbase.export.visibility.labels", "hbase.mapreduce.include.deleted.rows"};
    json_t *identity =
        json_pack("{s:s, s:o}", "cluster", self->job->cluster_id, "user", drv_json_text(self->job->hbase->login.user));

    json_object_update(identity, description);
    for (gsize i = 0; i < G_N_ELEMENTS(keys); i++)
        json_object_set_new(identity, keys[i], drv_json_name(drv_conf_get(self->job->conf, keys[i])));
    return identity;
}

static void print_plan(const Export *self)
{
    for (guint i = 0; i < json_array_size(self->ranges); i++) {
        json_t *range = json_array_get(self->ranges, i);
        drv_report_result(self->job->report, "range", json_copy(range), DRV_PART_PREFIX "%05u  from \"%s\" to \"%s\"",
                          i, drv_json_get_text(range, "start"), drv_json_get_text(range, "end"));
    }
}

gboolean drv_hbase_export(DrvHbaseJob *job, const DrvExportArguments *arguments, GError **error)
{
    g_auto(Export) self = {.job = job, .query = drv_hbase_job_query(job, NULL)};
    g_auto(DrvLocation) place = {0};
    g_autofree char *name = drv_table_name_parse(arguments->table, error);
    DrvExportPlan plan = {.table = name, .format.file_size = job->file_size, .fill = scan_part, .data = &self};

    if (!name || !parse_arguments(arguments, &self.query, error) || !drv_hbase_job_connect(job, error))
        return FALSE;
    /* Connecting has loaded hbase-site.xml, which may have some of the settings. */
    if (!read_settings(&self, &plan.format, error) ||
        !drv_location_open(&place, arguments->directory, DRV_BARE_IS_DEFAULT_FS, job->conf, error))
        return FALSE;
    self.table = drv_hbase_table_new(job->hbase, name);
    if (!check_families(&self, error) ||
        !divide(&self, arguments->filter && !self.query.row_regex ? arguments->filter : "", error))
        return drv_prefix(error, "cannot export %s: ", name);
    g_autoptr(json_t) description = describe_for_tasks(&self, arguments, &plan.format);
    plan.work = (DrvWork){.extra_memory = drv_part_writer_memory(&plan.format),

                          .inputs = self.ranges,
                          .task = DRV_EXPORT_TASK,
                          .description = description};
    g_autoptr(json_t) identity = identify(&self, description);
    plan.identity = identity;
    plan.keeps_inputs = TRUE;
    if (!drv_export_folder_write(job, &place, &plan, error))
        return drv_prefix(error, "cannot export %s: ", name);
    if (job->dry_run)
        print_plan(&self);
    job->tables++;
    return TRUE;
}

gboolean drv_hbase_export_serve(DrvTask *task, GError **error)
{
    g_auto(DrvHbaseShard) shard = {0};

    if (!drv_hbase_shard_begin(&shard, task, error))
        return FALSE;
    const json_t *given = shard.description;
    g_autofree char *filter = drv_json_get_name(given, "filter");
    const DrvExportArguments arguments = {.versions = (char *)drv_json_get_text(given, "versions"),
                                          .start = (char *)drv_json_get_text(given, "start"),
                                          .end = (char *)drv_json_get_text(given, "end"),
                                          .filter = filter};
    g_auto(Export) self = {.job = &shard.job,
                           .query = drv_hbase_job_query(&shard.job, NULL),
                           .table = drv_hbase_table_new(shard.job.hbase, drv_json_get_text(given, "table"))};
    self.query.has_mob = drv_json_get_flag(given, "has_mob");
    DrvExportPlan plan = {
        .format = drv_part_format_of_json(json_object_get(given, "format")), .fill = scan_part, .data = &self};
    const DrvWork work = {drv_export_write_part, &plan, .extra_memory = drv_part_writer_memory(&plan.format)};
    return parse_arguments(&arguments, &self.query, error) && read_settings(&self, &(DrvPartFormat){0}, error) &&
           drv_hbase_shard_work(&shard, &work, error);
}
