#include "job/copy.h"

#include "base/units.h"
#include "storage/location/url.h"
#include "table/table.h"

typedef struct {
    DrvCopySettings copy;
    char *metadata, *location;
    gboolean read;
} Settings;

#define FIELD(name) .offset = offsetof(Settings, name)

static const DrvOption metadata = DRV_VALUE("metadata", TEXT, metadata, "FILE",
                                            "Iceberg: take this metadata_location of the catalog, not the newest file");
static const DrvOption location =
    DRV_VALUE("location", TEXT, location, "URL", "The URL by which the table's readers reach DST, if that is another");
static const DrvOption read_all = DRV_FLAG("read", read, "Read every byte, even where a CRC32C is stored");

static gboolean check(gconstpointer settings, GError **error)
{
    const Settings *self = settings;
    g_auto(DrvUrl) url = {0};

    if (!self->copy.source || !self->copy.destination)
        return drv_fail(error, DRV_ERROR_USAGE, "a source and a destination are needed");
    if (self->copy.common.stop_at && !drv_parse_time_of_day(self->copy.common.stop_at, &(guint64){0}, error))
        return drv_prefix(error, "bad --stop-at: ");
    if (!self->location)
        return TRUE;
    if (!drv_url_parse(&url, self->location, error))
        return drv_prefix(error, "bad --location: ");
    return url.scheme || drv_fail(error, DRV_ERROR_USAGE, "--location must be a URL, such as s3a://bucket/table");
}

/* The scheme stays as it was typed, since readers choose their client by it: s3a is not s3 to Hadoop. */
static char *name_destination(const Settings *self, DrvLocation destination, GError **error)
{
    g_auto(DrvUrl) url = {0};

    if (!drv_url_parse(&url, self->location ?: self->copy.destination, error))
        return NULL;
    if (self->location)
        return g_strstrip(g_strdup(self->location));
    if (!*destination.storage->url)
        return g_strconcat("file://", destination.path, NULL);
    if (!*url.authority)
        return drv_storage_url(destination.storage, destination.path);
    return g_strconcat(url.scheme, "://", url.authority, destination.path, NULL);
}

static gboolean find_format(const Settings *self, DrvLocation source, DrvTableFormat *format, GError **error)
{
    g_autoptr(DrvEntry) entry = drv_storage_stat(source.storage, source.path, error);

    if (!entry)
        return FALSE;
    if (entry->type == DRV_ENTRY_DIRECTORY && !drv_table_detect(source, format, error))
        return FALSE;
    if (self->metadata && *format != DRV_FORMAT_NONE && *format != DRV_FORMAT_ICEBERG)
        return drv_fail(error, DRV_ERROR_USAGE, "--metadata is for Iceberg, and this is %s",
                        drv_table_format_name(*format));
    if (self->metadata && entry->type == DRV_ENTRY_DIRECTORY)
        *format = DRV_FORMAT_ICEBERG;
    if (*format != DRV_FORMAT_NONE)
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED,
                  "it is not the directory of an Iceberg, Delta or Hudi table, or of a stream");
    return drv_hint(error, "name the directory that holds metadata/, _delta_log/, .hoodie/ or _spark_metadata/");
}

static gboolean copy_table(const DrvTablePlace *source, const DrvTablePlace *destination, const DrvTableJob *job,
                           GError **error)
{
    const char *format = drv_table_format_name(source->format);
    g_autofree char *version = NULL, *metadata_location = NULL;

    if (!drv_table_copy(source, destination, job, &version, &metadata_location, error))
        return FALSE;
    json_t *fields = json_pack("{s:s, s:o, s:o*}", "format", format, "version", drv_json_text(version),
                               "metadata_location", metadata_location ? drv_json_text(metadata_location) : NULL);
    drv_report_result(job->report, "table", fields, "%s table at %s %s", format,
                      metadata_location ? "metadata_location" : "version", metadata_location ?: version);
    return TRUE;
}

static gboolean run(const Settings *self, gboolean compares, DrvReport *report, GError **error)
{
    const DrvSettings *common = &self->copy.common;
    g_auto(DrvLocation) from = {0}, to = {0};

    if (!drv_copy_settings_locate(&self->copy, DRV_BARE_IS_LOCAL, &from, &to, error))
        return FALSE;
    drv_copy_note_places(report, from, to);
    g_autofree char *url = name_destination(self, to, error);
    if (!url)
        return FALSE;
    if (!g_utf8_validate(url, -1, NULL))
        return drv_fail(error, DRV_ERROR_USAGE, "a table's location must be UTF-8");
    DrvTablePlace source = {.directory = from, .metadata_location = self->metadata};
    const DrvTablePlace destination = {.directory = to, .location = url};
    const DrvTableJob job = {.report = report,
                             .limits = {common->workers, common->memory, .bandwidth = self->copy.bandwidth},
                             .dry_run = common->dry_run,
                             .verbose = common->verbose,
                             .reads = self->read};
    gboolean ok = find_format(self, from, &source.format, error);
    if (ok)
        ok = compares ? drv_table_verify(&source, &destination, &job, error)
                      : copy_table(&source, &destination, &job, error);
    return ok || drv_prefix(error, "cannot %s %s%s: ", compares ? "verify" : "copy", from.storage->url, from.path);
}

static gboolean run_copy(gconstpointer settings, DrvReport *report, GError **error)
{
    return run(settings, FALSE, report, error);
}

static gboolean run_verify(gconstpointer settings, DrvReport *report, GError **error)
{
    return run(settings, TRUE, report, error);
}

#define SHARED_OPTIONS                                                                                                 \
    &drv_option_report, &drv_option_verbose, &drv_option_define, &drv_option_source_conf,                              \
        &drv_option_destination_conf, &drv_option_workers, &drv_option_memory, &drv_option_max_rpc_rate,               \
        DRV_LOGIN_OPTIONS

static const DrvCommand copy = {
    .name = "table copy",
    .operands = "SRC DST",
    .summary = "Copy an Iceberg, Delta or Hudi table's directory, while it is written",
    .details =
        "It copies one state of the table, and its log last. Iceberg's metadata and the log of Spark's streaming\n"
        "output get DST's paths. A later run brings what is new. A bare path is on local disk.",
    .options = (const DrvOption *const[]){&drv_option_source, &drv_option_destination, &metadata, &location,
                                          &drv_option_bandwidth, &drv_option_stop_after, &drv_option_stop_at,
                                          &drv_option_dry_run, SHARED_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check,
    .run = run_copy,
    .describe = drv_copy_describe,
};

static const DrvCommand verify = {
    .name = "table verify",
    .operands = "SRC DST",
    .summary = "Prove that DST is a copy of the table's present state, or list the differences",
    .details = "Data files are compared by their CRC32C. Metadata must say the same, with DST's paths and sizes.",
    .options = (const DrvOption *const[]){&drv_option_source, &drv_option_destination, &metadata, &location, &read_all,
                                          SHARED_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check,
    .run = run_verify,
    .describe = drv_verify_describe,
};

const DrvCommand *const drv_table_commands[] = {&copy, &verify, NULL};
