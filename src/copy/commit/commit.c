/* In the journal, commit-N.jsonl is the list. commit-N.published says that only the sources are left to deal with, so
 * that nothing is published over what later runs have written. */
#include "copy/commit/commit.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "base/retry.h"
#include "copy/commit/commit_line.h"
#include "copy/commit/private.h"
#include "copy/execute/content.h"
#include "copy/execute/move.h"
#include "copy/execute/success.h"
#include "copy/findings.h"
#include "storage/whole_file.h"

#define PREFIX "commit-"
#define LIST ".jsonl"
#define PUBLISHED ".published"
#define THREADS 16 /* for the commit of one joined file, of which each worker may have one */

struct DrvCommit {
    DrvRun *run;
    DrvJournal *journal; /* NULL until the list may be there */
    char *stem;          /* the path of its two files, without their endings */
    DrvScratch *lines;   /* a local copy of the list */
    gboolean is_inherited;
    atomic_bool has_lines, has_sources, is_stuck;

    DrvMutex mutex;
    GHashTable *lost; /* the paths whose pending files are gone; complete before any source is looked at */
};

typedef struct {
    DrvCommit *commit;
    gboolean is_for_sources;
    void (*act)(DrvCommit *self, const DrvCommitLine *line);
    guint success_depth;
} Phase;

static DrvCommit *commit_new(DrvRun *run, GError **error)
{
    DrvScratch *lines = drv_scratch_new(error);

    if (!lines)
        return NULL;
    return DRV_NEW(DrvCommit, .run = run, .lines = lines,
                   .lost = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL));
}

DrvCommit *drv_commit_new(DrvRun *run, GError **error)
{
    DrvCommit *self = commit_new(run, error);
    g_auto(GStrv) names = run->from ? drv_storage_identify(run->from, run->source_root) : NULL;
    g_autofree char *url = names ? drv_storage_url(run->from, run->source_root) : NULL;
    g_autoptr(json_t) body =
        json_pack("{s:o, s:o}", "source", drv_json_name(url), "identity", drv_json_name(names ? names[0] : NULL));
    g_autofree char *heading = drv_document_print(&drv_commit_format, body);

    if (self)
        (void)fprintf(self->lines, "%s\n", g_strchomp(heading)); /* errors stay in the stream, for its flush */
    return self;
}

static gboolean add(DrvCommit *self, const DrvCommitLine *line)
{
    g_autofree char *text = drv_commit_line_print(line);

    self->has_lines = TRUE;
    return fprintf(self->lines, "%s\n", text) > 0;
}

static gboolean add_pending(DrvCommit *self, const DrvCommitLine *line, GError **error)
{
    return (add(self, line) && fflush(self->lines) == 0) || drv_scratch_fail(error);
}

gboolean drv_commit_add_line(DrvCommit *self, const char *path, const char *text, GError **error)
{
    g_auto(DrvCommitLine) line = {0};

    if (!drv_commit_line_parse(&line, text, strlen(text), error))
        return FALSE;
    return !line.is_source && g_str_equal(line.record.path, path)
               ? add_pending(self, &line, error)
               : drv_fail(error, DRV_ERROR_MALFORMED, "its task has prepared another file");
}

static gboolean defer(const DrvPublication *publication, const char *path, DrvPendingFile *pending, GError **error)
{
    const DrvWriter *writer = drv_pending_file_writer(pending);
    const DrvCommitLine line = {.record = {(char *)path, "", writer->handle},
                                .record_name = (char *)drv_pending_file_record_name(pending),
                                .metadata = writer->spec.size == 0 ? (char *)writer->spec.metadata : NULL,
                                .crc = writer->crc,
                                .has_mtime = writer->spec.attributes.has_mtime,
                                .mtime = writer->spec.attributes.mtime,
                                .storage_class = writer->spec.storage_class};

    if (publication->line)
        *publication->line = drv_commit_line_print(&line);
    else if (!add_pending(publication->commit, &line, error))
        return FALSE;
    drv_pending_file_detach(pending);
    return TRUE;
}

gboolean drv_publish_or_defer(DrvRun *run, const DrvPublication *publication, const char *path, DrvPendingFile *pending,
                              GError **error)
{
    return drv_committer_check(run, error) &&
           (drv_publication_is_deferred(publication) ? defer(publication, path, pending, error)
                                                     : drv_pending_file_publish(pending, error));
}

