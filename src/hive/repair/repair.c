/* The write ids come last, and every step before them can be repeated, so a killed repair is finished by the next. */
#include "hive/commands.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/client/transactions.h"
#include "hive/model/plan.h"
#include "hive/model/sql.h"
#include "hive/model/target_dir.h"
#include "hive/repair/acid_table.h"

#include <inttypes.h>

#define MAX_ADVANCE 100000
#define MIGRATE "drop the table here, and use drover hive migrate"

typedef struct {
    DrvHiveJob *job;
    DrvAcidTable acid_table;
    DrvHiveSnapshot committed; /* what counts as committed in the files */
    DrvTargetDir dir;
    DrvTxns *txns;
    gint64 highest; /* the write id that the files need */
    gboolean has_false_statistics;
    DrvTablePlan *plan;
} Repair;

static void clear_repair(Repair *self)
{
    g_clear_pointer(&self->plan, drv_table_plan_free);
    g_clear_pointer(&self->txns, drv_txns_free);
    drv_target_dir_clear(&self->dir);
    drv_hive_snapshot_clear(&self->committed);
    drv_acid_table_clear(&self->acid_table);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Repair, clear_repair)

enum { SET_ASIDE, RENAME_FILE, RENAME_DIRECTORY, ADD_PARTITION, ALTER_PARTITION, ALTER_TABLE, REGISTER_IDS, OPS };

static gboolean lacks_ids(const Repair *self)
{
    return self->highest > self->acid_table.snapshot.writes.high || drv_txns_count_writes(self->txns) > 0;
}

static gboolean assess(const DrvAcidDirectory *directory, gpointer data, GError **error)
{
    Repair *self = data;

    drv_acid_classify(directory->subtrees, &self->committed);
    self->has_false_statistics |= drv_directory_claims_no_rows(directory);
    for (guint i = 0; i < directory->subtrees->len; i++) {
        DrvSubtree *subtree = directory->subtrees->pdata[i];
        if (subtree->acid.verdict == DRV_ACID_UNKNOWN || subtree->acid.verdict == DRV_ACID_UNKNOWN_COMPACTION)
            return drv_hive_refuse(error, "check --from and --source-table", "the source's table has never written %s",
                                   subtree->entry->path);
        if (subtree->acid.verdict != DRV_ACID_READ)
            continue;
        if (!drv_subtree_fill(subtree, directory->storage, self->acid_table.kind, DRV_NAMES_AS_THEY_ARE, error) ||
            !drv_subtree_expect_whole(subtree, &self->committed.writes, error))
            return FALSE;
        self->highest = MAX(self->highest, subtree->acid.last);
    }
    return TRUE;
}

static gboolean plan_move(Repair *self, guint op, const DrvEntry *entry, const char *to, GError **error)
{
    if (entry->storage != self->dir.storage)
        return drv_hive_refuse(error, MIGRATE, "%s%s is on another store than its table", entry->storage->url,
                               entry->path);
    drv_table_plan_add(self->plan, (DrvTableStep){op, .path = to, .source = entry->path}, "%s%s to %s",
                       entry->storage->url, entry->path, to);
    return TRUE;
}

static gboolean set_aside(Repair *self, const DrvEntry *entry, GError **error)
{
    g_autofree char *name = g_strdup_printf("aside/%" PRId64 "%s", g_get_real_time() / DRV_SECOND, entry->path);
    g_autofree char *to = drv_target_dir_own_path(&self->dir, name);

    return plan_move(self, SET_ASIDE, entry, to, error);
}

/* Gives the files in a subtree the names that Hive 3 reads. */
static gboolean plan_hive_3_names(Repair *self, DrvSubtree *subtree, GError **error)
{
    g_autofree char *path = drv_path_join(subtree->entry->path, DRV_ACID_MARKER);

    if (!drv_subtree_fill(subtree, subtree->entry->storage, self->acid_table.kind, DRV_NAMES_FOR_HIVE_3, error))
        return FALSE;
    for (guint i = 1; i < subtree->members->len; i++) {
        const DrvMember *member = subtree->members->pdata[i];
        g_autofree char *to = drv_path_sibling(member->entry->path, drv_path_name(member->name));
        if (!g_str_equal(to, member->entry->path) && !plan_move(self, RENAME_FILE, member->entry, to, error))
            return FALSE;
    }
    return !subtree->has_new_marker ||
           set_aside(self, &(DrvEntry){.path = path, .storage = subtree->entry->storage}, error);
}

/* A _v that may be the target's own stays, since that compaction may be running or have failed. */
static gboolean has_foreign_suffix(const Repair *self, const DrvAcidName *acid)
{
    const DrvValidIds *ours = &self->acid_table.snapshot.transactions;

    if (!acid->transaction)
        return FALSE;
    return lacks_ids(self) || acid->transaction > ours->high ||
           (!self->job->target.is_hive_4 && drv_ids_committed(ours, acid->transaction, acid->transaction));
}

