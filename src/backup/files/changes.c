#include "backup/files/changes.h"

#include "backup/files/row.h"
#include "base/context.h"
#include "base/parallel.h"
#include "base/path.h"
#include "base/units.h"
#include "copy/attributes/sidecar.h"

#define SPOOL_MEMORY (2 * DRV_MIB)
#define SAMPLE 32
#define COUNTS 7

struct DrvChanges {
    const DrvFileBackups *backups;
    DrvFileIndex *before;
    DrvSpool *touched;
    DrvSpool *by_identity; /* the rows of `before`, where no diff tells of renames */
    DrvReport *report;
    DrvSidecar *sidecar;
    gboolean checks;
    DrvKeep keep;

    DrvSpool *seen;        /* the paths of the new tree */
    DrvSpool *implied;     /* of DrvEntry */
    DrvFileIndex *changed; /* the new rows */
    _Atomic guint64 files, bytes, files_stored, bytes_stored, files_kept;
    atomic_bool has_implied;

    DrvSpool *since_mark; /* the paths that were added; NULL without a mark */
    guint64 at_mark[COUNTS];
};

/* FALSE without an error: its bytes are missing or not the recorded ones. */
static gboolean is_intact(const DrvChanges *self, const DrvFileRow *row, GError **error)
{
    DrvStorage *storage = self->backups->root.storage;
    g_autofree char *path = drv_file_backups_path(self->backups, DRV_BACKUPS_DATA, row->data, "");
    g_autoptr(DrvEntry) stored = drv_storage_find_file(storage, path, error);
    g_autoptr(GError) damage = NULL;
    guint32 crc = row->crc;

    if (*error)
        return drv_prefix(error, "cannot read %s%s: ", storage->url, path);
    if (!stored || stored->type != DRV_ENTRY_FILE || stored->size != row->size)
        return FALSE;
    return !self->checks || (drv_storage_crc(storage, stored, &crc, &damage) && crc == row->crc);
}

typedef struct {
    DrvChanges *changes;
    GPtrArray *rows;
    guint64 files;
    atomic_bool has_loss;
} Sample;

static gboolean note_row(G_GNUC_UNUSED const char *path, const char *members, gpointer data, GError **error)
{
    Sample *self = data;

    if (!drv_file_row_is_file(members))
        return TRUE;
    guint64 place = self->files < SAMPLE ? self->files : (guint64)(g_random_double() * (double)(self->files + 1));
    if (self->files++ < SAMPLE)
        g_ptr_array_add(self->rows, NULL);
    if (place < SAMPLE) {
        g_free(self->rows->pdata[place]);
        self->rows->pdata[place] = g_strdup(members);
    }
    g_autofree char *identity = self->changes->by_identity ? drv_file_row_identity(members) : NULL;
    return !identity || drv_spool_put_text(self->changes->by_identity, identity, members, error);
}

static gboolean check_sample(gpointer members, gpointer data, GError **error)
{
    Sample *self = data;
    g_auto(DrvFileRow) row = {0};

    if (drv_file_row_parse(&row, members, error) && !is_intact(self->changes, &row, error))
        self->has_loss = TRUE;
    return !*error;
}

/* A bucket's lifecycle rule, or a slip of the hand, must not leave every later point without its older files. */
static gboolean check_earlier_files(DrvChanges *self, GError **error)
{
    g_autoptr(GPtrArray) sample = g_ptr_array_new_with_free_func(g_free);
    Sample found = {.changes = self, .rows = sample};

    if (!drv_file_index_each(self->before, "", note_row, &found, error))
        return FALSE;
    if (!self->checks && !drv_parallel_each(SAMPLE, sample, check_sample, &found, error))
        return FALSE;
    if (found.has_loss)
        drv_warn("files that earlier backups stored in %s are gone, so all are checked", self->backups->url);
    self->checks |= found.has_loss;
    return TRUE;
}

