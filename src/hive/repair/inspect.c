#include "hive/commands.h"

#include "base/path.h"
#include "hive/repair/acid_table.h"

#include <inttypes.h>

enum { NO_PARTITION = DRV_ACID_FAILED_COMPACTION + 1, NEWER_FORMAT, VERDICTS };

static const struct {
    const char *name, *reason;
} verdicts[VERDICTS] = {
    [DRV_ACID_READ] = {"committed", "its writes are committed"},
    [DRV_ACID_UNKNOWN] = {"unknown-write", "this metastore has never given out its write id"},
    [DRV_ACID_OPEN] = {"open", "a write that it needs is still open"},
    [DRV_ACID_ABORTED] = {"aborted", "its write was aborted"},
    [DRV_ACID_OBSOLETE] = {"obsolete", "a base or a wider delta has replaced it"},
    [DRV_ACID_UNKNOWN_COMPACTION] = {"unknown-compaction",
                                     "its _v names a transaction that this metastore has not had"},
    [DRV_ACID_FAILED_COMPACTION] = {"failed-compaction", "the compaction that wrote it is unfinished or has failed"},
    [NO_PARTITION] = {"no-partition", "the metastore does not have this partition"},
    [NEWER_FORMAT] = {"newer-format", "Hive 4 has written it, with names or markers on which Apache Hive 3 fails"},
};

typedef struct {
    DrvAcidTable acid_table;
    guint64 counts[VERDICTS];
    gint64 highest;
    gboolean claims_no_rows;
} Inspection;

static gboolean is_newer_format(const DrvSubtree *subtree)
{
    for (guint i = 1; i < subtree->members->len; i++) {
        const char *name = ((DrvMember *)subtree->members->pdata[i])->entry->name;
        if (subtree->acid.kind != DRV_ACID_ORIGINAL && drv_acid_bucket_length(name) < strlen(name))
            return TRUE;
    }
    return subtree->acid.transaction || subtree->has_new_marker;
}

static void report_subtree(Inspection *self, const DrvAcidDirectory *directory, const DrvSubtree *subtree)
{
    static const char *const kinds[] = {"original", "base", "delta", "delete delta"};
    g_autofree char *path = drv_path_join(directory->name, subtree->entry->name);
    int verdict = directory->record ? (int)subtree->acid.verdict : NO_PARTITION;

    if (verdict == DRV_ACID_READ && !self->acid_table.job->target.is_hive_4 && is_newer_format(subtree))
        verdict = NEWER_FORMAT;
    self->counts[verdict]++;
    self->highest = MAX(self->highest, subtree->acid.last);
    drv_report_add(self->acid_table.job->report, verdict == DRV_ACID_READ ? "read" : "not_read", 1);
    drv_report_result(self->acid_table.job->report, "piece",
                      json_pack("{s:o, s:s, s:b, s:s}", "path", drv_json_text(path), "kind", kinds[subtree->acid.kind],
                                "is_read", verdict == DRV_ACID_READ, "verdict", verdicts[verdict].name),
                      "%-8s %-12s %s: %s", verdict == DRV_ACID_READ ? "read" : "not read", kinds[subtree->acid.kind],
                      path, verdicts[verdict].reason);
}

#define explain(self, ...) drv_report_result((self)->acid_table.job->report, "explanation", json_object(), __VA_ARGS__)

static gboolean inspect_directory(const DrvAcidDirectory *directory, gpointer data, GError **error)
{
    Inspection *self = data;
    gboolean has_history = drv_acid_classify(directory->subtrees, &self->acid_table.snapshot);

    self->claims_no_rows |= drv_directory_claims_no_rows(directory);
    for (guint i = 0; i < directory->subtrees->len; i++) {
        DrvSubtree *subtree = directory->subtrees->pdata[i];
        if (!drv_subtree_fill(subtree, directory->storage, self->acid_table.kind, DRV_NAMES_AS_THEY_ARE, error))
            return FALSE;
        report_subtree(self, directory, subtree);
    }
    if (!has_history && directory->record)
        explain(self, "A query on %s fails with \"Not enough history\": its only base is newer than the write ids.",
                directory->location);
    return TRUE;
}

static void conclude(Inspection *self)
{
    const guint64 *counts = self->counts;
    gint64 known = self->acid_table.snapshot.writes.high;
    gboolean is_copy = self->highest > known || counts[DRV_ACID_UNKNOWN_COMPACTION] || counts[NO_PARTITION];

    if (self->highest > known)
        explain(self,
                "The files carry write ids up to %" PRId64 ", but the metastore knows them only up to %" PRId64
                ". Hive reads only the directories whose ids it knows, so SELECT finds %s.",
                self->highest, known, counts[DRV_ACID_READ] ? "only some of the rows" : "0 rows");
    if (counts[DRV_ACID_UNKNOWN_COMPACTION])
        explain(self, "Rows that another cluster has compacted are left out, without an error.");
    if (counts[NO_PARTITION])
        explain(self, "Hive looks only into the partitions that the metastore has.");
    if (self->claims_no_rows && (is_copy || counts[DRV_ACID_READ]))
        explain(self, "The statistics say 0 rows, and count(*) may answer from them without reading a file.");
    if (is_copy || counts[NEWER_FORMAT])
        explain(self, "This is what a copy of the files alone looks like. Do not write to the table, which would use "
                      "the same ids again and lose rows; run drover hive repair.");
}

gboolean drv_hive_inspect(DrvHiveJob *job, GError **error)
{
    Inspection self = {0};
    gboolean is_done = drv_acid_table_open(&self.acid_table, job, error);
    const DrvValidIds *ids = &self.acid_table.snapshot.writes;

    if (is_done)
        drv_report_result(
            job->report, "table",
            json_pack("{s:s, s:I}", "kind", drv_kind_name(self.acid_table.kind), "write_id", (json_int_t)ids->high),
            "%s.%s: %s; write ids up to %" PRId64 ", %u open, %u aborted", job->target.database, job->target.table,
            drv_kind_name(self.acid_table.kind), ids->high, drv_ids_size(ids->open), drv_ids_size(ids->aborted));
    is_done = is_done && drv_acid_table_each(&self.acid_table, inspect_directory, &self, error);
    if (is_done)
        conclude(&self);
    drv_acid_table_clear(&self.acid_table);
    return is_done;
}
