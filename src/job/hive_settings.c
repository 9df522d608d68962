#include "job/hive_settings.h"

#include "base/units.h"
#include "hive/client/settings.h"
#include "hive/model/filesystem.h"
#include "hive/model/partition.h"
#include "job/request.h"

#define FIELD(member) .offset = offsetof(DrvHiveSettings, member)

const DrvOption drv_hive_option_as =
    DRV_VALUE("as", TEXT, target.name, "DB[.TABLE]", "The name on the target, if it is another");
const DrvOption drv_hive_option_map =
    DRV_VALUE("map", LIST, prefixes, "OLD=NEW", "Put what lies under the URL OLD under NEW, which may be a bucket");
const DrvOption drv_hive_option_partition = DRV_VALUE(
    "partition", LIST, partitions, "SPEC", "Take only the partitions that match this or another, such as dt=2024");
const DrvOption drv_hive_option_owner = DRV_VALUE(
    "owner", TEXT, owner, "USER[:GROUP]", "Give the files to USER, not to the owner of the database's directory");
const DrvOption drv_hive_option_lock_wait =
    DRV_VALUE("lock-wait", TEXT, lock_wait, "TIME", "Wait this long for a table's lock", .default_value = "5m");
const DrvOption drv_hive_option_bandwidth = DRV_VALUE(
    "bandwidth", BANDWIDTH, bandwidth, "RATE", "Copy at most 50M or 1Gbit a second, or as in '08:00=50M 20:00=off'");
const DrvOption drv_hive_option_same_time_zone =
    DRV_FLAG("same-time-zone", has_one_time_zone, "Take it that the two Hives run in one time zone");
const DrvOption drv_hive_option_source_conf =
    DRV_VALUE("src-conf", TEXT, source.conf, "DIR", "Read the source's Hadoop and Hive configuration from DIR");
const DrvOption drv_hive_option_target_conf =
    DRV_VALUE("dst-conf", TEXT, target.conf, "DIR", "Read the target's Hadoop and Hive configuration from DIR");

static gboolean read_side(DrvHiveSide *side, const DrvHiveSideSettings *given, GError **error)
{
    if (given->name && !drv_hive_side_name(side, given->name, error))
        return FALSE;
    if (given->metastore && !(side->metastore = drv_metastore_new(given->metastore, error)))
        return FALSE;
    return !given->server || (side->server = drv_hive_open_server(given->server, given->password_file, error));
}

static gboolean read_method(DrvHiveJob *job, const char *text, GError **error)
{
    static const char *const names[] = {"files", "export", "stage", "repl"};

    for (job->method = 0; job->method < G_N_ELEMENTS(names); job->method++) {
        if (g_ascii_strcasecmp(text ?: "files", names[job->method]) == 0)
            return TRUE;
    }
    return drv_fail(error, DRV_ERROR_USAGE, "--method is files, export, stage or repl, not \"%s\"", text);
}

static gboolean read_selections(DrvHiveJob *job, const GPtrArray *texts, GError **error)
{
    job->selections = texts ? g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev) : NULL;
    for (guint i = 0; texts && i < texts->len; i++) {
        GStrv selection = drv_selection_parse(texts->pdata[i], error);
        if (!selection)
            return FALSE;
        g_ptr_array_add(job->selections, selection);
    }
    return TRUE;
}

/* --tables-from may be a pipe, so only the run reads it. Until then, a pattern stands for it. */
static gboolean read_tables(DrvHiveJob *job, const DrvHiveSettings *settings, gboolean is_run, GError **error)
{
    DrvTableSelectionOptions options = settings->tables;
    g_autoptr(GPtrArray) names = options.names ? g_ptr_array_copy(options.names, NULL, NULL) : g_ptr_array_new();

    g_ptr_array_set_free_func(names, NULL);
    if (options.file && !is_run && !options.all) {
        g_ptr_array_add(names, (gpointer) "*");
        options = (DrvTableSelectionOptions){names, options.excludes, NULL, FALSE};
    }
    job->tables = drv_table_selection_new(&options, error);
    const DrvTablePattern *one = job->tables ? drv_table_selection_one(job->tables) : NULL;
    if (one) {
        job->source.database = g_strdup(one->database);
        job->source.table = g_strdup(one->table);
    }
    return job->tables != NULL;
}