DrvChanges *drv_changes_new(const DrvFileBackups *backups, DrvFileIndex *index, DrvSpool *touched, gboolean checks,
                            DrvKeep keep, DrvReport *report, GError **error)
{
    g_autoptr(DrvChanges) self =
        DRV_NEW(DrvChanges, backups, index, touched, touched ? NULL : drv_spool_new(SPOOL_MEMORY), report,
                drv_sidecar_new(), checks, keep, .seen = drv_spool_new(SPOOL_MEMORY),
                .implied = drv_spool_new(SPOOL_MEMORY / 4), .changed = drv_file_index_new(SPOOL_MEMORY));

    return check_earlier_files(self, error) ? g_steal_pointer(&self) : NULL;
}

void drv_changes_free(DrvChanges *self)
{
    g_clear_pointer(&self->by_identity, drv_spool_free);
    g_clear_pointer(&self->since_mark, drv_spool_free);
    drv_sidecar_free(self->sidecar);
    drv_spool_free(self->seen);
    drv_spool_free(self->implied);
    drv_file_index_free(self->changed);
    g_free(self);
}

/* FALSE without an error if it has no such key. */
static gboolean has_key(DrvSpool *spool, const char *key, GError **error)
{
    g_autoptr(GBytes) value = NULL;

    return drv_spool_get(spool, key, strlen(key), &value, error) && value;
}

static gboolean has_cluster_attributes(const DrvEntry *entry)
{
    return entry->storage && drv_storage_can(entry->storage, entry->path, DRV_CAP_CLUSTER);
}

gboolean drv_changes_load_recorded(DrvChanges *self, const DrvEntry *entry, const char *path, GError **error)
{
    if (has_cluster_attributes(entry))
        return TRUE;
    gboolean is_loaded = path ? drv_sidecar_load_folder(self->sidecar, entry, path, error)
                              : drv_sidecar_load_with_parents(self->sidecar, entry, "", error);
    return is_loaded || drv_prefix(error, "cannot read the recorded attributes: ");
}

/* Whether `before`, the row at that path, stands as it is. A listing shows contents and times; a diff, or a disk's
 * ctime, shows the other attributes. */
static gboolean is_current(DrvChanges *self, const char *path, const DrvEntry *entry, const char *before,
                           GError **error)
{
    g_autofree char *start = before ? drv_file_row_start(entry) : NULL;

    if (!start || !g_str_has_prefix(before, start))
        return FALSE;
    if (self->touched)
        return !has_key(self->touched, path, error) && !*error;
    return !has_cluster_attributes(entry) && drv_sidecar_is_empty(self->sidecar);
}

static gboolean put_row(DrvChanges *self, const char *path, const DrvEntry *entry, const char *data, guint32 crc,
                        GError **error)
{
    g_autoptr(DrvAttributes) attributes =
        entry->storage ? drv_storage_get_attributes(entry, self->keep, error) : g_new0(DrvAttributes, 1);
    g_autoptr(json_t) recorded = attributes ? drv_sidecar_get(self->sidecar, path, entry, error) : NULL;
    g_autofree char *before = *error ? NULL : drv_file_index_get(self->before, path, error);

    if (*error)
        return drv_prefix(error, "cannot read its attributes: ");
    if (recorded)
        drv_sidecar_merge(attributes, recorded);
    g_autofree char *members = drv_file_row_print(entry, attributes, data, crc);
    return before && drv_file_row_is_equal(before, members) ? drv_file_index_remove(self->changed, path, error)
                                                            : drv_file_index_put(self->changed, path, members, error);
}

static gboolean add_implied_parent(DrvChanges *self, const char *path, GError **error)
{
    const char *slash = self->has_implied ? strrchr(path, '/') : NULL;
    g_autofree char *parent = slash ? g_strndup(path, slash - path) : NULL;
    g_autoptr(GBytes) item = NULL;
    DrvEntry entry;

    if (!parent || has_key(self->seen, parent, error) || *error)
        return !*error;
    if (!drv_spool_get(self->implied, parent, strlen(parent), &item, error) || !item)
        return !*error;
    drv_record_unpack(drv_entry_fields, item, &entry);
    return drv_changes_add_directory(self, parent, &entry, FALSE, error);
}

static gboolean see(DrvChanges *self, const char *path, GError **error)
{
    if (self->since_mark && !drv_spool_put_text(self->since_mark, path, path, error))
        return FALSE;
    return drv_spool_put_text(self->seen, path, "", error) && add_implied_parent(self, path, error);
}