void drv_commit_add_source(DrvCommit *self, const char *path, const DrvEntry *entry, const char *output)
{
    add(self, &(DrvCommitLine){.is_source = TRUE,
                               .output = (char *)output,
                               .record = {.path = (char *)path, .source = (char *)entry->version},
                               .size = entry->size,
                               .has_mtime = TRUE,
                               .mtime = entry->mtime});
}

static void act_on_line(GBytes *item, gpointer data)
{
    const Phase *phase = data;
    g_auto(DrvCommitLine) line = {0};

    if (drv_commit_line_parse(&line, g_bytes_get_data(item, NULL), g_bytes_get_size(item), NULL))
        phase->act(phase->commit, &line);
}

/* The list ends with logs' entries, then success files from the deepest. Each entry or level waits for all before. */
static gboolean wait_for_turn(Phase *phase, const DrvCommitLine *line, DrvPool *pool, GError **error)
{
    guint depth = drv_is_success_file(line->record.path) ? drv_path_depth(line->record.path) : 0;
    gboolean is_new_level = depth == 0 || depth != phase->success_depth;

    phase->success_depth = depth;
    return !is_new_level || drv_pool_wait(pool, error);
}

/* Acts on the lines of one kind, in parallel if there is a pool. */
static gboolean read_lines(Phase *phase, DrvPool *pool, GError **error)
{
    FILE *lines = phase->commit->lines;
    g_autofree char *text = NULL;
    gsize capacity = 0;
    gssize length = fseeko(lines, 0, SEEK_SET) == 0 ? getline(&text, &capacity, lines) : -1;

    while (length > 0 && (length = getline(&text, &capacity, lines)) > 0) {
        g_auto(DrvCommitLine) line = {0};
        if (!drv_proceed(error) || !drv_commit_line_parse(&line, text, length, error))
            return FALSE;
        phase->commit->has_sources |= line.is_source;
        if (pool && !line.is_source && drv_is_published_last(line.record.path) &&
            !wait_for_turn(phase, &line, pool, error))
            return FALSE;
        if (line.is_source == phase->is_for_sources && pool)
            drv_pool_push(pool, NULL, &(GByteArray){(guint8 *)text, (guint)length});
        else if (line.is_source == phase->is_for_sources)
            phase->act(phase->commit, &line);
    }
    return feof(lines) || drv_scratch_fail(error);
}

static gboolean run_phase(Phase phase, GError **error)
{
    const DrvRun *run = phase.commit->run;
    guint threads = run->spec->write.is_atomic ? run->threads : MIN(run->threads, THREADS);
    g_autoptr(DrvPool) pool = drv_pool_new("commit", threads, act_on_line, &phase);

    return read_lines(&phase, pool, error) && drv_pool_wait(pool, error) && !phase.commit->is_stuck;
}

static gboolean is_whole(const DrvWriter *writer)
{
    for (guint i = 0; i < writer->part_count; i++) {
        if (!writer->parts[i].finished)
            return FALSE;
    }
    return TRUE;
}

/* DRV_ERROR_NOT_FOUND: the pending file is gone. */
static gboolean publish_pending(DrvStorage *storage, const char *path, const DrvCommitLine *line, GError **error)
{
    const DrvWriteSpec spec = {.path = path,
                               .temp_name = line->record.handle.temp_name,
                               .size = line->size,
                               .attributes = {.has_mtime = line->has_mtime, .mtime = line->mtime},
                               .durable = TRUE,
                               .resumable = TRUE,
                               .has_crc = TRUE,
                               .crc = line->crc,
                               .metadata = line->metadata,
                               .storage_class = line->storage_class};
    g_autoptr(DrvWriter) writer = drv_storage_resume(storage, &spec, &line->record.handle, error);

    if (writer && !is_whole(writer) && drv_storage_can(storage, path, DRV_CAP_DIRECT_WRITE))
        return drv_writer_abort(writer, error) && drv_fail(error, DRV_ERROR_NOT_FOUND, "the upload has lost parts");
    return writer && drv_writer_prepare(writer, line->crc, error) && drv_writer_publish(writer, error);
}

