#include "job/command.h"

#include "base/units.h"

#define FIELD(name) .offset = offsetof(DrvSettings, name)

static const DrvOption source = {.name = "source", .type = DRV_OPTION_TEXT, FIELD(source)};
static const DrvOption destination = {.name = "destination", .type = DRV_OPTION_TEXT, FIELD(destination)};
static const DrvOption dry_run = {
    .name = "dry-run", .letter = 'n', FIELD(dry_run), .help = "Print the plan, and change nothing"};
static const DrvOption verbose = {.name = "verbose", FIELD(verbose), .help = "Print each action and each retry"};
static const DrvOption define = {.name = "define",
                                 .letter = 'D',
                                 .type = DRV_OPTION_LIST,
                                 FIELD(definitions),
                                 .value_name = "KEY=VALUE",
                                 .help = "Set a Hadoop configuration key"};
static const DrvOption source_conf = {.name = "src-conf",
                                      .type = DRV_OPTION_TEXT,
                                      FIELD(source_conf),
                                      .value_name = "DIR",
                                      .help = "Read the source's Hadoop configuration from DIR"};
static const DrvOption destination_conf = {.name = "dst-conf",
                                           .type = DRV_OPTION_TEXT,
                                           FIELD(destination_conf),
                                           .value_name = "DIR",
                                           .help = "Read the destination's Hadoop configuration from DIR"};
static const DrvOption workers = {.name = "workers",
                                  .type = DRV_OPTION_COUNT,
                                  FIELD(workers),
                                  .value_name = "N",
                                  .default_value = "256",
                                  .least = 1,
                                  .most = 4096,
                                  .help = "Work on at most N files or parts at once"};
static const DrvOption memory = {.name = "memory",
                                 .type = DRV_OPTION_SIZE,
                                 FIELD(memory),
                                 .value_name = "SIZE",
                                 .default_value = "128M",
                                 .least = 64 * DRV_MIB,
                                 .help = "Use at most this much memory"};
static const DrvOption failed_list = {.name = "failed-list",
                                      .type = DRV_OPTION_TEXT,
                                      FIELD(failed_list),
                                      .value_name = "FILE",
                                      .help = "Write the paths that failed to FILE, one a line"};
static const DrvOption part_size = {.name = "part-size",
                                    .type = DRV_OPTION_SIZE,
                                    FIELD(part_size),
                                    .value_name = "SIZE",
                                    .least = DRV_MIB,
                                    .most = 5 * DRV_GIB,
                                    .help = "Cut large files into parts of at least SIZE"};
static const DrvOption delete = {
    .name = "delete", FIELD(delete), .help = "Delete what the source lacks, if all else succeeds"};
static const DrvOption max_delete = {.name = "max-delete",
                                     .type = DRV_OPTION_COUNT,
                                     FIELD(max_delete),
                                     .value_name = "N",
                                     .help = "Delete nothing if more than N files would go"};
static const DrvOption trash = {.name = "trash", FIELD(trash), .help = "Move deleted files to the HDFS trash"};
static const DrvOption checksum = {
    .name = "checksum", FIELD(checksum), .help = "Skip a file by its size and CRC32C, not its mtime"};
static const DrvOption to_disk = {
    .name = "fsync", FIELD(fsync), .help = "Have each file on disk before it is published"};
static const DrvOption read_all = {
    .name = "read", FIELD(read), .help = "Read every byte, even where a CRC32C is stored"};
static const DrvOption update = {
    .name = "update", FIELD(update), .help = "Copy the files that differ in size or CRC32C"};

#define SHARED                                                                                                         \
    &source, &destination, &dry_run, &verbose, &define, &source_conf, &destination_conf, &workers, &memory, &failed_list

static gboolean describe_copy(const DrvSettings *settings, DrvCopySpec *spec, G_GNUC_UNUSED GError **error)
{
    spec->equality = settings->checksum ? DRV_EQUAL_BY_CHECKSUM : DRV_EQUAL_BY_MTIME;
    spec->records_mtime = TRUE;
    return TRUE;
}

static gboolean describe_verify(const DrvSettings *settings, DrvCopySpec *spec, G_GNUC_UNUSED GError **error)
{
    spec->equality = settings->read ? DRV_EQUAL_BY_READING : DRV_EQUAL_BY_CHECKSUM;
    spec->compares_only = TRUE;
    return TRUE;
}

