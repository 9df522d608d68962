#include "job/copy.h"

#include "base/lines.h"
#include "base/units.h"
#include "copy/plan/bulk/bulk.h"
#include "copy/engine.h"
#include "copy/plan/guards.h"
#include "copy/plan/patterns.h"
#include "job/backup.h"
#include "storage/location/overlap.h"

typedef struct {
    DrvCopySettings copy;
    char *files_from, *against, *codec, *storage_class;
    guint64 min_age, max_age;
    gboolean checksum, read, move, atomic;
} Settings;

#define FIELD(name) .offset = offsetof(Settings, name)

const DrvOption drv_option_source = DRV_OPERAND("source", TEXT, copy.source);
const DrvOption drv_option_destination = DRV_OPERAND("destination", TEXT, copy.destination);
const DrvOption drv_option_source_conf =
    DRV_VALUE("src-conf", TEXT, copy.source_conf, "DIR", "Read the source's Hadoop configuration from DIR");
const DrvOption drv_option_destination_conf =
    DRV_VALUE("dst-conf", TEXT, copy.destination_conf, "DIR", "Read the destination's Hadoop configuration from DIR");
const DrvOption drv_option_failed_list =
    DRV_VALUE("failed-list", TEXT, copy.failed_list, "FILE", "Write the paths that failed to FILE, one a line");
const DrvOption drv_option_part_size =
    DRV_VALUE("part-size", SIZE, copy.part_size, "SIZE", "Cut large files into parts of at least SIZE",
              .least = DRV_MIB, .most = 5 * DRV_GIB);
const DrvOption drv_option_delete =
    DRV_FLAG("delete", copy.delete, "Delete what the source lacks, if all else succeeds");
const DrvOption drv_option_max_delete = DRV_VALUE("max-delete", COUNT, copy.max_delete, "N",
                                                  "Delete nothing if more than N files would go", .unset = G_MAXUINT64);
const DrvOption drv_option_trash = DRV_FLAG("trash", copy.trash, "Move deleted files to the HDFS trash");
const DrvOption drv_option_fsync = DRV_FLAG("fsync", copy.fsync, "Have each file on disk before it is published");
const DrvOption drv_option_preserve =
    DRV_VALUE("preserve", TEXT, copy.preserve, "[=KINDS]", "Keep all attributes, or those such as mode,acl,times",
              .bare_value = "all");
static const DrvOption compare_preserved =
    DRV_VALUE("preserve", TEXT, copy.preserve, "[=KINDS]", "Also compare all attributes, or those such as owner,mode",
              .bare_value = "all");
const DrvOption drv_option_include =
    DRV_VALUE("include", LIST, copy.includes, "GLOB", "Take only the paths that match this or another --include");
const DrvOption drv_option_exclude =
    DRV_VALUE("exclude", LIST, copy.excludes, "GLOB", "Neither copy nor delete the paths that match");
const DrvOption drv_option_bandwidth = DRV_VALUE("bandwidth", BANDWIDTH, copy.bandwidth, "RATE",
                                                 "Copy at most 50M or 1Gbit a second, or as in '08:00=50M 20:00=off'");
static const DrvOption files_from =
    DRV_VALUE("files-from", TEXT, files_from, "FILE", "Take only the paths in FILE, such as a --failed-list");
static const DrvOption against =
    DRV_VALUE("against", TEXT, against, "FILE", "Compare DST with this .jsonl or .csv report, in place of SRC");
static const DrvOption min_age = DRV_VALUE("min-age", DURATION, min_age, "TIME",
                                           "Leave files that are newer than 15m or so, or open, for a later run");
static const DrvOption max_age =
    DRV_VALUE("max-age", DURATION, max_age, "TIME", "Leave out files that are older than 7d or so");
static const DrvOption checksum = DRV_FLAG("checksum", checksum, "Skip a file by its size and CRC32C, not its mtime");
static const DrvOption read_all = DRV_FLAG("read", read, "Read every byte, even where a CRC32C is stored");

static const DrvOption move = DRV_FLAG("move", move, "Delete each source once its copy is verified");
static const DrvOption atomic = DRV_FLAG("atomic", atomic, "Publish no file unless all are verified");
static const DrvOption thaw = DRV_FLAG("thaw", copy.thaw, "Ask for archived sources to be restored");
static const DrvOption codec = DRV_VALUE("codec", TEXT, codec, "NAME", "Write " DRV_CODEC_CHOICES);
static const DrvOption copied_codec =
    DRV_VALUE("codec", TEXT, codec, "NAME", "DST was written with this --codec: compare the decompressed contents");
