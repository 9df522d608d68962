/* The write ids come last, and every step before them can be repeated, so a killed repair is finished by the next. */
#include "hive/commands.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/model/target_dir.h"
#include "hive/model/sql.h"
#include "hive/repair/acid_table.h"
#include "hive/client/transactions.h"

#include <inttypes.h>

#define MAX_ADVANCE 100000
#define MIGRATE "drop the table here, and use drover hive migrate"

typedef struct {
    DrvHiveJob *job;
    DrvAcidTable survey;
    DrvHiveSnapshot truth; /* what counts as committed in the files */
    DrvTargetDir site;
    DrvTxns *hold;
    gint64 highest; /* the write id that the files need */
    gboolean has_false_statistics;
    guint64 steps;
} Repair;

static void clear_repair(Repair *self)
{
    g_clear_pointer(&self->hold, drv_txns_free);
    drv_target_dir_clear(&self->site);
    drv_hive_snapshot_clear(&self->truth);
    drv_acid_table_clear(&self->survey);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Repair, clear_repair)

#define step(self, ...) ((self)->steps++, drv_hive_step((self)->job, "call", __VA_ARGS__))

static gboolean lacks_ids(const Repair *self)
{
    return self->highest > self->survey.snapshot.writes.high || drv_txns_count_writes(self->hold) > 0;
}

static gboolean assess(const DrvAcidDirectory *directory, gpointer data, GError **error)
{
    Repair *self = data;

    drv_acid_classify(directory->pieces, &self->truth);
    self->has_false_statistics |= drv_directory_claims_no_rows(directory);
    for (guint i = 0; i < directory->pieces->len; i++) {
        DrvSubtree *piece = directory->pieces->pdata[i];
        if (piece->acid.verdict == DRV_ACID_UNKNOWN || piece->acid.verdict == DRV_ACID_UNKNOWN_COMPACTION)
            return drv_hive_refuse(error, "check --from and --source-table", "the source's table has never written %s",
                                   piece->entry->path);
        if (piece->acid.verdict != DRV_ACID_READ)
            continue;
        if (!drv_subtree_fill(piece, directory->storage, self->survey.kind, DRV_NAMES_AS_THEY_ARE, error) ||
            !drv_subtree_expect_whole(piece, &self->truth.writes, error))
            return FALSE;
        self->highest = MAX(self->highest, piece->acid.last);
    }
    return TRUE;
}

static gboolean move(Repair *self, const DrvEntry *entry, const char *to, GError **error)
{
    if (entry->storage != self->site.storage)
        return drv_hive_refuse(error, MIGRATE, "%s%s is on another store than its table", entry->storage->url,
                               entry->path);
    self->steps++;
    return drv_target_dir_move(&self->site, self->job, entry->path, to, error) &&
           (self->job->dry_run || drv_failpoint("hive-moved", error));
}

static gboolean set_aside(Repair *self, const DrvEntry *entry, GError **error)
{
    g_autofree char *name = g_strdup_printf("aside/%" PRId64 "%s", g_get_real_time() / DRV_SECOND, entry->path);
    g_autofree char *to = drv_target_dir_own_path(&self->site, name), *parent = drv_path_parent(to);

    return (self->job->dry_run || drv_storage_mkdir(self->site.storage, parent, error)) && move(self, entry, to, error);
}

/* Gives the files in a piece the names that Hive 3 reads. */
static gboolean adapt_files(Repair *self, DrvSubtree *piece, GError **error)
{
    g_autofree char *path = drv_path_join(piece->entry->path, DRV_ACID_MARKER);

    if (!drv_subtree_fill(piece, piece->entry->storage, self->survey.kind, DRV_NAMES_FOR_HIVE_3, error))
        return FALSE;
    for (guint i = 1; i < piece->members->len; i++) {
        const DrvMember *member = piece->members->pdata[i];
        g_autofree char *to = drv_path_sibling(member->entry->path, drv_path_name(member->name));
        if (!g_str_equal(to, member->entry->path) && !move(self, member->entry, to, error))
            return FALSE;
    }
    return !piece->has_new_marker ||
           set_aside(self, &(DrvEntry){.path = path, .storage = piece->entry->storage}, error);
}