static gboolean describe_distcp(const DrvSettings *settings, DrvCopySpec *spec, GError **error)
{
    spec->equality = DRV_EQUAL_BY_CHECKSUM;
    spec->into_directory = FALSE;
    spec->replaces_file = TRUE;
    return settings->update || drv_fail(error, DRV_ERROR_USAGE, "distcp without -update is not supported yet");
}

static const DrvCommand copy = {
    .name = "copy",
    .summary = "Make DST hold SRC's contents, with every byte verified",
    .details = "A file is skipped if its size and its recorded mtime match. A file as SRC becomes DST, or goes into\n"
               "DST if that is a directory or ends in a slash. A bare path is on local disk.",
    .options = (const DrvOption *const[]){&delete, &max_delete, &trash, &checksum, &to_disk, &part_size, SHARED, NULL},
    .describe = describe_copy,
};

static const DrvCommand verify = {
    .name = "verify",
    .summary = "Prove that two trees are equal, or list the differences",
    .details =
        "Files are compared by their stored CRC32C, and read where they have none. A bare path is on local disk.",
    .options = (const DrvOption *const[]){&read_all, SHARED, NULL},
    .describe = describe_verify,
};

static const DrvCommand distcp = {
    .name = "distcp",
    .summary = "Copy as hadoop distcp -update does",
    .details =
        "Options take one dash or two. A bare path is on fs.defaultFS. DistCp's other options are refused by name.",
    .options = (const DrvOption *const[]){&update, &delete, &max_delete, &trash, &to_disk, &part_size, SHARED, NULL},
    .bare_path = DRV_BARE_IS_DEFAULT_FS,
    .describe = describe_distcp,
};

const DrvCommand *const drv_commands[] = {&copy, &verify, &distcp, NULL};

const DrvCommand *drv_command_find(const char *name)
{
    for (const DrvCommand *const *command = drv_commands; *command; command++) {
        if (g_str_equal((*command)->name, name))
            return *command;
    }
    return NULL;
}

void drv_command_init_settings(const DrvCommand *self, DrvSettings *settings)
{
    *settings = (DrvSettings){.max_delete = G_MAXUINT64};
    drv_options_init(self->options, settings);
}

gboolean drv_command_describe(const DrvCommand *self, const DrvSettings *settings, DrvCopySpec *spec, GError **error)
{
    if (!settings->source || !settings->destination)
        return drv_fail(error, DRV_ERROR_USAGE, "%s needs a source and a destination", self->name);
    if (!settings->delete &&(settings->trash || settings->max_delete != G_MAXUINT64))
        return drv_fail(error, DRV_ERROR_USAGE, "--%s needs --delete", settings->trash ? trash.name : max_delete.name);
    *spec = (DrvCopySpec){
        .into_directory = g_str_has_suffix(settings->destination, "/"),
        .deletes = settings->delete,
        .uses_trash = settings->trash,
        .max_deletes = settings->max_delete,
        .dry_run = settings->dry_run,
        .durable = settings->fsync,
        .verbose = settings->verbose,
        .workers = settings->workers,
        .memory = settings->memory,
        .part_size = settings->part_size,
        .failed_list = settings->failed_list,
    };
    return self->describe(settings, spec, error);
}

static DrvConf *load_conf(const DrvSettings *settings, const char *directory, GError **error)
{
    g_autoptr(DrvConf) conf = drv_conf_new();

    for (guint i = 0; settings->definitions && i < settings->definitions->len; i++) {
        if (!drv_conf_define(conf, settings->definitions->pdata[i], error))
            return NULL;
    }
    return drv_conf_load_directory(conf, directory, error) ? g_steal_pointer(&conf) : NULL;
}

gboolean drv_command_locate(const DrvCommand *self, const DrvSettings *settings, DrvCopySpec *spec, GError **error)
{
    g_autoptr(DrvConf) conf = load_conf(settings, settings->source_conf, error);

    if (!conf)
        return FALSE;
    if (!drv_location_open(&spec->source, settings->source, self->bare_path, conf, error))
        return drv_prefix(error, "cannot use the source: ");
    if (g_strcmp0(settings->source_conf, settings->destination_conf) != 0) {
        drv_conf_free(conf);
        conf = load_conf(settings, settings->destination_conf, error);
    }
    return conf && (drv_location_open(&spec->destination, settings->destination, self->bare_path, conf, error) ||
                    drv_prefix(error, "cannot use the destination: "));
}