static const DrvOption storage_class =
    DRV_VALUE("storage-class", TEXT, storage_class, "CLASS", "Store objects as " DRV_CLASS_CHOICES);

gboolean drv_parse_codec(const char *option, const char *text, DrvBulkSpec *bulk, GError **error)
{
    bulk->recodes = text && g_ascii_strcasecmp(text, "keep") != 0;
    if (!bulk->recodes || g_ascii_strcasecmp(text, "none") == 0)
        return TRUE;
    bulk->codec = drv_codec_by_name(text);
    return bulk->codec ? drv_codec_check(bulk->codec, error)
                       : drv_fail(error, DRV_ERROR_USAGE, "--%s must be " DRV_CODEC_CHOICES, option);
}

gboolean drv_parse_storage_class(const char *option, const char *text, DrvStorageClass *result, GError **error)
{
    static const char *const names[] = {[DRV_CLASS_STANDARD] = "standard",
                                        [DRV_CLASS_INFREQUENT] = "ia",
                                        [DRV_CLASS_ARCHIVE] = "archive",
                                        [DRV_CLASS_COLD_ARCHIVE] = "coldArchive"};

    *result = DRV_CLASS_DEFAULT;
    for (guint i = DRV_CLASS_STANDARD; text && i < G_N_ELEMENTS(names); i++) {
        if (g_ascii_strcasecmp(text, names[i]) == 0)
            *result = (DrvStorageClass)i;
    }
    return !text || *result != DRV_CLASS_DEFAULT ||
           drv_fail(error, DRV_ERROR_USAGE, "--%s must be " DRV_CLASS_CHOICES, option);
}

/* A jobs file and the library say "true" for an option without a value. */
static gboolean parse_preserve(const char *text, DrvKeep *kinds, GError **error)
{
    gboolean is_on = FALSE;

    if (text && !drv_parse_boolean(text, &is_on, NULL))
        return drv_keep_parse(text, kinds, error) || drv_prefix(error, "bad --preserve: ");
    *kinds = is_on ? DRV_KEEP_ALL : 0;
    return TRUE;
}

static gboolean check_operands(gconstpointer settings, GError **error)
{
    const DrvCopySettings *self = settings;

    if (!self->source || !self->destination)
        return drv_fail(error, DRV_ERROR_USAGE, "a source and a destination are needed");
    if (self->common.stop_at && !drv_parse_time_of_day(self->common.stop_at, &(guint64){0}, error))
        return drv_prefix(error, "bad --stop-at: ");
    return parse_preserve(self->preserve, &(DrvKeep){0}, error);
}

gboolean drv_copy_check(gconstpointer settings, GError **error)
{
    const DrvCopySettings *self = settings;

    if (!self->delete &&(self->trash || self->max_delete != G_MAXUINT64))
        return drv_fail(error, DRV_ERROR_USAGE, "--%s needs --delete", self->trash ? "trash" : "max-delete");
    return check_operands(settings, error);
}

DrvCopySpec drv_copy_settings_spec(const DrvCopySettings *self)
{
    DrvKeep keep = 0;

    parse_preserve(self->preserve, &keep, NULL); /* the command's check has refused a bad one */
    return (DrvCopySpec){
        .failed_list = self->failed_list,
        .dry_run = self->common.dry_run,
        .verbose = self->common.verbose,
        .layout.single_file = g_str_has_suffix(self->destination, "/") ? DRV_FILE_INTO_DIRECTORY : DRV_FILE_AS_FOUND,
        .write = {.part_size = self->part_size, .durable = self->fsync},
        .attributes = {keep, .limits_modes = TRUE, .mirrors = TRUE, .keeps_root = TRUE, .uses_sidecar = TRUE},
        .deletes = {.is_on = self->delete, .uses_trash = self->trash, .max = self->max_delete},
        .limits = {self->common.workers, self->common.memory, .bandwidth = self->bandwidth},
    };
}

