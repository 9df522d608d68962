/* hive/model/selection.h: which tables a command is about: names and patterns, --all, --exclude and --tables-from.
 *
 * It matches names and asks no server, so the names may come from a metastore or from a backup. A pattern is DB or
 * DB.TABLE, in any letter case. `*` and `?` are wildcards within either part, unless that part is in backticks. DB
 * alone means DB.*. No wildcard matches Hive's own databases, sys and information_schema. */
#pragma once
#include "base/error.h"

/* The options as they were given; see job/hive_options.h. */
typedef struct {
    GPtrArray *names, *excludes; /* either may be NULL */
    char *file;
    gboolean all;
} DrvTableSelectionOptions;

typedef struct {
    char *text;             /* as it was given */
    char *database, *table; /* in lower case, without backticks; `table` is NULL for a whole database */
    gboolean has_database_wildcard, has_table_wildcard;
} DrvTablePattern;

/* It does not change once it is made, and so may be shared between threads. */
typedef struct {
    GPtrArray *includes, *excludes; /* of DrvTablePattern; --all is "*" */
    gboolean is_one_name;           /* one operand, without a wildcard, and nothing else that includes */

    GHashTable *tables;  /* "DB/TABLE" of each include without a wildcard, since a file may list thousands */
    GPtrArray *patterns; /* the other includes, borrowed */
} DrvTableSelection;

#define DRV_MAX_TABLE_PATTERNS 1000000

/* Reads the file. DRV_ERROR_USAGE for a text that is no pattern, and if nothing is included. */
DrvTableSelection *drv_table_selection_new(const DrvTableSelectionOptions *options, GError **error);
void drv_table_selection_free(DrvTableSelection *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvTableSelection, drv_table_selection_free)

/* The one DB or DB.TABLE that was named, as --as and --partition need it; or NULL. */
const DrvTablePattern *drv_table_selection_one(const DrvTableSelection *self);

/* Whether some table of this database could be selected; and whether it is selected as a whole, as by DB or DB.*, so
 * that its functions and properties go too. Excluding some of its tables does not change the latter. */
gboolean drv_table_selection_touches(const DrvTableSelection *self, const char *database);
gboolean drv_table_selection_has_database(const DrvTableSelection *self, const char *database);

gboolean drv_table_selection_has(const DrvTableSelection *self, const char *database, const char *table);

/* The databases that are named, in order; NULL if a wildcard makes it necessary to list them all. */
GStrv drv_table_selection_databases(const DrvTableSelection *self);

/* The includes that match nothing, which are probably mistyped. `databases` maps each database's name to a GStrv of all
 * its tables; it may lack those that the selection does not touch. The patterns are borrowed. */
GPtrArray *drv_table_selection_unmatched(const DrvTableSelection *self, GHashTable *databases);

DrvTablePattern *drv_table_pattern_parse(const char *text, GError **error);
void drv_table_pattern_free(DrvTablePattern *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvTablePattern, drv_table_pattern_free)
