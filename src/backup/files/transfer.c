#include "backup/files/transfer.h"

#include "base/context.h"
#include "base/path.h"
#include "checksum/crc.h"
#include "copy/engine.h"
#include "copy/plan/guards.h"
#include "snapshot/open_files.h"
#include "state/names.h"
#include "storage/whole_file.h"

typedef struct {
    const DrvBackupTransfer *transfer;
    DrvChanges *changes;
    DrvReport *report;
    DrvRowSink rows;         /* the report's own */
    DrvSelection *selection; /* of the open files, if there are any */
    atomic_bool has_taken_file, has_left_out;
} Transfer;

static DrvVerdict ask_user_filter(Transfer *self, const char *path, const DrvEntry *entry, GError **error)
{
    const DrvCopyHooks *hooks = &self->transfer->spec->hooks;
    DrvVerdict verdict = hooks->filter ? hooks->filter(path, entry, TRUE, hooks->data, error) : DRV_TAKE;

    if (entry->type != DRV_ENTRY_DIRECTORY && verdict == DRV_TAKE)
        self->has_taken_file = TRUE;
    else if (entry->type != DRV_ENTRY_DIRECTORY || verdict == DRV_LEAVE_OUT)
        self->has_left_out = TRUE;
    return verdict;
}

/* A directory is made only where a file is stored. What an unfinished backup stored, and the source now lacks, goes. */
static DrvVerdict filter(const char *path, const DrvEntry *entry, gboolean is_source, gpointer data, GError **error)
{
    Transfer *self = data;
    DrvVerdict verdict = is_source ? ask_user_filter(self, path, entry, error) : DRV_TAKE;

    if (!is_source || verdict == DRV_LEAVE_OUT || *error)
        return verdict;
    if (entry->type == DRV_ENTRY_DIRECTORY) {
        drv_changes_add_directory(self->changes, path, entry, verdict == DRV_DESCEND, error);
        return DRV_DESCEND;
    }
    if (entry->type != DRV_ENTRY_FILE || verdict != DRV_TAKE)
        return verdict;
    if ((self->selection && drv_changes_has_file(self->changes, path, error)) || *error)
        return DRV_LEAVE_OUT;
    return drv_changes_add_if_stored(self->changes, path, entry, error) ? DRV_LEAVE_OUT : DRV_TAKE;
}

static void on_file(const DrvOutcome *outcome, gpointer data)
{
    const Transfer *self = data;
    guint32 crc = outcome->crc;

    if (outcome->status != DRV_COPIED && outcome->status != DRV_SKIPPED)
        return;
    DrvEntry entry = *outcome->source;
    g_autofree char *stored = drv_path_join(self->transfer->data_id, outcome->path);
    entry.flags = outcome->was_open ? entry.flags | DRV_IS_OPEN : entry.flags & ~DRV_IS_OPEN;
    if (outcome->has_crc || drv_storage_crc(entry.storage, &entry, &crc, outcome->stop))
        drv_changes_add_stored(self->changes, outcome->path, &entry, stored, crc, outcome->stop);
    g_prefix_error(outcome->stop, "cannot back up %s%s: ", entry.storage->url, entry.path);
}

/* A state folder inside a directory has the row of that directory too, which was added before it was listed. */
static gboolean on_state_folder(const DrvEntry *folder, const char *path, gpointer data, GError **error)
{
    const Transfer *self = data;

    if (drv_storage_can(folder->storage, folder->path, DRV_CAP_CLUSTER))
        return TRUE;
    if (!drv_changes_load_recorded(self->changes, folder, path, error))
        return FALSE;
    if (!g_str_equal(folder->name, DRV_STATE_INSIDE))
        return TRUE;
    g_autofree char *parent = drv_path_parent(folder->path);
    g_autoptr(DrvEntry) directory = drv_storage_stat(folder->storage, parent, error);
    return directory && drv_changes_add_directory(self->changes, path, directory, FALSE, error);
}

/* A report names each file as it is stored, so that it can be checked against the data directory. */
static void pass_row(const DrvReportRow *row, gpointer data)
{
    const Transfer *self = data;
    DrvReportRow stored = *row;
    g_autoptr(GError) ignored = NULL;

    if (row->kind == DRV_ROW_FILE && row->status == DRV_ROW_LEFT_OUT &&
        drv_changes_has_file(self->changes, row->path, &ignored))
        return;
    if (row->status == DRV_ROW_DELETED || (row->kind == DRV_ROW_DIRECTORY && row->status < DRV_ROW_LEFT_OUT))
        return;
    gboolean is_new = row->kind == DRV_ROW_FILE && row->status < DRV_ROW_LEFT_OUT && !row->source_path;
    g_autofree char *path = is_new ? drv_path_join(self->transfer->data_id, row->path) : NULL;
    if (is_new) {
        stored.source_path = row->path;
        stored.path = path;
    }
    self->rows.add(&stored, self->rows.data);
}