gboolean drv_changes_add_directory(DrvChanges *self, const char *path, const DrvEntry *entry, gboolean is_implied,
                                   GError **error)
{
    if (is_implied) {
        self->has_implied = TRUE;
        return drv_spool_put_record(self->implied, path, strlen(path), drv_entry_fields, entry, error);
    }
    g_autofree char *before = drv_file_index_get(self->before, path, error);
    if (*error || !see(self, path, error))
        return FALSE;
    return is_current(self, path, entry, before, error) || (!*error && put_row(self, path, entry, NULL, 0, error));
}

/* Another time or id need not mean other bytes, and a checksum costs less than storing them again. */
static gboolean has_bytes_of(const DrvEntry *entry, const char *members, const DrvFileRow *row)
{
    g_autofree char *start = drv_file_row_start(entry);
    g_autoptr(GError) ignored = NULL; /* the copy will meet it */
    guint32 crc = 0;

    if (row->type != DRV_ENTRY_FILE || row->size != entry->size)
        return FALSE;
    if (g_str_has_prefix(members, start))
        return TRUE;
    if ((entry->flags & DRV_IS_OPEN) || !entry->storage)
        return FALSE;
    return drv_storage_crc(entry->storage, entry, &crc, &ignored) && crc == row->crc;
}

static gboolean count_unchanged(DrvChanges *self, const char *path, const DrvEntry *entry, const char *members,
                                GError **error)
{
    g_auto(DrvFileRow) row = {0};

    self->files++;
    self->bytes += entry->size;
    self->report->files_skipped++;
    self->report->bytes_skipped += entry->size;
    if (drv_report_wants_rows(self->report)) {
        if (!drv_file_row_parse(&row, members, error))
            return FALSE;
        const DrvRowSide side = DRV_ROW_CHECKED(row.size, row.crc);
        drv_report_row(self->report,
                       &(DrvReportRow){DRV_ROW_UNCHANGED, DRV_ROW_FILE, row.data, path, side, side, NULL});
    }
    return see(self, path, error);
}

/* FALSE without an error if the row's bytes will not do. */
static gboolean use_again(DrvChanges *self, const char *path, const DrvEntry *entry, const char *members,
                          GError **error)
{
    g_auto(DrvFileRow) row = {0};

    if (!members || !drv_file_row_parse(&row, members, error) || !has_bytes_of(entry, members, &row))
        return FALSE;
    if (self->checks && !is_intact(self, &row, error)) {
        if (!*error)
            drv_warn("the stored file " DRV_BACKUPS_DATA "/%s is missing or damaged, so %s is stored again", row.data,
                     path);
        return FALSE;
    }
    return put_row(self, path, entry, row.data, row.crc, error) && count_unchanged(self, path, entry, members, error);
}

static char *find_renamed(DrvChanges *self, const DrvEntry *entry, GError **error)
{
    g_autofree char *start = self->by_identity ? drv_file_row_start(entry) : NULL;
    g_autofree char *identity = start ? drv_file_row_identity(start) : NULL;
    g_autoptr(GBytes) members = NULL;

    if (identity)
        drv_spool_get(self->by_identity, identity, strlen(identity), &members, error);
    return members ? g_strdup(g_bytes_get_data(members, NULL)) : NULL;
}

gboolean drv_changes_add_if_stored(DrvChanges *self, const char *path, const DrvEntry *entry, GError **error)
{
    g_autofree char *before = drv_file_index_get(self->before, path, error);
    gboolean was_there = before && drv_file_row_is_file(before);

    self->files_kept += was_there;
    if (was_there && !self->checks && is_current(self, path, entry, before, error))
        return count_unchanged(self, path, entry, before, error);
    g_autofree char *renamed = *error ? NULL : find_renamed(self, entry, error);
    if (*error)
        return FALSE;
    if (use_again(self, path, entry, renamed, error)) {
        self->files_kept += !was_there;
        return TRUE;
    }
    return !*error && g_strcmp0(before, renamed) != 0 && use_again(self, path, entry, before, error);
}