/* Contacts nothing. A side that was given no name takes the other's. */
static gboolean read_settings(DrvHiveJob *job, const DrvHiveSettings *settings, DrvHiveNaming naming, GError **error)
{
    *job = (DrvHiveJob){.owner = settings->owner,
                        .staging = settings->staging,
                        .more_filesystems = settings->filesystems,
                        .has_one_time_zone = settings->has_one_time_zone,
                        .prefixes = settings->prefixes,
                        .is_metadata_only = settings->is_metadata_only,
                        .flattens = settings->flattens,
                        .finishes = settings->finishes,
                        .deletes = settings->deletes,
                        .max_delete = settings->max_delete,
                        .workers = settings->common.workers,
                        .memory = settings->common.memory,
                        .bandwidth = settings->bandwidth,
                        .dry_run = settings->common.dry_run,
                        .verbose = settings->common.verbose};
    if (!read_side(&job->source, &settings->source, error) || !read_side(&job->target, &settings->target, error) ||
        !read_method(job, settings->method, error) || !read_selections(job, settings->partitions, error))
        return FALSE;
    if (settings->lock_wait && !drv_parse_duration(settings->lock_wait, DRV_SECOND, &job->lock_wait, NULL))
        return drv_fail(error, DRV_ERROR_USAGE, "--lock-wait takes a time such as 30s, not \"%s\"",
                        settings->lock_wait);
    if (drv_metastore_is_glue(job->source.metastore))
        return drv_fail(error, DRV_ERROR_USAGE, "Glue can only be the target");
    if (naming != DRV_HIVE_ONE_TABLE && !read_tables(job, settings, naming == DRV_HIVE_READ_SELECTION, error))
        return FALSE;
    if (naming == DRV_HIVE_ONE_TABLE && drv_metastore_is_glue(job->target.metastore))
        return drv_fail(error, DRV_ERROR_USAGE, "Glue has no transactional tables");
    if (naming == DRV_HIVE_ONE_TABLE && !job->source.database) {
        job->source.database = g_strdup(job->target.database);
        job->source.table = g_strdup(job->target.table);
    }
    job->target.database = job->target.database ?: g_strdup(job->source.database);
    job->target.table = job->target.table ?: g_strdup(job->source.table);
    return TRUE;
}

static gboolean expect(gboolean holds, const char *complaint, GError **error)
{
    return holds || drv_fail(error, DRV_ERROR_USAGE, "%s", complaint);
}