/* A _v that may be the target's own stays, since that compaction may be running or have failed. */
static gboolean has_foreign_suffix(const Repair *self, const DrvAcidName *acid)
{
    const DrvValidIds *ours = &self->survey.snapshot.transactions;

    return acid->transaction &&
           (lacks_ids(self) || acid->transaction > ours->high ||
            (!self->job->target.is_modern && drv_ids_committed(ours, acid->transaction, acid->transaction)));
}

static gboolean mend_piece(Repair *self, DrvSubtree *piece, GHashTable *names, GError **error)
{
    DrvAcidState verdict = piece->acid.verdict;
    gboolean renames = has_foreign_suffix(self, &piece->acid);
    g_autofree char *name = g_strndup(piece->entry->name, piece->acid.bare_length);
    g_autofree char *to = drv_path_sibling(piece->entry->path, name);

    if (verdict == DRV_ACID_OBSOLETE && !renames)
        return TRUE;
    if (verdict != DRV_ACID_READ || (renames && g_hash_table_contains(names, name)))
        return set_aside(self, piece->entry, error);
    if (!self->job->target.is_modern && !adapt_files(self, piece, error))
        return FALSE;
    g_hash_table_add(names, g_steal_pointer(&name));
    return !renames || move(self, piece->entry, to, error);
}

static gboolean add_partition(Repair *self, const DrvAcidDirectory *directory, GError **error)
{
    const DrvThrift *table = self->survey.table;
    g_auto(GStrv) pairs = drv_partition_split(directory->name);
    g_autoptr(DrvThrift) model =
        drv_thrift_pack("1o 6O", drv_thrift_new_list(DRV_THRIFT_STRING), drv_thrift_get(table, DRV_TABLE_STORAGE));

    for (char **pair = pairs; *pair; pair += 2)
        drv_thrift_add(drv_thrift_get(model, DRV_PARTITION_VALUES), drv_thrift_new_text(pair[1]));
    return !step(self, "add_partition %s", directory->name) ||
           drv_metastore_call_void(self->job->target.metastore, "add_partition",
                                   drv_thrift_pack("1o", drv_partition_translate(model, table, directory->location)),
                                   error);
}

static gboolean clear_statistics(Repair *self, const DrvAcidDirectory *directory, GError **error)
{
    const DrvHiveSide *side = &self->job->target;
    g_autoptr(DrvThrift) record = drv_thrift_copy(directory->record);

    if (!drv_hive_clear_statistics(record, *directory->name ? DRV_PARTITION_PARAMETERS : DRV_TABLE_PARAMETERS) ||
        !step(self, "clear the statistics of %s", *directory->name ? directory->name : side->table))
        return TRUE;
    if (!*directory->name)
        return drv_metastore_alter_table(side->metastore, side->table, record, error);
    DrvThrift *partition = drv_partition_translate(record, self->survey.table, directory->location);
    return drv_metastore_call_void(
        side->metastore, "alter_partitions",
        drv_thrift_pack("1s 2s 3o", side->database, side->table, drv_thrift_list_of(partition)), error);
}

static gboolean mend_directory(const DrvAcidDirectory *directory, gpointer data, GError **error)
{
    Repair *self = data;
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    drv_acid_classify(directory->pieces, &self->truth);
    for (guint i = 0; i < directory->pieces->len; i++) {
        DrvSubtree *piece = directory->pieces->pdata[i];
        g_clear_pointer(&piece->members, g_ptr_array_unref);
        if (!mend_piece(self, piece, names, error))
            return FALSE;
    }
    if (!directory->record)
        return add_partition(self, directory, error);
    return !(lacks_ids(self) || self->has_false_statistics) || clear_statistics(self, directory, error);
}

static gboolean give_ids(Repair *self, GError **error)
{
    const DrvHiveSide *side = &self->job->target;
    gint64 high = self->survey.snapshot.writes.high, wanted = MAX(high, self->highest);

    if (!lacks_ids(self) || !step(self, "register the write ids up to %" PRId64, wanted))
        return TRUE;
    if (!drv_txns_check(self->hold, error) ||
        (high == 0 && !drv_ids_register(side->metastore, side->database, side->table, wanted, error)))
        return FALSE;
    for (guint count = 0; high > 0 && high < wanted; high += count) {
        count = MIN(wanted - high, DRV_WRITE_ID_BATCH);
        if (!drv_txns_allocate(self->hold, side->database, side->table, high + 1, count, error) ||
            !drv_txns_commit(self->hold, error))
            return FALSE;
    }
    return drv_txns_commit(self->hold, error) &&
           drv_ids_expect(side->metastore, side->database, side->table, wanted, error);
}