gboolean drv_copy_settings_locate(const DrvCopySettings *self, DrvBarePath bare, DrvLocation *source,
                                  DrvLocation *destination, GError **error)
{
    g_autoptr(DrvConf) conf = drv_settings_load_conf(&self->common, self->source_conf, error);

    if (!conf)
        return FALSE;
    if (self->thaw)
        drv_conf_set(conf, "drover.thaw", "true", DRV_CONF_DEFINED);
    if (!drv_location_open(source, self->source, bare, conf, error))
        return drv_prefix(error, "cannot use the source: ");
    if (g_strcmp0(self->source_conf, self->destination_conf) != 0) {
        drv_conf_free(conf);
        conf = drv_settings_load_conf(&self->common, self->destination_conf, error);
    }
    if (!conf)
        return FALSE;
    if (!drv_location_open(destination, self->destination, bare, conf, error))
        return drv_prefix(error, "cannot use the destination: ");
    return !self->source_conf == !self->destination_conf ||
           drv_overlap_expect_two_clusters(source->storage, destination->storage, error);
}

DrvYarnDriver *drv_copy_open_yarn(const DrvSettings *settings, const char *name, const DrvLocation *destination,
                                  DrvReport *report, GError **error)
{
    g_autofree char *url = drv_storage_url(destination->storage, destination->path);
    DrvYarnDriver *yarn = NULL;

    drv_settings_open_yarn(settings, name, url, report, &yarn, error);
    return yarn;
}

DrvYarnDriver *drv_copy_open_yarn_at(const DrvSettings *settings, const char *name, DrvStores *stores,
                                     const char *destination, DrvReport *report, GError **error)
{
    g_autofree char *path = NULL;

    if (!drv_settings_want_yarn(settings))
        return NULL;
    DrvStorage *storage = drv_stores_open(stores, destination, DRV_BARE_IS_DEFAULT_FS, &path, error);
    return storage ? drv_copy_open_yarn(settings, name, &(DrvLocation){storage, path}, report, error) : NULL;
}

static gboolean select_line(const char *line, gpointer selection, GError **error)
{
    g_autofree char *text = drv_text_of_line(line);
    gsize length = strlen(text);

    if (length > 1 && text[length - 1] == '/')
        text[length - 1] = 0;
    const char *path = g_str_equal(text, ".") ? "" : text + (g_str_has_prefix(text, "./") ? 2 : 0);
    return drv_selection_add(selection, path, DRV_REACH_TREE, NULL, error) ||
           drv_hint(error, "write each path relative to the source");
}

/* Without --report, a copy leaves nothing but the data. Nor has a single file a place for the record. */
static gboolean run_and_record(const DrvCopySettings *self, const DrvCopySpec *spec, DrvReport *report, GError **error)
{
    gint64 started = g_get_real_time();
    gboolean ok = drv_copy_run(spec, report, error);

    drv_copy_note_logins(report, spec, *error);
    if (self->common.reports && spec->mode < DRV_MODE_COMPARE && report->is_of_tree)
        drv_copy_record_run(spec->mode == DRV_MODE_MOVE ? "move" : "copy", self, spec, started, report, *error);
    return ok;
}

static gboolean run_engine(const Settings *self, DrvCopySpec *spec, DrvReport *report, GError **error)
{
    g_auto(DrvLocation) source = {0};
    g_auto(DrvLocation) destination = {0};
    g_autoptr(DrvPatterns) patterns = drv_patterns_new(self->copy.includes, self->copy.excludes, error);
    g_autoptr(DrvSelection) selection = self->files_from ? drv_selection_new() : NULL;

    if (!patterns || (selection && !drv_lines_read_file(self->files_from, select_line, selection, error)) ||
        !drv_copy_settings_locate(&self->copy, DRV_BARE_IS_LOCAL, &source, &destination, error))
        return FALSE;
    spec->source = source;
    spec->destination = destination;
    drv_copy_note_places(report, source, destination);
    if (!drv_copy_check_globs(&self->copy, source, destination, error) ||
        (spec->deletes.is_on && !drv_guard_root(spec, error)))
        return FALSE;
    G_GNUC_UNUSED g_autoptr(DrvYarnDriver) yarn = spec->yarn = drv_copy_open_yarn(
        &self->copy.common, spec->mode >= DRV_MODE_COMPARE ? "verify" : "copy", &destination, report, error);
    spec->selection = selection;
    spec->hooks = (DrvCopyHooks){.filter = drv_patterns_filter, .protects = drv_patterns_exclude, .data = patterns};
    return !*error && run_and_record(&self->copy, spec, report, error);
}

static gint64 time_before(guint64 age)
{
    return age ? MAX(g_get_real_time() - (gint64)age, 1) * 1000 : 0;
}