gboolean drv_changes_add_stored(DrvChanges *self, const char *path, const DrvEntry *entry, const char *data,
                                guint32 crc, GError **error)
{
    self->files++;
    self->bytes += entry->size;
    self->files_stored++;
    self->bytes_stored += entry->size;
    return put_row(self, path, entry, data, crc, error) && see(self, path, error);
}

gboolean drv_changes_has_file(DrvChanges *self, const char *path, GError **error)
{
    return has_key(self->seen, path, error) && add_implied_parent(self, path, error);
}

static _Atomic guint64 *count_at(DrvChanges *self, guint index)
{
    _Atomic guint64 *const counts[COUNTS] = {&self->files,
                                             &self->bytes,
                                             &self->files_stored,
                                             &self->bytes_stored,
                                             &self->files_kept,
                                             &self->report->files_skipped,
                                             &self->report->bytes_skipped};

    return counts[index];
}

void drv_changes_mark(DrvChanges *self)
{
    g_clear_pointer(&self->since_mark, drv_spool_free);
    self->since_mark = drv_spool_new(SPOOL_MEMORY / 2);
    for (guint i = 0; i < COUNTS; i++)
        self->at_mark[i] = *count_at(self, i);
}

static gboolean take_back(GBytes *item, gpointer data, GError **error)
{
    DrvChanges *self = data;
    const char *path = g_bytes_get_data(item, NULL);

    return drv_spool_remove(self->seen, path, strlen(path), error) && drv_file_index_remove(self->changed, path, error);
}

gboolean drv_changes_undo(DrvChanges *self, GError **error)
{
    for (guint i = 0; i < COUNTS; i++)
        *count_at(self, i) = self->at_mark[i];
    return drv_spool_each(self->since_mark, take_back, self, error) && drv_spool_clear(self->since_mark, error);
}

static gboolean keep_row(const char *path, const char *members, gpointer data, GError **error)
{
    DrvChanges *self = data;
    g_auto(DrvFileRow) row = {0};

    if (!drv_file_row_parse(&row, members, error))
        return FALSE;
    self->files += row.data != NULL;
    self->files_kept += row.data != NULL;
    self->bytes += row.size;
    return see(self, path, error);
}

gboolean drv_changes_keep_tree(DrvChanges *self, const char *path, GError **error)
{
    return drv_file_index_each(self->before, path, keep_row, self, error) && has_key(self->seen, path, error);
}

typedef struct {
    DrvChanges *changes;
    DrvManifestWriter *manifest;
} Edit;

static gboolean put_changed(const char *path, const char *members, gpointer data, GError **error)
{
    const Edit *self = data;

    if (self->manifest)
        drv_manifest_writer_put(self->manifest, path, members);
    return drv_file_index_put(self->changes->before, path, members, error);
}

static gboolean remove_unseen(const char *path, G_GNUC_UNUSED const char *members, gpointer data, GError **error)
{
    const Edit *self = data;

    if (has_key(self->changes->seen, path, error) || *error)
        return !*error;
    g_autofree char *left = drv_file_index_get(self->changes->before, path, error);
    if (!left) /* it went with its directory */
        return !*error;
    if (self->manifest)
        drv_manifest_writer_put(self->manifest, path, NULL);
    return drv_file_index_remove_tree(self->changes->before, path, error);
}

gboolean drv_changes_apply(DrvChanges *self, DrvManifestWriter *manifest, GError **error)
{
    Edit edit = {self, manifest};
    guint64 count = drv_spool_count(self->seen);

    if (!drv_file_index_each(self->changed, "", put_changed, &edit, error))
        return FALSE;
    if (drv_file_index_count(self->before) > count &&
        !drv_file_index_each(self->before, "", remove_unseen, &edit, error))
        return FALSE;
    return drv_file_index_count(self->before) == count ||
           drv_fail(error, DRV_ERROR_FAILED, "the manifest would not have every file that was listed");
}

void drv_changes_count(const DrvChanges *self, guint64 files_before, DrvPointCounts *counts)
{
    counts->files = self->files;
    counts->directories = drv_spool_count(self->seen) - self->files;
    counts->bytes = self->bytes;
    counts->files_stored = self->files_stored;
    counts->bytes_stored = self->bytes_stored;
    counts->files_lost = files_before - MIN(self->files_kept, files_before);
}
