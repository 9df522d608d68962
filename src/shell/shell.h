/* shell/shell.h: one run of a verb of Hadoop's shell. Standard output is the stock tool's, byte for byte. */
#pragma once
#include "base/report.h"
#include "storage/location/stores.h"

typedef struct DrvShell DrvShell;

#define DRV_NO_OPERANDS G_MAXUINT

typedef struct {
    const char *name; /* NULL ends a table */

    /* As for --help. It also defines the options: each word that starts with a dash, after any "[", "{" or "|". One
     * that is followed by a word in capitals takes a value. */
    const char *usage;
    guint least, most; /* operands; a `most` of 0 is no limit, and DRV_NO_OPERANDS is none */

    /* FALSE ends the run. A failure with one path goes to drv_shell_fail(). */
    gboolean (*run)(DrvShell *self, GError **error);
    const char *refused; /* options of the stock verb that drover lacks, as in `usage`; or NULL */
    const char *summary; /* for -help */
} DrvVerb;

struct DrvShell {
    DrvStores *stores;
    DrvReport *report;
    const DrvVerb *verb;
    const DrvVerb *const *tables; /* of its command, a NULL-terminated list; NULL if the verb is the command */
    GHashTable *options;          /* from a name without its dash to the value, or "" */
    char **operands;              /* NULL-terminated; a verb may take them from the front, and shorten them */
    gboolean is_terminal;
};

extern const DrvVerb drv_listing_verbs[], drv_usage_verbs[], drv_display_verbs[], drv_transfer_verbs[],
    drv_removal_verbs[], drv_edit_verbs[], drv_permission_verbs[], drv_acl_verbs[], drv_snapshot_verbs[],
    drv_find_verbs[], drv_help_verbs[], drv_synopsis_verbs[];

/* The verbs of `hdfs dfsadmin` and `hdfs getconf`, and the two commands that are a verb by themselves. */
extern const DrvVerb drv_admin_verbs[], drv_allow_verbs[], drv_report_verbs[], drv_getconf_verbs[],
    drv_snapshot_diff_verb, drv_snapshottable_verb;

/* The verb that a word such as "-ls" names in `tables`, or NULL. */
const DrvVerb *drv_verb_find(const DrvVerb *const *tables, const char *word);

/* Runs `self->verb` on `words`, the NULL-terminated rest of its command line. The caller sets the first four fields. */
gboolean drv_shell_run(DrvShell self, char **words, GError **error);

/* The store of fs.defaultFS. */
DrvStorage *drv_shell_open_default(const DrvShell *self, GError **error);

const char *drv_shell_value(const DrvShell *self, const char *option);

static inline gboolean drv_shell_has(const DrvShell *self, const char *option)
{
    return drv_shell_value(self, option) != NULL;
}

/* Removes and returns the last operand. */
const char *drv_shell_pop(DrvShell *self);

/* On a terminal, control characters other than tabs and line ends become question marks. */
void drv_shell_print(const DrvShell *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Reports `*error` about the path `shown`, and clears it. FALSE, with the error kept, if the run cannot go on. */
gboolean drv_shell_fail(const DrvShell *self, const char *shown, GError **error);