static gboolean translate_limits(const Settings *self, DrvCopySpec *spec, const DrvBulkSpec *bulk, GError **error)
{
    spec->ages = (DrvAgeRules){time_before(self->max_age), time_before(self->min_age)};
    if (self->max_age && self->min_age >= self->max_age)
        return drv_fail(error, DRV_ERROR_USAGE, "--min-age must be less than --max-age, or no file would be copied");
    if ((self->min_age || self->max_age) && bulk->recodes && spec->deletes.is_on)
        return drv_fail(error, DRV_ERROR_USAGE, "--codec with --delete cannot be used with --min-age or --max-age");
    if (self->atomic && (self->copy.common.stop_after || self->copy.common.stop_at))
        return drv_fail(error, DRV_ERROR_USAGE,
                        "--atomic cannot be used with a time limit, since a stopped run keeps nothing");
    return TRUE;
}

static gboolean translate_copy(const Settings *self, DrvCopySpec *spec, DrvBulkSpec *bulk, GError **error)
{
    *spec = drv_copy_settings_spec(&self->copy);
    spec->mode = self->move ? DRV_MODE_MOVE : DRV_MODE_COPY;
    *bulk = (DrvBulkSpec){0};
    if (!drv_parse_codec(codec.name, self->codec, bulk, error) ||
        !drv_parse_storage_class(storage_class.name, self->storage_class, &spec->write.storage_class, error))
        return FALSE;
    /* A matching mtime is no reason to delete a source. */
    spec->existing.equality = self->checksum || self->move ? DRV_EQUAL_BY_CHECKSUM : DRV_EQUAL_BY_MTIME;
    spec->write.records_mtime = spec->write.keeps_record = TRUE;
    spec->deletes.guards_empty_source = spec->warns_of_tables = TRUE;
    spec->expects_files =
        (self->copy.includes || self->copy.excludes) && !self->move; /* it may have moved all before */
    spec->write.is_atomic = self->atomic;
    spec->write.durable |= self->move || self->atomic;
    spec->bulk = self->move || bulk->recodes ? bulk : NULL;
    if (!translate_limits(self, spec, bulk, error))
        return FALSE;
    if (self->move && spec->deletes.is_on) {
        drv_error_set(error, DRV_ERROR_USAGE, "--move cannot be used with --delete");
        return drv_hint(error, "its next run would delete all that the one before has moved");
    }
    return !(bulk->recodes && spec->deletes.is_on && self->files_from) ||
           drv_fail(error, DRV_ERROR_USAGE, "--codec with --delete cannot be used with --files-from");
}

static gboolean check_copy(gconstpointer settings, GError **error)
{
    return drv_copy_check(settings, error) && translate_copy(settings, &(DrvCopySpec){0}, &(DrvBulkSpec){0}, error);
}

static gboolean run_copy(gconstpointer settings, DrvReport *report, GError **error)
{
    DrvCopySpec spec;
    DrvBulkSpec bulk;

    return translate_copy(settings, &spec, &bulk, error) && run_engine(settings, &spec, report, error);
}

static gboolean check_verify(gconstpointer settings, GError **error)
{
    const Settings *self = settings;

    if (!self->against && self->copy.source && !self->copy.destination)
        return !(self->codec || self->files_from || self->copy.preserve || self->copy.includes ||
                 self->copy.excludes) ||
               drv_fail(error, DRV_ERROR_USAGE,
                        "a source and a destination are needed; backups are verified as a whole");
    if (!self->against)
        return check_operands(settings, error);
    if (self->codec || self->files_from)
        return drv_fail(error, DRV_ERROR_USAGE, "--against cannot be used with --%s",
                        self->codec ? "codec" : "files-from");
    return drv_against_check(&self->copy, self->against, error);
}

static gboolean run_verify(gconstpointer settings, DrvReport *report, GError **error)
{
    const Settings *self = settings;

    if (self->against)
        return drv_against_run(&self->copy, self->against, self->read, report, error);
    if (!self->copy.destination)
        return drv_backups_verify(&self->copy, self->read, report, error);
    DrvCopySpec spec = drv_copy_settings_spec(&self->copy);
    DrvBulkSpec bulk = {.lists_extras = TRUE};
    spec.existing.equality = self->read ? DRV_EQUAL_BY_READING : DRV_EQUAL_BY_CHECKSUM;
    spec.mode = DRV_MODE_COMPARE;
    spec.expects_files = TRUE;
    if (!drv_parse_codec(codec.name, self->codec, &bulk, error))
        return FALSE;
    spec.bulk = bulk.recodes ? &bulk : NULL;
    return run_engine(self, &spec, report, error);
}

