#include "backup/files/backup.h"

#include "backup/calendar.h"
#include "backup/files/shrink.h"
#include "backup/files/source.h"
#include "backup/files/transfer.h"
#include "base/context.h"
#include "base/failpoint.h"

#define MAX_MANIFESTS 200 /* that one point needs */
#define ACCESS_AND_TIMES (DRV_KEEP_OWNER | DRV_KEEP_GROUP | DRV_KEEP_MODE | DRV_KEEP_ACL | DRV_KEEP_TIMES)

typedef struct {
    DrvCopySpec spec;
    const DrvFileBackupOptions *options;
    DrvReport *report;
    DrvFileBackups *backups;
    DrvStateFolder *folder;

    const DrvFilePoint *before; /* the newest point, or NULL */
    DrvManifestReader reader;   /* with its tree, which becomes the new one */
    DrvBackupSource source;
    DrvFilePoint *point;
    DrvManifestWriter *manifest; /* of the changes; NULL without a point to build on */
    char *data_id;
} Backup;

static void backup_clear(Backup *self)
{
    g_free(self->data_id);
    g_clear_pointer(&self->manifest, drv_manifest_writer_free);
    g_clear_pointer(&self->point, drv_file_point_free);
    drv_backup_source_clear(&self->source);
    drv_manifest_reader_clear(&self->reader);
    g_clear_pointer(&self->spec.lock, drv_writer_lock_release);
    g_clear_pointer(&self->folder, drv_state_folder_free);
    g_clear_pointer(&self->backups, drv_file_backups_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Backup, backup_clear)

static gboolean open_backups(Backup *self, GError **error)
{
    const DrvLocation *root = &self->spec.destination;

    self->reader.backups = self->backups = drv_file_backups_open(*root, TRUE, error);
    if (!self->backups)
        return FALSE;
    if (!self->options->collector && !drv_backup_source_check(self->spec.source, *root, !self->spec.dry_run, error))
        return FALSE;
    if (self->spec.dry_run)
        return drv_file_backups_list(self->backups, error);
    self->folder = drv_state_folder_new(root->storage, root->path, DRV_ENTRY_DIRECTORY);
    self->spec.lock = drv_writer_lock_acquire(self->folder, error);
    if (!self->spec.lock)
        return drv_prefix(error, "cannot lock %s: ", self->backups->url);
    return drv_file_backups_prepare(self->backups, error);
}

static gboolean suggest_full(GError **error)
{
    gboolean is_damage = drv_error_is(*error, DRV_ERROR_NOT_FOUND) || drv_error_is(*error, DRV_ERROR_MALFORMED) ||
                         drv_error_is(*error, DRV_ERROR_CHECKSUM);

    return is_damage && drv_hint(error, "bring that file back, or store everything again with --full");
}

static gboolean has_same_source(const Backup *self)
{
    const DrvBackupCollector *collector = self->options->collector;

    if (!collector)
        return drv_backup_source_is_of(self->spec.source, self->before);
    return g_str_equal(collector->url, self->before->source) ||
           g_str_equal(collector->identity, self->before->identity);
}

/* A full backup needs nothing of the others, but still notices a slip or a shrink by the newest that it can read. */
static gboolean find_point_before(Backup *self, GError **error)
{
    const GPtrArray *ids = self->backups->ids;

    if (self->options->is_full) {
        for (guint i = ids->len; i-- > 0 && !self->before;)
            self->before = drv_file_backups_load(self->backups, ids->pdata[i], NULL);
    } else if (!drv_file_backups_expect_newest(self->backups, error)) {
        return FALSE;
    } else if (ids->len > 0) {
        self->before = drv_file_backups_load(self->backups, drv_file_backups_newest(self->backups), error);
    }
    if (*error)
        return suggest_full(error);
    if (!self->before || self->options->has_new_source || has_same_source(self))
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED, "nothing was changed: %s holds the backups of %s", self->backups->url,
                  self->before->source);
    return drv_hint(error, "give each source a directory of its own; or if that one has moved here, add --new-source");
}

static gboolean load_tree_before(Backup *self, GError **error)
{
    if (!self->before || self->options->is_full) {
        self->reader.index = drv_file_index_new(DRV_FILE_BACKUP_MEMORY / 4);
        return TRUE;
    }
    if (!drv_manifest_reader_load(&self->reader, self->before, error))
        return suggest_full(error);
    self->manifest = drv_manifest_writer_new(error);
    return self->manifest != NULL;
}

/* An unfinished backup's files are taken over, but the point is of now. */
static gboolean begin(Backup *self, GError **error)
{
    gint64 now = drv_file_backups_next_time(self->backups);
    gboolean takes_snapshot = !self->options->reads_live && !self->spec.dry_run;

    self->point = DRV_NEW(DrvFilePoint, .id = drv_backup_id(now), .started = now);
    self->data_id = g_strdup(self->backups->unfinished ?: self->point->id);
    if (self->options->collector) {
        self->point->source = g_strdup(self->options->collector->url);
        self->point->identity = g_strdup(self->options->collector->identity);
    } else if (!drv_backup_source_open(&self->source, self->spec.source, self->backups->tag ?: "", takes_snapshot,
                                       self->point, error)) {
        return FALSE;
    }
    if (self->spec.dry_run || self->backups->unfinished)
        return TRUE;
    return drv_file_backups_save(self->backups, self->spec.lock, self->data_id, DRV_BACKUPS_UNFINISHED, "", error);
}

