#include "job/orc.h"

#include "orc/dump.h"
#include "storage/location/location.h"

typedef struct {
    DrvSettings common;
    GPtrArray *paths;
    gboolean rows;
} Settings;

static const DrvOption paths = {.name = "paths", .type = DRV_OPTION_LIST, .offset = offsetof(Settings, paths)};
static const DrvOption rows = {.name = "data",
                               .letter = 'd',
                               .offset = offsetof(Settings, rows),
                               .help = "Print the rows as JSON, hidden ACID columns included"};

static gboolean check(gconstpointer settings, GError **error)
{
    return ((const Settings *)settings)->paths || drv_fail(error, DRV_ERROR_USAGE, "name an ORC file or a directory");
}

static gboolean run(gconstpointer data, DrvReport *report, GError **error)
{
    const Settings *settings = data;
    g_autoptr(DrvConf) conf = drv_settings_load_conf(&settings->common, NULL, error);

    for (guint i = 0; conf && i < settings->paths->len; i++) {
        g_auto(DrvLocation) place = {0};
        if (!drv_location_open(&place, settings->paths->pdata[i], DRV_BARE_IS_DEFAULT_FS_OR_LOCAL, conf, error) ||
            !drv_orc_dump(place.storage, place.path, settings->rows, report, error))
            return FALSE;
    }
    return conf != NULL;
}

const DrvCommand drv_orc_command = {
    .name = "orcfiledump",
    .spellings = (const char *const[]){"hive --orcfiledump", "hive --service orcfiledump", NULL},
    .operands = "FILE...",
    .summary = "Print an ORC file's structure or rows, as Hive does",
    .details = "A directory stands for the files below it. A bare path is on fs.defaultFS.",
    .dialect = &(const DrvDialect){.is_silent = TRUE,
                                   .unsupported =
                                       (const char *const[]){"j", "json", "p", "pretty", "r", "rowindex", "t",
                                                             "timezone", "recover", "skip-dump", "backup-path", NULL},
                                   .exit_codes = "0 done, 1 failed, 2 usage"},
    .options = (const DrvOption *const[]){&paths, &rows, &drv_option_define, NULL},
    .settings_size = sizeof(Settings),
    .check = check,
    .run = run,
};
