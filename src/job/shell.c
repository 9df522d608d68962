/* hdfs dfs, and the four commands beside it. */
#include "shell/shell.h"

#include "drover.h"
#include "job/command.h"

typedef struct {
    DrvSettings common;
    GPtrArray *arguments;
} Settings;

static const DrvOption arguments = {
    .name = "argument", .type = DRV_OPTION_LIST, .offset = offsetof(Settings, arguments)};
static const DrvOption *const options[] = {&arguments,     &drv_option_define, &drv_option_conf,
                                           &drv_option_fs, DRV_LOGIN_OPTIONS,  NULL};

static const DrvVerb *const dfs_verbs[] = {drv_listing_verbs,
                                           drv_usage_verbs,
                                           drv_display_verbs,
                                           drv_transfer_verbs,
                                           drv_removal_verbs,
                                           drv_edit_verbs,
                                           drv_permission_verbs,
                                           drv_acl_verbs,
                                           drv_snapshot_verbs,
                                           drv_find_verbs,
                                           drv_help_verbs,
                                           drv_synopsis_verbs,
                                           NULL};
static const DrvVerb *const admin_verbs[] = {drv_allow_verbs, drv_admin_verbs, drv_report_verbs, drv_help_verbs, NULL};
static const DrvVerb *const getconf_verbs[] = {drv_getconf_verbs, NULL};

/* What follows an equals sign may be a secret. */
static gboolean refuse_verb(const char *word, const DrvVerb *const *tables, DrvReport *report, GError **error)
{
    g_autofree char *name = g_strndup(word, strcspn(word, "=")), *shown = drv_text_printable(name);

    report->verb = drv_text_intern(shown + (tables != dfs_verbs && *shown == '-'));
    drv_error_set(error, DRV_ERROR_USAGE, "Unknown command");
    return drv_hint(error, "the verb %s is not supported; --help lists those that are", name);
}

/* Without `verb`, the first argument names one of `tables`. */
static gboolean run_verb(const Settings *self, const DrvVerb *verb, const DrvVerb *const *tables, DrvReport *report,
                         GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();

    if (self->arguments)
        g_ptr_array_extend(words, self->arguments, NULL, NULL);
    g_ptr_array_add(words, NULL);
    const char *word = words->pdata[0];
    if (!verb && !word)
        return drv_fail(error, DRV_ERROR_USAGE, "a verb is needed") || drv_hint(error, "--help lists the verbs");
    verb = verb ?: drv_verb_find(tables, word);
    if (!verb)
        return refuse_verb(word, tables, report, error);
    DrvConf *conf = drv_settings_load_conf(&self->common, NULL, error);
    g_autoptr(DrvStores) stores = conf ? drv_stores_new(conf) : NULL;
    if (!stores)
        return FALSE;
    if (drv_shell_run((DrvShell){stores, report, verb, .tables = tables}, (char **)words->pdata + (tables != NULL),
                      error))
        return drv_stores_flush(stores, error);
    if (tables == dfs_verbs && drv_error_is(*error, DRV_ERROR_USAGE))
        report->verb = word; /* the stock shell names such a verb with its dash */
    return FALSE;
}

static gboolean run_dfs(gconstpointer settings, DrvReport *report, GError **error)
{
    return run_verb(settings, NULL, dfs_verbs, report, error);
}

static gboolean run_admin(gconstpointer settings, DrvReport *report, GError **error)
{
    return run_verb(settings, NULL, admin_verbs, report, error);
}

static gboolean run_getconf(gconstpointer settings, DrvReport *report, GError **error)
{
    return run_verb(settings, NULL, getconf_verbs, report, error);
}

static gboolean run_diff(gconstpointer settings, DrvReport *report, GError **error)
{
    return run_verb(settings, &drv_snapshot_diff_verb, NULL, report, error);
}

static gboolean run_list(gconstpointer settings, DrvReport *report, GError **error)
{
    return run_verb(settings, &drv_snapshottable_verb, NULL, report, error);
}

static gboolean check(G_GNUC_UNUSED gconstpointer settings, G_GNUC_UNUSED GError **error)
{
    return TRUE; /* a verb knows its own arguments */
}

