/* drover doctor. */
#include "base/context.h"
#include "doctor/doctor.h"
#include "hive/client/settings.h"
#include "job/command.h"

typedef struct {
    DrvSettings common;
    GPtrArray *urls;
    char *password_file;
    gboolean is_read_only;
} Settings;

#define FIELD(name) .offset = offsetof(Settings, name)

static const DrvOption urls = DRV_OPERAND("urls", LIST, urls);
static const DrvOption read_only =
    DRV_FLAG("read-only", is_read_only, "The places are sources: expect them to exist, and write nothing");
static const DrvOption password = DRV_VALUE("password-file", TEXT, password_file, "FILE",
                                            "HiveServer2's password, in place of $" DRV_HIVE_PASSWORD_VARIABLE);

static gboolean check(gconstpointer settings, GError **error)
{
    return ((const Settings *)settings)->urls || drv_fail(error, DRV_ERROR_USAGE, "a URL is needed") ||
           drv_hint(error, "name each place that a job will use, as in drover doctor hdfs://old/warehouse s3://backup");
}

/* Each URL gets its own configuration, since its checks add to it. */
static gboolean run(gconstpointer settings, DrvReport *report, GError **error)
{
    const Settings *self = settings;

    for (guint i = 0; i < self->urls->len && drv_proceed(NULL); i++) {
        g_autoptr(DrvConf) conf = drv_settings_load_conf(&self->common, NULL, error);
        DrvDoctor doctor = {NULL, conf, report, self->is_read_only, self->password_file};
        if (!conf && !drv_error_hint(*error))
            drv_error_set_hint(error, "mend that, or point HADOOP_CONF_DIR at the cluster's client configuration");
        if (!conf)
            return FALSE;
        drv_doctor_check(&doctor, self->urls->pdata[i]);
    }
    return drv_proceed(error);
}

static gboolean describe(GString *text, const json_t *summary)
{
    drv_summary_append_count(text, "", drv_json_get_number(summary, "checks_ok"), "check passed", "checks passed");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "checks_warning"), "warning", "warnings");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "checks_skipped"), "skipped", "skipped");
    return json_object_get(summary, "checks_ok") != NULL;
}

static const DrvCommand doctor = {
    .name = "doctor",
    .operands = "URL...",
    .summary = "Check all that a first run needs, and name the cure for what fails",
    .details =
        "A URL is a place, a metastore's thrift://, a HiveServer2's jdbc:hive2://, or hbase://[ZOOKEEPER:PORT].\n"
        "In each place it writes one small file and removes it again.",
    .dialect = &(const DrvDialect){.exit_codes = "0 no check failed, 1 one did, 2 usage"},
    .options = (const DrvOption *const[]){&urls, &read_only, &password, &drv_option_verbose, &drv_option_define,
                                          &drv_option_conf, DRV_LOGIN_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .check = check,
    .run = run,
    .describe = describe,
};

const DrvCommand *const drv_doctor_commands[] = {&doctor, &drv_assess_command, NULL};
