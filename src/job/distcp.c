#include "copy/engine.h"
#include "drover.h"
#include "job/copy.h"

typedef struct {
    DrvCopySettings copy;
    gboolean update;
} Settings;

static const DrvOption update = {
    .name = "update", .offset = offsetof(Settings, update), .help = "Copy the files that differ in size or CRC32C"};

static gboolean check(gconstpointer settings, GError **error)
{
    return drv_copy_check(settings, error) &&
           (((const Settings *)settings)->update ||
            drv_fail(error, DRV_ERROR_USAGE, "distcp without -update is not supported yet"));
}

static gboolean run(gconstpointer settings, DrvReport *report, GError **error)
{
    DrvCopySpec spec = drv_copy_settings_spec(settings);
    g_auto(DrvLocation) source = {0};
    g_auto(DrvLocation) destination = {0};

    if (!drv_copy_settings_locate(settings, DRV_BARE_IS_DEFAULT_FS, &source, &destination, error))
        return FALSE;
    spec.source = source;
    spec.destination = destination;
    spec.equality = DRV_EQUAL_BY_CHECKSUM;
    spec.into_directory = FALSE;
    spec.replaces_file = TRUE;
    return drv_copy_run(&spec, report, error);
}

static int exit_code(int status, const char *stopped_by)
{
    if (status == DROVER_DONE)
        return 0;
    return status == DROVER_USAGE || g_strcmp0(stopped_by, "no-source") == 0 ||
                   g_strcmp0(stopped_by, "destination-is-a-file") == 0
               ? 255
               : 25;
}

static const DrvDialect dialect = {
    .has_long_single_dash = TRUE,
    .exit_code = exit_code,
    .exit_codes = "0 done, 25 failed, 255 usage or a missing source",
};

static const DrvCommand distcp = {
    .name = "distcp",
    .spellings = (const char *const[]){"hadoop distcp", "mapred distcp", NULL},
    .operands = "SRC DST",
    .summary = "Copy as hadoop distcp -update does",
    .details = "Options take one dash or two. A bare path is on fs.defaultFS.",
    .dialect = &dialect,
    .options = (const DrvOption *const[]){&drv_option_source, &drv_option_destination, &update, &drv_option_delete,
                                          &drv_option_max_delete, &drv_option_trash, &drv_option_fsync,
                                          &drv_option_part_size, DRV_ENGINE_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check,
    .run = run,
    .describe = drv_copy_describe,
};

const DrvCommand *const drv_distcp_commands[] = {&distcp, NULL};