static gboolean store_changes(Backup *self, GError **error)
{
    DrvFileIndex *index = self->reader.index;
    const DrvBackupCollector *collector = self->options->collector;
    DrvKeep keep = self->spec.dry_run ? 0 : collector ? ACCESS_AND_TIMES : DRV_KEEP_ALL;
    g_autoptr(DrvSpool) touched =
        self->manifest ? drv_backup_source_diff(&self->source, self->before, self->point, index, self->manifest, error)
                       : NULL;
    g_autoptr(DrvChanges) changes =
        *error ? NULL
               : drv_changes_new(self->backups, index, touched, self->options->checks, keep, self->report, error);
    const DrvBackupTransfer transfer = {&self->spec, self->source.tree, self->data_id,
                                        self->backups->unfinished != NULL};
    const DrvBackupRun run = {self->backups, self->manifest ? self->before : NULL, index, &transfer, changes};

    if (!changes)
        return FALSE;
    gboolean is_listed = collector ? collector->collect(&run, collector->data, error)
                                   : drv_backup_transfer(&transfer, changes, self->report, error);
    if (!is_listed || !drv_proceed(error))
        return FALSE;
    if (self->spec.dry_run)
        return TRUE;
    if (self->report->errors > 0 && !collector) {
        drv_error_set(error, DRV_ERROR_FAILED, "no restore point was made, since not every file could be stored");
        return drv_hint(error, "mend or --exclude those; the next run keeps what this one has stored");
    }
    drv_changes_count(changes, self->manifest ? self->before->counts.files : 0, &self->point->counts);
    self->point->counts.files_open = self->report->files_open;
    return drv_changes_apply(changes, self->manifest, error);
}

static gboolean write_row(const char *path, const char *members, gpointer manifest, G_GNUC_UNUSED GError **error)
{
    drv_manifest_writer_put(manifest, path, members);
    return TRUE;
}

/* Once the changes add up to half of the tree, a manifest of the whole is little more to write, and less to read. */
static gboolean save_manifest(Backup *self, GError **error)
{
    DrvFilePoint *point = self->point;
    guint64 changed_rows =
        self->manifest ? self->before->counts.changed_rows + drv_manifest_writer_count(self->manifest) : G_MAXUINT64;

    if (changed_rows < drv_file_index_count(self->reader.index) / 2 &&
        json_array_size(self->before->manifests) < MAX_MANIFESTS) {
        point->manifests = json_copy(self->before->manifests);
        point->counts.changed_rows = changed_rows;
        return drv_manifest_writer_save(self->manifest, self->backups, point, error);
    }
    g_autoptr(DrvManifestWriter) whole = drv_manifest_writer_new(error);
    point->manifests = json_array();
    return whole && drv_file_index_each(self->reader.index, "", write_row, whole, error) &&
           drv_manifest_writer_save(whole, self->backups, point, error);
}

static gboolean commit(Backup *self, GError **error)
{
    DrvFilePoint *point = self->point;
    DrvWriterLock *lock = self->spec.lock;

    if (!drv_failpoint("stored", error) || !save_manifest(self, error))
        return FALSE;
    if (!drv_failpoint("holding", error) || !drv_file_shrink_hold(self->backups, lock, self->before, point, error))
        return FALSE;
    point->finished = MAX(drv_now_ms(), point->started);
    g_autofree char *record = drv_file_point_print(point);
    return drv_failpoint("recording", error) &&
           drv_file_backups_save(self->backups, lock, point->id, DRV_BACKUPS_RECORD, record, error);
}

static gboolean conclude(Backup *self, GError **error)
{
    DrvWriterLock *lock = self->spec.lock;

    json_object_set_new(self->report->results, "backup", json_string(self->point->id));
    drv_file_point_report(self->point, "backup", FALSE, self->report);
    if (self->point->counts.files == 0)
        drv_warn("%s has no files", self->point->source);
    if (!drv_failpoint("recorded", error) ||
        !drv_file_backups_remove(self->backups, self->data_id, DRV_BACKUPS_UNFINISHED, error))
        return FALSE;
    if (!drv_file_shrink_report(self->backups, lock, self->point, self->options->accepts_shrink, self->report, error))
        return FALSE;
    return drv_failpoint("pruning", error) && drv_writer_lock_check(lock, error) &&
           drv_backup_source_prune(&self->source, self->point, error);
}

/* A backup that fails night after night must not fill the source with snapshots. */
static void drop_snapshot(Backup *self)
{
    g_autoptr(GError) ignored = NULL;

    DRV_GRACE_SCOPE();
    if (self->spec.lock && drv_writer_lock_check(self->spec.lock, &ignored))
        drv_backup_source_prune(&self->source, self->before, &ignored);
}

gboolean drv_file_backup(const DrvCopySpec *spec, const DrvFileBackupOptions *options, DrvReport *report,
                         GError **error)
{
    g_auto(Backup) self = {.spec = *spec, .options = options, .report = report};

    json_object_update_new(report->results, json_pack("{s:n, s:i}", "backup", "shrinks", 0));
    self.spec.limits.memory -= DRV_FILE_BACKUP_MEMORY;
    if (!open_backups(&self, error) || !find_point_before(&self, error) || !load_tree_before(&self, error))
        return FALSE;
    drv_report_set_places(report,
                          options->collector ? g_strdup(options->collector->url)
                                             : drv_storage_url(spec->source.storage, spec->source.path),
                          g_strconcat(self.backups->url, "/" DRV_BACKUPS_DATA, NULL));
    gboolean is_stored = begin(&self, error) && store_changes(&self, error);
    report->lists_all = FALSE; /* the data directory also holds the files of other points */
    if (spec->dry_run)
        return is_stored;
    if (is_stored && commit(&self, error))
        return conclude(&self, error);
    drop_snapshot(&self);
    return FALSE;
}