static void append_verbs(GString *text, const DrvVerb *const *tables)
{
    g_string_append(text, "\nVerbs:\n");
    for (; *tables; tables++) {
        for (const DrvVerb *verb = *tables; verb->name; verb++)
            g_string_append_printf(text, "  -%s %s\n", verb->name, verb->usage);
    }
}

static void append_dfs_verbs(GString *text)
{
    append_verbs(text, dfs_verbs);
}

static void append_admin_verbs(GString *text)
{
    append_verbs(text, admin_verbs);
}

static void append_getconf_verbs(GString *text)
{
    append_verbs(text, getconf_verbs);
}

static int dfs_code(int status, const char *stopped_by)
{
    return g_strcmp0(stopped_by, "interrupted") == 0 ? 130 : status == DROVER_USAGE ? 255 : status != DROVER_DONE;
}

static int admin_code(int status, G_GNUC_UNUSED const char *stopped_by)
{
    return status == DROVER_DONE ? 0 : 255;
}

static int plain_code(int status, G_GNUC_UNUSED const char *stopped_by)
{
    return status != DROVER_DONE;
}

#define DIALECT(...)                                                                                                   \
    &(const DrvDialect)                                                                                                \
    {                                                                                                                  \
        .has_long_single_dash = TRUE, .ends_at_operand = TRUE, .passes_unknown = TRUE, .is_silent = TRUE, __VA_ARGS__  \
    }
#define COMMON                                                                                                         \
    .details = "A bare path is on fs.defaultFS.", .options = options, .settings_size = sizeof(Settings), .check = check

static const DrvCommand dfs = {
    .name = "dfs",
    .spellings = (const char *const[]){"hdfs dfs", "hadoop fs", "hadoop dfs", "fs", NULL},
    .operands = "-VERB [ARGUMENT]...",
    .summary = "List, read and change files on any store, as hdfs dfs does",
    .dialect = DIALECT(.exit_code = dfs_code, .exit_codes = "0 done, 1 failed or a test is false, 255 usage",
                       .append_help = append_dfs_verbs),
    .run = run_dfs,
    COMMON,
};

static const DrvCommand admin = {
    .name = "dfsadmin",
    .spellings = (const char *const[]){"hdfs dfsadmin", "hadoop dfsadmin", NULL},
    .operands = "-VERB [ARGUMENT]...",
    .summary = "Allow snapshots, set quotas, and report on a cluster, as hdfs dfsadmin does",
    .dialect = DIALECT(.exit_code = admin_code, .exit_codes = "0 done, 255 failed", .append_help = append_admin_verbs),
    .run = run_admin,
    COMMON,
};

static const DrvCommand getconf = {
    .name = "getconf",
    .spellings = (const char *const[]){"hdfs getconf", NULL},
    .operands = "-VERB [KEY]",
    .summary = "Print a value of Hadoop's configuration, or the NameNodes",
    .dialect =
        DIALECT(.exit_code = admin_code, .exit_codes = "0 done, 255 failed", .append_help = append_getconf_verbs),
    .run = run_getconf,
    COMMON,
};

static const DrvCommand diff = {
    .name = "snapshotDiff",
    .spellings = (const char *const[]){"hdfs snapshotDiff", NULL},
    .operands = "DIRECTORY FROM TO",
    .summary = "List the changes between two snapshots; . is the live tree",
    .dialect = DIALECT(.exit_code = plain_code, .exit_codes = "0 done, 1 failed"),
    .run = run_diff,
    COMMON,
};

static const DrvCommand list = {
    .name = "lsSnapshottableDir",
    .spellings = (const char *const[]){"hdfs lsSnapshottableDir", NULL},
    .operands = "",
    .summary = "List the directories that the user may take snapshots of",
    .dialect = DIALECT(.exit_code = plain_code, .exit_codes = "0 done, 1 failed"),
    .run = run_list,
    COMMON,
};

const DrvCommand *const drv_shell_commands[] = {&dfs, &admin, &getconf, &diff, &list, NULL};