static gboolean plan_subtree(Repair *self, DrvSubtree *subtree, GHashTable *names, GError **error)
{
    DrvAcidState verdict = subtree->acid.verdict;
    gboolean renames = has_foreign_suffix(self, &subtree->acid);
    g_autofree char *name = g_strndup(subtree->entry->name, subtree->acid.bare_length);
    g_autofree char *to = drv_path_sibling(subtree->entry->path, name);

    if (verdict == DRV_ACID_OBSOLETE && !renames)
        return TRUE;
    if (verdict != DRV_ACID_READ || (renames && g_hash_table_contains(names, name)))
        return set_aside(self, subtree->entry, error);
    if (!self->job->target.is_hive_4 && !plan_hive_3_names(self, subtree, error))
        return FALSE;
    g_hash_table_add(names, g_steal_pointer(&name));
    return !renames || plan_move(self, RENAME_DIRECTORY, subtree->entry, to, error);
}

static void plan_partition(Repair *self, const DrvAcidDirectory *directory)
{
    g_auto(GStrv) pairs = drv_partition_split(directory->name);
    DrvThrift *values = drv_thrift_new_list(DRV_THRIFT_STRING);

    for (char **pair = pairs; *pair; pair += 2)
        drv_thrift_add(values, drv_thrift_new_text(pair[1]));
    g_autoptr(DrvThrift) partition = drv_partition_new(self->acid_table.table, values);
    drv_table_plan_add(self->plan, (DrvTableStep){ADD_PARTITION, .source = directory->location, .value = partition},
                       "add_partition %s", directory->name);
}

static void plan_statistics(Repair *self, const DrvAcidDirectory *directory)
{
    g_autoptr(DrvThrift) record = drv_thrift_copy(directory->record);
    gboolean is_table = !*directory->name;

    if (drv_hive_clear_statistics(is_table ? drv_table_parameters(record) : drv_partition_parameters(record)))
        drv_table_plan_add(
            self->plan,
            (DrvTableStep){is_table ? ALTER_TABLE : ALTER_PARTITION, .source = directory->location, .value = record},
            "clear the statistics of %s", is_table ? self->job->target.table : directory->name);
}

static gboolean plan_directory(const DrvAcidDirectory *directory, gpointer data, GError **error)
{
    Repair *self = data;
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    drv_acid_classify(directory->subtrees, &self->committed);
    for (guint i = 0; i < directory->subtrees->len; i++) {
        DrvSubtree *subtree = directory->subtrees->pdata[i];
        g_clear_pointer(&subtree->members, g_ptr_array_unref);
        if (!plan_subtree(self, subtree, names, error))
            return FALSE;
    }
    if (!directory->record)
        plan_partition(self, directory);
    else if (lacks_ids(self) || self->has_false_statistics)
        plan_statistics(self, directory);
    return TRUE;
}

static gboolean move(gpointer context, const DrvTableStep *step, GError **error)
{
    const Repair *self = context;
    g_autofree char *parent = drv_path_parent(step->path);

    return (step->op != SET_ASIDE || drv_storage_mkdir(self->dir.storage, parent, error)) &&
           drv_target_dir_move(&self->dir, step->source, step->path, error) && drv_failpoint("hive-moved", error);
}

static gboolean send_record(gpointer context, const DrvTableStep *step, GError **error)
{
    const Repair *self = context;
    const DrvHiveSide *side = &self->job->target;

    if (step->op == ALTER_TABLE)
        return drv_metastore_alter_table(side->metastore, side->table, step->value, error);
    g_autoptr(DrvThrift) list =
        drv_thrift_list_of(drv_partition_translate(step->value, self->acid_table.table, step->source));
    return step->op == ADD_PARTITION
               ? drv_metastore_add_partitions(side->metastore, list, error)
               : drv_metastore_alter_partitions(side->metastore, self->acid_table.table, list, error);
}

static gboolean register_ids(gpointer context, const DrvTableStep *step, GError **error)
{
    const Repair *self = context;
    const DrvHiveSide *side = &self->job->target;
    gint64 high = self->acid_table.snapshot.writes.high, wanted = (gint64)step->number;

    if (!drv_txns_check(self->txns, error) ||
        (high == 0 && !drv_ids_register(side->metastore, side->database, side->table, wanted, error)))
        return FALSE;
    for (guint count = 0; high > 0 && high < wanted; high += count) {
        count = MIN(wanted - high, DRV_WRITE_ID_BATCH);
        if (!drv_txns_allocate(self->txns, side->database, side->table, high + 1, count, error) ||
            !drv_txns_commit(self->txns, error))
            return FALSE;
    }
    return drv_txns_commit(self->txns, error) &&
           drv_ids_expect(side->metastore, side->database, side->table, wanted, error);
}