static gboolean check_places(const DrvHiveSettings *settings, GError **error)
{
    for (guint i = 0; settings->filesystems && i < settings->filesystems->len; i++) {
        if (!g_regex_match_simple("^\\w+://[^/]+/?$", settings->filesystems->pdata[i], G_REGEX_RAW, 0))
            return drv_fail(error, DRV_ERROR_USAGE,
                            "--source-fs takes a file system, such as hdfs://ns2 or s3a://bucket");
    }
    for (guint i = 0; settings->prefixes && i < settings->prefixes->len; i++) {
        if (!drv_mapping_check(settings->prefixes->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

/* Which option, if any, only --method files can serve. */
static const char *find_files_option(const DrvHiveJob *job)
{
    if (drv_metastore_is_glue(job->target.metastore))
        return "Glue";
    if (job->prefixes)
        return "--map";
    if (job->is_metadata_only)
        return "--metadata-only";
    if (job->flattens)
        return "--flatten";
    return job->deletes ? "--delete" : NULL;
}

static gboolean check_method(const DrvHiveJob *job, GError **error)
{
    if (job->method != DRV_HIVE_FILES && find_files_option(job))
        return drv_fail(error, DRV_ERROR_USAGE, "%s needs --method files", find_files_option(job));
    for (guint i = 0; job->method == DRV_HIVE_REPL && i < job->tables->includes->len + job->tables->excludes->len;
         i++) {
        const GPtrArray *includes = job->tables->includes;
        const DrvTablePattern *pattern =
            i < includes->len ? includes->pdata[i] : job->tables->excludes->pdata[i - includes->len];
        if (pattern->table)
            return drv_fail(error, DRV_ERROR_USAGE,
                            "--method repl takes a whole database; --method files takes one table");
    }
    return expect(job->method != DRV_HIVE_EXPORT || !job->selections || job->selections->len == 1,
                  "--method export takes one --partition; files and stage take several", error);
}

gboolean drv_hive_settings_check(const DrvHiveSettings *settings, DrvHiveJob *job, GError **error)
{
    if (!check_places(settings, error) || !read_settings(job, settings, DRV_HIVE_CHECK_SELECTION, error))
        return FALSE;
    if (settings->target.name && !job->source.database)
        return drv_fail(error, DRV_ERROR_USAGE, "--as needs one database or one table");
    if (!job->source.table && job->target.table)
        return drv_fail(error, DRV_ERROR_USAGE, "--as names a table, but a whole database is given");
    if (!job->source.table && job->selections)
        return drv_fail(error, DRV_ERROR_USAGE, "--partition needs one table");
    if (job->flattens && job->is_metadata_only)
        return drv_fail(error, DRV_ERROR_USAGE, "--flatten writes files, and --metadata-only writes none");
    return check_method(job, error);
}

gboolean drv_hive_settings_check_assess(gconstpointer data, GError **error)
{
    const DrvHiveSettings *settings = data;
    g_auto(DrvHiveJob) job = {0};

    return drv_hive_settings_check(settings, &job, error) &&
           expect(job.source.metastore != NULL, "--from is needed", error);
}

static gboolean check_pair(const DrvHiveSettings *settings, GError **error)
{
    g_auto(DrvHiveJob) job = {0};

    if (!drv_hive_settings_check(settings, &job, error) ||
        !expect(job.source.metastore && job.target.metastore, "--from and --to are needed", error))
        return FALSE;
    if (job.method != DRV_HIVE_FILES && !(job.source.server && job.target.server))
        return drv_fail(error, DRV_ERROR_USAGE, "this --method needs --from-server and --to-server");
    if (*settings->staging != '/')
        return drv_fail(error, DRV_ERROR_USAGE, "--staging takes an absolute path, without a scheme");
    return expect(!job.owner || g_regex_match_simple("^[^:]+(:[^:]+)?$", job.owner, G_REGEX_RAW, 0),
                  "--owner takes USER or USER:GROUP", error);
}

gboolean drv_hive_settings_check_migrate(gconstpointer data, GError **error)
{
    const DrvHiveSettings *settings = data;

    if (!check_pair(settings, error))
        return FALSE;
    if (settings->flattens && !settings->source.server)
        return drv_fail(error, DRV_ERROR_USAGE, "--flatten needs --from-server");
    if (settings->max_delete != G_MAXUINT64 && !settings->deletes)
        return drv_fail(error, DRV_ERROR_USAGE, "--max-delete needs --delete");
    return expect(!settings->finishes || !settings->partitions, "--finish takes whole tables, not --partition", error);
}

gboolean drv_hive_settings_check_verify(gconstpointer data, GError **error)
{
    const DrvHiveSettings *settings = data;
    gboolean is_for_flatten = settings->flattens && !settings->target.server;

    return check_pair(settings, error) && expect(is_for_flatten || !settings->source.server == !settings->target.server,
                                                 "comparing rows needs both --from-server and --to-server", error);
}

gboolean drv_hive_settings_check_table(gconstpointer data, GError **error)
{
    const DrvHiveSettings *settings = data;
    g_auto(DrvHiveJob) job = {0};

    if (!read_settings(&job, settings, DRV_HIVE_ONE_TABLE, error))
        return FALSE;
    gboolean names_table = settings->target.name && job.source.table && strchr(settings->target.name, '.');
    return expect(names_table, "name a table as DB.TABLE", error) &&
           expect(!settings->source.name || job.source.metastore, "--source-table needs --from", error);
}

gboolean drv_hive_settings_check_check(gconstpointer data, GError **error)
{
    g_auto(DrvHiveJob) job = {0};

    return read_settings(&job, data, DRV_HIVE_ONE_TABLE, error);
}

static gboolean find_metastore(DrvHiveSide *side, DrvConf *conf, GError **error)
{
    const char *uris = drv_conf_get(conf, "hive.metastore.uris");

    return expect(uris != NULL, "--metastore is needed", error) && (side->metastore = drv_metastore_new(uris, error));
}

static gboolean configure(DrvHiveSide *side, const DrvHiveSettings *settings, const DrvHiveSideSettings *given,
                          gboolean needs_address, GError **error)
{
    g_autoptr(DrvConf) conf = drv_settings_load_conf(&settings->common, given->conf, error);
    gboolean lacks_address = needs_address && !side->metastore && !side->server;

    if (!conf || !drv_hive_load_conf(conf, given->conf, error) || (lacks_address && !find_metastore(side, conf, error)))
        return FALSE;
    side->identity = drv_identity_new(conf, error);
    side->stores = drv_stores_new(g_steal_pointer(&conf));
    DrvConf *kept = drv_stores_conf(side->stores);
    if (!side->identity || (side->metastore && !drv_metastore_configure(side->metastore, kept, side->identity, error)))
        return FALSE;
    if (side->server)
        drv_hive_server_configure(side->server, kept, side->identity);
    return TRUE;
}

static char *place_of(const DrvHiveSideSettings *given, const char *name)
{
    g_autofree char *address = drv_request_url(given->metastore ?: given->server ?: "");

    return *address ? g_strconcat(name ?: "", name ? " at " : "", address, NULL) : g_strdup(name);
}

gboolean drv_hive_settings_open(DrvHiveJob *job, const DrvHiveSettings *settings, DrvHiveNaming naming,
                                DrvReport *report, GError **error)
{
    if (!read_settings(job, settings, naming, error) || (job->tables && !check_method(job, error)))
        return FALSE;
    const DrvTablePattern *one = job->tables ? drv_table_selection_one(job->tables) : NULL;
    job->report = report;
    drv_report_set_places(report, place_of(&settings->source, one ? one->text : settings->source.name),
                          place_of(&settings->target, settings->target.name));
    if (!configure(&job->source, settings, &settings->source, FALSE, error) ||
        !configure(&job->target, settings, &settings->target, naming == DRV_HIVE_ONE_TABLE, error))
        return FALSE;
    /* Each metastore means its own cluster by a name service's name. */
    gboolean are_two = settings->source.metastore && !drv_metastore_is_glue(job->target.metastore) &&
                       g_strcmp0(settings->source.metastore, settings->target.metastore) != 0;
    if (are_two && !(settings->source.conf && settings->target.conf))
        drv_stores_expect_two_clusters(job->source.stores, job->target.stores);
    return TRUE;
}