static void append_files(GString *text, const char *verb, guint64 files, guint64 bytes)
{
    g_autofree char *size = drv_format_size(bytes);

    drv_summary_append_count(text, verb, files, "file", "files");
    g_string_append_printf(text, " (%s)", size);
}

gboolean drv_copy_describe(GString *text, const json_t *summary)
{
    gboolean is_dry = drv_json_get_flag(summary, "dry_run");
    guint64 copied = drv_json_get_number(summary, "files_copied"),
            skipped = drv_json_get_number(summary, "files_skipped");
    guint64 unverified = drv_json_get_number(summary, "files_unverified");

    append_files(text,
                 is_dry       ? "would copy "
                 : unverified ? "copied "
                              : "copied and verified ",
                 copied, drv_json_get_number(summary, "bytes_copied"));
    if (drv_json_get_number(summary, "bytes_resumed") > 0) {
        g_autofree char *size = drv_format_size(drv_json_get_number(summary, "bytes_resumed"));
        g_string_append_printf(text, ", %s of it by an earlier run", size);
    }
    drv_summary_append_if_any(text, unverified, "unverified", "unverified");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "files_open"), "still open for writing",
                              "still open for writing");
    drv_summary_append_if_any(text, skipped, "unchanged", "unchanged");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "files_too_new"), "too new", "too new");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "files_too_old"), "too old", "too old");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "files_deleted"),
                              is_dry ? "file to delete" : "file deleted", is_dry ? "files to delete" : "files deleted");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "directories_deleted"),
                              is_dry ? "directory to delete" : "directory deleted",
                              is_dry ? "directories to delete" : "directories deleted");
    return copied + skipped > 0;
}

gboolean drv_verify_describe(GString *text, const json_t *summary)
{
    guint64 equal = drv_json_get_number(summary, "files_equal");

    if (drv_json_get_flag(summary, "dry_run")) {
        g_string_append(text, "no contents were compared");
    } else {
        guint64 backups = drv_json_get_number(summary, "backups");
        if (backups > 0)
            drv_summary_append_count(text, "", backups, "backup", "backups");
        append_files(text, backups > 0 ? ", " : "", equal, drv_json_get_number(summary, "bytes_equal"));
        g_string_append(text, " equal");
        drv_summary_append_if_any(text, drv_json_get_number(summary, "files_unverified"), "by size alone",
                                  "by size alone");
        drv_summary_append_if_any(text, drv_json_get_number(summary, "files_open"), "still open for writing",
                                  "still open for writing");
    }
    return equal > 0;
}

static const DrvCommand copy = {
    .name = "copy",
    .operands = "SRC DST",
    .summary = "Make DST hold SRC's contents, with every byte verified",
    .details = "A file is skipped if its size and its recorded mtime match. A file as SRC becomes DST, or goes into\n"
               "DST if that is a directory or ends in a slash. A bare path is on local disk.",
    .options = (const DrvOption *const[]){&drv_option_source,
                                          &drv_option_destination,
                                          &drv_option_delete,
                                          &drv_option_max_delete,
                                          &drv_option_trash,
                                          &checksum,
                                          &drv_option_preserve,
                                          &drv_option_include,
                                          &drv_option_exclude,
                                          &files_from,
                                          &min_age,
                                          &max_age,
                                          &drv_option_bandwidth,
                                          &drv_option_stop_after,
                                          &drv_option_stop_at,
                                          &move,
                                          &atomic,
                                          &codec,
                                          &storage_class,
                                          &thaw,
                                          &drv_option_fsync,
                                          &drv_option_part_size,
                                          &drv_option_report,
                                          DRV_YARN_OPTIONS,
                                          DRV_ENGINE_OPTIONS,
                                          NULL},
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check_copy,
    .run = run_copy,
    .describe = drv_copy_describe,
};

static const DrvCommand verify = {
    .name = "verify",
    .operands = "SRC DST",
    .summary = "Prove that two trees are equal, or list the differences",
    .details =
        "Files are compared by their stored CRC32C, and read where they have none. A bare path is on local disk.\n"
        "Given only the URL of backups, it compares every stored file with their manifests.",
    .options = (const DrvOption *const[]){&drv_option_source, &drv_option_destination, &read_all, &compare_preserved,
                                          &copied_codec, &drv_option_include, &drv_option_exclude, &files_from,
                                          &against, &drv_option_report, DRV_YARN_OPTIONS, DRV_ENGINE_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check_verify,
    .run = run_verify,
    .describe = drv_verify_describe,
};

const DrvCommand *const drv_copy_commands[] = {&copy, &verify, NULL};