static const DrvTableOp ops[OPS] = {
    [SET_ASIDE] = {"move", .run = move},
    [RENAME_FILE] = {"move", .run = move},
    [RENAME_DIRECTORY] = {"move", .run = move},
    [ADD_PARTITION] = {"call", .run = send_record},
    [ALTER_PARTITION] = {"call", .run = send_record},
    [ALTER_TABLE] = {"call", .run = send_record},
    [REGISTER_IDS] = {"call", .run = register_ids},
};

static gboolean expect_free_ids(const Repair *self, GError **error)
{
    const DrvValidIds *ids = &self->acid_table.snapshot.writes;

    if (!lacks_ids(self))
        return TRUE;
    if (ids->aborted || (!self->job->dry_run && drv_ids_size(ids->open) > drv_txns_count_writes(self->txns)))
        return drv_hive_refuse(error, MIGRATE,
                               "writes to this table have failed or are open under ids that the files "
                               "use too, so some of the copy may be lost");
    return ids->high == 0 || self->highest - ids->high <= MAX_ADVANCE ||
           drv_hive_refuse(error, MIGRATE, "the table has write ids of its own, too far below those of the files");
}

static void report_risks(const Repair *self)
{
    DrvReport *report = self->job->report;

    drv_report_result(report, "risk", json_object(), "Risk: %s",
                      self->job->source.metastore
                          ? "a write that ran during the copy, or was aborted and has been cleaned from the source "
                            "since, counts as committed."
                          : "without --from, aborted and unfinished writes look like committed ones, and their rows "
                            "will show.");
    drv_report_result(report, "risk", json_object(), "Risk: files that the copy missed stay missing. %s",
                      self->acid_table.snapshot.writes.high > 0 && lacks_ids(self)
                          ? "The table has used write ids here; rows written under them may have clashed with the copy."
                          : "drover hive verify compares with the source.");
}

static gboolean lock_table(Repair *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const DrvHiveSide *side = &job->target;

    if (!drv_acid_table_open(&self->acid_table, job, error) ||
        !drv_target_dir_open(&self->dir, job, drv_table_location(self->acid_table.table), TRUE, error))
        return FALSE;
    g_autofree char *tag = g_strconcat("repair-", self->dir.tag, NULL);
    self->txns = drv_txns_new(side->metastore, tag, error);
    if (!self->txns || job->dry_run)
        return self->txns != NULL;
    /* The table is read again under the lock, since a write may have ended meanwhile. */
    return drv_txns_recover(self->txns, error) &&
           drv_txns_lock(self->txns, DRV_HIVE_LOCK_EXCLUSIVE, side->database, side->table, NULL, job->lock_wait,
                         error) &&
           drv_acid_table_open(&self->acid_table, job, error);
}

static gboolean load_committed_ids(Repair *self, GError **error)
{
    const DrvHiveSide *side = &self->job->source;

    self->committed.writes.high = self->committed.transactions.high = G_MAXINT64;
    if (!side->metastore)
        return TRUE;
    g_autoptr(DrvThrift) table = drv_metastore_table(side->metastore, side->database, side->table, error);
    if (!table)
        return FALSE;
    g_autofree char *misfit =
        drv_definition_difference(drv_table_shape(table), drv_table_shape(self->acid_table.table));
    if (misfit)
        return drv_hive_refuse(error, "create the table as SHOW CREATE TABLE gives it on the source",
                               "the definitions differ in %s", misfit);
    return drv_hive_snapshot_take(&self->committed, side->metastore, side->database, side->table, error);
}

static gboolean plan(Repair *self, GError **error)
{
    if (!drv_acid_table_each(&self->acid_table, assess, self, error) || !expect_free_ids(self, error))
        return FALSE;
    gint64 wanted = MAX(self->acid_table.snapshot.writes.high, self->highest);
    if (lacks_ids(self))
        drv_table_plan_add(self->plan, (DrvTableStep){REGISTER_IDS, .number = wanted},
                           "register the write ids up to %" PRId64, wanted);
    return drv_acid_table_each(&self->acid_table, plan_directory, self, error);
}

gboolean drv_hive_repair(DrvHiveJob *job, GError **error)
{
    g_auto(Repair) self = {.job = job, .plan = drv_table_plan_new(job, ops, OPS, 0)};

    job->verbose = TRUE;
    if (!lock_table(&self, error) || !load_committed_ids(&self, error) || !plan(&self, error) ||
        !drv_table_plan_run(self.plan, &self, error))
        return drv_prefix(error, "cannot repair %s.%s: ", job->target.database, job->target.table);
    guint64 steps = drv_table_plan_count(self.plan, 0, OPS - 1);
    drv_report_add(job->report, job->dry_run ? "steps_planned" : "steps_taken", (gint64)steps);
    if (steps > 0) {
        report_risks(&self);
        drv_sql_report_impala(job, job->target.table);
    }
    return TRUE;
}
