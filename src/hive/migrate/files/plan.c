/* What the plans for both kinds of table share. */
#include "hive/migrate/files/private.h"

#include "base/path.h"
#include "base/units.h"
#include "hive/model/filesystem.h"

#define PLAN_MEMORY (4 * DRV_MIB)
#define BATCH_BYTES (2 * DRV_MIB)

static void append(DrvThrift *change, int id, DrvThrift *item)
{
    if (drv_thrift_get(change, id))
        drv_thrift_add(drv_thrift_get(change, id), item);
    else
        drv_thrift_set(change, id, drv_thrift_list_of(item));
}

guint64 drv_files_subtrees_print(const char *path, const GPtrArray *pieces)
{
    guint64 sum = 0;

    for (guint i = 0; i < pieces->len; i++)
        sum += drv_hive_hash("%" G_GUINT64_FORMAT " %s", ((DrvSubtree *)pieces->pdata[i])->print, path);
    return sum;
}

static DrvThrift *describe_member(const DrvFilesRun *run, const char *directory, const DrvMember *member,
                                  GError **error)
{
    g_autoptr(DrvAccessLimit) limit = NULL;
    g_autofree char *path = drv_path_join(directory, member->name);

    if (!drv_limit_read(member->entry, &limit, error) || !drv_date_check_file(&run->dates, member->entry, path, error))
        return NULL;
    g_autofree char *text = drv_limit_format(limit);
    return drv_thrift_pack("1s 2s 3l 4s", member->name,
                           member->entry->type == DRV_ENTRY_FILE ? member->entry->path : NULL,
                           (gint64)member->entry->size, text);
}

gboolean drv_dir_plan_add(DrvDirPlan *self, const DrvSubtree *piece, gboolean replaces, GError **error)
{
    const char *path = drv_thrift_get_text(self->change, DRV_CHANGE_PATH);
    g_autoptr(DrvThrift) members = drv_thrift_new_list(DRV_THRIFT_STRUCT);
    g_autofree char *digest = drv_hive_hex(drv_hive_hash("%" G_GUINT64_FORMAT " %s", piece->print, path));
    g_autofree char *key = g_strdup_printf("%.1s/%s", digest, digest);

    for (guint i = 0; i < piece->members->len; i++) {
        DrvThrift *member = describe_member(self->run, path, piece->members->pdata[i], error);
        if (!member)
            return FALSE;
        drv_thrift_add(members, member);
    }
    append(self->change, DRV_CHANGE_ADDITIONS,
           drv_thrift_pack("1s 2s 3l 4b 5o", drv_subtree_name(piece), key, (gint64)piece->print, replaces,
                           g_steal_pointer(&members)));
    return TRUE;
}

void drv_dir_plan_remove(DrvDirPlan *self, const char *name)
{
    append(self->change, DRV_CHANGE_REMOVALS, drv_thrift_new_text(name));
}

void drv_dir_plan_create(DrvDirPlan *self, const DrvAccessLimit *limit, gboolean replaces_file)
{
    g_autofree char *text = drv_limit_format(limit);

    drv_thrift_set(self->change, DRV_CHANGE_CREATE, drv_thrift_new_number(DRV_THRIFT_BOOL, replaces_file));
    drv_thrift_set_text(self->change, DRV_CHANGE_LIMIT, text);
}

gboolean drv_dir_plan_restrict(DrvDirPlan *self, const char *name, const DrvEntry *target, const DrvAccessLimit *limit,
                               GError **error)
{
    gboolean exceeds = FALSE;

    if (!drv_ownership_exceeds(self->run->site.owner, target, limit, &exceeds, error))
        return FALSE;
    g_autofree char *text = exceeds ? drv_limit_format(limit) : NULL;
    if (exceeds)
        append(self->change, DRV_CHANGE_RESTRICTIONS, drv_thrift_pack("1s 4s", name, text));
    return TRUE;
}

gboolean drv_dir_plan_restrict_as(DrvDirPlan *self, const char *name, const DrvEntry *target, const DrvEntry *source,
                                  GError **error)
{
    g_autoptr(DrvAccessLimit) limit = NULL;

    return drv_limit_read(source, &limit, error) && drv_dir_plan_restrict(self, name, target, limit, error);
}

/* In order of their keys, a directory comes before what is in it. */
static gboolean put(DrvSpool *spool, const DrvThrift *change, guint64 *total, GError **error)
{
    const char *key = drv_thrift_get_text(change, DRV_CHANGE_PATH);
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    drv_thrift_encode(change, bytes);
    if (total)
        *total += bytes->len;
    return drv_spool_put(spool, key, strlen(key) + 1, bytes, error);
}