/* DRV_ERROR_NOT_FOUND if it certainly is not. */
static gboolean is_published(DrvStorage *storage, const char *path, const DrvCommitLine *line, gboolean may_read,
                             GError **error)
{
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, path, error);
    gboolean may_be = entry && entry->type == DRV_ENTRY_FILE && entry->size == line->size;
    guint32 crc = 0;

    if (!entry || (may_be && may_read && !drv_storage_crc(storage, entry, &crc, error)))
        return FALSE;
    if (may_be && !may_read && !drv_storage_checksum(storage, entry, &crc, NULL))
        return TRUE;
    return (may_be && crc == line->crc) || drv_fail(error, DRV_ERROR_NOT_FOUND, "another file is there");
}

/* The store may still be working on a dead run's last request, and then any answer can be out of date. */
static gboolean see_published(const DrvCommit *self, const char *path, const DrvCommitLine *line, GError **error)
{
    DrvStorage *storage = self->run->to;
    DrvRetry retry = {.pause = 100 * DRV_MS, .max_pause = DRV_SECOND};

    for (guint tries = self->is_inherited ? 4 : 1; !publish_pending(storage, path, line, error);) {
        if (drv_error_is(*error, DRV_ERROR_NOT_FOUND)) {
            g_clear_error(error);
            if (is_published(storage, path, line, TRUE, error))
                break;
        }
        if (--tries == 0 || drv_error_is(*error, DRV_ERROR_UNREACHABLE))
            return FALSE;
        g_clear_error(error);
        if (!drv_retry_pause(&retry, error))
            return FALSE;
    }
    return TRUE;
}

static void forget_record(const DrvCommit *self, DrvJournal *journal, const DrvCommitLine *line)
{
    if (line->record_name && journal && !drv_journal_remove(journal, line->record_name, NULL))
        drv_recovery_keep(self->run->committer->recovery, journal);
}

static void note_lost(DrvCommit *self, const DrvCommitLine *line, const char *path)
{
    DRV_GUARD(&self->mutex);
    g_hash_table_add(self->lost, g_strdup(line->record.path));
    drv_warn("%s%s was part of a commit, and is gone", self->run->to->url, path);
}

/* Someone may have cleared the destination since the dead run. An archived file may have only its size to show. */
static void confirm(DrvCommit *self, const DrvCommitLine *line)
{
    DrvRun *run = self->run;
    g_autofree char *path = drv_run_destination(run, line->record.path);
    g_autoptr(GError) error = NULL;

    if (is_published(run->to, path, line, line->storage_class < DRV_CLASS_ARCHIVE, &error))
        return;
    if (drv_error_is_absence(error)) {
        note_lost(self, line, path);
    } else {
        self->is_stuck = TRUE;
        drv_run_fail(run, line->record.path, "read", run->to, path, &error);
    }
}

static gboolean has_lost_files(DrvCommit *self)
{
    DRV_GUARD(&self->mutex);
    return g_hash_table_size(self->lost) > 0;
}

/* A commit that is stuck publishes its success files when it is finished. One that has lost a file never does. */
static gboolean is_held_back(DrvCommit *self, const DrvCommitLine *line, const char *path)
{
    if (self->is_stuck || !has_lost_files(self))
        return self->is_stuck;
    self->is_stuck |= !drv_storage_discard(self->run->to, path, &line->record.handle, 0, NULL);
    note_lost(self, line, path);
    return TRUE;
}

static void publish(DrvCommit *self, const DrvCommitLine *line)
{
    DrvRun *run = self->run;
    g_autofree char *path = drv_run_destination(run, line->record.path);
    g_autoptr(GError) error = NULL;

    if (drv_is_published_last(line->record.path) && is_held_back(self, line, path))
        return;
    if (drv_committer_check(run, &error) && drv_journal_check(self->journal, &error) &&
        !see_published(self, path, line, &error) && drv_error_is(error, DRV_ERROR_NOT_FOUND)) {
        note_lost(self, line, path);
    } else if (error || !drv_failpoint("published", &error)) {
        self->is_stuck = TRUE;
        drv_run_fail(run, line->record.path, "publish", run->to, path, &error);
        return;
    }
    forget_record(self, self->journal, line);
}

