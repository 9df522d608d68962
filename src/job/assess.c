/* drover assess. */
#include "report/assess/assess.h"

#include "base/units.h"
#include "job/copy.h"

typedef struct {
    DrvCopySettings copy;
    guint64 sample;
} Settings;

#define FIELD(name) .offset = offsetof(Settings, name)

static const DrvOption bandwidth = DRV_VALUE("bandwidth", BANDWIDTH, copy.bandwidth, "RATE",
                                             "Give the time at 50M or 1Gbit a second, or as in '08:00=50M 20:00=off'");
static const DrvOption sample =
    DRV_VALUE("sample", SIZE, sample, "SIZE", "Otherwise read at most SIZE to measure the rate; 0 reads no file",
              .default_value = "256M");
static const DrvOption exclude = DRV_VALUE("exclude", LIST, copy.excludes, "GLOB", "Leave out the paths that match");

static gboolean check(gconstpointer settings, GError **error)
{
    return ((const DrvCopySettings *)settings)->source || drv_fail(error, DRV_ERROR_USAGE, "a source is needed");
}

static gboolean run(gconstpointer settings, DrvReport *report, GError **error)
{
    const Settings *self = settings;
    const DrvCopySettings *copy = &self->copy;
    g_auto(DrvLocation) source = {0};
    g_auto(DrvLocation) destination = {0};
    g_autoptr(DrvPatterns) patterns = drv_patterns_new(copy->includes, copy->excludes, error);

    if (!patterns)
        return FALSE;
    if (copy->destination ? !drv_copy_settings_locate(copy, DRV_BARE_IS_LOCAL, &source, &destination, error)
                          : !drv_settings_locate(&copy->common, copy->source, copy->source_conf, &source, error))
        return FALSE;
    if (!drv_copy_check_globs(copy, source, copy->destination ? destination : source, error))
        return FALSE;
    drv_copy_note_places(report, source, destination);
    const DrvAssessSpec spec = {
        source,       destination,          patterns,           copy->bandwidth, copy->part_size,
        self->sample, copy->common.workers, copy->common.memory};
    return drv_assess(&spec, report, error);
}

static gboolean describe(GString *text, const json_t *summary)
{
    g_autofree char *size = drv_format_size(drv_json_get_number(summary, "bytes"));

    drv_summary_append_count(text, "found ", drv_json_get_number(summary, "files"), "file", "files");
    g_string_append_printf(text, " (%s)", size);
    drv_summary_append_count(text, " and ", drv_json_get_number(summary, "directories"), "directory", "directories");
    return json_object_get(summary, "files") != NULL;
}

const DrvCommand drv_assess_command = {
    .name = "assess",
    .operands = "SRC [DST]",
    .summary = "Say what a copy would move, what is in its way, and how long it would take",
    .details = "It changes nothing. Each path that cannot be copied to DST counts as a difference.",
    .dialect = &(const DrvDialect){.exit_codes = "0 done, 1 failed, 2 usage, 3 some paths cannot be copied"},
    .options = (const DrvOption *const[]){&drv_option_source, &drv_option_destination, &bandwidth, &sample,
                                          &drv_option_include, &exclude, &drv_option_part_size, &drv_option_report,
                                          &drv_option_verbose, &drv_option_define, &drv_option_source_conf,
                                          &drv_option_destination_conf, &drv_option_workers, &drv_option_memory,
                                          &drv_option_max_rpc_rate, DRV_LOGIN_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .check = check,
    .run = run,
    .describe = describe,
};