gboolean drv_dir_plan_keep(DrvDirPlan *self, const char *source, GError **error)
{
    DrvFilesPlan *plan = &self->run->plan;

    DRV_GUARD(&plan->mutex);
    plan->sums.visible_steps += self->sums.visible_steps;
    plan->sums.adds_visibly |= self->sums.adds_visibly;
    plan->sums.skips_history |= self->sums.skips_history;
    plan->sums.found += self->sums.found;
    plan->sums.stray += self->sums.stray;
    plan->sums.next += self->sums.next;
    if (drv_thrift_count(self->change) == 1)
        return TRUE;
    drv_thrift_set_text(self->change, DRV_CHANGE_SOURCE, source);
    return put(plan->directories, self->change, NULL, error);
}

gboolean drv_files_keep_partition(DrvFilesRun *run, const DrvThrift *change, GError **error)
{
    DRV_GUARD(&run->plan.mutex);
    return put(run->plan.partitions, change, &run->plan.partition_bytes, error);
}

static gboolean is_at(const DrvPartitionPair *unit, const char *location)
{
    g_autofree char *present = drv_url_normalize(unit->locations[DRV_TARGET]), *wanted = drv_url_normalize(location);

    return g_str_equal(present, wanted);
}

gboolean drv_files_plan_partition(DrvFilesRun *run, const DrvPartitionPair *unit, const char *location,
                                  gboolean has_new_files, gboolean *is_visible, GError **error)
{
    const DrvThrift *source = unit->records[DRV_SOURCE], *target = unit->records[DRV_TARGET];
    g_autoptr(DrvThrift) change = drv_thrift_pack("1s", unit->name);
    g_autofree char *difference =
        source && target ? drv_definition_difference(drv_partition_describe(source), drv_partition_describe(target))
                         : NULL;

    *is_visible = target && (!source || difference || !is_at(unit, location));
    if (target && !source)
        drv_thrift_set(change, DRV_CHANGE_DROP, drv_thrift_copy(drv_thrift_get(target, DRV_PARTITION_VALUES)));
    else if (source && !target)
        drv_thrift_set(change, DRV_CHANGE_ADD, drv_thrift_copy(source));
    else if (*is_visible || (has_new_files && drv_partition_has_statistics(target)))
        drv_thrift_set(change, DRV_CHANGE_ALTER, drv_thrift_copy(source));
    else
        return TRUE;
    drv_thrift_set_text(change, DRV_CHANGE_LOCATION, location);
    if (*is_visible) {
        DRV_GUARD(&run->plan.mutex);
        run->plan.redefines_partitions = TRUE;
    }
    return drv_files_keep_partition(run, change, error);
}

guint64 drv_files_partition_fingerprint(const DrvPartitionPair *unit)
{
    if (!unit->records[DRV_TARGET])
        return 0;
    return drv_hive_hash("%" G_GUINT64_FORMAT " %s %s",
                         drv_definition_hash(drv_partition_describe(unit->records[DRV_TARGET])), unit->name,
                         unit->locations[DRV_TARGET]);
}

void drv_files_plan_clear(DrvFilesPlan *plan)
{
    g_clear_pointer(&plan->directories, drv_spool_free);
    g_clear_pointer(&plan->partitions, drv_spool_free);
}

gboolean drv_files_plan(DrvFilesRun *run, GError **error)
{
    drv_files_plan_clear(&run->plan);
    run->plan = (DrvFilesPlan){.directories = drv_spool_new(PLAN_MEMORY),
                               .partitions = drv_spool_new(PLAN_MEMORY),
                               .found_partitions = DRV_NO_PARTITIONS};
    return (drv_kind_is_transactional(run->kind) ? drv_files_plan_transactional : drv_files_plan_tree)(run, error);
}

gboolean drv_files_has_one_partition_batch(const DrvFilesRun *run)
{
    return drv_spool_count(run->plan.partitions) <= drv_partitions_batch(run->source) &&
           run->plan.partition_bytes < BATCH_BYTES;
}

typedef struct {
    DrvFilesRun *run;
    DrvChangesVisit visit;
    GPtrArray *changes;
    gsize bytes;
} Batch;

static gboolean flush(Batch *batch, GError **error)
{
    gboolean is_done = batch->changes->len == 0 || batch->visit(batch->run, batch->changes, error);

    g_ptr_array_set_size(batch->changes, 0);
    batch->bytes = 0;
    return is_done;
}

static gboolean gather(GBytes *value, gpointer data, GError **error)
{
    Batch *batch = data;
    DrvThrift *change = drv_thrift_parse(value, error);

    if (!change)
        return FALSE;
    g_ptr_array_add(batch->changes, change);
    batch->bytes += g_bytes_get_size(value);
    return (batch->changes->len < drv_partitions_batch(batch->run->source) && batch->bytes < BATCH_BYTES) ||
           flush(batch, error);
}

gboolean drv_files_each_batch(DrvFilesRun *run, DrvSpool *spool, DrvChangesVisit visit, GError **error)
{
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func((GDestroyNotify)drv_thrift_free);
    Batch batch = {run, visit, changes, 0};

    return drv_spool_each(spool, gather, &batch, error) && flush(&batch, error);
}