static DrvEntry *measure_open_file(const DrvEntry *entry)
{
    g_autoptr(DrvReader) reader = drv_storage_open(entry->storage, entry, NULL);
    DrvEntry *now = reader && reader->being_written ? drv_entry_copy(entry) : NULL;

    if (now) {
        now->size = reader->entry->size;
        now->flags |= DRV_IS_OPEN;
    }
    return now;
}

/* Only the very file that the snapshot has. One that was closed meanwhile is whole there. */
static DrvVerdict filter_open(const char *path, const DrvEntry *entry, gboolean is_source, gpointer data,
                              GError **error)
{
    Transfer *self = data;
    g_autofree char *where = drv_path_join(self->transfer->tree, path);
    g_autoptr(DrvEntry) then = is_source ? drv_storage_find(entry->storage, where, error) : NULL;
    gboolean is_same = then && then->type == DRV_ENTRY_FILE && g_str_equal(then->version, entry->version);
    g_autoptr(DrvEntry) now = is_same ? measure_open_file(entry) : NULL;

    if (!now || !drv_changes_add_if_stored(self->changes, path, now, error))
        return is_same ? DRV_TAKE : DRV_LEAVE_OUT;
    self->report->files_open++;
    drv_warn("%s%s is open for writing", entry->storage->url, entry->path);
    return DRV_LEAVE_OUT;
}

static void pass_event(const DrvEvent *event, gpointer data)
{
    DrvReport *report = data;

    report->files_open += event->type == DRV_EVENT_ERROR;
    if (event->type == DRV_EVENT_ERROR)
        drv_warn("%s was open for writing, and is stored as the snapshot has it: %s", event->path, event->message);
    else
        report->event(event, report->data);
}

static gboolean select_path(GBytes *item, gpointer data, GError **error)
{
    Transfer *self = data;

    self->selection = self->selection ?: drv_selection_new();
    return drv_selection_add(self->selection, g_bytes_get_data(item, NULL), DRV_REACH_ITSELF, NULL, error);
}

static void pass_copied_row(const DrvReportRow *row, gpointer data)
{
    if (row->status == DRV_ROW_COPIED)
        pass_row(row, data);
}

/* A snapshot has an open file only as long as the NameNode knew it to be, which may be far less than was flushed. So
 * these are read from the live tree first. */
static gboolean store_open_files(Transfer *self, DrvCopySpec spec, GError **error)
{
    DrvReport *report = self->report;
    DrvReport own = {.event = pass_event, .data = report, .rows = {self->rows.add ? pass_copied_row : NULL, self}};

    spec.source = self->transfer->spec->source;
    if (!drv_storage_can(spec.source.storage, spec.source.path, DRV_CAP_CLUSTER) ||
        drv_storage_is_in_snapshot(spec.source.storage, spec.source.path))
        return TRUE;
    g_autoptr(DrvOpenFiles) files = drv_open_files_find(self->transfer->spec, error);
    if (!files || !drv_open_files_each(files, select_path, self, error) || !self->selection)
        return !*error;
    spec.selection = self->selection;
    spec.hooks.filter = filter_open;
    spec.existing.equality = DRV_EQUAL_NEVER;
    spec.deletes.is_on = TRUE; /* so that a file that is gone is no failure; the filter lets nothing be deleted */
    spec.failed_list = NULL;
    spec.yarn = NULL;
    gboolean ok = drv_copy_run(&spec, &own, error);
    report->files_open += own.files_open;
    report->files_unverified += own.files_unverified;
    report->files_copied += own.files_copied;
    report->bytes_copied += own.bytes_copied;
    return ok;
}

static gboolean add_root(const Transfer *self, GError **error)
{
    DrvStorage *storage = self->transfer->spec->source.storage;
    g_autoptr(DrvEntry) root = drv_storage_stat(storage, self->transfer->tree, error);

    if (root && drv_changes_load_recorded(self->changes, root, NULL, error))
        drv_changes_add_directory(self->changes, "", root, FALSE, error);
    return !*error || drv_prefix(error, "cannot read %s%s: ", storage->url, self->transfer->tree);
}

