/* job/command.h: a command that runs as a job: its options, how it is spelt, and what it does. */
#pragma once
#include "base/option.h"
#include "base/text.h"
#include "base/report.h"
#include "hadoop/conf.h"

/* See job/yarn.h. */
typedef struct {
    gboolean is_on, is_dynamic;
    char *queue;
    guint64 tasks; /* 0: the default */
} DrvYarnSettings;

/* See job/retention.h. */
typedef struct {
    char *id, *at, *keep_within;
    guint64 keep_last, keep_monthly;
    gboolean accepts_shrink;
} DrvPointSettings;

/* The first member of every command's settings. */
typedef struct {
    GPtrArray *definitions, *conf_files;
    char *default_fs, *keytab, *principal;
    guint64 workers, memory;
    guint64 max_rpc_rate, stop_after; /* 0: no limit */
    char *stop_at;
    GPtrArray *reports;
    gboolean dry_run, verbose;
    DrvYarnSettings yarn;
    DrvPointSettings points;
} DrvSettings;

/* Rows for those, for any command's table. The last two are Hadoop's generic -conf and -fs. */
extern const DrvOption drv_option_dry_run, drv_option_verbose, drv_option_define, drv_option_workers, drv_option_memory,
    drv_option_conf, drv_option_fs;

extern const DrvOption drv_option_max_rpc_rate, drv_option_stop_after, drv_option_stop_at;
extern const DrvOption drv_option_report; /* see base/report_row.h */
extern const DrvOption drv_option_keytab, drv_option_principal;
#define DRV_LOGIN_OPTIONS &drv_option_keytab, &drv_option_principal

/* The configuration in `directory` (NULL: the usual one), with -conf, -fs and -D over it. */
DrvConf *drv_settings_load_conf(const DrvSettings *self, const char *directory, GError **error);

/* What differs between drover's own command lines and those that it takes over from other tools. */
typedef struct {
    gboolean has_long_single_dash; /* -update */
    gboolean ignores_case;
    gboolean ends_at_operand; /* what follows the first operand is no option */
    gboolean passes_unknown;  /* and an unknown option is that first operand */
    gboolean is_silent;       /* no progress, no summary, and no --json */

    const char *const *unsupported; /* the tool's options that drover lacks; NULL-terminated, or NULL */

    /* From a job's status and its summary's "stopped_by", which may be NULL. Without it, the status is the code. */
    int (*exit_code)(int status, const char *stopped_by);
    const char *exit_codes; /* for --help */

    /* Optional: lines in the tool's own words, which go before the summary. */
    void (*append_counters)(GString *text, const json_t *summary);

    /* Optional: lines for --help, which go after the options. */
    void (*append_help)(GString *text);
} DrvDialect;

typedef struct {
    const char *name;             /* one or more words */
    const char *const *spellings; /* other words that start it, with * for any text; NULL-terminated, or NULL */
    const char *operands;         /* for --help: "SRC DST" */
    const char *summary;          /* one line; NULL hides the command */
    const char *details;          /* for --help */
    const DrvDialect *dialect;    /* NULL: drover's own */

    /* Rows without help are the operands, in order. One that is a list takes what the others leave. */
    DrvOptionTable options;
    gsize settings_size;
    gboolean counts_files; /* the summary has all of DRV_COUNTERS, not just differences and errors */

    /* Refuses missing or clashing settings with DRV_ERROR_USAGE, before the job starts. It contacts nothing. */
    gboolean (*check)(gconstpointer settings, GError **error);

    /* Runs in the job's thread. FALSE: the job as a whole could not start or go on. DRV_ERROR_USAGE and
     * DRV_ERROR_LOCKED give the statuses of those names. Otherwise the report's errors and differences decide. */
    gboolean (*run)(gconstpointer settings, DrvReport *report, GError **error);

    /* Appends what was done, such as "copied 3 files", to the summary line. FALSE if that is nothing at all. */
    gboolean (*describe)(GString *text, const json_t *summary);
} DrvCommand;

extern const DrvCommand drv_assess_command, drv_status_command;

/* Each family is NULL-terminated. */
extern const DrvCommand *const drv_copy_commands[];
extern const DrvCommand *const drv_sync_commands[];
extern const DrvCommand *const drv_backup_commands[];
extern const DrvCommand *const drv_distcp_commands[];
extern const DrvCommand *const drv_shell_commands[];
extern const DrvCommand *const drv_token_commands[];
extern const DrvCommand *const drv_jindo_commands[];
extern const DrvCommand *const drv_hbase_commands[];
extern const DrvCommand *const drv_hive_commands[];
extern const DrvCommand *const drv_table_commands[];
extern const DrvCommand *const drv_yarn_commands[];
extern const DrvCommand *const drv_schedule_commands[];
extern const DrvCommand *const drv_doctor_commands[];

/* The commands in the order of --help; NULL past the last. */
const DrvCommand *drv_command_at(guint index);
const DrvCommand *drv_command_find(const char *name);
const DrvDialect *drv_command_dialect(const DrvCommand *self);

/* For `describe`: a number of the summary, and text such as ", 3 files". */
void drv_summary_append_count(GString *text, const char *before, guint64 count, const char *one, const char *many);
void drv_summary_append_if_any(GString *text, guint64 count, const char *one, const char *many);