static void delete_source(DrvCommit *self, const DrvCommitLine *line)
{
    DrvRun *run = self->run;
    g_autofree char *path = drv_path_join(run->source_root, line->record.path);
    const DrvEntry entry = {.path = path, .size = line->size, .mtime = line->mtime, .version = line->record.source};
    const DrvMoved moved = {line->record.path, entry, line->output, FALSE};
    g_autoptr(GError) error = NULL;

    /* A source without an output was found equal to a copy. A dead run's word for that may be out of date. */
    if (line->output ? g_hash_table_contains(self->lost, line->output) : self->is_inherited)
        return;
    if (drv_journal_check(self->journal, &error) && drv_move_delete_source(run, &moved, &error))
        return;
    if (!drv_error_is(error, DRV_ERROR_CHANGED)) {
        self->is_stuck = TRUE;
    } else if (self->is_inherited) {
        drv_warn("an earlier run moved %s%s, and now it is moved again: %s", run->from->url, path, error->message);
        return;
    } else {
        drv_error_set_hint(&error, "its earlier contents are at the destination, and another run will copy all of it");
    }
    drv_run_fail(run, line->record.path, "delete", run->from, path, &error);
}

static gboolean mark_published(const DrvCommit *self, GError **error)
{
    g_autofree char *path = g_strconcat(self->stem, PUBLISHED, NULL);
    g_autoptr(DrvScratch) nothing = drv_scratch_new(error);

    return nothing &&
           drv_storage_save_scratch(
               self->run->to, &(DrvWriteSpec){.path = path, .attributes.mode_limit = DRV_STATE_MODE, .durable = TRUE},
               nothing, error);
}

static gboolean remove_file(const DrvCommit *self, const char *ending, GError **error)
{
    g_autofree char *path = g_strconcat(self->stem, ending, NULL);

    return drv_journal_check(self->journal, error) && drv_storage_remove(self->run->to, path, DRV_ENTRY_FILE, error);
}

/* The sources of a lost pending file stay, so that the same command can make it again. */
static gboolean publish_and_delete(DrvCommit *self, gboolean is_published_already, gboolean may_delete, GError **error)
{
    if (!is_published_already) {
        if (!run_phase((Phase){self, FALSE, .act = publish}, error))
            return FALSE;
        if (self->has_sources && !mark_published(self, error))
            return FALSE;
    } else if (may_delete && !run_phase((Phase){self, FALSE, .act = confirm}, error)) {
        return FALSE;
    }
    return !self->has_sources || !may_delete || run_phase((Phase){self, TRUE, .act = delete_source}, error);
}

static gboolean go_forward(DrvCommit *self, gboolean is_published_already, gboolean may_delete, GError **error)
{
    g_autoptr(GError) local = NULL;
    gboolean ok = publish_and_delete(self, is_published_already, may_delete, &local);
    gboolean deletes = is_published_already || self->has_sources;

    if (ok && deletes && !may_delete) {
        drv_warn("an earlier move to this destination has sources left to delete; run it again");
        drv_recovery_keep(self->run->committer->recovery, self->journal);
        return TRUE;
    }
    /* The list goes first: without its mark, the next run would publish it again. */
    if (ok && remove_file(self, LIST, &local) && (!deletes || remove_file(self, PUBLISHED, &local)))
        return TRUE;
    drv_recovery_keep(self->run->committer->recovery, self->journal);
    if (local)
        g_propagate_prefixed_error(error, g_steal_pointer(&local), "a commit is unfinished: ");
    else
        drv_error_set(error, DRV_ERROR_FAILED, "a commit is unfinished");
    return drv_hint(error, "the same command will finish it, once the cause is mended");
}

gboolean drv_commit_execute(DrvCommit *self, GError **error)
{
    static _Atomic guint64 commits;
    if (!self->has_lines)
        return TRUE;
    DrvJournal *journal = drv_recovery_journal(self->run->committer->recovery, error);
    if (!journal || !drv_failpoint("committing", error) || !drv_committer_check(self->run, error) ||
        !drv_journal_check(journal, error))
        return FALSE;
    if (!drv_scratch_flush(self->lines, error))
        return FALSE;
    self->stem = g_strdup_printf("%s/" PREFIX "%" G_GUINT64_FORMAT, drv_journal_directory(journal), ++commits);
    self->journal = journal;
    g_autofree char *path = g_strconcat(self->stem, LIST, NULL);
    const DrvWriteSpec spec = {.path = path, .attributes.mode_limit = DRV_STATE_MODE, .in_one = TRUE, .durable = TRUE};
    /* Saving the list is the decision. Before it nothing is published; after it, this run or the next publishes all. */
    if (!drv_storage_save_scratch(self->run->to, &spec, self->lines, error)) {
        drv_recovery_keep(self->run->committer->recovery, journal); /* only the reply may have been lost */
        return drv_prefix(error, "cannot save the list of the commit: ");
    }
    if (!drv_failpoint("committed", error)) {
        drv_recovery_keep(self->run->committer->recovery, journal);
        return FALSE;
    }
    return go_forward(self, FALSE, TRUE, error) &&
           (g_hash_table_size(self->lost) == 0 ||
            drv_fail(error, DRV_ERROR_FAILED, "prepared files were removed by someone else"));
}