static char *data_path(const DrvBackupTransfer *transfer, const char *path)
{
    return g_build_path("/", transfer->spec->destination.path, DRV_BACKUPS_DATA, transfer->data_id, path, NULL);
}

static DrvCopySpec spec_into(const DrvBackupTransfer *transfer, char *data)
{
    DrvCopySpec spec = *transfer->spec;

    spec.destination.path = data;
    spec.existing.equality = DRV_EQUAL_BY_CHECKSUM;
    spec.write.records_mtime = TRUE;
    spec.attributes = (DrvAttributeRules){.limits_modes = TRUE};
    spec.deletes = (DrvDeleteRules){.is_on = transfer->is_resumed, .takes_backups = TRUE, .max = G_MAXUINT64};
    return spec;
}

static gboolean run(Transfer *self, GError **error)
{
    const DrvBackupTransfer *transfer = self->transfer;
    g_autofree char *data = data_path(transfer, NULL);
    DrvCopySpec spec = spec_into(transfer, data);

    spec.source.path = (char *)transfer->tree;
    spec.hooks = (DrvCopyHooks){.filter = filter, .on_file = on_file, .data = self, .on_state_folder = on_state_folder};
    spec.ignores_open_files = TRUE;
    if (!add_root(self, error) || !store_open_files(self, spec, error) || !drv_copy_run(&spec, self->report, error))
        return FALSE;
    if (self->has_left_out && !self->has_taken_file && self->report->errors == 0)
        return drv_guard_fail_nothing_taken(transfer->spec, self->report, error);
    return TRUE;
}

gboolean drv_backup_transfer(const DrvBackupTransfer *transfer, DrvChanges *changes, DrvReport *report, GError **error)
{
    Transfer self = {.transfer = transfer, .changes = changes, .report = report, .rows = report->rows};

    if (drv_report_wants_rows(report))
        report->rows = (DrvRowSink){pass_row, &self};
    gboolean ok = run(&self, error);
    report->rows = self.rows;
    g_clear_pointer(&self.selection, drv_selection_free);
    return ok;
}

static DrvVerdict take_source_file(G_GNUC_UNUSED const char *path, const DrvEntry *entry, gboolean is_source,
                                   G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error)
{
    return is_source && entry->type == DRV_ENTRY_FILE ? DRV_TAKE : DRV_LEAVE_OUT;
}

gboolean drv_backup_transfer_selection(const DrvBackupTransfer *transfer, DrvLocation source, DrvSelection *selection,
                                       DrvChanges *changes, DrvReport *report, GError **error)
{
    Transfer self = {.transfer = transfer, .changes = changes, .report = report, .rows = report->rows};
    g_autofree char *data = data_path(transfer, NULL);
    DrvCopySpec spec = spec_into(transfer, data);

    spec.source = source;
    spec.selection = selection;
    spec.hooks = (DrvCopyHooks){.filter = take_source_file, .on_file = on_file, .data = &self};
    spec.deletes.is_on = TRUE; /* so that a file that is gone is no failure; the filter lets nothing be deleted */
    if (drv_report_wants_rows(report))
        report->rows = (DrvRowSink){pass_row, &self};
    gboolean ok = drv_copy_run(&spec, report, error);
    report->rows = self.rows;
    return ok;
}

gboolean drv_backup_transfer_text(const DrvBackupTransfer *transfer, const char *path, const char *text,
                                  DrvChanges *changes, GError **error)
{
    DrvStorage *storage = transfer->spec->destination.storage;
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    const DrvEntry entry = {.type = DRV_ENTRY_FILE, .size = strlen(text), .version = digest};

    if (drv_changes_add_if_stored(changes, path, &entry, error) || *error)
        return !*error;
    g_autofree char *where = data_path(transfer, path), *parent = drv_path_parent(where), *aside = drv_scratch_name();
    g_autofree char *stored = drv_path_join(transfer->data_id, path);
    const DrvWriteSpec spec = {where, aside, entry.size, .attributes.mode_limit = DRV_STATE_MODE, .durable = TRUE};
    gboolean needs_parent = drv_storage_can(storage, parent, DRV_CAP_DIRECTORIES);
    if (!transfer->spec->dry_run && ((needs_parent && !drv_storage_mkdir(storage, parent, error)) ||
                                     !drv_storage_save(storage, &spec, text, error)))
        return drv_prefix(error, "cannot write %s%s: ", storage->url, where);
    return drv_changes_add_stored(changes, path, &entry, stored, drv_crc32c(0, text, entry.size), error);
}
