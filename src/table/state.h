/* table/state.h: one state of a table, as the formats fill it in, and what a format must provide. */
#pragma once
#include "base/thread.h"
#include "orc/client.h"
#include "storage/whole_file.h"
#include "table/table.h"

#define DRV_TABLE_SPOOL_MEMORY (2 * (gsize)1048576)

/* How a file gets to the destination. */
typedef enum {
    DRV_ITEM_PLAIN, /* as it is, by the copy engine */
    DRV_ITEM_DIRECTORY,
    DRV_ITEM_AVRO, /* from here on, the format rewrites it */
    DRV_ITEM_PARQUET,
    DRV_ITEM_ORC,
    DRV_ITEM_JSON,
} DrvItemKind;

typedef struct {
    const char *path; /* relative to the table's directory */
    DrvTableStage stage;
    DrvItemKind kind;
    guint64 size;
    gboolean has_size;    /* the table records it, or the file is found */
    gboolean is_optional; /* only older versions need it, so it may be gone */
    gboolean is_found;
    guint32 mode; /* once it is found: the widest for its copy */
} DrvTableItem;

typedef struct DrvTableCopy DrvTableCopy; /* table/copy.h */
typedef struct DrvTableInput DrvTableInput;

typedef struct {
    const char *name;

    /* Fixes the state: sets its version, and adds and finds its files. */
    gboolean (*read)(DrvTableState *self, GError **error);

    /* Before anything is written: DRV_ERROR_EXISTS if the destination is neither new nor an earlier copy. */
    gboolean (*check)(DrvTableCopy *copy, GError **error);

    /* Writes the destination's form of a file. Without `copy`, nothing in it is replaced: two files that say the same
     * then give the same bytes. Only for a format with such files. */
    gboolean (*rewrite)(DrvTableState *self, DrvTableCopy *copy, const DrvTableItem *item, const DrvTableInput *input,
                        DrvScratch *output, GError **error);

    /* Optional: the last step, once the log is published or compared. */
    gboolean (*finish)(DrvTableCopy *copy, GError **error);

    const char *missing_hint; /* for a file that stays missing */
} DrvTableOps;

extern const DrvTableOps drv_iceberg_ops, drv_delta_ops, drv_hudi_ops, drv_spark_stream_ops;

struct DrvTableState {
    const DrvTableOps *ops;
    DrvTableJob job;
    DrvLocation directory;   /* only the path is owned */
    char *location;          /* by which its files name the directory */
    char *metadata_location; /* or NULL */
    char *version;

    DrvMutex mutex;     /* for changes to `items` */
    DrvSpool *items;    /* by path, with the directories that lead to them */
    DrvSpool *in_order; /* the files that are found, in the order of publishing */
    DrvBudget *budget;
    DrvHelpers *helpers;

    gpointer own; /* the format's */
    GDestroyNotify free_own;
};

/* One that has no files yet. */
DrvTableState *drv_table_state_new(const DrvTablePlace *place, const DrvTableJob *job);

/* Of two with one path, what is required counts. For any thread. */
gboolean drv_table_state_add(DrvTableState *self, DrvTableItem item, GError **error);

/* Adds a file that a listing has just shown. */
gboolean drv_table_state_add_listed(DrvTableState *self, const DrvEntry *entry, DrvTableStage stage, GError **error);

/* `*item` has no path if there is none, and otherwise points into `*record`. */
gboolean drv_table_state_get(DrvTableState *self, const char *path, DrvTableItem *item, GBytes **record,
                             GError **error);

/* Lists the directories of all that was added, and notes what is found. */
gboolean drv_table_state_find_files(DrvTableState *self, GError **error);

typedef gboolean (*DrvTableItemWork)(const DrvTableItem *item, gpointer data, GError **error);

/* Works on the files of a stage that were added so far, found or not, in several threads. `work` may add more. */
gboolean drv_table_state_each_added(DrvTableState *self, DrvTableStage stage, DrvTableItemWork work, gpointer data,
                                    GError **error);

/* The same for those that are found. With one thread, they come in the order of publishing. */
gboolean drv_table_state_each_found(DrvTableState *self, DrvTableStage stage, guint threads, DrvTableItemWork work,
                                    gpointer data, GError **error);
guint drv_table_state_threads(const DrvTableState *self);

/* The error for a file of the state that is gone. */
gboolean drv_table_state_fail_missing(const DrvTableState *self, const char *path, GError **error);

/* Why the table cannot be copied, and what can be done instead. A key in a URL is left out. The second yields FALSE. */
void drv_table_set_refusal(GError **error, const char *hint, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define drv_table_refuse(...) (drv_table_set_refusal(__VA_ARGS__), drv_false())
