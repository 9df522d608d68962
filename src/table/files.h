/* table/files.h: how the formats name, list and read a table's files. */
#pragma once
#include "table/state.h"

/* Its `location` or else its directory's URL, without a slash at the end. */
char *drv_table_place_location(const DrvTablePlace *place);

/* The path of `url` under `location`: "" if they are equal, NULL if it lies elsewhere. Only their paths count, since
 * writers spell one store in many ways. */
char *drv_table_url_below(const char *location, const char *url);

/* Whether a path in a table's metadata is not relative. */
gboolean drv_table_is_absolute(const char *path);

/* The entries of a directory of the table, in no order. One that is missing is empty. */
gboolean drv_table_list(DrvLocation table, const char *folder, DrvListVisit visit, gpointer data, GError **error);

/* `path` is relative to the root, and `mode_limit` has the rights that the directories above leave to a file. */
typedef gboolean (*DrvTableWalkVisit)(const char *path, const DrvEntry *entry, guint32 mode_limit, gboolean *descends,
                                      gpointer data, GError **error);

/* Visits a tree from several threads, but for drover's own files. A directory that is missing is empty. */
gboolean drv_table_walk(DrvLocation root, guint threads, DrvTableWalkVisit visit, gpointer data, GError **error);

/* drv_spool_each_with_prefix() in several threads. */
gboolean drv_spool_each_in_parallel(DrvSpool *spool, const char *prefix, guint threads, DrvSpoolVisit visit,
                                    gpointer data, GError **error);

/* A verified copy of a file in a scratch file, so that its size does not count against --memory. */
struct DrvTableInput {
    DrvScratch *file; /* NULL if there is no such file */
    guint64 size;
    guint32 crc;
};

void drv_table_input_clear(DrvTableInput *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvTableInput, drv_table_input_clear)

gboolean drv_table_input_find(DrvTableInput *self, DrvLocation table, const char *path, GError **error);

/* The same for a file of the state, whose absence is DRV_ERROR_CHANGED. */
gboolean drv_table_input_fetch(DrvTableInput *self, DrvTableState *state, const char *path, GError **error);

/* Its bytes, which wait for room in the state's budget and hold it. A thread may have only one at a time. */
GBytes *drv_table_input_map(const DrvTableInput *self, DrvTableState *state, GError **error);

/* Gives `emit` its bytes. */
gboolean drv_table_input_read(const DrvTableInput *self, DrvEmit emit, gpointer data, GError **error);

/* Has a helper do the task, whose file this is. */
gboolean drv_table_input_serve(const DrvTableInput *self, DrvTableState *state, const char *helper, DrvHelperTask task,
                               GError **error);

/* Puts "cannot read URL: " before the error, unless that says that a file is missing. Yields FALSE. */
gboolean drv_table_fail_reading(DrvLocation table, const char *path, GError **error);

/* Lines of JSON objects, from bytes that arrive in chunks. Set the first two, and leave the rest zero. */
typedef struct {
    gboolean (*visit)(json_t *line, gpointer data, GError **error);
    gpointer data;
    const char *first_line; /* a line of text that must precede them, or NULL */
    GByteArray *line;
} DrvJsonLines;

/* A DrvEmit. */
gboolean drv_json_lines_feed(const guint8 *bytes, gsize length, gpointer lines, GError **error);
gboolean drv_json_lines_finish(DrvJsonLines *self, GError **error);
void drv_json_lines_clear(DrvJsonLines *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvJsonLines, drv_json_lines_clear)