static void discard(DrvCommit *self, const DrvCommitLine *line)
{
    DrvRun *run = self->run;
    DrvJournal *journal = line->record_name ? drv_recovery_journal(run->committer->recovery, NULL) : NULL;
    g_autofree char *path = drv_run_destination(run, line->record.path);

    if (drv_storage_discard(run->to, path, &line->record.handle, 0, NULL))
        forget_record(self, journal, line);
    else
        self->is_stuck = TRUE;
}

void drv_commit_free(DrvCommit *self)
{
    DRV_GRACE_SCOPE();
    if (!self->journal && (!read_lines(&(Phase){self, FALSE, .act = discard}, NULL, NULL) || self->is_stuck))
        drv_recovery_keep(self->run->committer->recovery, NULL);
    drv_scratch_free(self->lines);
    g_hash_table_unref(self->lost);
    g_free(self->stem);
    g_free(self);
}

/* Gives the heading. */
static json_t *fetch(DrvCommit *self, const DrvEntry *list, GError **error)
{
    DrvContent content = {.entry = list, .emit = drv_scratch_write, .data = self->lines};
    g_autofree char *text = NULL;
    gsize capacity = 0;

    if (!drv_content_read(&content, error) || (fseeko(self->lines, 0, SEEK_SET) != 0 && !drv_scratch_fail(error)))
        return NULL;
    gssize length = getline(&text, &capacity, self->lines);
    return drv_document_parse(&drv_commit_format, length > 0 ? text : "", MAX(length, 0), error);
}

static gboolean has_path(gconstpointer entry, gconstpointer path)
{
    return g_str_equal(((const DrvEntry *)entry)->path, path);
}

static gboolean is_list(const DrvEntry *entry)
{
    return g_str_has_prefix(entry->name, PREFIX) && g_str_has_suffix(entry->name, LIST);
}

static gboolean finish(DrvRun *run, DrvJournal *journal, const DrvEntry *list, GPtrArray *siblings, GError **error)
{
    g_autoptr(DrvCommit) self = commit_new(run, error);

    if (!self)
        return FALSE;
    self->journal = journal;
    self->is_inherited = TRUE;
    self->stem = g_strndup(list->path, strlen(list->path) - strlen(LIST));
    g_autofree char *mark = g_strconcat(self->stem, PUBLISHED, NULL);
    g_autoptr(json_t) heading = fetch(self, list, error);
    if (!heading)
        return drv_prefix(error, "cannot read %s%s: ", run->to->url, list->path);
    drv_warn("finishing a commit of the dead run %s", drv_journal_run_id(journal));
    return go_forward(
        self, g_ptr_array_find_with_equal_func(siblings, mark, has_path, NULL),
        drv_run_moves(run) && drv_document_names_source(heading, (DrvLocation){run->from, run->source_root}), error);
}

/* It comes before any listing, or the dead run's files would be published over this run's. */
gboolean drv_commit_finish_inherited(DrvRun *run, GError **error)
{
    g_autoptr(GPtrArray) directories =
        drv_recovery_other_journals(run->committer->recovery, run->committer->lock != NULL, error);

    for (guint i = 0; directories && i < directories->len; i++) {
        DrvJournal *journal = drv_recovery_inherited(run->committer->recovery, directories->pdata[i]);
        g_autoptr(GPtrArray) entries = drv_storage_list_all(run->to, directories->pdata[i], error);
        for (guint j = 0; entries && j < entries->len; j++) {
            if (is_list(entries->pdata[j]) && !journal)
                return drv_fail(error, DRV_ERROR_LOCKED, "the run that holds %s%s has an unfinished commit",
                                run->to->url, (char *)directories->pdata[i]);
            if (is_list(entries->pdata[j]) && !finish(run, journal, entries->pdata[j], entries, error))
                return FALSE;
        }
        if (!entries)
            return FALSE;
    }
    return directories != NULL;
}