static gboolean expect_free_ids(const Repair *self, GError **error)
{
    const DrvValidIds *ids = &self->survey.snapshot.writes;

    if (!lacks_ids(self))
        return TRUE;
    if (ids->aborted || (!self->job->dry_run && drv_ids_size(ids->open) > drv_txns_count_writes(self->hold)))
        return drv_hive_refuse(error, MIGRATE,
                               "writes to this table have failed or are open under ids that the files "
                               "use too, so some of the copy may be lost");
    return ids->high == 0 || self->highest - ids->high <= MAX_ADVANCE ||
           drv_hive_refuse(error, MIGRATE, "the table has write ids of its own, too far below those of the files");
}

static void tell_risks(const Repair *self)
{
    DrvReport *report = self->job->report;

    drv_report_result(report, "risk", json_object(), "Risk: %s",
                      self->job->source.metastore
                          ? "a write that ran during the copy, or was aborted and has been cleaned from the source "
                            "since, counts as committed."
                          : "without --from, aborted and unfinished writes look like committed ones, and their rows "
                            "will show.");
    drv_report_result(report, "risk", json_object(), "Risk: files that the copy missed stay missing. %s",
                      self->survey.snapshot.writes.high > 0 && lacks_ids(self)
                          ? "The table has used write ids here; rows written under them may have clashed with the copy."
                          : "drover hive verify compares with the source.");
}

static gboolean take_table(Repair *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const DrvHiveSide *side = &job->target;

    if (!drv_acid_table_open(&self->survey, job, error) ||
        !drv_target_dir_open(&self->site, job, drv_table_location(self->survey.table), TRUE, error))
        return FALSE;
    g_autofree char *tag = g_strconcat("repair-", self->site.tag, NULL);
    self->hold = drv_txns_new(side->metastore, tag, error);
    return self->hold && (job->dry_run || (drv_txns_recover(self->hold, error) &&
                                           drv_txns_lock(self->hold, DRV_HIVE_LOCK_EXCLUSIVE, side->database,
                                                         side->table, NULL, job->lock_wait, error) &&
                                           drv_acid_table_open(&self->survey, job, error)));
}

static gboolean learn_truth(Repair *self, GError **error)
{
    const DrvHiveSide *side = &self->job->source;

    self->truth.writes.high = self->truth.transactions.high = G_MAXINT64;
    if (!side->metastore)
        return TRUE;
    g_autoptr(DrvThrift) table = drv_metastore_table(side->metastore, side->database, side->table, error);
    if (!table)
        return FALSE;
    g_autofree char *misfit = drv_definition_difference(drv_table_shape(table), drv_table_shape(self->survey.table));
    if (misfit)
        return drv_hive_refuse(error, "create the table as SHOW CREATE TABLE gives it on the source",
                               "the definitions differ in %s", misfit);
    return drv_hive_snapshot_take(&self->truth, side->metastore, side->database, side->table, error);
}

gboolean drv_hive_repair(DrvHiveJob *job, GError **error)
{
    g_auto(Repair) self = {.job = job};

    job->verbose = TRUE;
    if (!take_table(&self, error) || !learn_truth(&self, error) ||
        !drv_acid_table_each(&self.survey, assess, &self, error) || !expect_free_ids(&self, error) ||
        !drv_acid_table_each(&self.survey, mend_directory, &self, error) || !give_ids(&self, error))
        return drv_prefix(error, "cannot repair %s.%s: ", job->target.database, job->target.table);
    drv_report_add(job->report, job->dry_run ? "steps_planned" : "steps_taken", (gint64)self.steps);
    if (self.steps > 0) {
        tell_risks(&self);
        drv_sql_report_impala(job, job->target.table);
    }
    return TRUE;
}
